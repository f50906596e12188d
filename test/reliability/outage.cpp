// The network fails and comes back. No outage shorter than `peer_timeout` may break anything.
#include <netinet/tcp.h>

#include <cstdlib>

#include "test/harness/network.hpp"

namespace dapple::test {
namespace {

enum class Kernel { this_one, before_6_15 };

/// Undoes TCP_RTO_MAX_MS on every socket, so that retransmissions back off as on an older kernel.
void allow_full_back_off() {
    constexpr int option = 44;
    constexpr int two_minutes = 120'000;
    for (int descriptor = 0; descriptor < 100; ++descriptor) {
        setsockopt(descriptor, IPPROTO_TCP, option, &two_minutes, sizeof two_minutes);
    }
}

void restore_cable() {
    CHECK(std::system("PATH=$PATH:/usr/sbin:/sbin nft delete table ip faults") == 0);
}

void pause_until(Clock::time_point end) {
    while (Clock::now() < end) {
        std::this_thread::sleep_until(std::min(end, Clock::now() + 1s));
        heartbeat();
    }
}

// One connection is idle throughout, one sends as the outage begins, and one late in it.
void outlast(Kernel kernel) {
    // With full back-off, the retransmission that gets through comes at 12.6 s, or at 51 s.
    const auto timeout = by_form(8s, 30s);
    setenv("DAPPLE_PEER_TIMEOUT", std::to_string(timeout.count()).c_str(), 1);
    run_pair([&](const Channel& peer) {
        become_two_hosts(peer);
        Host host;
        const Endpoint idle = host.establish(peer, "tcp");
        const Endpoint busy = host.establish(peer, "tcp");
        const Endpoint late = host.establish(peer, "tcp");
        if (kernel == Kernel::before_6_15) allow_full_back_off();
        const Buffer message = host.make_buffer(100).fill(1);
        const Buffer inbox = host.make_buffer(100);
        for (const Endpoint& endpoint : {idle, busy, late}) {
            if (!peer.active) OK(endpoint.post_recv(inbox));
        }
        // The worst time for an idle connection is just before its first keep-alive.
        pause_until(Clock::now() + Clock::duration(timeout) / 7);

        const Clock::time_point cut = Clock::now();
        drop_packets(100);
        peer.meet();
        if (peer.active) OK(busy.post_send(message));
        pause_until(cut + timeout * 3 / 4);
        if (peer.active) OK(late.post_send(message));
        pause_until(cut + timeout - 700ms);
        CHECK(has_dropped_packets());
        restore_cable();
        peer.meet();

        if (peer.active) OK(idle.post_send(message));
        for (const Endpoint& endpoint : {idle, late, busy}) {
            next_success(peer.active ? endpoint.requests : endpoint.receives);
            heartbeat();
        }
        CHECK(peer.active || inbox.holds(1));
        pause_until(cut + timeout * 7 / 4);
        peer.meet();
        for (const Endpoint& endpoint : {idle, busy, late}) CHECK(is_empty(endpoint.connections));
        peer.meet();
    });
}

BARE_TEST(outage, one_shorter_than_the_peer_timeout_breaks_nothing) {
    outlast(Kernel::this_one);
}

BARE_TEST(outage, nor_does_it_where_retransmissions_back_off_in_full) {
    outlast(Kernel::before_6_15);
}

void succumb(Kernel kernel) {
    const auto timeout = by_form(1s, 30s);
    setenv("DAPPLE_PEER_TIMEOUT", std::to_string(timeout.count()).c_str(), 1);
    run_pair([&](const Channel& peer) {
        become_two_hosts(peer);
        Host host;
        const Endpoint endpoint = host.establish(peer, "tcp");
        const Endpoint calling = host.make_ep();
        const Target target = peer.exchange(host.listen());
        if (peer.active) OK(calling.connect(target));
        if (!peer.active) next_event(host.arrivals);
        if (kernel == Kernel::before_6_15) allow_full_back_off();
        peer.meet();
        const Clock::time_point cut = Clock::now();
        drop_packets(100);
        peer.meet();
        if (peer.active) OK(endpoint.post_send(host.make_buffer(8)));
        pause_until(cut + timeout);
        endpoint.expect(DAT_CONNECTION_EVENT_BROKEN);
        check_time(peer.active ? "sending" : "idle", Clock::now() - cut, 2 * timeout);
        if (peer.active) calling.expect(DAT_CONNECTION_EVENT_UNREACHABLE);
        peer.meet();
    });
}

BARE_TEST(outage, a_lasting_one_ends_connections_and_unanswered_connects) {
    succumb(Kernel::this_one);
}

BARE_TEST(outage, so_it_does_where_retransmissions_back_off_in_full) {
    succumb(Kernel::before_6_15);
}

} // namespace
} // namespace dapple::test
