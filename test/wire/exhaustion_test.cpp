// Peers that try to use up time, memory or descriptors.
#include "test/wire/fixture.hpp"

#include <sys/wait.h>
#include <list>

namespace dapple::rig {
namespace {

/// `peer_timeout` and `linger`, in the tests that wait for them.
constexpr Duration short_time_limit = 2s;

/// Connections that say nothing, held by a process whose descriptors do not count against ours.
class SilentCrowd : Pinned {
public:
    SilentCrowd(const Host& host, rlim_t count) {
        std::array<int, 2> line{};
        insist(socketpair(AF_UNIX, SOCK_STREAM, 0, line.data()) == 0, "a socket pair");
        const os::Address address = loopback(host.port);
        process_ = os::check(fork(), "fork");
        char made = 1;
        if (process_ == 0) {
            close(line[0]);
            set_limit(RLIMIT_NOFILE, RLIM_INFINITY);
            for (; count > 0 && made; --count) {
                const int silent = socket(AF_INET, SOCK_STREAM, 0);
                if (connect(silent, address.get(), address.size()) != 0) made = 0;
            }
            ::send(line[1], &made, 1, 0);
            _exit(static_cast<int>(recv(line[1], &made, 1, 0)));
        }
        close(line[1]);
        line_ = os::Descriptor(line[0], "socketpair");
        insist(recv(line_.get(), &made, 1, 0) == 1 && made, "every silent connection to be made");
    }
    ~SilentCrowd() {
        line_ = {};
        waitpid(process_, nullptr, 0);
    }

private:
    pid_t process_;
    os::Descriptor line_;
};

struct ShortTimeLimits {
    Variable peer_timeout{"DAPPLE_PEER_TIMEOUT", "2"};
    Variable linger{"DAPPLE_LINGER", "2"};
};

struct HostileAndSlow : ShortTimeLimits, Hostile {
    void expect_time_limit_met() const {
        EXPECT_GE(Clock::now() - start, short_time_limit);
        EXPECT_LE(Clock::now() - start, short_time_limit + slack);
    }

