// Shared memory is chosen only when it should be. These cases are for the adapter `shm`.
#include "test/reliability/support/log.hpp"
#include "test/reliability/support/network.hpp"

namespace dapple::reliability {
namespace {

constexpr std::size_t sample_size = 50;

void expect_working_tcp(const Peer& peer, Adapter& adapter, const Target& target) {
    const Endpoint endpoint = adapter.make_endpoint();
    adapter.establish(peer, endpoint, target, "tcp");
    stream(peer, adapter, endpoint, sample_size);
    await([] { return count_shared_segments() == 0; });
}

CASE(path, a_relay_is_not_bypassed) {
    const Log log;
    run_pair([](const Peer& peer) {
        Relay relay;
        Adapter adapter;
        if (!peer.active) relay.start(adapter.listen(), {});
        expect_working_tcp(peer, adapter, relay.entrance());
    });
    log.expect_reason_for_tcp("relay");
}

// Both ends see the same addresses and ports, as if each were the other's peer.
CASE(path, a_tunnel_to_another_namespace_is_not_bypassed) {
    const Log log;
    run_pair([](const Peer& peer) {
        Relay relay;
        if (!peer.active) enter_new_network();
        Adapter adapter;
        if (!peer.active) {
            relay.start(adapter.listen(relay.entrance().qualifier), {.keeps_source_port = true});
        }
        expect_working_tcp(peer, adapter, relay.entrance());
    });
    log.expect_reason_for_tcp("namespace");
}

CASE(path, two_namespaces_with_a_cable_use_tcp) {
    const Log log;
    run_pair([](const Peer& peer) {
        become_two_hosts(peer);
        Adapter adapter;
        expect_working_tcp(peer, adapter, adapter.listen());
    });
    log.expect_reason_for_tcp("namespace");
}

CASE(path, another_user_gets_tcp) {
    const Log log;
    run_pair([](const Peer& peer) {
        Adapter adapter;
        if (!peer.active) become_nobody();
        expect_working_tcp(peer, adapter, adapter.listen());
    });
    log.expect_reason_for_tcp("another user");
}

// A segment counts as a file, and growing one past the limit raises SIGXFSZ.
CASE(path, a_limit_on_file_size_means_tcp) {
    const Log log;
    run_pair([](const Peer& peer) {
        set_limit(RLIMIT_FSIZE, 512 * kibibyte);
        Adapter adapter;
        expect_working_tcp(peer, adapter, adapter.listen());
    });
    log.expect_reason_for_tcp("too large");
}

CASE(path, a_connection_keeps_one_descriptor_and_one_segment) {
    constexpr int connections = 50;
    run_pair([](const Peer& peer) {
        Adapter adapter;
        const Target target = adapter.listen();
        const int descriptors = count_descriptors();
        std::vector<Endpoint> endpoints;
        for (int count = 0; count < connections; ++count) {
            adapter.establish(peer, endpoints.emplace_back(adapter.make_endpoint()), target);
        }
        CHECK_EQ(count_descriptors(), descriptors + connections);
        CHECK_EQ(count_shared_segments(), connections);
        peer.meet();
        for (const Endpoint& endpoint : endpoints) ok(dat_ep_free(endpoint.ep));
        await([&] { return count_descriptors() == descriptors && count_shared_segments() == 0; });
    });
}

// A segment with no name, no descriptor and no mapping is gone. So is an abstract socket.
CASE(path, a_killed_peer_leaves_nothing_behind) {
    enter_new_network();
    const auto talk = [](const Peer& peer, Adapter& adapter) {
        const Endpoint endpoint = adapter.establish(peer);
        stream(peer, adapter, endpoint, sample_size);
        return endpoint;
    };
    Child victim([&](const Peer& peer) {
        Adapter adapter;
        talk(peer, adapter);
        pause();
    });
    Adapter adapter;
    const int descriptors = count_descriptors();
    const Endpoint endpoint = talk(victim.peer(), adapter);
    const std::string maps = read_file(fmt::format("/proc/{}/maps", victim.pid()));
    CHECK(maps.find("/memfd:dapple (deleted)") != std::string::npos);
    CHECK(maps.find("/dev/shm") == std::string::npos && maps.find("SYSV") == std::string::npos);

    victim.kill();
    endpoint.expect(DAT_CONNECTION_EVENT_BROKEN);
    await([&] { return count_descriptors() == descriptors && count_shared_segments() == 0; });
    CHECK(read_file("/proc/self/net/unix").find("dapple") == std::string::npos);
}

} // namespace
} // namespace dapple::reliability
