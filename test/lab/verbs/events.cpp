// What the provider makes up so that events mean the same as in software. The conformance suite
// has to allow any provider more latitude.
#include "test/lab/verbs/fixtures.hpp"

namespace dapple::test {
namespace {

constexpr DAT_COMPLETION_FLAGS suppress = DAT_COMPLETION_SUPPRESS_FLAG;

struct Events : Side {
    void need_farewell() const { need(!over_tcp(), "a second queue pair (an iWARP device)"); }

    static std::string_view text_of(const DAT_CONNECTION_EVENT_DATA& event) {
        return {static_cast<const char*>(event.private_data),
                static_cast<std::size_t>(event.private_data_size)};
    }

    // The speaker sends the moment that it is connected, with no meeting first.
    void expect_first_word_heard(bool speaker) {
        const Buffer word = make_buffer(64);
        for (std::size_t round = 0; round < 25; ++round) {
            const Endpoint fresh = make_ep();
            if (!speaker) OK(fresh.post_recv(word));
            const Arrival arrival = request(fresh);
            if (passive) OK(fresh.accept(arrival.cr_handle));
            fresh.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
            if (speaker) {
                fresh.send(word.fill(round));
                OK(dat_ep_disconnect(fresh, DAT_CLOSE_ABRUPT_FLAG));
            } else {
                fresh.expect_receive();
                CHECK(word.holds(round));
            }
            fresh.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
        }
    }
};

PAIR_TEST(Events, the_active_side_may_send_first) {
    expect_first_word_heard(active);
}

PAIR_TEST(Events, the_passive_side_may_send_first) {
    expect_first_word_heard(passive);
}

PAIR_TEST(Events, a_connect_gets_past_a_port_that_tcp_has_taken) {
    take_tcp_ports();
    meet();
    expect_first_word_heard(active);
    expect_first_word_heard(active);
}

// Without the change that test/lab/rdma-vm makes, siw drops the listener and may crash the guest.
PAIR_TEST(Events, a_listener_outlasts_tcp_clients_that_hang_up_at_once) {
    Target target = from_passive(listen());
    Target with_port = target.with_port();
    for (int client = 0; active && client < 100; ++client) {
        close(dial(*reinterpret_cast<const sockaddr_in*>(with_port.address())));
    }
    if (active) OK(ep.connect(target));
    complete(ep, passive ? next_arrival().cr_handle : nullptr);
    expect_working(ep);
}

PAIR_TEST(Events, private_data_keeps_its_size) {
    const Arrival arrival = request(ep, "question");
    if (passive) {
        CHECK_EQ(query(arrival.cr_handle).private_data_size, 8);
        OK(ep.accept(arrival.cr_handle, "answer"));
    }
    CHECK_TEXT(text_of(ep.expect(DAT_CONNECTION_EVENT_ESTABLISHED)), active ? "answer" : "");
}

PAIR_TEST(Events, reject_data_keeps_its_size_even_if_it_is_empty) {
    for (std::string excuse : {"", "not today"}) {
        const Endpoint fresh = make_ep();
        const Arrival arrival = request(fresh);
        const auto size = static_cast<DAT_COUNT>(excuse.size());
        if (passive) OK(dat_cr_reject(arrival.cr_handle, size, excuse.data()));
        if (active) CHECK_TEXT(text_of(fresh.expect(DAT_CONNECTION_EVENT_PEER_REJECTED)), excuse);
    }
}

PAIR_TEST(Events, a_death_is_broken) {
    need_farewell();
    const Log log;
    establish(ep);
    if (active) die();
    ep.expect(DAT_CONNECTION_EVENT_BROKEN);
    CHECK(log.says("warning: lost the connection to") && log.says("died"));
}

PAIR_TEST(Events, a_refused_access_is_broken_on_both_sides) {
    need_farewell();
    const Log log;
    establish(ep);
    const Buffer closed = make_buffer(64, local_rights | DAT_MEM_PRIV_REMOTE_READ_FLAG);
    const DAT_RMR_TRIPLET remote = from_passive(closed.remote());
    if (active) OK(ep.post_write(closed, remote));
    if (active) ep.expect_request(0, DAT_DTO_ERR_REMOTE_ACCESS);
    ep.expect(DAT_CONNECTION_EVENT_BROKEN);
    CHECK(log.says("warning: lost the connection to"));
    if (active) CHECK(log.says("remote access error"));
}

PAIR_TEST(Events, a_message_that_is_too_long_is_named_as_the_cause) {
    const Log log;
    if (passive) OK(ep.post_recv(make_buffer(8)));
    establish(ep);
    if (active) OK(ep.post_send(make_buffer(64)));
    expect_broken(ep);
    if (passive) CHECK(log.says("warning: lost the connection to") && log.says("length error"));
}

PAIR_TEST(Events, a_close_is_silent) {
    const Log log;
    establish(ep);
    if (active) OK(dat_ep_disconnect(ep, DAT_CLOSE_GRACEFUL_FLAG));
    ep.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
    CHECK_TEXT(log.text(), "");
}

PAIR_TEST(Events, a_disconnect_behind_a_stuck_send_is_no_failure) {
    need_held_sends();
    establish(ep);
    OK(ep.post_send(make_buffer(64), 1, suppress));
    OK(ep.post_send(make_buffer(64), 2, suppress));
    meet();
    if (active) OK(dat_ep_disconnect(ep, DAT_CLOSE_ABRUPT_FLAG));
    ep.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
    ep.expect_request(1, DAT_DTO_ERR_FLUSHED);
    ep.expect_request(2, DAT_DTO_ERR_FLUSHED);
}

PAIR_TEST(Events, a_run_of_suppressed_requests_ends_without_a_later_one) {
    constexpr std::size_t count = 41;
    establish(ep);
    const Buffer buffer = make_buffer(count * 100);
    const DAT_RMR_TRIPLET remote = from_passive(buffer.remote());
    if (active) {
        buffer.fill();
        for (std::size_t at = 0; at < buffer.size; at += 100) {
            const DAT_RMR_TRIPLET part{remote.virtual_address + at, 100, remote.rmr_context};
            OK(ep.post_write(buffer.slice(at, 100), part, 0, suppress));
        }
        OK(dat_ep_disconnect(ep, DAT_CLOSE_GRACEFUL_FLAG));
    }
    ep.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
    CHECK(buffer.holds() && is_empty(ep.requests));
}

PAIR_TEST(Events, a_scattered_and_fenced_read_keeps_its_place_among_writes) {
    establish(ep);
    const Buffer source = make_buffer(300 * kib).fill();
    const Buffer sink = make_buffer(source.size);
    const DAT_RMR_TRIPLET remote = exchange(source.remote());
    const DAT_RMR_TRIPLET scratch = exchange(make_buffer(8).remote());
    DAT_LMR_TRIPLET pieces[] = {sink.slice(0, 1).local(), sink.slice(1, 200 * kib).local(),
                                sink.slice(1 + 200 * kib, 100 * kib - 1).local()};
    OK(dat_ep_post_rdma_read(ep, 3, pieces, cookie_of(0), &remote, no_flags));
    OK(ep.post_write(source.slice(0, 8), scratch, 1));
    OK(dat_ep_post_rdma_read(ep, 3, pieces, cookie_of(2), &remote,
                             DAT_COMPLETION_BARRIER_FENCE_FLAG));
    OK(ep.post_write(source.slice(0, 8), scratch, 3));
    CHECK_EQ(ep.drain_requests(4), 4);
    CHECK(sink.holds());
}

PAIR_TEST(Events, a_shared_queue_grows_beyond_its_size_on_the_device) {
    constexpr DAT_COUNT count = 600;
    DAT_SRQ_HANDLE srq = make_srq(4);
    OK(dat_srq_resize(srq, count));
    const Buffer word = make_buffer(8);
    for (DAT_COUNT i = 0; i < count; ++i) {
        DAT_LMR_TRIPLET sink = word.local();
        OK(dat_srq_post_recv(srq, 1, &sink, cookie_of(i)));
    }
    Endpoint shared = with_evds({});
    DAT_EP_ATTR attributes = usual_attributes();
    OK(dat_ep_create_with_srq(ia, pz, shared.receives, shared.requests, shared.connections, srq,
                              &attributes, &shared.handle));
    establish(shared);
    for (DAT_COUNT i = 0; i < count; ++i) {
        shared.send(word);
        shared.expect_receive(i);
    }
}

} // namespace
} // namespace dapple::test
