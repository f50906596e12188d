// The path that each connection takes among the unlike hosts of with-hosts. One process plays all.
#include <dat2/dat_iw_extensions.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/resource.h>

#include <string>

#include "test/lab/verbs/fixtures.hpp"

namespace dapple::test {
namespace {

// Puts this thread into a host's network namespace, if it has one, while it lasts.
class Visit {
public:
    explicit Visit(const std::string& host) {
        enter(host.starts_with("plain") ? "/run/netns/" + host : home);
    }
    Visit(const Visit&) = delete;
    ~Visit() { enter(home); }

private:
    static constexpr const char* home = "/proc/1/ns/net";

    static void enter(const std::string& path) {
        const int network = open(path.c_str(), O_RDONLY);
        CHECK_EQ(setns(network, CLONE_NEWNET), 0);
        close(network);
    }
};

// A host's adapter, which listens.
struct Node : Adapter {
    explicit Node(const std::string& host) : Adapter((Visit(host), Adapter(host, 16))), name(host) {
        const Visit visit(name);
        DAT_CONN_QUAL qualifier = 0;
        OK(dat_psp_create_any(ia, &qualifier, arrivals, DAT_PSP_CONSUMER_FLAG, &psp));
        target = target_at(limits.ia_address_ptr, qualifier);
    }

    Endpoint call(const Target& whom, DAT_TIMEOUT timeout = DAT_TIMEOUT_INFINITE) const {
        const Visit visit(name);
        const Endpoint endpoint = make_ep();
        OK(endpoint.post_recv(inbox));
        OK(endpoint.connect(whom, "hello", timeout));
        return endpoint;
    }

    void expect(const Endpoint& endpoint, DAT_EVENT_NUMBER event, Where where = here()) const {
        const Visit visit(name);
        endpoint.expect(event, where);
    }

    DAT_CR_HANDLE next_request(Where where = here()) const {
        const Visit visit(name);
        return expect_event(arrivals, DAT_CONNECTION_REQUEST_EVENT, where)
            .event_data.cr_arrival_event_data.cr_handle;
    }

    bool is_iwarp() const { return provider_attribute("DAPPLE_LINK") == "iWARP"; }
    std::string address() const { return host_of(limits.ia_address_ptr); }

    std::string name;
    DAT_EVD_HANDLE arrivals = make_evd(DAT_EVD_CR_FLAG);
    DAT_PSP_HANDLE psp = nullptr;
    Target target{};
    Buffer inbox = make_buffer(4 * kib);
};

struct Call {
    Endpoint client;
    Endpoint server;
};

// The server sees one request.
Call join(const Node& from, const Node& to, const Endpoint& server, const Target& target) {
    const Call made{from.call(target), server};
    DAT_CR_HANDLE request = to.next_request();
    OK((Visit(to.name), server.accept(request, "welcome")));
    from.expect(made.client, DAT_CONNECTION_EVENT_ESTABLISHED);
    to.expect(server, DAT_CONNECTION_EVENT_ESTABLISHED);
    CHECK(is_empty(to.arrivals));
    return made;
}

Call expect_paths(const Node& from, const Node& to, const std::string& paths,
                  const std::optional<Target>& target = {}) {
    const Call made = join(from, to, to.make_ep(), target.value_or(to.target));
    const std::string title = from.name + " to " + to.name + ": ";
    CHECK_TEXT(title + made.client.path() + " " + made.server.path(), title + paths);

    const Buffer far = to.make_buffer(from.inbox.size);
    made.client.write(from.make_buffer(far.size).fill(3), far.remote());
    const Buffer back = from.make_buffer(far.size);
    made.client.read(back, far.remote());
    made.server.send(far);
    made.client.expect_receive();
    CHECK(back.holds(3) && from.inbox.holds(3));
    from.inbox.fill(0);
    return made;
}

void expect_final_reject(const Node& from, const Node& to) {
    const Endpoint client = from.call(to.target);
    std::string excuse = "no";
    OK(dat_cr_reject(to.next_request(), 2, excuse.data()));
    from.expect(client, DAT_CONNECTION_EVENT_PEER_REJECTED);
    CHECK(stays_empty(to.arrivals));
}

struct Hosts : Side {
    Hosts() { mend(); }

    static void drop(const std::string& packets) {
        const std::string command = "ip -n router rule add priority 50 blackhole " + packets;
        CHECK_EQ(std::system(command.c_str()), 0);
    }
    static void mend() { std::ignore = std::system("ip -n router rule del priority 50 2>&-"); }

