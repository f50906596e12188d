#include "dat/registry/trace.hpp"

#include <cstdlib>
#include <cstring>
#include <string>

#include "dat/registry/names.hpp"
#include "dat/registry/support.hpp"

namespace dapple::registry {
namespace {

std::string describe(const DAT_EVENT& event) {
    const char* name = event_name(event.event_number);
    if (event.event_number != DAT_DTO_COMPLETION_EVENT)
        return name ? name : fmt::format("event {:#x}", DAT_UINT32{event.event_number});
    const auto& dto = event.event_data.dto_completion_event_data;
    return fmt::format("{} cookie={:#x} status={} length={}", name, dto.user_cookie.as_64,
                       DAT_UINT32{dto.status}, dto.transfered_length);
}

/// What a pointer leads to is shown in brackets, and only if the call has filled it in.
std::string describe(const Argument& argument, bool succeeded) {
    using enum Argument::Kind;
    const auto* pointer = reinterpret_cast<const void*>(argument.bits);
    if (argument.kind == decimal) return std::to_string(static_cast<std::int64_t>(argument.bits));
    if (argument.kind == name && pointer) {
        const auto* text = static_cast<const char*>(pointer);
        return fmt::format("{:?}", std::string_view(text, strnlen(text, DAT_NAME_MAX_LENGTH)));
    }
    if (argument.kind == handle_out && pointer && succeeded)
        return fmt::format("[{}]", *static_cast<const DAT_HANDLE*>(pointer));
    if (argument.kind == event_out && pointer && succeeded)
        return fmt::format("[{}]", describe(*static_cast<const DAT_EVENT*>(pointer)));
    return fmt::format("{:#x}", argument.bits);
}

} // namespace

constinit std::atomic<std::uintptr_t> direct_above = UINTPTR_MAX;

bool tracing() {
    static constinit std::atomic<bool> known_on;
    if (direct_above.load(std::memory_order_relaxed) == highest_false_handle) return false;
    if (known_on.load(std::memory_order_relaxed)) return true;

    const char* setting = secure_getenv("DAPPLE_TRACE");
    const auto is = [&](const char* word) { return strcasecmp(setting, word) == 0; };
    const bool on = setting && !is("") && !is("0") && !is("off");
    if (on)
        known_on.store(true, std::memory_order_relaxed);
    else
        direct_above.store(highest_false_handle, std::memory_order_relaxed);
    return on;
}

void trace(const Signature& call, std::initializer_list<Argument> arguments, DAT_RETURN result) {
    guarded([&] {
        std::string line = std::string(call.name) + '(';
        std::string_view names = call.parameters;
        for (const Argument& argument : arguments) {
            // Each name but the first keeps its leading ", ".
            const std::string_view name = names.substr(0, names.find(',', 1));
            names.remove_prefix(name.size());
            line += fmt::format("{}={}", name, describe(argument, result == DAT_SUCCESS));
        }
        write_line("trace", line + ") = " + describe_result(result));
        return DAT_SUCCESS;
    });
}

} // namespace dapple::registry
