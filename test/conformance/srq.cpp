// Shared receive queues, and the watermarks of queues and endpoints.
#include <set>

#include "test/harness/side.hpp"

namespace dapple::test {
namespace {

// DAT gives a watermark's event a reason and no number of its own.
void expect_async(DAT_EVD_HANDLE evd, DAT_HANDLE about, DAT_COUNT reason, Where where = here()) {
    const DAT_EVENT event = next_event(evd, where);
    check_equal(event.event_data.asynch_error_event_data.reason, reason, "the reason", where);
    check(event.event_data.asynch_error_event_data.dat_handle == about, "'it names the object'",
          where);
}

struct Srq : Side {
    Srq() { ep = join(); }

    Endpoint join(Endpoint evds = {}) const {
        const DAT_EP_ATTR attributes = usual_attributes();
        Endpoint made = with_evds(evds);
        OK(dat_ep_create_with_srq(ia, pz, made.receives, made.requests, made.connections, srq,
                                  &attributes, &made.handle));
        return made;
    }

    Buffer slot(Cookie number) const { return slots.slice(number * 64, 64); }

    DAT_RETURN post(const Buffer& buffer, Cookie cookie = 0) const {
        DAT_LMR_TRIPLET triplet = buffer.local();
        return dat_srq_post_recv(srq, 1, &triplet, cookie_of(cookie));
    }

    void post_slots(Cookie count) const {
        for (Cookie i = 0; i < count; ++i) OK(post(slot(i), i));
    }

    // Buffers need not be used in posting order, so any cookie will do.
    Cookie expect_message(const Endpoint& at, std::size_t start = 0) const {
        const Completion done = expect_event(at.receives, DAT_DTO_COMPLETION_EVENT)
                                    .event_data.dto_completion_event_data;
        CHECK(done.status == DAT_DTO_SUCCESS && done.ep_handle == at);
        CHECK(done.transfered_length == 64 && slot(done.user_cookie.as_64).holds(start));
        return done.user_cookie.as_64;
    }

    // The active side sends one message and the passive side takes it.
    void pass_message(const Endpoint& through) {
        meet();
        if (active) through.send(message);
        if (passive) expect_message(through);
    }

    DAT_SRQ_PARAM param() const {
        DAT_SRQ_PARAM result{};
        OK(dat_srq_query(srq, DAT_SRQ_FIELD_ALL, &result));
        return result;
    }

    bool counts_are(DAT_COUNT available, DAT_COUNT outstanding) const {
        const DAT_SRQ_PARAM now = param();
        return now.available_dto_count == available && now.outstanding_dto_count == outstanding;
    }

    void need_watermarks() const { need(provider.srq_watermarks_supported != 0, "watermarks"); }

