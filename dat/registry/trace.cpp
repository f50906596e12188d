#include "dat/registry/trace.hpp"

#include <dat2/dat_ib_extensions.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <string>

#include "dat/registry/names.hpp"
#include "dat/registry/support.hpp"
#include "dat/registry/timeline.hpp"
#include "udapl/os/log_file.hpp"

namespace dapple::registry {
namespace {

constexpr std::size_t most_segments_shown = 4;

constinit std::atomic<bool> prints_calls;
constinit std::atomic<bool> keeps_timeline;

std::string describe(const DAT_EVENT& event) {
    const char* name = event_name(event.event_number);
    std::string text = name ? name : fmt::format("event {:#x}", DAT_UINT32{event.event_number});
    const DAT_EVENT_DATA& data = event.event_data;
    if (completes_transfer(event)) {
        const auto& dto = data.dto_completion_event_data;
        return fmt::format("{} ep={} cookie={:#x} status={} length={}", text, dto.ep_handle,
                           dto.user_cookie.as_64, DAT_UINT32{dto.status}, dto.transfered_length);
    }
    const auto is_within = [&](DAT_UINT32 first, DAT_UINT32 last) {
        return event.event_number >= first && event.event_number <= last;
    };
    if (event.event_number == DAT_RMR_BIND_COMPLETION_EVENT) {
        const auto& bind = data.rmr_completion_event_data;
        return fmt::format("{} rmr={} cookie={:#x} status={}", text, bind.rmr_handle,
                           bind.user_cookie.as_64, DAT_UINT32{bind.status});
    }
    if (event.event_number == DAT_CONNECTION_REQUEST_EVENT ||
        event.event_number == DAT_UINT32{DAT_IB_UD_CONNECTION_REQUEST_EVENT})
        return fmt::format("{} cr={}", text, data.cr_arrival_event_data.cr_handle);
    if (is_within(DAT_CONNECTION_EVENT_ESTABLISHED, DAT_CONNECTION_EVENT_UNREACHABLE) ||
        is_within(DAT_IB_UD_CONNECTION_EVENT_ESTABLISHED, DAT_IB_UD_CONNECTION_ERROR_EVENT))
        return fmt::format("{} ep={}", text, data.connect_event_data.ep_handle);
    if (is_within(DAT_ASYNC_ERROR_EVD_OVERFLOW, DAT_ASYNC_ERROR_PROVIDER_INTERNAL_ERROR))
        return fmt::format("{} handle={} reason={}", text, data.asynch_error_event_data.dat_handle,
                           data.asynch_error_event_data.reason);
    return text;
}

std::string describe(DAT_VADDR address, DAT_SEG_LENGTH length, DAT_UINT32 key) {
    return fmt::format("{{address={:#x} length={} key={:#x}}}", address, length, key);
}

std::string describe(std::span<const DAT_LMR_TRIPLET> segments) {
    std::string text;
    for (const auto& each : segments.first(std::min(segments.size(), most_segments_shown)))
        text += describe(each.virtual_address, each.segment_length, each.lmr_context);
    return segments.size() > most_segments_shown ? text + "..." : text;
}

/// Braces show what a pointer led to, and brackets what the call has stored there.
std::string describe(const Call& call, const Argument& argument) {
    using enum Argument::Kind;
    if (argument.kind == decimal) return std::to_string(static_cast<std::int64_t>(argument.bits));
    if (argument.bits == 0) return "0x0";
    if (argument.kind == name) {
        const auto* text = argument.as<char>();
        return fmt::format("{:?}", std::string_view(text, strnlen(text, DAT_NAME_MAX_LENGTH)));
    }
    if (!call.segments(argument).empty()) return describe(call.segments(argument));
    if (argument.kind == remote_segment && call.has_valid_triplets()) {
        const auto& remote = *argument.as<DAT_RMR_TRIPLET>();
        return describe(remote.virtual_address, remote.segment_length, remote.rmr_context);
    }
    if (call.result == DAT_SUCCESS) {
        if (argument.kind == handle_out) return fmt::format("[{}]", *argument.as<DAT_HANDLE>());
        if (argument.kind == context_out) return fmt::format("[{:#x}]", *argument.as<DAT_UINT32>());
        if (argument.kind == event_out) return '[' + describe(*argument.as<DAT_EVENT>()) + ']';
    }
    return fmt::format("{:#x}", argument.bits);
}

void print(const Call& call) {
    std::string line = fmt::format("dapple: trace: {} {}(", lines::origin().get(), call.name());
    for (std::size_t index = 0; index < call.arguments.size(); ++index) {
        line += fmt::format("{}{}={}", index > 0 ? ", " : "", call.parameter(index),
                            describe(call, call.arguments[index]));
    }
    lines::put(lines::file_prefix(), line + ") = " + describe_result(call.result) + '\n');
}

} // namespace

std::string_view Call::parameter(std::size_t index) const {
    std::string_view names = signature.parameters;
    for (; index > 0; --index) names.remove_prefix(names.find(' ') + 1);
    return names.substr(0, names.find(','));
}

Argument Call::operator[](std::string_view wanted) const {
    for (std::size_t index = 0; index < arguments.size(); ++index)
        if (parameter(index) == wanted) return arguments[index];
    return {};
}

bool Call::has_valid_triplets() const {
    const DAT_UINT32 type = DAT_GET_TYPE(result);
    // A post looks at every segment before it finds the sum too long, but stops at a bad one.
    return type == DAT_SUCCESS || type == DAT_LENGTH_ERROR ||
           ((type == DAT_PROTECTION_VIOLATION || type == DAT_PRIVILEGES_VIOLATION) &&
            (*this)["count"].bits <= most_segments_shown);
}

std::span<const DAT_LMR_TRIPLET> Call::segments(const Argument& argument) const {
    if (argument.kind != Argument::Kind::local_segments || argument.bits == 0) return {};
    if (!has_valid_triplets()) return {};
    const bool is_list = (*this)["segments"].bits == argument.bits;
    return {argument.as<DAT_LMR_TRIPLET>(), is_list ? (*this)["count"].bits : 1};
}

bool completes_transfer(const DAT_EVENT& event) {
    return event.event_number == DAT_DTO_COMPLETION_EVENT ||
           event.event_number == DAT_UINT32{DAT_IB_DTO_EVENT};
}

constinit std::atomic<std::uintptr_t> direct_above = UINTPTR_MAX;

bool tracing() {
    static constinit std::atomic<bool> known_on;
    if (direct_above.load(std::memory_order_relaxed) == highest_false_handle) return false;
    if (known_on) return true;

    const char* setting = secure_getenv("DAPPLE_TRACE");
    const auto is = [&](const char* word) { return strcasecmp(setting, word) == 0; };
    prints_calls = setting && !is("") && !is("0") && !is("off");
    keeps_timeline = timeline_path() != nullptr;
    known_on = prints_calls || keeps_timeline;
    if (!known_on) direct_above.store(highest_false_handle, std::memory_order_relaxed);
    return known_on;
}

void trace(const Call& call) {
    const int saved_errno = errno;
    guarded([&] {
        if (keeps_timeline) add_to_timeline(call);
        if (prints_calls) print(call);
        return DAT_SUCCESS;
    });
    errno = saved_errno;
}

} // namespace dapple::registry
