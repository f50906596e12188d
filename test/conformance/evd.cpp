// Event dispatchers, driven mostly by software events.
#include "test/harness/side.hpp"

namespace dapple::test {
namespace {

struct Evd : Side {
    DAT_RETURN wait(DAT_TIMEOUT timeout, DAT_COUNT threshold = 1) {
        return dat_evd_wait(evd, timeout, threshold, &event, &more);
    }

    Sleeper start_waiter(DAT_COUNT threshold = 1) {
        return Sleeper([=, this] { return wait(DAT_TIMEOUT_INFINITE, threshold); });
    }

    DAT_EVD_PARAM param() const {
        DAT_EVD_PARAM result{};
        OK(dat_evd_query(evd, DAT_EVD_FIELD_ALL, &result));
        return result;
    }

    // Software events carry the numbers from `first` up to `end`.
    void post(int first, int end) const {
        for (int value = first; value < end; ++value) OK(post_software_event(evd, value));
    }

    void expect_posted(int first, int end) {
        for (int value = first; value < end; ++value) {
            OK(dat_evd_dequeue(evd, &event));
            CHECK_EQ(event.event_number, DAT_SOFTWARE_EVENT);
            CHECK_EQ(event.evd_handle, evd);
            CHECK_EQ(event.event_data.software_event_data.pointer, value);
        }
    }

