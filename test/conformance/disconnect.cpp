// Ending a connection: which event each side gets, and what becomes of posted work.
#include "test/harness/side.hpp"

namespace dapple::test {
namespace {

struct Disconnect : Side {
    void expect_one_disconnected(Where where = here()) const {
        ep.expect(DAT_CONNECTION_EVENT_DISCONNECTED, where);
        check(stays_empty(ep.connections), "'there is one event only'", where);
    }

    // The active side's 8 MiB of Sends complete, and it ends the connection at once with the
    // passive side's 8 MiB of Writes on their way. Every Send must still arrive.
    void expect_delivery_despite(const std::function<void()>& closing) {
        const Buffer messages = make_buffer(bulk_count * bulk_size);
        const Buffer ballast = make_buffer(bulk_size);
        const DAT_RMR_TRIPLET remote = exchange(make_buffer(bulk_size).remote());
        const auto message = [&](Cookie i) { return messages.slice(i * bulk_size, bulk_size); };
        if (active) messages.fill();
        for (Cookie i = 0; passive && i < bulk_count; ++i) OK(ep.post_recv(message(i), i));
        establish(ep);
        for (Cookie i = 0; i < bulk_count; ++i) {
            OK(active ? ep.post_send(message(i), i) : ep.post_write(ballast, remote, i));
        }
        if (active) {
            CHECK_EQ(ep.drain_requests(bulk_count), bulk_count);
            return closing();
        }
        for (Cookie i = 0; i < bulk_count; ++i) ep.expect_receive(i);
        CHECK(messages.holds());
        expect_one_disconnected();
        ep.drain_requests(bulk_count);
    }

