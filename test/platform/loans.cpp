// Shared memory's copies straight between two processes, and how a free ends them.
#include <sys/uio.h>

#include <csignal>
#include <cstring>
#include <thread>

#include "test/harness/host.hpp"
#include "test/platform/forbid.hpp"

namespace dapple::test {
namespace {

/// Both sides call it. Yama, for one, lets a parent reach its child but not the reverse.
void need_each_others_memory(const Channel& peer) {
    static char byte;
    const iovec piece{&byte, 1};
    const bool reaches = process_vm_readv(peer.exchange(getpid()), &piece, 1, &piece, 1, 0) == 1;
    if (!peer.exchange(reaches) || !reaches) skip("the right to copy between two processes");
}

std::size_t resident_shared_kib() {
    const std::string status = read_file("/proc/self/status");
    const std::size_t at = status.find("RssShmem:");
    if (at == std::string::npos) skip("RssShmem in /proc/self/status");
    return std::stoul(status.substr(at + std::strlen("RssShmem:")));
}

/// Both sides call it.
void move_long_messages(const Channel& peer, Host& host, const Endpoint& ep) {
    const Buffer buffer = host.make_buffer(5 * mib + 3);
    const DAT_RMR_TRIPLET remote = peer.exchange(buffer.remote());
    if (peer.active) {
        ep.write(buffer.fill(1), remote);
        peer.meet();
        peer.meet();
        ep.read(buffer, remote);
        CHECK(buffer.holds(2));
        ep.send(buffer.fill(3));
    } else {
        peer.meet();
        CHECK(buffer.holds(1));
        OK(ep.post_recv(buffer.fill(2)));
        peer.meet();
        ep.expect_receive();
        CHECK(buffer.holds(3));
    }
    peer.meet();
}

BARE_TEST(loans, long_messages_do_not_pass_through_the_segment) {
    run_pair([](const Channel& peer) {
        need_each_others_memory(peer);
        Host host;
        const Endpoint ep = host.establish(peer);
        const std::size_t before = resident_shared_kib();
        move_long_messages(peer, host, ep);
        CHECK(resident_shared_kib() < before + 128);
    });
}

void expect_ring_when_filtered(bool active_is, bool passive_is) {
    run_pair([=](const Channel& peer) {
        if (peer.active ? active_is : passive_is) {
            forbid(SYS_process_vm_readv);
            forbid(SYS_process_vm_writev);
        }
        Host host;
        move_long_messages(peer, host, host.establish(peer));
    });
}

BARE_TEST(loans, a_filter_on_one_side_loses_nothing) {
    expect_ring_when_filtered(false, true);
}

BARE_TEST(loans, a_filter_on_both_sides_loses_nothing) {
    expect_ring_when_filtered(true, true);
}

BARE_TEST(loans, a_write_is_placed_while_its_target_is_stopped) {
#ifndef __x86_64__
    skip("a kernel that copies in order");
#endif
    const Child target([](const Channel& peer) {
        need_each_others_memory(peer);
        Host host;
        const Buffer buffer = host.make_buffer(5000);
        host.establish(peer);
        peer.tell(buffer.remote());
        CHECK(buffer.watch(peer.hear<std::size_t>()));
        peer.meet();
    });
    need_each_others_memory(target.peer());
    Host host;
    const Buffer buffer = host.make_buffer(5000);
    const Endpoint ep = host.establish(target.peer());
    const auto remote = target.peer().hear<DAT_RMR_TRIPLET>();
    // The target lends the region once it has taken a Write and gone back to sleep.
    std::size_t round = 0;
    await([&] {
        target.stop();
        OK(ep.post_write(buffer.fill(++round), remote));
        const bool placed = take_event(ep.requests);
        target.resume();
        if (!placed) ep.expect_request();
        sleep_for(moment);
        return placed;
    });
    target.peer().tell(round);
    target.peer().meet();
}

/// Writes and Reads until the connection breaks. A Read must never bring what followed the free.
void keep_copying(const Channel& owner, std::size_t size, bool reads) {
    Host host;
    const Buffer buffer = host.make_buffer(size).fill();
    const Endpoint ep = host.establish(owner);
    const auto remote = owner.hear<DAT_RMR_TRIPLET>();
    for (int count = 0;; ++count) {
        OK(reads ? ep.post_read(buffer, remote) : ep.post_write(buffer, remote));
        if (ep.next_request().status != DAT_DTO_SUCCESS) break;
        if (count == 3) owner.meet();
    }
    CHECK(buffer.holds());
}

BARE_TEST(loans, a_free_ends_all_access_by_a_peer_that_runs_is_stopped_or_is_killed) {
    Random random(0);
    for (int round = 0; round < by_form(36, 3000); ++round) {
        const std::size_t size = round % 2 == 0 ? 50 * kib : 2 * mib;
        const bool reads = round % 4 == 3;
        const int signal = std::array{0, SIGSTOP, SIGKILL}[round % 3];
        Child copier([&](const Channel& owner) { keep_copying(owner, size, reads); });
        const Log log;
        Host host;
        const Buffer buffer = host.make_buffer(size).fill();
        const Endpoint ep = host.establish(copier.peer());
        copier.peer().tell(buffer.remote());
        copier.peer().meet();
        std::this_thread::sleep_for(random.magnitude(10) * 1us);

        CHECK_EQ(kill(copier.pid(), signal), 0);
        OK(dat_lmr_free(buffer.lmr));
        std::memset(buffer.data, 0, size);
        CHECK_EQ(kill(copier.pid(), SIGCONT), 0);
        ep.expect(DAT_CONNECTION_EVENT_BROKEN);
        CHECK_EQ(copier.wait(), signal == SIGKILL ? SIGKILL : 0);
        CHECK(buffer.blank());
        CHECK(log.text().find("no longer waited for") == std::string::npos);
    }
}

} // namespace
} // namespace dapple::test
