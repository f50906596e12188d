// The network fails, or the peer stalls.
#include "test/harness/network.hpp"
#include "test/harness/traffic.hpp"

namespace dapple::test {
namespace {

std::chrono::seconds choose_peer_timeout() {
    const auto timeout = by_form(3s, 10s);
    setenv("DAPPLE_PEER_TIMEOUT", std::to_string(timeout.count()).c_str(), 1);
    return timeout;
}

/// Both sides call it. Returns a moment by which nothing was getting through any more.
Clock::time_point cut_cable(const Channel& peer) {
    drop_packets(100);
    peer.meet();
    return Clock::now();
}

// Three connections share the cable: one is idle, one busy, and one idle until late in the silence.
BARE_TEST(network, a_cut_link_is_broken_soon_after_the_peer_timeout) {
    const auto timeout = choose_peer_timeout();
    run_pair([&](const Channel& peer) {
        become_two_hosts(peer);
        Host host;
        const Endpoint idle = host.establish(peer, "tcp");
        const Endpoint late = host.establish(peer, "tcp");
        const Buffer buffer = host.make_buffer(8);
        Traffic busy(peer, host);
        const Target target = peer.exchange(host.listen());
        peer.active ? OK(busy.endpoint.connect(target)) : host.accept(busy.endpoint);

        std::array<Clock::time_point, 3> ends;
        const auto watch = [](const Endpoint& endpoint, Clock::time_point& end) {
            endpoint.expect(DAT_CONNECTION_EVENT_BROKEN);
            end = Clock::now();
        };
        while (!busy.established()) busy.step();
        peer.meet();
        std::array watchers{std::thread([&] { watch(idle, ends[0]); }),
                            std::thread([&] { watch(late, ends[1]); }), std::thread([&] {
                                CHECK_EQ(busy.run(), DAT_CONNECTION_EVENT_BROKEN);
                                ends[2] = Clock::now();
                            })};
        const Clock::time_point cut = cut_cable(peer);
        std::this_thread::sleep_for(Seconds(timeout) / 2);
        OK(late.post_send(buffer));
        for (std::thread& watcher : watchers) watcher.join();
        busy.expect_all_returned();
        if (!peer.active) return;
        const Seconds limit = 2 * timeout + 3s;
        check_time("idle", ends[0] - cut, limit);
        check_time("idle, then sending", ends[1] - cut, limit);
        check_time("busy", ends[2] - cut, limit);
    });
}

BARE_TEST(network, five_percent_loss_corrupts_nothing) {
    run_pair([](const Channel& peer) {
        become_two_hosts(peer);
        drop_packets(5);
        Host host;
        stream(peer, host, host.establish(peer, "tcp"), by_form(200, 10'000));
        CHECK(peer.active || has_dropped_packets());
    });
}

BARE_TEST(network, an_absent_host_is_unreachable) {
    run_pair([](const Channel& peer) {
        become_two_hosts(peer);
        Host host;
        const Endpoint endpoint = host.make_ep();
        // One side's time-out comes before ARP gives up.
        OK(endpoint.connect(absent_host(), "", peer.active ? DAT_TIMEOUT_INFINITE : 200'000));
        endpoint.expect(DAT_CONNECTION_EVENT_UNREACHABLE);
        peer.meet();
    });
}

BARE_TEST(network, a_flipped_bit_breaks_the_connection_and_its_message_never_completes) {
    constexpr std::size_t size = 1000;
    constexpr std::size_t messages = 8;
    // MPA adds a length, a DDP header and a CRC. Set-up takes less room than one message.
    constexpr std::size_t fpdu_size = 2 + 18 + size + 4;
    setenv("DAPPLE_LOG", "error", 0);
    Host host;
    const Target target = host.listen();
    const Buffer source = host.make_buffer(size).fill(0);
    const Buffer sinks = host.make_buffer(messages * size);
    Random random(0);
    for (int trial = 0; trial < by_form(20, 2000); ++trial) {
        const std::size_t bit = 8 * fpdu_size + random.below(8 * fpdu_size * (messages - 2));
        Relay relay;
        relay.start(target, {.bit_to_flip = bit});
        const Endpoint sender = host.make_ep();
        const Endpoint receiver = host.make_ep();
        std::fill(sinks.bytes().begin(), sinks.bytes().end(), 0);
        for (std::size_t n = 0; n < messages; ++n)
            OK(receiver.post_recv(sinks.slice(n * size, size)));
        OK(sender.connect(relay.entrance()));
        host.accept(receiver);
        for (const Endpoint& end : {sender, receiver}) end.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
        receiver.expect_path("tcp");
        // A damaged length may ask for 64 KiB more before the checksum can show it.
        for (std::size_t sent = 0; sent < messages * size + 64 * kib; sent += size) {
            OK(sender.post_send(source));
        }
        for (const Endpoint& end : {sender, receiver}) end.expect(DAT_CONNECTION_EVENT_BROKEN);

        std::size_t intact = 0;
        for (std::size_t n = 0; n < messages; ++n) {
            const Buffer sink = sinks.slice(n * size, size);
            const auto status = receiver.next_receive().status;
            if (status == DAT_DTO_SUCCESS) {
                CHECK(intact++ == n && sink.holds(0));
            } else {
                CHECK(sink.blank());
            }
        }
        // With a key, the messages before it in the same record are lost too.
        const bool keyed = host.provider_attribute("DAPPLE_SETTING_KEY_FILE") != "none";
        CHECK(intact * fpdu_size <= bit / 8 && (keyed || bit / 8 < (intact + 2) * fpdu_size));
    }
}

BARE_TEST(stall, a_stopped_peer_carries_on_after_three_times_the_peer_timeout) {
    constexpr std::size_t size = 32 * mib; // more than the sockets or a ring hold
    const auto timeout = choose_peer_timeout();
    Child receiver([](const Channel& peer) {
        Host host;
        const Endpoint endpoint = host.establish(peer);
        const Buffer buffer = host.make_buffer(size);
        OK(endpoint.post_recv(buffer));
        peer.meet();
        next_success(endpoint.receives);
        CHECK(buffer.holds(0));
        stream(peer, host, endpoint, 20);
    });
    Host host;
    const Endpoint endpoint = host.establish(receiver.peer());
    const Buffer buffer = host.make_buffer(size).fill(0);
    receiver.peer().meet();
    receiver.stop();
    OK(endpoint.post_send(buffer));
    for (int times = 0; times < 3; ++times) {
        std::this_thread::sleep_for(timeout);
        heartbeat();
    }
    CHECK(is_empty(endpoint.requests) && is_empty(endpoint.connections));
    receiver.resume();
    next_success(endpoint.requests);
    stream(receiver.peer(), host, endpoint, 20);
    CHECK_EQ(receiver.wait(), 0);
}

} // namespace
} // namespace dapple::test
