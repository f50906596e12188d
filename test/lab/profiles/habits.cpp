// Programs that meet a driver's habits, and that the conformance suite has no reason to contain.
// Each must pass under every profile.
#include <algorithm>

#include "test/harness/side.hpp"
#include "test/lab/profiles/profiles.hpp"

#pragma weak driver_profile_silence_peers

namespace dapple::test {
namespace {

struct Habits : Side {
    Habits() { CHECK(driver_profile_silence_peers != nullptr && driver != nullptr); }

    DAT_EP_ATTR with_depths(DAT_COUNT receives, DAT_COUNT requests) const {
        DAT_EP_ATTR attributes = usual_attributes();
        attributes.max_recv_dtos = receives;
        attributes.max_request_dtos = requests;
        return attributes;
    }

    const profiles::Profile* driver = profiles::chosen();
};

PAIR_TEST(Habits, an_empty_operation_after_a_full_one_moves_nothing) {
    const Buffer source = make_buffer(100).fill();
    const Buffer sink = make_buffer(200);
    const DAT_RMR_TRIPLET first = exchange(sink.slice(0, 100).remote());
    const DAT_RMR_TRIPLET second = exchange(sink.slice(100, 0).remote());
    establish(ep);
    for (int round = 0; round < 2 * queue_depth; ++round) {
        round < queue_depth ? ep.write(source, first) : ep.write({}, second);
    }
    expect_working(ep);
    settle(ep);
    CHECK(sink.slice(100, 100).blank());
}

PAIR_TEST(Habits, posts_during_an_orderly_close_are_flushed_and_leave_it_orderly) {
    constexpr Cookie most = 60;
    establish(ep);
    if (passive) {
        OK(dat_ep_disconnect(ep, DAT_CLOSE_GRACEFUL_FLAG));
    } else {
        Cookie posted = 0;
        for (; posted < most && ep.state() == DAT_EP_STATE_CONNECTED; sleep_for(moment)) {
            OK(ep.post_recv({}, posted++));
        }
        for (Cookie i = 0; i < posted; ++i) ep.expect_receive(i, DAT_DTO_ERR_FLUSHED);
    }
    ep.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
}

// Old programs never set these two fields.
PAIR_TEST(Habits, garbage_in_the_rdma_segment_counts_does_no_harm) {
    DAT_EP_ATTR attributes = usual_attributes();
    attributes.max_rdma_read_iov = attributes.max_rdma_write_iov = 0x5a5a'5a5a;
    ep = make_ep(attributes);
    establish(ep);
    expect_working(ep);
}

PAIR_TEST(Habits, a_post_may_have_more_segments_than_its_endpoint_declared) {
    DAT_EP_ATTR attributes = usual_attributes();
    attributes.max_recv_iov = attributes.max_request_iov = 1;
    attributes.max_rdma_read_iov = attributes.max_rdma_write_iov = 1;
    ep = make_ep(attributes);
    const Buffer buffer = make_buffer(30);
    if (passive) OK(ep.post_recv(buffer));
    establish(ep);
    if (active) {
        buffer.fill();
        DAT_LMR_TRIPLET list[] = {buffer.slice(0, 10).local(), buffer.slice(10, 10).local(),
                                  buffer.slice(20, 10).local()};
        OK(dat_ep_post_send(ep, 3, list, {}, no_flags));
    }
    active ? ep.expect_request() : ep.expect_receive();
    CHECK(buffer.holds());
}

PAIR_TEST(Habits, an_endpoint_of_the_reported_depth_connects) {
    ep = make_ep(with_depths(limits.max_dto_per_ep, limits.max_dto_per_ep));
    establish(ep);
    expect_working(ep);
}

PAIR_TEST(Habits, the_receive_queue_is_not_cut_short_for_the_sake_of_reads) {
    const DAT_COUNT depth = std::min(driver->depth * 3 / 4, 2500);
    ep = make_ep(with_depths(depth, queue_depth));
    for (DAT_COUNT i = 0; i < depth; ++i) OK(ep.post_recv({}, i));
    establish(ep);
    ep.send({});
    ep.expect_receive(0);
}

PAIR_TEST(Habits, a_read_into_a_sink_with_no_remote_right_works_or_is_refused) {
    const Buffer sink = make_buffer(64, local_rights);
    const DAT_RMR_TRIPLET source = exchange(make_buffer(64).fill().remote());
    establish(ep);
    const DAT_RETURN result = ep.post_read(sink, source);
    if (result == DAT_SUCCESS) {
        ep.expect_request();
        CHECK(sink.holds());
    } else {
        CHECK(provider.rdma_write_for_rdma_read_req == DAT_TRUE);
        RETURNS(result, DAT_PRIVILEGES_VIOLATION);
    }
    expect_working(ep);
}

PAIR_TEST(Habits, a_fenced_read_follows_the_read_before_it) {
    const Buffer sink = make_buffer(200);
    const DAT_RMR_TRIPLET source = exchange(make_buffer(100).fill().remote());
    establish(ep);
    OK(ep.post_read(sink.slice(0, 100), source, 0));
    OK(ep.post_read(sink.slice(100, 100), source, 1, DAT_COMPLETION_BARRIER_FENCE_FLAG));
    CHECK_EQ(ep.drain_requests(2), 2);
    CHECK(sink.slice(100, 100).holds());
}

PAIR_TEST(Habits, a_close_with_receives_posted_spares_the_evds_other_connection) {
    const Endpoint other = make_ep(ep);
    OK(ep.post_recv({}, 7));
    establish(ep);
    establish(other);
    if (active) OK(dat_ep_disconnect(ep, DAT_CLOSE_ABRUPT_FLAG));
    ep.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
    ep.expect_receive(7, DAT_DTO_ERR_FLUSHED);
    expect_working(other);
}

PAIR_TEST(Habits, a_peer_that_does_not_answer_a_close_stalls_no_other_connection) {
    const Endpoint other = make_ep();
    establish(ep);
    establish(other);
    if (active) {
        driver_profile_silence_peers(true);
        OK(dat_ep_free(ep));
    }
    expect_working(other);
    driver_profile_silence_peers(false);
}

PAIR_TEST(Habits, a_deep_acceptor_serves_a_shallow_caller) {
    DAT_EP_ATTR attributes = usual_attributes();
    attributes.max_rdma_read_in = attributes.max_rdma_read_out = active ? 1 : 8;
    ep = make_ep(attributes);
    establish(ep);
    expect_working(ep);
}

} // namespace
} // namespace dapple::test
