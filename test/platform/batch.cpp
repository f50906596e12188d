// The limits that batch systems set.
#include <sys/select.h>

#include <thread>

#include "test/harness/host.hpp"

namespace dapple::test {
namespace {

rlimit descriptor_limits() {
    rlimit limits{};
    CHECK_EQ(getrlimit(RLIMIT_NOFILE, &limits), 0);
    return limits;
}

void limit_descriptors(rlim_t soft, rlim_t hard) {
    const rlimit limits{soft, hard};
    if (setrlimit(RLIMIT_NOFILE, &limits) != 0) skip(fmt::format("{} descriptors", hard));
}

void establish_many(const Channel& peer, const Host& host, const Target& target, int count) {
    for (int made = 0; made < count; ++made) {
        host.establish(peer, host.make_ep(), target);
    }
}

/// Takes every descriptor that is left.
std::vector<Descriptor> hoard() {
    std::vector<Descriptor> taken;
    for (int copy = 0; (copy = dup(STDOUT_FILENO)) >= 0;) taken.emplace_back(copy);
    return taken;
}

void expect_one_warning(const Log& log, std::string_view part) {
    const std::string text = log.text();
    CHECK(text.starts_with("dapple: warning: ") && text.find(part) != std::string::npos);
    CHECK_EQ(std::ranges::count(text, '\n'), 1);
}

BARE_TEST(stack, an_adapter_works_under_a_limit_that_cannot_be_mapped) {
    rlimit limit{};
    CHECK(getrlimit(RLIMIT_STACK, &limit) == 0 && limit.rlim_cur == rlim_t{100'000'000} * kib);
    // Whatever memory this machine has, a stack of that size must not fit.
    set_limit(RLIMIT_AS, 4096 * mib);
    Host host;
    Loop(host).expect_working();
}

BARE_TEST(descriptors, max_eps_connections_can_be_made_and_not_many_more) {
    limit_descriptors(200, 4096);
    run_pair([](const Channel& peer) {
        const Host host;
        const int promised = std::min(host.limits.max_eps, peer.exchange(host.limits.max_eps));
        CHECK(promised > 150 && promised < 200);
        establish_many(peer, host, host.listen(), promised);
        peer.meet();
    });
}

BARE_TEST(descriptors, a_caller_names_the_limit_once) {
    limit_descriptors(64, 4096);
    const Log log("warn");
    {
        const Host host;
        const Target target = host.listen();
        const Endpoint endpoint = host.make_ep();
        const auto taken = hoard();
        for (int call = 0; call < 20; ++call) {
            RETURNS(endpoint.connect(target), DAT_INSUFFICIENT_RESOURCES);
        }
    }
    expect_one_warning(log, "limit of 64 open descriptors");
}

BARE_TEST(descriptors, a_listener_names_the_limit_once_and_carries_on) {
    limit_descriptors(64, 4096);
    const Log log("warn");
    run_pair([&](const Channel& peer) {
        const Host host;
        const Target target = peer.exchange(host.listen());
        const Endpoint endpoint = host.make_ep();
        if (peer.active) {
            peer.meet();
            OK(endpoint.connect(target));
        } else {
            auto taken = hoard();
            peer.meet();
            await([&] { return !log.empty(); });
            std::this_thread::sleep_for(200ms); // ten more tries
            taken.clear();
            host.accept(endpoint);
        }
        endpoint.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
        peer.meet();
    });
    expect_one_warning(log, "limit of 64 open descriptors");
}

BARE_TEST(descriptors, under_dapple_run_connections_pass_the_soft_limit_and_select_still_works) {
    constexpr int connections = 1100;
    limit_descriptors(FD_SETSIZE, 4096);
    setenv("DAPPLE_RUN", "1", 1);
    run_pair([](const Channel& peer) {
        Host host;
        CHECK(host.limits.max_eps > 4000 && host.limits.max_eps < 4096);
        establish_many(peer, host, host.listen(), connections);
        stream(peer, host, host.establish(peer), 20);

        CHECK_EQ(descriptor_limits().rlim_cur, FD_SETSIZE);
        const auto own = hoard();
        CHECK(own.size() > FD_SETSIZE * 3 / 4);
        fd_set set;
        FD_ZERO(&set);
        FD_SET(own.back(), &set);
        CHECK_EQ(select(getdtablesize(), nullptr, &set, nullptr, nullptr), 1);
        peer.meet();
    });
}

} // namespace
} // namespace dapple::test
