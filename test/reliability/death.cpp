// A peer is killed at a random point. The survivor gets one event, and every operation back.
#include <dat2/dat_iw_extensions.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <atomic>
#include <csignal>
#include <map>

#include "test/harness/network.hpp"
#include "test/harness/traffic.hpp"

namespace dapple::test {
namespace {

struct Plan {
    bool survivor_connects;
    bool converts_socket;
    bool dies_when_established; // otherwise the fuse is lit as set-up begins
    std::chrono::microseconds fuse;
};

/// In memory that all the processes share.
struct Fate {
    std::atomic<Clock::time_point> time_of_death;
    std::atomic<bool> dead;
};

/// One side of a connection that is about to be made as the plan says.
class Party {
public:
    Party(const Channel& peer, Host& host, const Plan& plan, const Listener& listener)
        : traffic(peer, host), ia_(host.ia), connects_(plan.survivor_connects == peer.active) {
        if (plan.converts_socket) {
            socket_.emplace(peer.active ? listener.accept() : dial(listener.target));
        } else if (!connects_) {
            OK(dat_psp_create_any(ia_, &qualifier_, host.arrivals, DAT_PSP_CONSUMER_FLAG, &psp));
        }
        qualifier_ = peer.exchange(qualifier_);
    }
    ~Party() {
        if (ssp_) OK(dat_iw_ssp_free(ssp_));
    }

    /// False if the peer is already known to be gone.
    bool begin() {
        const Endpoint& end = traffic.endpoint;
        if (!socket_) {
            if (connects_) OK(end.connect(loopback(qualifier_)));
            return true;
        }
        const DAT_RETURN result =
            connects_
                ? dat_iw_socket_connect(end.handle, *socket_, DAT_TIMEOUT_INFINITE, 0, nullptr)
                : dat_iw_ssp_create(ia_, *socket_, end.handle, end.connections, nullptr, 0, &ssp_);
        if (is(result, DAT_INVALID_PARAMETER)) return false; // the socket is connected no more
        OK(result);
        return true;
    }

    Traffic traffic;
    DAT_PSP_HANDLE psp = nullptr;

private:
    DAT_IA_HANDLE ia_;
    bool connects_;
    DAT_CONN_QUAL qualifier_ = 0;
    std::optional<Descriptor> socket_;
    DAT_IW_SSP_HANDLE ssp_ = nullptr;
};

void light_fuse(std::chrono::microseconds fuse, Fate& fate) {
    sigevent blow{.sigev_signo = SIGKILL, .sigev_notify = SIGEV_SIGNAL};
    timer_t timer{};
    CHECK(timer_create(CLOCK_MONOTONIC, &blow, &timer) == 0);
    const itimerspec delay{.it_value = {0, std::chrono::nanoseconds(fuse).count()}};
    fate.time_of_death = Clock::now() + fuse;
    CHECK(timer_settime(timer, 0, &delay, nullptr) == 0);
}

void be_victim(const Channel& survivor, const Plan& plan, const Listener& listener, Fate& fate) {
    Host host;
    Party party(survivor, host, plan, listener);
    if (!plan.dies_when_established) light_fuse(plan.fuse, fate);
    CHECK(party.begin());
    if (party.psp) host.accept(party.traffic.endpoint);
    if (plan.dies_when_established) {
        while (!party.traffic.established()) party.traffic.step();
        light_fuse(plan.fuse, fate);
    }
    fail(fmt::format("the victim got event {:#x}", +party.traffic.run()));
}

/// False if the victim died before its request came, so that no event is due.
bool accept_unless_dead(const Host& host, const Party& party, const Fate& fate) {
    DAT_EVENT event;
    DAT_COUNT more = 0;
    bool came = false;
    while (!came && !fate.dead) came = dat_evd_wait(host.arrivals, 1000, 1, &event, &more) == 0;
    OK(dat_psp_free(party.psp));
    if (!came && dat_evd_dequeue(host.arrivals, &event) != DAT_SUCCESS) return false;
    OK(dat_cr_accept(event.event_data.cr_arrival_event_data.cr_handle,
                     party.traffic.endpoint.handle, 0, nullptr));
    return true;
}

std::string_view name_of(DAT_EVENT_NUMBER ending, const Plan& plan, bool established) {
    const bool broken = ending == DAT_CONNECTION_EVENT_BROKEN;
    if (established) {
        if (broken) return "BROKEN after ESTABLISHED";
    } else if (plan.survivor_connects) {
        if (ending == DAT_CONNECTION_EVENT_NON_PEER_REJECTED) return "NON_PEER_REJECTED";
    } else {
        if (ending == DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR)
            return "ACCEPT_COMPLETION_ERROR";
        if (broken && plan.converts_socket) return "BROKEN before the request";
    }
    fail(fmt::format("the survivor got event {:#x}, {} ESTABLISHED", +ending,
                     established ? "after" : "before"));
}

BARE_TEST(death, the_survivor_gets_one_event_and_every_operation) {
    auto& fate = *new (mmap(nullptr, sizeof(Fate), PROT_READ | PROT_WRITE,
                            MAP_SHARED | MAP_ANONYMOUS, -1, 0)) Fate();
    const Listener listener;
    // It has no threads, so it can fork under any sanitizer.
    const Child nursery([&](const Channel& survivor) {
        for (;;) {
            const auto plan = survivor.hear<Plan>();
            const int status =
                Child([&](const Channel&) { be_victim(survivor, plan, listener, fate); }).wait();
            CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
            fate.dead = true;
        }
    });

    Host host;
    const int descriptors = count_descriptors();
    Random random(0);
    std::map<std::string_view, int> outcomes;
    Seconds slowest{};
    for (int trial = 0; trial < by_form(48, 1000); ++trial) {
        const Plan plan{trial % 2 == 0, trial / 2 % 2 == 0, trial % 3 == 0,
                        (1 + random.below(std::size_t{64} << random.below(7))) * 1us};
        fate.dead = false;
        nursery.peer().tell(plan);
        Party party(nursery.peer(), host, plan, listener);
        Traffic& traffic = party.traffic;
        if (party.begin() && (!party.psp || accept_unless_dead(host, party, fate))) {
            const DAT_EVENT_NUMBER ending = traffic.run();
            slowest = std::max<Seconds>(slowest, Clock::now() - fate.time_of_death.load());
            ++outcomes[name_of(ending, plan, traffic.established())];
            if (traffic.established() && plan.dies_when_established) traffic.endpoint.expect_path();
        } else {
            ++outcomes["gone before any connection"];
            OK(dat_ep_free(traffic.endpoint.handle));
        }
        await([&] { return fate.dead.load(); });
        traffic.expect_all_returned();
    }
    await([&] { return count_descriptors() == descriptors && count_shared_segments() == 0; });
    for (const auto& [outcome, count] : outcomes) print_figure("{}: {}", outcome, count);
    check_time("the slowest event after a death", slowest, 1s);
}

} // namespace
} // namespace dapple::test
