// Crowds, slow fabrics and what happens to a port, on the spare device.
#include "test/lab/verbs/fixtures.hpp"

namespace dapple::test {
namespace {

void run(const std::string& command, Where where = here()) {
    in_case(command);
    if (std::system(command.c_str()) != 0) fail("the command failed", where);
}

// Runs one command now, and another that undoes it at the end.
struct Meanwhile {
    Meanwhile(const std::string& command, std::string its_undoing)
        : undoing(std::move(its_undoing)) {
        run(command);
    }
    ~Meanwhile() { std::ignore = std::system(undoing.c_str()); }

    std::string undoing;
};

struct OnSpare : Choosing, Side {
    explicit OnSpare(const char* entry = "spare") : Choosing(entry) {}

    // They share their EVDs.
    std::vector<Endpoint> make_crowd(DAT_COUNT count) {
        DAT_EVD_HANDLE completions = make_evd(DAT_EVD_DTO_FLAG, 2 * count);
        const Endpoint evds{nullptr, completions, completions,
                            make_evd(DAT_EVD_CONNECTION_FLAG, 2 * count)};
        std::vector<Endpoint> crowd(count, evds);
        for (Endpoint& one : crowd)
            OK(dat_ep_create(ia, pz, completions, completions, evds.connections, nullptr,
                             &one.handle));
        arrivals = make_evd(DAT_EVD_CR_FLAG, count);
        return crowd;
    }

    void establish_all(const std::vector<Endpoint>& crowd) const {
        for (const Endpoint& one : crowd) {
            if (passive) OK(one.accept(next_arrival().cr_handle));
        }
        for (const Endpoint& one : crowd)
            expect_event(one.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
        for (const Endpoint& one : crowd) one.expect_path("verbs");
        CHECK(is_empty(arrivals));
    }
};

struct Impatient : Log {
    Impatient() : Log("info") {}

    Setting one_try{"DAPL_CM_ARP_TIMEOUT_MS", "2000"};
    Setting tries{"DAPL_CM_ARP_RETRY_COUNT", "1000"};
};

// The passive side is at the spare device's second address.
struct SlowFabric : Impatient, OnSpare {
    SlowFabric() : OnSpare(this_process().active ? "spare-only" : "spare-second") {}
};

PAIR_TEST(SlowFabric, a_thousand_connects_outlast_an_address_that_does_not_resolve) {
    const std::vector<Endpoint> crowd = make_crowd(1000);
    const Target target = from_passive(listen());
    if (active) {
        // Without its local route the address is asked for on the link, where nobody answers. ARP
        // must not give up later, when RoCE would end every connect to that host.
        run("echo 1000 >/proc/sys/net/ipv4/neigh/eth4/mcast_solicit");
        const Meanwhile silent("ip route delete local 10.77.4.3 table local",
                               "ip route add local 10.77.4.3 dev eth4 table local");
        for (const Endpoint& one : crowd) OK(one.connect(target));
        CHECK(eventually([&] { return says("trying again"); }));
        CHECK(is_empty(crowd[0].connections));
    }
    meet();
    establish_all(crowd);
}

struct Arp : SlowFabric {};

// On RoCE, rdma_cm passes that failure to every id for the host, connected or not.
PAIR_TEST(Arp, a_connection_outlasts_a_question_that_gets_no_answer) {
    establish(ep);
    if (active) {
        const Meanwhile silent("ip route delete local 10.77.4.3 table local",
                               "ip route add local 10.77.4.3 dev eth4 table local");
        run("bash -c 'echo >/dev/udp/10.77.4.3/9'");
        CHECK(eventually(
            [] { return std::system("ip neighbour show 10.77.4.3 | grep -q FAILED") == 0; }));
    }
    meet();
    CHECK(stays_empty(ep.connections));
    expect_working(ep);
}

struct Faults : OnSpare {
    Faults() : OnSpare("spare-only") {}
};

PAIR_TEST(Faults, requests_beyond_the_backlog_wait_on_infiniband_and_roce) {
    need(!over_tcp(), "a connection manager that repeats its requests (an iWARP device)");
    const std::vector<Endpoint> crowd = make_crowd(12);
    Target target{};
    if (passive) {
        const Meanwhile few("echo 4 >/proc/sys/net/rdma_ucm/max_backlog",
                            "echo 1024 >/proc/sys/net/rdma_ucm/max_backlog");
        target = listen();
    }
    target = from_passive(target);
    if (active) {
        freeze_peer();
        for (const Endpoint& one : crowd) OK(one.connect(target));
        CHECK(stays_empty(crowd[0].connections));
        thaw_peer();
    }
    establish_all(crowd);
}

PAIR_TEST(Faults, connects_to_a_silent_host_keep_no_other_waiting) {
    const std::vector<Endpoint> crowd = make_crowd(active ? 20 : 1);
    sockaddr_in absent{.sin_family = AF_INET};
    CHECK_EQ(inet_pton(AF_INET, "10.77.4.99", &absent.sin_addr), 1);
    for (const Endpoint& one : crowd) {
        if (active) OK(one.connect(target_at(reinterpret_cast<sockaddr*>(&absent), 7000)));
    }
    establish(ep);
    expect_working(ep);
    CHECK(is_empty(crowd[0].connections));
}

PAIR_TEST(Faults, a_port_that_goes_down_and_up_serves_again) {
    const Log log;
    establish(ep);
    if (active) {
        const Meanwhile down("ip link set eth4 down", "ip link set eth4 up");
        CHECK(eventually([&] { return log.says("port 1 of spare0 is down"); }));
    }
    meet();
    // siw ends its connections at once. rxe gets its addresses back in the kernel's own time.
    if (over_tcp()) {
        expect_broken(ep);
    } else {
        CHECK(eventually([] {
            return std::system(
                       "grep -qs ffff:0a4d:0402 /sys/class/infiniband/spare0/ports/1/gids/?") == 0;
        }));
        expect_working(ep);
    }
    const Endpoint later = make_ep();
    establish(later);
    expect_working(later);
}

struct ShortOutage : Setting, Faults {
    ShortOutage() : Setting("DAPPLE_PEER_TIMEOUT", "1") {}
};

// It has a device to itself: rxe's connection manager does not recover from sending on a dead port.
PAIR_TEST(ShortOutage, a_port_that_stays_down_breaks_an_idle_connection) {
    const Log log;
    establish(ep);
    if (active) run("ip link set eth4 down");
    expect_broken(ep);
    CHECK(over_tcp() || log.says("its port has been down for peer_timeout"));
}

PAIR_TEST(Faults, an_address_that_moves_to_another_device_ends_the_adapter) {
    const Log log;
    establish(ep);
    const Target target = from_passive(listen());
    std::optional<Meanwhile> moved;
    const std::string other = over_tcp() ? "eth2" : "eth3";
    if (active) {
        moved.emplace(
            "ip address delete 10.77.4.2/24 dev eth4 && ip address add 10.77.4.2/32 dev " + other,
            "ip address delete 10.77.4.2/32 dev " + other +
                "; ip address add 10.77.4.2/24 dev eth4");
    }
    meet();
    // iWARP raises no event, so the next connect finds it out.
    if (over_tcp()) OK(make_ep().connect(target));
    expect_event(async_evd, DAT_ASYNC_ERROR_IA_CATASTROPHIC);
    expect_broken(ep);
    CHECK(log.says("spare0 has lost the adapter's address to another port"));
    meet();
}

} // namespace
} // namespace dapple::test