    DAT_EVD_HANDLE evd = make_evd(DAT_EVD_SOFTWARE_FLAG, 8);
    DAT_EVENT event{};
    DAT_COUNT more = -1;
};

SOLO_TEST(Evd, query_reports_what_was_created) {
    CHECK_EQ(param().ia_handle, ia);
    CHECK(param().evd_qlen >= 8);
    CHECK_EQ(param().evd_flags, DAT_EVD_SOFTWARE_FLAG);
    CHECK_EQ(param().cno_handle, nullptr);
}

SOLO_TEST(Evd, query_follows_enable_and_waitable) {
    const auto state = [&] { return param().evd_state & 0xF; };
    CHECK_EQ(state(), DAT_EVD_STATE_ENABLED | DAT_EVD_STATE_WAITABLE);
    OK(dat_evd_disable(evd));
    OK(dat_evd_set_unwaitable(evd));
    CHECK_EQ(state(), DAT_EVD_STATE_DISABLED | DAT_EVD_STATE_UNWAITABLE);
}

SOLO_TEST(Evd, create_refuses_a_bad_length_or_flag) {
    RETURNS(dat_evd_create(ia, 0, nullptr, DAT_EVD_DTO_FLAG, &evd), DAT_INVALID_PARAMETER);
    RETURNS(dat_evd_create(ia, -1, nullptr, DAT_EVD_DTO_FLAG, &evd), DAT_INVALID_PARAMETER);
    RETURNS(dat_evd_create(ia, 8, nullptr, static_cast<DAT_EVD_FLAGS>(0x8000), &evd),
            DAT_INVALID_PARAMETER);
}

SOLO_TEST(Evd, events_come_out_once_and_in_order) {
    for (int first = 0; first < 50; first += 5) {
        post(first, first + 5);
        expect_posted(first, first + 5);
        RETURNS(dat_evd_dequeue(evd, &event), DAT_QUEUE_EMPTY);
    }
}

SOLO_TEST(Evd, post_se_takes_only_software_events) {
    event.event_number = DAT_DTO_COMPLETION_EVENT;
    RETURNS(dat_evd_post_se(evd, &event), DAT_INVALID_PARAMETER);
    RETURNS(dat_evd_post_se(evd, nullptr), DAT_INVALID_PARAMETER);
    CHECK(is_empty(evd));
}

SOLO_TEST(Evd, post_se_on_a_full_queue_is_refused_with_no_async_event) {
    const DAT_COUNT length = param().evd_qlen;
    post(0, length);
    RETURNS(post_software_event(evd), DAT_QUEUE_FULL);
    CHECK(is_empty(async_evd));
    expect_posted(0, length);
}

SOLO_TEST(Evd, wait_and_dequeue_refuse_null_results) {
    post(0, 1);
    RETURNS(dat_evd_dequeue(evd, nullptr), DAT_INVALID_PARAMETER);
    RETURNS(dat_evd_wait(evd, 0, 1, nullptr, &more), DAT_INVALID_PARAMETER);
    RETURNS(dat_evd_wait(evd, 0, 1, &event, nullptr), DAT_INVALID_PARAMETER);
    expect_posted(0, 1);
}

SOLO_TEST(Evd, wait_times_out_no_sooner_than_asked) {
    RETURNS(wait(0), DAT_TIMEOUT_EXPIRED);
    const std::uint64_t start = microseconds_now();
    RETURNS(wait(10'500), DAT_TIMEOUT_EXPIRED);
    CHECK(microseconds_now() - start >= 10'500);
    CHECK_EQ(more, 0);
}

SOLO_TEST(Evd, wait_removes_one_event_and_counts_the_rest) {
    post(0, 4);
    OK(wait(0, 3));
    CHECK_EQ(event.event_data.software_event_data.pointer, 0);
    CHECK_EQ(more, 3);
    expect_posted(1, 4);
}

SOLO_TEST(Evd, a_wait_that_times_out_below_its_threshold_removes_nothing) {
    post(0, 2);
    RETURNS(wait(1000, 3), DAT_TIMEOUT_EXPIRED);
    CHECK_EQ(more, 2);
    expect_posted(0, 2);
}

SOLO_TEST(Evd, the_threshold_is_from_one_to_the_length) {
    RETURNS(wait(0, 0), DAT_INVALID_PARAMETER);
    RETURNS(wait(0, param().evd_qlen + 1), DAT_INVALID_PARAMETER);
    RETURNS(wait(0, param().evd_qlen), DAT_TIMEOUT_EXPIRED);
}

SOLO_TEST(Evd, a_waiter_wakes_only_at_its_threshold) {
    Sleeper waiter = start_waiter(3);
    post(0, 2);
    CHECK(waiter.sleeps_on());
    post(2, 3);
    OK(waiter.result());
    CHECK_EQ(more, 2);
}

SOLO_TEST(Evd, a_waiter_owns_the_evd) {
    Sleeper waiter = start_waiter();
    DAT_EVENT stolen;
    DAT_COUNT count = 0;
    RETURNS(dat_evd_dequeue(evd, &stolen), DAT_INVALID_STATE);
    RETURNS(dat_evd_wait(evd, 0, 1, &stolen, &count), DAT_INVALID_STATE);
    post(0, 1);
    OK(waiter.result());
    CHECK(is_empty(evd));
}

SOLO_TEST(Evd, a_signal_interrupts_a_wait) {
    Sleeper waiter = start_waiter();
    RETURNS(waiter.interrupt(), DAT_INTERRUPTED_CALL);
    CHECK(is_empty(evd));
}

SOLO_TEST(Evd, unwaitable_ejects_the_waiter_and_leaves_dequeue_working) {
    Sleeper waiter = start_waiter();
    OK(dat_evd_set_unwaitable(evd));
    RETURNS(waiter.result(), DAT_INVALID_STATE);
    post(0, 2);
    RETURNS(wait(0), DAT_INVALID_STATE);
    expect_posted(0, 1);
    OK(dat_evd_clear_unwaitable(evd));
    OK(wait(0));
}

SOLO_TEST(Evd, disable_does_not_affect_a_direct_waiter) {
    OK(dat_evd_disable(evd));
    Sleeper waiter = start_waiter();
    post(0, 1);
    OK(waiter.result());
}

SOLO_TEST(Evd, resize_loses_no_event) {
    post(0, 6);
    expect_posted(0, 5);
    post(6, 12);
    OK(dat_evd_resize(evd, 100));
    CHECK(param().evd_qlen >= 100);
    post(12, 105);
    RETURNS(dat_evd_resize(evd, 4), DAT_INVALID_STATE, DAT_SUCCESS);
    expect_posted(5, 103);
    OK(dat_evd_resize(evd, 4));
    expect_posted(103, 105);
    RETURNS(dat_evd_resize(evd, 0), DAT_INVALID_PARAMETER);
}

SOLO_TEST(Evd, free_aborts_a_remaining_waiter) {
    Sleeper waiter = start_waiter();
    OK(dat_evd_free(evd));
    RETURNS(waiter.result(), DAT_ABORT);
}

SOLO_TEST(Evd, free_is_refused_while_an_ep_or_service_point_feeds_it) {
    listen();
    const auto fed = {ep.receives, ep.requests, ep.connections, arrivals};
    for (DAT_EVD_HANDLE each : fed) RETURNS(dat_evd_free(each), DAT_INVALID_STATE);
    OK(dat_ep_free(ep));
    OK(dat_psp_free(psp));
    for (DAT_EVD_HANDLE each : fed) OK(dat_evd_free(each));
}

PAIR_TEST(Evd, a_threshold_counts_completions_too) {
    for (Cookie i = 0; passive && i < 3; ++i) OK(ep.post_recv({}, i));
    establish(ep);
    for (int i = 0; active && i < 3; ++i) ep.send({});
    if (active) return;
    OK(dat_evd_wait(ep.receives, patience(), 3, &event, &more));
    CHECK_EQ(more, 2);
}

SOLO_TEST(Evd, overflow_is_reported_once_and_loses_no_event) {
    evd = make_evd(DAT_EVD_DTO_FLAG, 2);
    ep = make_ep({.receives = evd});
    const Cookie too_many = param().evd_qlen + 4;
    for (Cookie i = 0; i < too_many; ++i) OK(ep.post_recv({}, i));
    OK(ep.connect(listen()));
    OK(dat_cr_reject(next_arrival().cr_handle, 0, nullptr));
    expect_event(async_evd, DAT_ASYNC_ERROR_EVD_OVERFLOW);
    for (Cookie i = 0; i < too_many; ++i) ep.expect_receive(i, DAT_DTO_ERR_FLUSHED);
    CHECK(is_empty(async_evd));
}

PAIR_TEST(Evd, overflow_is_reported_and_spares_other_connections) {
    evd = make_evd(DAT_EVD_DTO_FLAG, 4);
    const Endpoint flooded = make_ep({.receives = evd});
    const DAT_COUNT too_many = param().evd_qlen + 4;
    for (DAT_COUNT i = 0; passive && i < too_many; ++i) OK(flooded.post_recv({}));
    establish(flooded);
    establish(ep);
    for (DAT_COUNT i = 0; active && i < too_many; ++i) OK(flooded.post_send({}));
    if (passive) {
        event = expect_event(async_evd, DAT_ASYNC_ERROR_EVD_OVERFLOW);
        CHECK_EQ(event.event_data.asynch_error_event_data.dat_handle, evd);
        CHECK_EQ(event.event_data.asynch_error_event_data.reason, DAT_EVD_OVERFLOW_ERROR);
    }
    expect_working(ep);
}

} // namespace
} // namespace dapple::test