    DAT_SRQ_HANDLE srq = make_srq(16);
    Buffer slots = make_buffer(64 * 64);
    Buffer message = make_buffer(64).fill();
};

SOLO_TEST(Srq, query_reports_what_was_created) {
    CHECK(param().ia_handle == ia && param().pz_handle == pz);
    CHECK_EQ(param().srq_state, DAT_SRQ_STATE_OPERATIONAL);
    CHECK(param().max_recv_dtos >= 16 && param().max_recv_iov >= 2);
    CHECK_EQ(param().low_watermark, DAT_SRQ_LW_DEFAULT);
    CHECK_EQ(ep.query().srq_handle, srq);
}

SOLO_TEST(Srq, create_refuses_bad_attributes) {
    RETURNS(dat_srq_create(ia, pz, nullptr, &srq), DAT_INVALID_PARAMETER);
    for (DAT_SRQ_ATTR attributes : {DAT_SRQ_ATTR{-1, 1, 0}, DAT_SRQ_ATTR{4, -1, 0}}) {
        RETURNS(dat_srq_create(ia, pz, &attributes, &srq), DAT_INVALID_PARAMETER);
    }
}

PAIR_TEST(Srq, an_ep_may_join_with_null_attributes) {
    OK(dat_ep_create_with_srq(ia, pz, ep.receives, ep.requests, ep.connections, srq, nullptr,
                              &ep.handle));
    CHECK_EQ(ep.query().srq_handle, srq);
    post_slots(1);
    establish(ep);
    ep.send(make_buffer(64).fill());
    ep.expect_receive();
    CHECK(slot(0).holds());
}

SOLO_TEST(Srq, an_ep_that_joins_needs_an_srq_and_posts_no_receives_of_its_own) {
    DAT_EP_HANDLE made = nullptr;
    const DAT_EP_ATTR attributes = usual_attributes();
    RETURNS(dat_ep_create_with_srq(ia, pz, ep.receives, nullptr, nullptr, pz, &attributes, &made),
            DAT_INVALID_HANDLE);
    RETURNS(ep.post_recv(message), DAT_INVALID_STATE, DAT_INVALID_PARAMETER);
}

SOLO_TEST(Srq, free_is_refused_under_an_ep_and_allowed_with_receives_posted) {
    post_slots(3);
    const DAT_RETURN refusal = dat_srq_free(srq);
    RETURNS(refusal, DAT_INVALID_STATE);
    CHECK_EQ(DAT_GET_SUBTYPE(refusal), DAT_INVALID_STATE_SRQ_IN_USE);
    OK(dat_ep_free(ep));
    OK(dat_srq_free(srq));
}

SOLO_TEST(Srq, an_srq_holds_its_pz) {
    pz = make_pz();
    srq = make_srq();
    RETURNS(dat_pz_free(pz), DAT_INVALID_STATE);
    OK(dat_srq_free(srq));
    OK(dat_pz_free(pz));
}

SOLO_TEST(Srq, post_checks_range_zone_rights_and_room) {
    RETURNS(post(slots.slice(1, slots.size)), DAT_INVALID_PARAMETER);
    RETURNS(post(make_buffer(8, local_rights, make_pz())), DAT_PROTECTION_VIOLATION);
    RETURNS(post(make_buffer(8, DAT_MEM_PRIV_LOCAL_READ_FLAG)), DAT_PRIVILEGES_VIOLATION);
    RETURNS(dat_srq_post_recv(srq, 1, nullptr, {}), DAT_INVALID_PARAMETER);
    for (DAT_COUNT i = param().max_recv_dtos; i > 0; --i) OK(post(message));
    RETURNS(post(message), DAT_INSUFFICIENT_RESOURCES);
}

PAIR_TEST(Srq, endpoints_share_the_buffers_and_each_keeps_its_order) {
    const Endpoint both[] = {ep, join()};
    for (const Endpoint& each : both) establish(each);
    if (passive) post_slots(16);
    meet();
    for (Cookie i = 0; active && i < 16; ++i) both[i % 2].send(slot(i).fill(i));
    if (active) return;
    std::set<Cookie> used;
    for (Cookie i = 0; i < 16; ++i) used.insert(expect_message(both[i % 2], i));
    CHECK_EQ(used.size(), 16);
}

SOLO_TEST(Srq, an_ep_of_another_zone_joins_only_if_so_reported) {
    const DAT_RETURN_TYPE outcome =
        provider.srq_ep_pz_difference_supported ? DAT_SUCCESS : DAT_MODEL_NOT_SUPPORTED;
    const DAT_EP_PARAM moved{.pz_handle = make_pz(), .ep_attr = usual_attributes()};
    RETURNS(dat_ep_modify(ep, DAT_EP_FIELD_PZ_HANDLE, &moved), outcome);
    RETURNS(dat_ep_create_with_srq(ia, moved.pz_handle, ep.receives, ep.requests, ep.connections,
                                   srq, &moved.ep_attr, &ep.handle),
            outcome);
}

PAIR_TEST(Srq, receives_use_the_zone_of_the_srq) {
    need(provider.srq_ep_pz_difference_supported == DAT_TRUE, "an EP and an SRQ in two zones");
    post_slots(1);
    if (passive) pz = make_pz();
    ep = join();
    establish(ep);
    pass_message(ep);
}

PAIR_TEST(Srq, a_send_waits_for_an_empty_srq_to_be_refilled) {
    need_held_sends();
    const Endpoint both[] = {ep, join()};
    for (const Endpoint& each : both) establish(each);
    for (int i = 0; active && i < 2; ++i) OK(both[i].post_send(message));
    meet();
    if (active) return;
    CHECK(stays_empty(ep.connections));
    post_slots(2);
    for (const Endpoint& each : both) expect_message(each);
}

PAIR_TEST(Srq, the_counts_follow_a_buffer_from_post_to_dequeue) {
    need(provider.srq_info_supported != 0, "SRQ counts");
    establish(ep);
    post_slots(3);
    CHECK(counts_are(3, 3));
    meet();
    ep.send(message);
    CHECK(eventually([&] { return counts_are(2, 3); }));
    expect_message(ep);
    CHECK(counts_are(2, 2));
}

PAIR_TEST(Srq, it_can_be_freed_with_a_completion_still_queued) {
    need(provider.srq_info_supported != 0, "SRQ counts");
    establish(ep);
    post_slots(1);
    meet();
    ep.send(message);
    CHECK(eventually([&] { return counts_are(0, 1); }));
    meet();
    OK(dat_ep_free(ep));
    OK(dat_srq_free(srq));
    DAT_EVENT event; // It may stay or vanish.
    RETURNS(dat_evd_dequeue(ep.receives, &event), DAT_SUCCESS, DAT_QUEUE_EMPTY);
}

PAIR_TEST(Srq, a_disconnect_flushes_no_untaken_buffer_and_a_reset_keeps_the_link) {
    post_slots(2);
    establish(ep);
    if (active) OK(dat_ep_disconnect(ep, DAT_CLOSE_ABRUPT_FLAG));
    ep.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
    CHECK(is_empty(ep.receives));
    OK(dat_ep_reset(ep));
    establish(ep);
    pass_message(ep);
    pass_message(ep);
}

// dtestsrq waits for this, as for InfiniBand's notice that the queue pair takes no more buffers.
PAIR_TEST(Srq, a_disconnect_raises_ep_broken_on_the_async_evd) {
    establish(ep);
    if (active) OK(dat_ep_disconnect(ep, DAT_CLOSE_GRACEFUL_FLAG));
    ep.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
    const DAT_EVENT event = expect_event(async_evd, DAT_ASYNC_ERROR_EP_BROKEN);
    CHECK_EQ(event.event_data.asynch_error_event_data.dat_handle, ep.handle);
    CHECK(stays_empty(async_evd));
}

PAIR_TEST(Srq, a_send_longer_than_the_buffer_fails_that_buffer_only) {
    const Endpoint other = join();
    establish(ep);
    establish(other);
    for (int i = 0; i < 2; ++i) OK(post(slot(0)));
    meet();
    if (active) OK(ep.post_send(slots.slice(64, 65)));
    expect_broken(ep);
    if (passive) ep.expect_receive(0, DAT_DTO_ERR_LOCAL_LENGTH);
    pass_message(other);
}

PAIR_TEST(Srq, resize_keeps_the_posted_buffers) {
    establish(ep);
    post_slots(10);
    RETURNS(dat_srq_resize(srq, -1), DAT_INVALID_PARAMETER);
    RETURNS(dat_srq_resize(srq, 9), DAT_INVALID_STATE);
    OK(dat_srq_resize(srq, 40));
    CHECK(param().max_recv_dtos >= 40);
    for (Cookie i = 10; i < 40; ++i) OK(post(slot(i), i));
    for (int i = 0; i < 40; ++i) pass_message(ep);
}

SOLO_TEST(Srq, the_low_watermark_and_the_length_bound_each_other) {
    need_watermarks();
    RETURNS(dat_srq_set_lw(srq, param().max_recv_dtos + 1), DAT_INVALID_PARAMETER);
    OK(dat_srq_set_lw(srq, 8));
    RETURNS(dat_srq_resize(srq, 7), DAT_INVALID_STATE);
    OK(dat_srq_resize(srq, 8));
}

PAIR_TEST(Srq, the_low_watermark_fires_once_when_the_count_falls_below_it) {
    need_watermarks();
    establish(ep);
    post_slots(4);
    OK(dat_srq_set_lw(srq, 3));
    CHECK_EQ(param().low_watermark, 3);
    pass_message(ep);
    CHECK(is_empty(async_evd));
    pass_message(ep);
    if (passive) expect_async(async_evd, srq, DAT_SRQ_LOW_WATERMARK_EVENT);
    pass_message(ep);
    CHECK(is_empty(async_evd));
}

SOLO_TEST(Srq, a_low_watermark_above_the_count_fires_at_each_setting) {
    need_watermarks();
    post_slots(2);
    for (int twice = 0; twice < 2; ++twice) {
        OK(dat_srq_set_lw(srq, 3));
        expect_async(async_evd, srq, DAT_SRQ_LOW_WATERMARK_EVENT);
    }
}

struct Watermark : Side {
    Watermark() { need(provider.srq_watermarks_supported != 0, "watermarks"); }