    static constexpr const char* roce = "ipproto udp dport 4791";
};

SOLO_TEST(Hosts, every_pair_connects_both_ways_and_a_reject_is_final) {
    const Log log;
    const std::array callers{Node("roce1"), Node("iwarp1"), Node("plain1")};
    const std::array listeners{Node("roce2"), Node("iwarp2"), Node("plain2")};
    for (const Node& from : callers) {
        for (const Node& to : listeners) {
            // An iWARP device speaks to software as to another of its kind.
            const bool both_roce = from.name == "roce1" && to.name == "roce2";
            const auto path = [&](const Node& end) -> std::string {
                return both_roce || end.is_iwarp() ? "verbs" : "tcp";
            };
            expect_paths(from, to, path(from) + " " + path(to));
            expect_final_reject(from, to);
        }
    }
    log.expect_warnings(*this, 0, "");
}

SOLO_TEST(Hosts, one_listener_and_one_srq_serve_unlike_hosts_at_once) {
    const Node hub("roce1-shm");
    DAT_SRQ_HANDLE srq = hub.make_srq();
    DAT_EVD_HANDLE messages = hub.make_evd(DAT_EVD_DTO_FLAG);
    const std::array nodes{Node("roce1-shm"), Node("roce2"), Node("iwarp1"), Node("plain1")};
    std::vector<Buffer> slots;
    std::vector<Call> calls;
    std::string paths;
    for (const Node& node : nodes) {
        DAT_LMR_TRIPLET slot = slots.emplace_back(hub.make_buffer(64)).local();
        OK(dat_srq_post_recv(srq, 1, &slot, cookie_of(slots.size() - 1)));
        Endpoint server = hub.with_evds({.receives = messages});
        const DAT_EP_ATTR attributes = hub.usual_attributes();
        OK(dat_ep_create_with_srq(hub.ia, hub.pz, messages, server.requests, server.connections,
                                  srq, &attributes, &server.handle));
        paths += calls.emplace_back(join(node, hub, server, hub.target)).server.path() + " ";
    }
    CHECK_TEXT(paths, "shm verbs tcp tcp ");
    for (std::size_t i = 0; i < nodes.size(); ++i) {
        calls[i].client.send(nodes.at(i).make_buffer(64).fill(i));
        const Completion done = next_success(messages);
        CHECK(done.ep_handle == calls[i].server && slots.at(done.user_cookie.as_64).holds(i));
    }
}

SOLO_TEST(Hosts, devices_connect_where_a_firewall_drops_tcp) {
    const Node from("roce1"), to("roce2");
    drop("ipproto tcp");
    expect_paths(from, to, "verbs verbs");
    from.expect(from.call(to.vacant_target()), DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
}

SOLO_TEST(Hosts, a_dead_fabric_gives_tcp_and_one_warning_until_it_recovers) {
    const Node from("roce1"), to("roce2");
    const Log log;
    drop(roce);
    for (int i = 0; i < 3; ++i) expect_paths(from, to, "tcp tcp");
    expect_final_reject(from, to);
    log.expect_warnings(from, 1, "using TCP to 10.78.2.2");
    log.expect_warnings(from, 1, "");
    mend();
    await([&] {
        sleep_for(10 * moment);
        return join(from, to, to.make_ep(), to.target).client.path() == "verbs";
    });
}

SOLO_TEST(Hosts, a_host_with_no_device_refuses_without_the_fabric_s_retries) {
    const Node from("roce1"), to("plain1");
    Target vacant = to.target;
    vacant.qualifier = 9;
    const Log log;
    from.expect(from.call(vacant), DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
    log.expect_warnings(from, 1, "nothing listens");
    log.expect_warnings(from, 0, "still connecting");
}

SOLO_TEST(Hosts, fallback_off_keeps_both_roles_on_the_device) {
    const Node strict("roce1-strict"), other("roce2"), plain("plain1");
    expect_paths(strict, other, "verbs verbs");
    expect_paths(Node("roce1-shm"), strict, "verbs verbs");
    plain.expect(plain.call(strict.target), DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
    drop(roce);
    for (const Node* to : {&other, &plain}) {
        const Endpoint client = strict.call(to->target, 1'500'000);
        CHECK(client.next_connection_event() != DAT_CONNECTION_EVENT_ESTABLISHED);
        CHECK(is_empty(to->arrivals));
    }
}

SOLO_TEST(Hosts, within_a_host_memory_is_shared_and_the_addresses_are_the_device_s) {
    for (const char* entry : {"roce1-shm", "default"}) {
        const Node from(entry), to(entry);
        for (const Target& target : {to.target, loopback(to.target.qualifier)}) {
            const Call made = expect_paths(from, to, "shm shm", target);
            CHECK_TEXT(host_of(made.client.query().remote_ia_address_ptr), to.address());
            CHECK_TEXT(host_of(made.server.query().remote_ia_address_ptr), from.address());
        }
    }
}

SOLO_TEST(Hosts, the_device_comes_next_when_shared_memory_fails) {
    const rlimit smaller_than_a_segment{256 * kib, 256 * kib};
    CHECK_EQ(setrlimit(RLIMIT_FSIZE, &smaller_than_a_segment), 0);
    for (const char* entry : {"roce1-shm", "default"}) {
        expect_paths(Node(entry), Node(entry), "verbs verbs");
    }
}

SOLO_TEST(Hosts, the_default_entry_takes_tcp_at_its_other_addresses) {
    const Node to("default");
    Target other = Node("roce1").target;
    other.qualifier = to.target.qualifier;
    expect_paths(Node("plain1"), to, "tcp tcp", other);
}

SOLO_TEST(Hosts, a_program_s_own_tcp_port_is_left_alone) {
    Node to("roce1-shm");
    const int own = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    to.target.qualifier = 7200;
    CHECK(bind(own, to.target.with_port().address(), sizeof(sockaddr_in)) == 0);
    CHECK_EQ(::listen(own, 1), 0);
    const Log log;
    OK(dat_psp_create(to.ia, 7200, to.arrivals, DAT_PSP_CONSUMER_FLAG, &to.psp));
    log.expect_warnings(to, 1, "on the device alone");
    expect_paths(Node("roce1-shm"), to, "verbs verbs");
    CHECK_EQ(accept(own, nullptr, nullptr), -1);
}

SOLO_TEST(Hosts, unlike_connection_managers_meet_on_the_device) {
    // Both are on one device, since the GID that cm=socket uses does not cross the router.
    const Node by_rdma_cm("roce1"), by_socket("roce1-socket");
    expect_paths(by_rdma_cm, by_socket, "verbs verbs");
    expect_paths(by_socket, by_rdma_cm, "verbs verbs");
    expect_paths(by_socket, Node("plain1"), "tcp tcp");
    expect_paths(Node("plain1"), by_socket, "tcp tcp");
}

SOLO_TEST(Hosts, allow_holds_on_the_device) {
    const Node guarded("roce1-allow"), outsider("roce2");
    const Log log;
    outsider.expect(outsider.call(guarded.target), DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
    CHECK(is_empty(guarded.arrivals));
    log.expect_warnings(guarded, 1, "allow=");
    expect_paths(Node("roce1"), guarded, "verbs verbs");
}

SOLO_TEST(Hosts, with_a_key_the_device_is_reached_only_by_a_move) {
    const Node stranger("roce1"); // the fixture has opened this one, with no key
    const char* path = "/tmp/hosts.key";
    const int file = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    CHECK_EQ(write(file, std::string(64, '7').data(), 64), 64);
    const Setting key("DAPPLE_KEY_FILE", path);
    const Node keyed("roce2"), strict("roce1-strict"), plain("plain1");

    expect_paths(strict, keyed, "verbs verbs");
    expect_paths(Node("iwarp1"), Node("iwarp2"), "verbs verbs");
    expect_paths(plain, keyed, "tcp tcp");
    stranger.expect(stranger.call(keyed.target), DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
    CHECK(is_empty(keyed.arrivals));

    const Endpoint client = strict.call(plain.target);
    DAT_CR_HANDLE request = plain.next_request();
    OK((Visit(plain.name), plain.make_ep().accept(request)));
    strict.expect(client, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
}

SOLO_TEST(Hosts, a_responder_cannot_name_another_host) {
    const Node from("iwarp1"), to("iwarp2");
    // The socket ends on a third host, whose offer therefore names an address that is not its own.
    Target third = Node("plain1").target;
    third.qualifier = 7201;
    third = third.with_port();
    const int listening = (Visit("plain1"), socket(AF_INET, SOCK_STREAM, 0));
    CHECK(bind(listening, third.address(), sizeof(sockaddr_in)) == 0);
    CHECK_EQ(::listen(listening, 1), 0);

    const Log log;
    const Call made{from.make_ep(), to.make_ep()};
    DAT_IW_SSP_HANDLE ssp = nullptr;
    OK(dat_iw_socket_connect(made.client, dial(reinterpret_cast<sockaddr_in&>(third.storage)),
                             DAT_TIMEOUT_INFINITE, 0, nullptr));
    OK(dat_iw_ssp_create(to.ia, accept(listening, nullptr, nullptr), made.server, to.arrivals,
                         nullptr, 0, &ssp));
    OK(made.server.accept(to.next_request()));
    made.client.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
    CHECK_TEXT(made.client.path(), "tcp");
    log.expect_warnings(from, 1, "another address");
}

} // namespace
} // namespace dapple::test
