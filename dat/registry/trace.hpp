// DAPPLE_TRACE: one line for each call, when it returns.
#pragma once

#include <dat2/udat.h>

#include <atomic>
#include <cstdint>
#include <initializer_list>
#include <type_traits>

namespace dapple::registry {

/// No object lies at or below this address, so such a handle is null or a small integer.
inline constexpr std::uintptr_t highest_false_handle = 0xFFFF;

/// A call whose handle is above this goes straight to its provider. It is the highest address until
/// DAPPLE_TRACE is known to be off, and `highest_false_handle` from then on: one comparison serves
/// for both checks, and nothing needs to run at load time.
[[gnu::visibility("hidden")]] extern constinit std::atomic<std::uintptr_t> direct_above;

bool tracing();

/// One argument of a traced call.
struct Argument {
    enum class Kind { decimal, hexadecimal, name, handle_out, event_out };

    template <typename T>
    Argument(T value) {
        if constexpr (std::is_pointer_v<T>)
            bits = reinterpret_cast<std::uintptr_t>(value);
        else
            bits = static_cast<std::uint64_t>(value);
        if constexpr (std::is_same_v<T, DAT_COUNT> || std::is_same_v<T, DAT_UINT32>)
            kind = Kind::decimal;
        if constexpr (std::is_same_v<T, DAT_NAME_PTR>) kind = Kind::name;
        if constexpr (std::is_same_v<T, DAT_HANDLE*>) kind = Kind::handle_out;
        if constexpr (std::is_same_v<T, DAT_EVENT*>) kind = Kind::event_out;
    }
    Argument(DAT_CONTEXT context) : Argument(context.as_ptr) {}
    Argument(DAT_REGION_DESCRIPTION region) : Argument(region.for_va) {}
    Argument(DAT_OS_WAIT_PROXY_AGENT agent) : Argument(agent.proxy_agent_func) {}

    std::uint64_t bits;
    Kind kind = Kind::hexadecimal;
};

/// A call's name, and its parameters' names separated by ", ".
struct Signature {
    const char* name;
    const char* parameters;
};

void trace(const Signature& call, std::initializer_list<Argument> arguments, DAT_RETURN result);

} // namespace dapple::registry