    void post_receives(int count) const {
        for (int i = 0; i < count; ++i) OK(ep.post_recv({}));
    }
};

PAIR_TEST(Watermark, recv_query_counts_the_buffers_not_yet_completed) {
    need(provider.ep_recv_info_supported != 0, "dat_ep_recv_query");
    DAT_COUNT held = -1;
    DAT_COUNT span = -1;
    post_receives(3);
    OK(dat_ep_recv_query(ep, &held, &span));
    CHECK(held == 3 && span == 3);
    establish(ep);
    ep.send({});
    ep.expect_receive();
    OK(dat_ep_recv_query(ep, &held, &span));
    CHECK(held == 2 && span == 2);
}

PAIR_TEST(Watermark, the_soft_mark_fires_once_per_setting) {
    establish(ep);
    RETURNS(dat_ep_set_watermark(ep, -7, DAT_WATERMARK_INFINITE), DAT_INVALID_PARAMETER);
    OK(dat_ep_set_watermark(ep, 2, DAT_WATERMARK_INFINITE));
    post_receives(2);
    CHECK(is_empty(async_evd));
    post_receives(2);
    expect_async(async_evd, ep, DAT_SRQ_SOFT_HIGH_WATERMARK_EVENT);
    CHECK(is_empty(async_evd));
    OK(dat_ep_set_watermark(ep, 3, DAT_WATERMARK_INFINITE));
    expect_async(async_evd, ep, DAT_SRQ_SOFT_HIGH_WATERMARK_EVENT);
    CHECK_EQ(ep.state(), DAT_EP_STATE_CONNECTED);
}

PAIR_TEST(Watermark, a_post_beyond_the_hard_mark_breaks_the_connection) {
    establish(ep);
    if (active) return expect_broken(ep);
    OK(dat_ep_set_watermark(ep, DAT_WATERMARK_INFINITE, 2));
    post_receives(2);
    CHECK(is_empty(ep.connections));
    post_receives(1);
    ep.expect(DAT_CONNECTION_EVENT_BROKEN);
    for (int i = 0; i < 3; ++i) ep.expect_receive(0, DAT_DTO_ERR_FLUSHED);
}

PAIR_TEST(Watermark, a_hard_mark_below_the_count_breaks_the_connection) {
    establish(ep);
    if (active) return expect_broken(ep);
    post_receives(3);
    OK(dat_ep_set_watermark(ep, DAT_WATERMARK_INFINITE, 2));
    ep.expect(DAT_CONNECTION_EVENT_BROKEN);
}

} // namespace
} // namespace dapple::test
