// Following a program's calls, for DAPPLE_TRACE and DAPPLE_TIMELINE.
#pragma once

#include <dat2/udat.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <span>
#include <string_view>
#include <type_traits>

namespace dapple::registry {

/// No object lies at or below this address, so such a handle is null or a small integer.
inline constexpr std::uintptr_t highest_false_handle = 0xFFFF;

/// A call whose handle is above this goes straight to its provider. It is the highest address until
/// tracing is known to be off, and `highest_false_handle` from then on: one comparison serves for
/// both checks, and nothing needs to run at load time.
[[gnu::visibility("hidden")]] extern constinit std::atomic<std::uintptr_t> direct_above;

/// Whether either variable is set.
bool tracing();

/// One argument of a traced call.
struct Argument {
    enum class Kind {
        decimal,
        hexadecimal,
        name,
        local_segments,
        remote_segment,
        handle_out,
        context_out,
        event_out
    };

    Argument() = default;
    template <typename T>
    Argument(T value) {
        if constexpr (std::is_pointer_v<T>)
            bits = reinterpret_cast<std::uintptr_t>(value);
        else
            bits = static_cast<std::uint64_t>(value);
        if constexpr (std::is_same_v<T, DAT_COUNT> || std::is_same_v<T, DAT_UINT32>)
            kind = Kind::decimal;
        if constexpr (std::is_same_v<T, DAT_NAME_PTR>) kind = Kind::name;
        if constexpr (points_to<T, DAT_LMR_TRIPLET>) kind = Kind::local_segments;
        if constexpr (points_to<T, DAT_RMR_TRIPLET>) kind = Kind::remote_segment;
        if constexpr (std::is_same_v<T, DAT_HANDLE*>) kind = Kind::handle_out;
        if constexpr (std::is_same_v<T, DAT_RMR_CONTEXT*>) kind = Kind::context_out;
        if constexpr (std::is_same_v<T, DAT_EVENT*>) kind = Kind::event_out;
    }
    Argument(DAT_CONTEXT context) : Argument(context.as_ptr) {}
    Argument(DAT_REGION_DESCRIPTION region) : Argument(region.for_va) {}
    Argument(DAT_OS_WAIT_PROXY_AGENT agent) : Argument(agent.proxy_agent_func) {}

    template <typename T>
    const T* as() const {
        return reinterpret_cast<const T*>(bits);
    }

    std::uint64_t bits = 0;
    Kind kind = Kind::hexadecimal;

private:
    template <typename Pointer, typename T>
    static constexpr bool points_to =
        std::is_same_v<Pointer, T*> || std::is_same_v<Pointer, const T*>;
};

/// A call's name, and its parameters' names separated by ", ".
struct Signature {
    const char* name;
    const char* parameters;
};

using WallTime = std::chrono::system_clock::time_point;

/// A call that has returned.
struct Call {
    std::string_view name() const { return signature.name; }
    std::string_view parameter(std::size_t index) const;
    /// The argument for the parameter with that name, or 0.
    Argument operator[](std::string_view wanted) const;
    /// Whether the result shows that the provider has read the triplets. Otherwise their pointers
    /// and their count may be anything.
    bool has_valid_triplets() const;
    /// The triplets that one of its arguments leads to, if they are valid.
    std::span<const DAT_LMR_TRIPLET> segments(const Argument& argument) const;

    Signature signature;
    std::span<const Argument> arguments;
    DAT_RETURN result;
    WallTime began;
};

/// Whether it has the fields of a DTO's completion.
bool completes_transfer(const DAT_EVENT& event);

void trace(const Call& call);

} // namespace dapple::registry
