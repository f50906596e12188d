// The network fails, or the peer stalls.
#include "test/reliability/support/network.hpp"
#include "test/reliability/support/traffic.hpp"

namespace dapple::reliability {
namespace {

std::chrono::seconds choose_peer_timeout() {
    const auto timeout = by_form(3s, 10s);
    setenv("DAPPLE_PEER_TIMEOUT", std::to_string(timeout.count()).c_str(), 1);
    return timeout;
}

/// Both sides call it. Returns a moment by which nothing was getting through any more.
Clock::time_point cut_cable(const Peer& peer) {
    drop_packets(100);
    peer.meet();
    return Clock::now();
}

// Three connections share the cable: one is idle, one busy, and one idle until late in the silence.
CASE(network, a_cut_link_is_broken_soon_after_the_peer_timeout) {
    const auto timeout = choose_peer_timeout();
    run_pair([&](const Peer& peer) {
        become_two_hosts(peer);
        Adapter adapter;
        const Endpoint idle = adapter.establish(peer, "tcp");
        const Endpoint late = adapter.establish(peer, "tcp");
        const Buffer buffer = adapter.make_buffer(8);
        Traffic busy(peer, adapter);
        const Target target = peer.exchange(adapter.listen());
        peer.active ? ok(busy.endpoint.connect(target)) : adapter.accept(busy.endpoint);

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
        ok(late.send(buffer));
        for (std::thread& watcher : watchers) watcher.join();
        busy.expect_all_returned();
        if (!peer.active) return;
        const Seconds limit = 2 * timeout + 3s;
        note_time("idle", ends[0] - cut, limit);
        note_time("idle, then sending", ends[1] - cut, limit);
        note_time("busy", ends[2] - cut, limit);
    });
}

CASE(network, five_percent_loss_corrupts_nothing) {
    run_pair([](const Peer& peer) {
        become_two_hosts(peer);
        drop_packets(5);
        Adapter adapter;
        stream(peer, adapter, adapter.establish(peer, "tcp"), by_form(200, 10'000));
        CHECK(peer.active || has_dropped_packets());
    });
}

CASE(network, an_absent_host_is_unreachable) {
    run_pair([](const Peer& peer) {
        become_two_hosts(peer);
        Adapter adapter;
        const Endpoint endpoint = adapter.make_endpoint();
        // One side's time-out comes before ARP gives up.
        ok(endpoint.connect(absent_host(), peer.active ? DAT_TIMEOUT_INFINITE : 200'000));
        endpoint.expect(DAT_CONNECTION_EVENT_UNREACHABLE);
        peer.meet();
    });
}

CASE(network, a_flipped_bit_breaks_the_connection_and_its_message_never_completes) {
    constexpr std::size_t size = 1000;
    constexpr std::size_t messages = 8;
    // MPA adds a length, a DDP header and a CRC. Set-up takes less room than one message.
    constexpr std::size_t fpdu_size = 2 + 18 + size + 4;
    setenv("DAPPLE_LOG", "error", 0);
    Adapter adapter;
    const Target target = adapter.listen();
    const Buffer source = adapter.make_buffer(size).fill(0);
    const Buffer sinks = adapter.make_buffer(messages * size);
    Random random(0);
    for (int trial = 0; trial < by_form(20, 2000); ++trial) {
        const std::size_t bit = 8 * fpdu_size + random.below(8 * fpdu_size * (messages - 2));
        Relay relay;
        relay.start(target, {.bit_to_flip = bit});
        const Endpoint sender = adapter.make_endpoint();
        const Endpoint receiver = adapter.make_endpoint();
        std::fill(sinks.bytes.begin(), sinks.bytes.end(), 0);
        for (std::size_t n = 0; n < messages; ++n) ok(receiver.receive(sinks.part(n * size, size)));
        ok(sender.connect(relay.entrance()));
        adapter.accept(receiver);
        for (const Endpoint& end : {sender, receiver}) end.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
        receiver.expect_path("tcp");
        // A damaged length may ask for 64 KiB more before the checksum can show it.
        for (std::size_t sent = 0; sent < messages * size + 64 * kibibyte; sent += size) {
            ok(sender.send(source));
        }
        for (const Endpoint& end : {sender, receiver}) end.expect(DAT_CONNECTION_EVENT_BROKEN);

        std::size_t intact = 0;
        for (std::size_t n = 0; n < messages; ++n) {
            const Buffer sink = sinks.part(n * size, size);
            const auto status =
                next_event(receiver.receives).event_data.dto_completion_event_data.status;
            if (status == DAT_DTO_SUCCESS) {
                CHECK(intact++ == n && sink.holds(0));
            } else {
                CHECK_EQ(std::count(sink.bytes.begin(), sink.bytes.end(), 0), size);
            }
        }
        CHECK(intact * fpdu_size <= bit / 8 && bit / 8 < (intact + 2) * fpdu_size);
    }
}

CASE(stall, a_stopped_peer_carries_on_after_three_times_the_peer_timeout) {
    constexpr std::size_t size = 32 * mebibyte; // more than the sockets or a ring hold
    const auto timeout = choose_peer_timeout();
    Child receiver([](const Peer& peer) {
        Adapter adapter;
        const Endpoint endpoint = adapter.establish(peer);
        const Buffer buffer = adapter.make_buffer(size);
        ok(endpoint.receive(buffer));
        peer.meet();
        next_success(endpoint.receives);
        CHECK(buffer.holds(0));
        stream(peer, adapter, endpoint, 20);
    });
    Adapter adapter;
    const Endpoint endpoint = adapter.establish(receiver.peer());
    const Buffer buffer = adapter.make_buffer(size).fill(0);
    receiver.peer().meet();
    receiver.stop();
    ok(endpoint.send(buffer));
    for (int times = 0; times < 3; ++times) {
        std::this_thread::sleep_for(timeout);
        heartbeat();
    }
    CHECK(is_empty(endpoint.requests) && is_empty(endpoint.connection));
    receiver.resume();
    next_success(endpoint.requests);
    stream(receiver.peer(), adapter, endpoint, 20);
    CHECK_EQ(receiver.wait(), 0);
}

} // namespace
} // namespace dapple::reliability
