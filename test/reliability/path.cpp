// Shared memory is chosen only when it should be. These tests are for the adapter `shm`.
#include "test/harness/network.hpp"

namespace dapple::test {
namespace {

constexpr std::size_t sample_size = 50;

void expect_working_tcp(const Channel& peer, Host& host, const Target& target) {
    const Endpoint endpoint = host.make_ep();
    host.establish(peer, endpoint, target, "tcp");
    stream(peer, host, endpoint, sample_size);
    await([] { return count_shared_segments() == 0; });
}

BARE_TEST(path, a_relay_is_not_bypassed) {
    const Log log("info");
    run_pair([](const Channel& peer) {
        Relay relay;
        Host host;
        if (!peer.active) relay.start(host.listen(), {});
        expect_working_tcp(peer, host, relay.entrance());
    });
    log.expect_reason_for_tcp("relay");
}

// Both ends see the same addresses and ports, as if each were the other's peer.
BARE_TEST(path, a_tunnel_to_another_namespace_is_not_bypassed) {
    const Log log("info");
    run_pair([](const Channel& peer) {
        Relay relay;
        if (!peer.active) enter_new_network();
        Host host;
        if (!peer.active) {
            relay.start(host.listen(relay.entrance().qualifier), {.keeps_source_port = true});
        }
        expect_working_tcp(peer, host, relay.entrance());
    });
    log.expect_reason_for_tcp("namespace");
}

BARE_TEST(path, two_namespaces_with_a_cable_use_tcp) {
    const Log log("info");
    run_pair([](const Channel& peer) {
        become_two_hosts(peer);
        Host host;
        expect_working_tcp(peer, host, host.listen());
    });
    log.expect_reason_for_tcp("namespace");
}

BARE_TEST(path, another_user_gets_tcp) {
    const Log log("info");
    run_pair([](const Channel& peer) {
        Host host;
        if (!peer.active) become_nobody();
        expect_working_tcp(peer, host, host.listen());
    });
    log.expect_reason_for_tcp("another user");
}

// A segment counts as a file, and growing one past the limit raises SIGXFSZ.
BARE_TEST(path, a_limit_on_file_size_means_tcp) {
    const Log log("info");
    run_pair([](const Channel& peer) {
        set_limit(RLIMIT_FSIZE, 512 * kib);
        Host host;
        expect_working_tcp(peer, host, host.listen());
    });
    log.expect_reason_for_tcp("too large");
}

BARE_TEST(path, a_connection_keeps_one_descriptor_and_one_segment) {
    constexpr int connections = 50;
    run_pair([](const Channel& peer) {
        Host host;
        const Target target = host.listen();
        const int descriptors = count_descriptors();
        std::vector<Endpoint> endpoints;
        for (int count = 0; count < connections; ++count) {
            host.establish(peer, endpoints.emplace_back(host.make_ep()), target);
        }
        CHECK_EQ(count_descriptors(), descriptors + connections);
        CHECK_EQ(count_shared_segments(), connections);
        peer.meet();
        for (const Endpoint& endpoint : endpoints) OK(dat_ep_free(endpoint.handle));
        await([&] { return count_descriptors() == descriptors && count_shared_segments() == 0; });
    });
}

// A segment with no name, no descriptor and no mapping is gone. So is an abstract socket.
BARE_TEST(path, a_killed_peer_leaves_nothing_behind) {
    enter_new_network();
    const auto talk = [](const Channel& peer, Host& host) {
        const Endpoint endpoint = host.establish(peer);
        stream(peer, host, endpoint, sample_size);
        return endpoint;
    };
    Child victim([&](const Channel& peer) {
        Host host;
        talk(peer, host);
        pause();
    });
    Host host;
    const int descriptors = count_descriptors();
    const Endpoint endpoint = talk(victim.peer(), host);
    const std::string maps = read_file(fmt::format("/proc/{}/maps", victim.pid()));
    CHECK(maps.find("/memfd:dapple (deleted)") != std::string::npos);
    CHECK(maps.find("/dev/shm") == std::string::npos && maps.find("SYSV") == std::string::npos);

    victim.kill();
    endpoint.expect(DAT_CONNECTION_EVENT_BROKEN);
    await([&] { return count_descriptors() == descriptors && count_shared_segments() == 0; });
    CHECK(read_file("/proc/self/net/unix").find("dapple-") == std::string::npos);
}

} // namespace
} // namespace dapple::test