    static constexpr Cookie bulk_count = 32;
    static constexpr std::size_t bulk_size = 256 * kib;
};

PAIR_TEST(Disconnect, either_flag_from_either_side_gives_disconnected_and_flushes_in_order) {
    for (const DAT_CLOSE_FLAGS how : {DAT_CLOSE_GRACEFUL_FLAG, DAT_CLOSE_ABRUPT_FLAG}) {
        for (const bool mine : {active, passive}) {
            ep = make_ep();
            for (Cookie i = 0; i < 3; ++i) OK(ep.post_recv({}, i));
            establish(ep);
            if (mine) OK(dat_ep_disconnect(ep, how));
            ep.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
            for (Cookie i = 0; i < 3; ++i) ep.expect_receive(i, DAT_DTO_ERR_FLUSHED);
            CHECK(is_empty(ep.receives));
        }
    }
}

PAIR_TEST(Disconnect, a_second_disconnect_gives_no_second_event) {
    establish(ep);
    RETURNS(dat_ep_disconnect(ep, static_cast<DAT_CLOSE_FLAGS>(0x40)), DAT_INVALID_PARAMETER);
    if (active) OK(dat_ep_disconnect(ep, DAT_CLOSE_GRACEFUL_FLAG));
    ep.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
    OK(dat_ep_disconnect(ep, DAT_CLOSE_GRACEFUL_FLAG));
    OK(dat_ep_disconnect(ep, DAT_CLOSE_ABRUPT_FLAG));
    CHECK(stays_empty(ep.connections));
}

PAIR_TEST(Disconnect, work_posted_afterwards_is_flushed_even_if_suppressed) {
    const Buffer buffer = make_buffer(64);
    const DAT_RMR_TRIPLET remote = exchange(buffer.remote());
    establish(ep);
    if (active) OK(dat_ep_disconnect(ep, DAT_CLOSE_ABRUPT_FLAG));
    ep.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
    OK(ep.post_recv(buffer, 1));
    OK(ep.post_send(buffer, 2));
    OK(ep.post_write(buffer, remote, 3, DAT_COMPLETION_SUPPRESS_FLAG));
    OK(ep.post_read(buffer, remote, 4));
    ep.expect_receive(1, DAT_DTO_ERR_FLUSHED);
    for (const Cookie cookie : {2, 3, 4}) ep.expect_request(cookie, DAT_DTO_ERR_FLUSHED);
}

PAIR_TEST(Disconnect, graceful_finishes_the_posted_requests_first) {
    const Buffer buffer = make_buffer(2 * mib);
    const Buffer written = buffer.slice(0, mib);
    const Buffer read = buffer.slice(mib, mib);
    (active ? written : read).fill(active ? 0 : mib);
    const DAT_RMR_TRIPLET sink = from_passive(written.remote());
    const DAT_RMR_TRIPLET source = from_passive(read.remote());
    establish(ep);
    if (active) {
        OK(ep.post_write(written, sink, 0));
        OK(ep.post_read(read, source, 1));
        OK(dat_ep_disconnect(ep, DAT_CLOSE_GRACEFUL_FLAG));
        CHECK_EQ(ep.drain_requests(2), 2);
    }
    ep.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
    CHECK(buffer.holds());
}

PAIR_TEST(Disconnect, abrupt_cuts_a_graceful_one_short) {
    need_freezable_peer();
    const Buffer buffer = make_buffer(64);
    const DAT_RMR_TRIPLET remote = exchange(buffer.remote());
    establish(ep);
    if (active) {
        freeze_peer();
        OK(ep.post_read(buffer, remote));
        OK(dat_ep_disconnect(ep, DAT_CLOSE_GRACEFUL_FLAG));
        OK(dat_ep_disconnect(ep, DAT_CLOSE_ABRUPT_FLAG));
        ep.expect_request(0, DAT_DTO_ERR_FLUSHED);
        thaw_peer();
    }
    expect_one_disconnected();
}

// InfiniBand's connection manager keeps that order, and programs that count events rely on it.
PAIR_TEST(Disconnect, it_does_not_overtake_the_answer_to_another_connect) {
    need_freezable_peer();
    establish(ep);
    const Endpoint second = make_ep({.connections = ep.connections});
    const Target target = from_passive(listen());
    if (active) OK(second.connect(target));
    DAT_CR_HANDLE request = passive ? next_arrival().cr_handle : nullptr;
    CHECK(stays_empty(ep.connections));
    meet();
    if (passive) {
        freeze_peer();
        OK(dat_cr_reject(request, 0, nullptr));
        OK(dat_ep_disconnect(ep, DAT_CLOSE_ABRUPT_FLAG));
        thaw_peer();
    } else {
        second.expect(DAT_CONNECTION_EVENT_PEER_REJECTED);
    }
    ep.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
}

PAIR_TEST(Disconnect, on_a_shared_evd_the_event_follows_every_completion) {
    need(provider.evd_stream_merging_supported[2][3] == DAT_TRUE,
         "EVDs that merge completions with connection events");
    DAT_EVD_HANDLE evd = make_evd(DAT_EVD_DTO_FLAG | DAT_EVD_CONNECTION_FLAG);
    ep = make_ep({.receives = evd, .connections = evd});
    for (Cookie i = 0; passive && i < 3; ++i) OK(ep.post_recv({}, i));
    establish(ep);
    if (active) {
        ep.send({});
        ep.send({});
        OK(dat_ep_disconnect(ep, DAT_CLOSE_ABRUPT_FLAG));
    } else {
        ep.expect_receive(0);
        ep.expect_receive(1);
        ep.expect_receive(2, DAT_DTO_ERR_FLUSHED);
    }
    ep.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
}

PAIR_TEST(Disconnect, with_megabytes_queued_an_abrupt_disconnect_delivers_completed_sends) {
    expect_delivery_despite([&] {
        OK(dat_ep_disconnect(ep, DAT_CLOSE_ABRUPT_FLAG));
        expect_one_disconnected();
    });
}

PAIR_TEST(Disconnect, with_megabytes_queued_freeing_the_ep_delivers_completed_sends) {
    expect_delivery_despite([&] { OK(dat_ep_free(ep)); });
}

PAIR_TEST(Disconnect, with_megabytes_queued_closing_the_adapter_delivers_completed_sends) {
    expect_delivery_despite([&] {
        OK(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG));
        exit_with_everything_open();
    });
}

PAIR_TEST(Disconnect, with_megabytes_queued_a_normal_exit_delivers_completed_sends) {
    expect_delivery_despite([&] { exit_with_everything_open(); });
}

PAIR_TEST(Disconnect, completed_sends_outlast_their_sender_however_late_the_receives_come) {
    need(in_software(), "Sends that complete before they have a receive");
    constexpr Cookie count = 72;
    const Buffer messages = make_buffer(count * 4 * kib);
    const auto message = [&](Cookie i) { return messages.slice(i * 4 * kib, 4 * kib); };
    establish(ep);
    if (active) {
        messages.fill();
        for (Cookie i = 0; i < count; ++i) ep.send(message(i));
        exit_with_everything_open();
    }
    sleep_for((std::stoi(provider_attribute("DAPPLE_SETTING_LINGER")) + 1) * 1'000'000);
    CHECK(is_empty(ep.connections));
    OK(ep.post_send({}));
    ep.expect_request(0, DAT_DTO_ERR_FLUSHED);
    for (Cookie i = 0; i < count; ++i) {
        OK(ep.post_recv(message(i), i));
        ep.expect_receive(i);
    }
    CHECK(messages.holds());
    expect_one_disconnected();
}

PAIR_TEST(Disconnect, with_megabytes_queued_both_sides_may_disconnect_at_once) {
    const Buffer source = make_buffer(bulk_size).fill();
    const DAT_RMR_TRIPLET remote = exchange(make_buffer(bulk_size).remote());
    for (const DAT_CLOSE_FLAGS how : {DAT_CLOSE_GRACEFUL_FLAG, DAT_CLOSE_ABRUPT_FLAG}) {
        ep = make_ep();
        establish(ep);
        for (Cookie i = 0; i < bulk_count; ++i) OK(ep.post_write(source, remote, i));
        OK(dat_ep_disconnect(ep, how));
        expect_one_disconnected();
        ep.drain_requests(bulk_count);
    }
}

PAIR_TEST(Disconnect, sends_that_never_find_a_receive_do_not_hold_up_the_event) {
    need_held_sends();
    const Buffer source = make_buffer(bulk_size);
    establish(ep);
    for (Cookie i = 0; i < bulk_count; ++i) OK(ep.post_send(source, i));
    meet();
    OK(dat_ep_disconnect(ep, DAT_CLOSE_ABRUPT_FLAG));
    expect_one_disconnected();
    ep.drain_requests(bulk_count);
}

PAIR_TEST(Disconnect, a_completed_send_waits_for_its_receive_across_a_disconnect) {
    need(in_software(), "buffering of a Send that has no receive yet");
    const Buffer buffer = make_buffer(100);
    establish(ep);
    if (active) ep.send(buffer.fill());
    if (active) OK(dat_ep_disconnect(ep, DAT_CLOSE_ABRUPT_FLAG));
    meet();
    if (passive) {
        sleep_for(moment);
        OK(ep.post_recv(buffer));
        ep.expect_receive();
    }
    expect_one_disconnected();
    CHECK(buffer.holds());
}

PAIR_TEST(Disconnect, the_death_of_an_idle_peer_is_broken) {
    OK(ep.post_recv({}));
    establish(ep);
    if (active) die();
    expect_broken(ep);
    ep.expect_receive(0, DAT_DTO_ERR_FLUSHED);
    CHECK(stays_empty(ep.connections));
}

PAIR_TEST(Disconnect, the_death_of_a_busy_peer_is_broken_and_returns_every_request) {
    const Buffer buffer = make_buffer(bulk_size);
    const DAT_RMR_TRIPLET remote = from_passive(buffer.remote());
    establish(ep);
    if (passive) {
        CHECK(buffer.watch());
        die();
    }
    const Buffer source = make_buffer(bulk_size).fill();
    for (Cookie i = 0; i < bulk_count; ++i) {
        OK(i % 4 == 3 ? ep.post_read(buffer, remote, i) : ep.post_write(source, remote, i));
    }
    expect_broken(ep);
    ep.drain_requests(bulk_count);
}

PAIR_TEST(Disconnect, the_death_of_a_peer_is_seen_behind_sends_that_have_no_receive) {
    need_held_sends();
    const Buffer source = make_buffer(bulk_size);
    establish(ep);
    if (active) {
        for (Cookie i = 0; i < queue_depth; ++i) OK(ep.post_send(source, i));
        sleep_for(moment);
        die();
    }
    expect_broken(ep);
}

PAIR_TEST(Disconnect, a_reset_ep_serves_one_connection_after_another) {
    for (int round = 0; round < 3; ++round) {
        establish(ep);
        expect_working(ep);
        if (active) OK(dat_ep_disconnect(ep, DAT_CLOSE_GRACEFUL_FLAG));
        ep.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
        OK(dat_ep_reset(ep));
    }
}

PAIR_TEST(Disconnect, resetting_an_unconnected_ep_keeps_its_receives) {
    if (passive) OK(ep.post_recv({}, 4));
    OK(dat_ep_reset(ep));
    establish(ep);
    if (active) ep.send({});
    if (passive) ep.expect_receive(4);
}

} // namespace
} // namespace dapple::test
