// Peers that try to use up time, memory or descriptors.
#include "test/harness/network.hpp"
#include "test/wire/fixture.hpp"

#include <list>

namespace dapple::test {
namespace {

/// `peer_timeout` and `linger`, in the tests that wait for them.
constexpr Duration short_time_limit = 2s;

struct ShortTimeLimits {
    Setting peer_timeout{"DAPPLE_PEER_TIMEOUT", "2"};
    Setting linger{"DAPPLE_LINGER", "2"};
};

struct HostileAndSlow : ShortTimeLimits, Hostile {
    void expect_time_limit_met() const {
        CHECK(Clock::now() - start >= short_time_limit);
        CHECK(Clock::now() - start <= short_time_limit + slack);
    }

    Time start = Clock::now();
};

SOLO_TEST(HostileAndSlow, half_a_handshake_is_dropped_after_peer_timeout) {
    const Data request = request_frame("50 02 0008 8004 4004 00000000");
    std::vector<Peer> peers;
    for (std::size_t size = 0; size < request.size(); ++size) {
        peers.emplace_back(host).write(Bytes(request).first(size));
    }
    expect_service();
    for (Peer& peer : peers) CHECK(peer.ends());
    expect_time_limit_met();
    CHECK(!take_event(host.arrivals));
}

SOLO_TEST(HostileAndSlow, a_missing_rtr_or_verdict_fails_the_accept_after_peer_timeout) {
    const ScopedEndpoint without_rtr(host);
    const ScopedEndpoint without_verdict(host);
    Peer first(host);
    Peer second(host);
    first.call(host, without_rtr, with_read_rtr);
    RingPeer::propose(second, host, without_verdict);
    expect_service();
    CHECK_EQ(without_rtr.next_connection_event(), DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR);
    CHECK_EQ(without_verdict.next_connection_event(), DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR);
    expect_time_limit_met();
}

SOLO_TEST(HostileAndSlow, moves_that_stall_send_the_ones_behind_them_to_tcp) {
    std::list<ScopedEndpoint> endpoints;
    std::vector<Peer> peers;
    for (int i = 0; i < 40; ++i) {
        peers.emplace_back(host).call(host, endpoints.emplace_back(host), with_read_rtr);
        peers.back().send(marked_rtr({Kind::hello, 1}));
    }
    expect_service();
    const auto stayed = std::ranges::count_if(endpoints, [](const auto& endpoint) {
        return endpoint.next_connection_event() == established;
    });
    CHECK(stayed > 0);
}

SOLO_TEST(Hostile, two_thousand_silent_connections_hold_at_most_256_descriptors) {
    constexpr rlim_t count = 2000;
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    need(limit.rlim_max >= count + descriptor_limit, "2512 descriptors");

    // Their descriptors are another process's, and do not count against ours.
    const Child crowd([&](const Channel& parent) {
        set_limit(RLIMIT_NOFILE, count + descriptor_limit);
        std::vector<Descriptor> silent;
        while (silent.size() < count) silent.push_back(dial(loopback(host.port)));
        parent.meet();
        pause();
    });
    crowd.peer().meet();
    int most = 0;
    const auto held = [&] { return most = std::max(most, extra_descriptors() - 1); }; // its channel
    CHECK(eventually([&] { return held() >= 250; }));
    client.exchange();
    // This one stands behind the whole crowd.
    Peer latecomer(host);
    latecomer.write(request_frame(revision_1));
    OK(dat_cr_reject(host.next_request(), 0, nullptr));
    latecomer.reset();
    CHECK(held() <= 256);
    expect_heap_within(mib);
    expect_service();
}

SOLO_TEST(Hostile, requests_beyond_the_backlog_are_refused) {
    std::vector<Peer> peers;
    for (int i = 0; i < 100; ++i) peers.emplace_back(host).write(request_frame(with_read_rtr));
    const auto is_refused = [](Peer& peer) { return peer.absorb(0s) || peer.has_ended(); };
    CHECK(eventually([&] {
        std::erase_if(peers, is_refused);
        return peers.size() <= Server::backlog;
    }));
    client.exchange();
    CHECK(eventually([&] { return extra_descriptors() == 2 * Server::backlog; }));
    for (int i = 0; i < Server::backlog; ++i) OK(dat_cr_reject(host.next_request(), 0, nullptr));
}

SOLO_TEST(Hostile, more_than_128_reads_are_terminated) {
    const ScopedBuffer large(host, 64 * mib); // more than the sockets hold
    const ScopedEndpoint endpoint(host);
    Peer peer = Peer::established(host, endpoint);
    heap_at_start = heap_in_use();
    for (std::uint32_t msn = 1; msn <= 128; ++msn) {
        peer.send(read_request(msn, large.rmr_context, 0, 64 * mib));
    }
    OK(endpoint.post_recv({}));
    peer.send(send_message(1));
    CHECK_EQ(endpoint.next_receive().status, DAT_DTO_SUCCESS);
    expect_heap_within(mib);
    expect_service();

    peer.send(read_request(129, large.rmr_context, 0, 1));
    CHECK_EQ(endpoint.next_connection_event(), broken);
    CHECK_EQ(peer.fault(), Fault::no_buffer);
}

struct HostileSends : Hostile {
    static constexpr std::array<std::size_t, 3> values{0, 1000, 60'000};
};

SOLO_TEST_OF_EACH(HostileSends, with_no_receive_are_held_back_and_not_lost) {
    const ScopedEndpoint endpoint(host);
    Peer peer = Peer::established(host, endpoint);
    peer.socket.set_option(SOL_SOCKET, SO_SNDBUF, 64 * 1024);
    const Data content = noise(value);
    std::uint32_t count = 0;
    for (std::size_t total = 0;;) {
        Data batch;
        while (batch.size() < 32 * kib) {
            batch += send_message(++count, content).fpdu();
        }
        if (peer.push(batch, 300ms) < batch.size()) break;
        check(total += batch.size() < data_limit, "the peer to be held back");
    }
    expect_heap_within(6 * mib);
    expect_service();

    for (std::uint32_t i = 0; i < std::min(count / 2, 5000U); ++i) {
        OK(endpoint.post_recv(memory));
        const Completion receive = endpoint.next_receive();
        CHECK_EQ(receive.status, DAT_DTO_SUCCESS);
        CHECK_EQ(memory.first(receive.transfered_length), content);
    }
    peer.reset();
    CHECK_EQ(endpoint.next_connection_event(), broken);
}

// Only what Dapple's socket has taken before the close can reach this bound.
SOLO_TEST(Hostile, a_peer_that_closes_may_leave_48_mib_of_sends_and_no_more) {
    if (os::Socket(AF_INET).option(SOL_SOCKET, SO_RCVBUF) < static_cast<int>(128 * mib)) {
        skip("a default TCP receive buffer of 128 MiB");
    }
    constexpr std::uint32_t per_mib = 32;
    const Data content = noise(mib / per_mib);
    const auto send_and_close = [&](const Endpoint& endpoint, std::uint32_t count) {
        Peer peer = Peer::established(host, endpoint);
        for (std::uint32_t msn = 1; msn <= count; ++msn) peer.send(send_message(msn, content));
        peer.send_fin();
        return peer;
    };

    const ScopedEndpoint flooded(host);
    CHECK_EQ(send_and_close(flooded, 49 * per_mib).fault(), Fault::no_buffer);
    CHECK_EQ(flooded.next_connection_event(), broken);
    client.exchange();

    const ScopedEndpoint endpoint(host);
    CHECK(send_and_close(endpoint, 47 * per_mib).ends());
    expect_heap_within(49 * mib);
    for (std::uint32_t i = 0; i < 47 * per_mib; ++i) {
        OK(endpoint.post_recv(memory));
        CHECK_EQ(memory.first(endpoint.next_receive().transfered_length), content);
    }
    CHECK_EQ(endpoint.next_connection_event(), disconnected);
}

SOLO_TEST(Hostile, endless_sends_through_a_ring_are_held_back) {
    const ScopedEndpoint endpoint(host);
    const auto ring = move_to_ring(endpoint);
    const Data content = noise(1000);
    std::uint32_t msn = 1;
    for (Time last = Clock::now(); Clock::now() - last < 300ms; client.exchange()) {
        for (; ring->send(send_message(msn, content)); last = Clock::now()) {
            check(++msn * content.size() < data_limit, "the peer to be held back");
        }
    }
    expect_heap_within(6 * mib);
    ring->socket = {};
    CHECK_EQ(endpoint.next_connection_event(), broken);
}

SOLO_TEST(HostileAndSlow, a_peer_that_never_reads_holds_one_buffer_and_only_for_linger) {
    const ScopedEndpoint endpoint(host);
    const Peer peer = Peer::established(host, endpoint);
    for (int i = 0; i < ScopedEndpoint::depth; ++i) OK(endpoint.post_send(memory));
    expect_heap_within(mib);
    expect_service();

    start = Clock::now();
    OK(dat_ep_disconnect(endpoint.handle, DAT_CLOSE_ABRUPT_FLAG));
    int flushed = 0;
    for (int i = 0; i < ScopedEndpoint::depth; ++i) {
        flushed += endpoint.next_request().status == DAT_DTO_ERR_FLUSHED;
    }
    CHECK(flushed > ScopedEndpoint::depth / 2);
    CHECK(eventually([&] { return extra_descriptors() == 1; })); // the peer's own
    expect_time_limit_met();
}

SOLO_TEST(HostileAndSlow, a_peer_that_talks_on_after_a_terminate_is_cut_off_after_linger) {
    const ScopedEndpoint endpoint(host);
    Peer peer = Peer::established(host, endpoint);
    const Data garbage = noise(70'000);
    CHECK(eventually([&] {
        client.exchange();
        return peer.push(garbage, patience() * 1us) < garbage.size();
    }));
    expect_time_limit_met();
    expect_heap_within(mib);
}

} // namespace
} // namespace dapple::test
