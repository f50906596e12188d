#include "test/harness/network.hpp"

#include <arpa/inet.h>
#include <poll.h>
#include <sched.h>

#include <array>

namespace dapple::test {
namespace {

constexpr auto subnet = "192.0.2"; // reserved for examples by RFC 5737

Descriptor tcp_socket(std::uint16_t port) {
    Descriptor made(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    Target own = loopback(port).with_port();
    CHECK(bind(made, own.address(), sizeof(sockaddr_in)) == 0);
    return made;
}

std::uint16_t port_from(decltype(&getsockname) query, int socket) {
    Target end{};
    socklen_t size = sizeof end.storage;
    CHECK(query(socket, end.address(), &size) == 0);
    return port_of(end.address());
}

void copy_both_ways(int inner, int outer, std::optional<std::size_t> bit_to_flip) {
    std::array<pollfd, 2> ends{{{inner, POLLIN}, {outer, POLLIN}}};
    std::array<std::uint8_t, 16 * kib> block;
    for (std::size_t passed = 0; poll(ends.data(), ends.size(), -1) > 0;) {
        const bool onward = ends[1].revents == 0;
        const ssize_t size = read(onward ? inner : outer, block.data(), block.size());
        if (size <= 0) return;
        if (onward) {
            const std::size_t at = bit_to_flip.value_or(SIZE_MAX) / 8 - passed;
            if (at < static_cast<std::size_t>(size)) block[at] ^= 1U << *bit_to_flip % 8;
            passed += size;
        }
        if (send(onward ? outer : inner, block.data(), size, MSG_NOSIGNAL) != size) return;
    }
}

bool succeeds(const std::string& commands) {
    const bool success = std::system(("PATH=$PATH:/usr/sbin:/sbin; " + commands).c_str()) == 0;
    heartbeat();
    return success;
}

} // namespace

Listener::Listener() : socket(tcp_socket(0)), target(loopback(port_from(getsockname, socket))) {
    CHECK(listen(socket, SOMAXCONN) == 0);
}

Descriptor Listener::accept() const {
    return Descriptor(accept4(socket, nullptr, nullptr, SOCK_CLOEXEC));
}

Descriptor dial(Target target, std::uint16_t source_port) {
    Descriptor made = tcp_socket(source_port);
    CHECK(connect(made, target.with_port().address(), sizeof(sockaddr_in)) == 0);
    return made;
}

void Relay::start(const Target& exit, const Habits& habits) {
    thread_ = std::thread([this, exit, habits] {
        const Descriptor inner = listener_.accept();
        const Descriptor outer =
            dial(exit, habits.keeps_source_port ? port_from(getpeername, inner) : 0);
        copy_both_ways(inner, outer, habits.bit_to_flip);
    });
}

void enter_new_network() {
    if (unshare(CLONE_NEWNET) != 0) skip("the right to create a network namespace");
    CHECK(succeeds("ip link set lo up"));
}

void become_two_hosts(const Channel& peer) {
    enter_new_network();
    const pid_t other = peer.exchange(getpid());
    if (peer.active &&
        !succeeds(fmt::format("ip link add cable type veth peer name cable netns {}", other))) {
        skip("veth devices");
    }
    peer.meet();
    // The tests' adapters take the address of lo. Without GSO, a drop loses one segment.
    CHECK(succeeds(fmt::format(
        "ip address flush lo && ip address add {0}.{1}/32 dev lo && "
        "ip link set cable gso_max_segs 1 up && ip route add {0}.0/24 dev cable src {0}.{1}",
        subnet, peer.active ? 1 : 2)));
    peer.meet();
}

Target absent_host() {
    Target target = loopback(7000);
    inet_pton(AF_INET, fmt::format("{}.3", subnet).c_str(),
              &reinterpret_cast<sockaddr_in&>(target.storage).sin_addr);
    return target;
}

void drop_packets(int percent) {
    if (!succeeds(
            fmt::format("nft 'table ip faults {{ chain in {{ type filter hook input priority 0; "
                        "iifname cable numgen random mod 100 <= {} counter drop; }}; }}'",
                        percent - 1))) {
        skip("nftables");
    }
}

bool has_dropped_packets() {
    return succeeds("nft list table ip faults | grep -q 'packets [1-9]'");
}

} // namespace dapple::test
