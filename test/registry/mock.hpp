// A provider that does nothing but record how it is called. This header suits tests of either DAT
// version: include <dat2/udat.h> or <dat/udat.h> first.
//
// Field 7 of its entry chooses its manner:
//   silent     it registers nothing
//   untidy     dat_provider_fini leaves the registration in place
//   empty      it has only the slots to open and close
//   yes, no    its answer to whether two adapters are related; otherwise it cannot tell
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>
#include <tuple>
#include <type_traits>
#include <vector>

// The calls that go to a provider just as the program made them.
// clang-format off
#define CALLS_OF_1_2(X) \
    X(ia_query) X(set_consumer_context) X(get_consumer_context) X(get_handle_type) X(cno_create) \
    X(cno_modify_agent) X(cno_query) X(cno_free) X(cno_wait) X(cr_query) X(cr_accept) \
    X(cr_reject) X(cr_handoff) X(evd_create) X(evd_query) X(evd_modify_cno) X(evd_enable) \
    X(evd_disable) X(evd_wait) X(evd_resize) X(evd_post_se) X(evd_dequeue) X(evd_free) \
    X(ep_create) X(ep_query) X(ep_modify) X(ep_connect) X(ep_dup_connect) X(ep_disconnect) \
    X(ep_post_send) X(ep_post_recv) X(ep_post_rdma_read) X(ep_post_rdma_write) X(ep_get_status) \
    X(ep_free) X(lmr_create) X(lmr_query) X(lmr_free) X(rmr_create) X(rmr_query) X(rmr_bind) \
    X(rmr_free) X(psp_create) X(psp_query) X(psp_free) X(rsp_create) X(rsp_query) X(rsp_free) \
    X(pz_create) X(pz_query) X(pz_free) X(psp_create_any) X(ep_reset) X(evd_set_unwaitable) \
    X(evd_clear_unwaitable) X(lmr_sync_rdma_read) X(lmr_sync_rdma_write) X(ep_create_with_srq) \
    X(ep_recv_query) X(ep_set_watermark) X(srq_create) X(srq_free) X(srq_post_recv) X(srq_query) \
    X(srq_resize) X(srq_set_lw)
#define CALLS_NEW_IN_2_0(X) \
    X(csp_create) X(csp_query) X(csp_free) X(ep_common_connect) X(rmr_create_for_ep) \
    X(ep_post_send_with_invalidate) X(ep_post_rdma_read_to_rmr) X(cno_fd_create) X(cno_trigger)
// clang-format on

namespace mock {

using Calls = std::vector<std::string>;

/// The calls since the last time, such as "pz_free(0x1234)".
Calls take_calls();

/// What the provider returns from now on.
void answer(std::uint32_t result);

/// The next event's number; and a completion's status, an endpoint's or SRQ's state, or a CNO's
/// proxy type.
void report(std::uint32_t event_number, std::uint32_t state);

/// Returns once a thread is asleep in a dat_evd_wait with no time-out.
void await_sleeper();

/// What the constructor of the library at LATE_MOCK_PATH calls.
extern void (*while_loading)();

namespace {

/// Shows a number, a pointer or a small structure by its first eight bytes.
template <typename T>
std::string show(const T& value) {
    std::uint64_t bits = 0;
    __builtin_memcpy(&bits, &value, sizeof(T) < sizeof bits ? sizeof(T) : sizeof bits); // NOLINT
    return fmt::format("{:#x}", bits);
}

inline std::string show_call(const char* name, std::initializer_list<std::string> arguments) {
    std::string text;
    for (const std::string& argument : arguments) text += (text.empty() ? "" : ", ") + argument;
    return fmt::format("{}({})", name, text);
}

/// A recognisable argument. Pointers that the provider would follow are null.
template <typename T>
T sample(std::uint64_t number) {
    T value{};
    if constexpr (!std::is_pointer_v<T> || std::is_same_v<T, void*>)
        __builtin_memcpy(&value, &number, sizeof(T) < sizeof number ? sizeof(T) : sizeof number);
    return value;
}

/// Makes a call with sample arguments. Gives its result and what the provider should record.
template <typename... Args>
auto call_with_samples(const char* name, DAT_RETURN (*call)(void*, Args...), void* handle) {
    [[maybe_unused]] auto next = [number = 0]() mutable { return ++number; };
    const std::tuple<void*, Args...> arguments{handle, sample<Args>(next())...};
    const auto shown = [&](auto... each) { return show_call(name, {show(each)...}); };
    return std::pair(std::apply(call, arguments), std::apply(shown, arguments));
}

} // namespace
} // namespace mock