    Time start = Clock::now();
};

TEST_F(HostileAndSlow, half_a_handshake_is_dropped_after_peer_timeout) {
    const Data request = request_frame("50 02 0008 8004 4004 00000000");
    std::vector<Peer> peers;
    for (std::size_t size = 0; size < request.size(); ++size) {
        peers.emplace_back(host).write(Bytes(request).first(size));
    }
    expect_service();
    for (Peer& peer : peers) EXPECT_TRUE(peer.ends());
    expect_time_limit_met();
    EXPECT_FALSE(host.has_request());
}

TEST_F(HostileAndSlow, a_missing_rtr_or_verdict_fails_the_accept_after_peer_timeout) {
    const Endpoint without_rtr(host);
    const Endpoint without_verdict(host);
    Peer first(host);
    Peer second(host);
    first.call(host, without_rtr, with_read_rtr);
    RingPeer::propose(second, host, without_verdict);
    expect_service();
    EXPECT_EQ(without_rtr.next_change(), DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR);
    EXPECT_EQ(without_verdict.next_change(), DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR);
    expect_time_limit_met();
}

TEST_F(HostileAndSlow, moves_that_stall_send_the_ones_behind_them_to_tcp) {
    std::list<Endpoint> endpoints;
    std::vector<Peer> peers;
    for (int i = 0; i < 40; ++i) {
        peers.emplace_back(host).call(host, endpoints.emplace_back(host), with_read_rtr);
        peers.back().send(marked_rtr({Kind::hello, 1}));
    }
    expect_service();
    const auto stayed = std::ranges::count(endpoints, established, &Endpoint::next_change);
    EXPECT_GT(stayed, 0);
}

TEST_F(Hostile, two_thousand_silent_connections_hold_at_most_256_descriptors) {
    constexpr rlim_t count = 2000;
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    if (limit.rlim_max < count + descriptor_limit) GTEST_SKIP() << "SKIP: needs 2512 descriptors";

    const SilentCrowd crowd(host, count);
    int most = 0;
    const auto held = [&] { return most = std::max(most, extra_descriptors() - 1); }; // its line
    ASSERT_TRUE(eventually([&] { return held() >= 250; }));
    client.exchange();
    // This one stands behind the whole crowd.
    Peer latecomer(host);
    latecomer.write(request_frame(revision_1));
    check(dat_cr_reject(host.next_request(), 0, nullptr));
    latecomer.reset();
    EXPECT_LE(held(), 256);
    expect_heap_within(mebibyte);
    expect_service();
}

TEST_F(Hostile, requests_beyond_the_backlog_are_refused) {
    std::vector<Peer> peers;
    for (int i = 0; i < 100; ++i) peers.emplace_back(host).write(request_frame(with_read_rtr));
    const auto is_refused = [](Peer& peer) { return peer.absorb(0s) || peer.has_ended(); };
    ASSERT_TRUE(eventually([&] {
        std::erase_if(peers, is_refused);
        return peers.size() <= Host::backlog;
    }));
    client.exchange();
    EXPECT_TRUE(eventually([&] { return extra_descriptors() == 2 * Host::backlog; }));
    for (int i = 0; i < Host::backlog; ++i) check(dat_cr_reject(host.next_request(), 0, nullptr));
}

TEST_F(Hostile, more_than_128_reads_are_terminated) {
    const Memory large(host, 64 * mebibyte); // more than the sockets hold
    const Endpoint endpoint(host);
    Peer peer = Peer::established(host, endpoint);
    heap_at_start = heap_in_use();
    for (std::uint32_t msn = 1; msn <= 128; ++msn) {
        peer.send(read_request(msn, large.key, 0, 64 * mebibyte));
    }
    endpoint.post_receive({});
    peer.send(send_message(1));
    EXPECT_EQ(endpoint.next_receive().status, DAT_DTO_SUCCESS);
    expect_heap_within(mebibyte);
    expect_service();

    peer.send(read_request(129, large.key, 0, 1));
    EXPECT_EQ(endpoint.next_change(), broken);
    EXPECT_EQ(peer.fault(), Fault::no_buffer);
}

struct HostileSends : Hostile, testing::WithParamInterface<std::size_t> {};
INSTANTIATE_TEST_SUITE_P(HostileSizes, HostileSends, testing::Values(0, 1000, 60'000));

TEST_P(HostileSends, with_no_receive_are_held_back_and_not_lost) {
    const Endpoint endpoint(host);
    Peer peer = Peer::established(host, endpoint);
    peer.socket.set_option(SOL_SOCKET, SO_SNDBUF, 64 * 1024);
    const Data content = noise(GetParam());
    std::uint32_t count = 0;
    for (std::size_t total = 0;;) {
        Data batch;
        while (batch.size() < 32 * kibibyte) {
            batch += send_message(++count, content).fpdu();
        }
        if (peer.push(batch, 300ms) < batch.size()) break;
        ASSERT_LT(total += batch.size(), data_limit) << "nothing holds the peer back";
    }
    expect_heap_within(6 * mebibyte);
    expect_service();

    for (std::uint32_t i = 0; i < std::min(count / 2, 5000U); ++i) {
        endpoint.post_receive(memory.all());
        const Completion receive = endpoint.next_receive();
        ASSERT_EQ(receive.status, DAT_DTO_SUCCESS);
        ASSERT_EQ(memory.first(receive.transfered_length), content);
    }
    peer.reset();
    EXPECT_EQ(endpoint.next_change(), broken);
}

// Only what Dapple's socket has taken before the close can reach this bound.
TEST_F(Hostile, a_peer_that_closes_may_leave_48_mib_of_sends_and_no_more) {
    if (os::Socket(AF_INET).option(SOL_SOCKET, SO_RCVBUF) < static_cast<int>(128 * mebibyte)) {
        GTEST_SKIP() << "SKIP: needs a default TCP receive buffer of 128 MiB";
    }
    constexpr std::uint32_t per_mebibyte = 32;
    const Data content = noise(mebibyte / per_mebibyte);
    const auto send_and_close = [&](const Endpoint& endpoint, std::uint32_t count) {
        Peer peer = Peer::established(host, endpoint);
        for (std::uint32_t msn = 1; msn <= count; ++msn) peer.send(send_message(msn, content));
        peer.send_fin();
        return peer;
    };

    const Endpoint flooded(host);
    EXPECT_EQ(send_and_close(flooded, 49 * per_mebibyte).fault(), Fault::no_buffer);
    EXPECT_EQ(flooded.next_change(), broken);
    client.exchange();

    const Endpoint endpoint(host);
    ASSERT_TRUE(send_and_close(endpoint, 47 * per_mebibyte).ends());
    expect_heap_within(49 * mebibyte);
    for (std::uint32_t i = 0; i < 47 * per_mebibyte; ++i) {
        endpoint.post_receive(memory.all());
        ASSERT_EQ(memory.first(endpoint.next_receive().transfered_length), content);
    }
    EXPECT_EQ(endpoint.next_change(), disconnected);
}

TEST_F(Hostile, endless_sends_through_a_ring_are_held_back) {
    const Endpoint endpoint(host);
    const auto ring = move_to_ring(endpoint);
    const Data content = noise(1000);
    std::uint32_t msn = 1;
    for (Time last = Clock::now(); Clock::now() - last < 300ms; client.exchange()) {
        for (; ring->send(send_message(msn, content)); last = Clock::now()) {
            ASSERT_LT(++msn * content.size(), data_limit) << "nothing holds the peer back";
        }
    }
    expect_heap_within(6 * mebibyte);
    ring->socket = {};
    EXPECT_EQ(endpoint.next_change(), broken);
}

TEST_F(HostileAndSlow, a_peer_that_never_reads_holds_one_buffer_and_only_for_linger) {
    const Endpoint endpoint(host);
    const Peer peer = Peer::established(host, endpoint);
    for (int i = 0; i < Endpoint::depth; ++i) endpoint.post_send(memory.all());
    expect_heap_within(mebibyte);
    expect_service();

    start = Clock::now();
    check(dat_ep_disconnect(endpoint.handle, DAT_CLOSE_ABRUPT_FLAG));
    int flushed = 0;
    for (int i = 0; i < Endpoint::depth; ++i) {
        flushed += endpoint.next_request().status == DAT_DTO_ERR_FLUSHED;
    }
    EXPECT_GT(flushed, Endpoint::depth / 2);
    EXPECT_TRUE(eventually([&] { return extra_descriptors() == 1; })); // the peer's own
    expect_time_limit_met();
}

TEST_F(HostileAndSlow, a_peer_that_talks_on_after_a_terminate_is_cut_off_after_linger) {
    const Endpoint endpoint(host);
    Peer peer = Peer::established(host, endpoint);
    const Data garbage = noise(70'000);
    EXPECT_TRUE(eventually([&] {
        client.exchange();
        return peer.push(garbage, patience) < garbage.size();
    }));
    expect_time_limit_met();
    expect_heap_within(mebibyte);
}

} // namespace
} // namespace dapple::rig
