// The limits that batch systems set.
#include <sys/select.h>

#include <thread>

#include "test/reliability/support/adapter.hpp"
#include "test/reliability/support/log.hpp"

namespace dapple::reliability {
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

DAT_COUNT max_eps(const Adapter& adapter) {
    DAT_IA_ATTR attributes{};
    ok(dat_ia_query(adapter.ia, nullptr, DAT_IA_FIELD_ALL, &attributes, 0, nullptr));
    return attributes.max_eps;
}

void establish_many(const Peer& peer, const Adapter& adapter, const Target& target, int count) {
    for (int made = 0; made < count; ++made) {
        adapter.establish(peer, adapter.make_endpoint(), target);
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

CASE(stack, an_adapter_works_under_a_limit_that_cannot_be_mapped) {
    rlimit limit{};
    CHECK(getrlimit(RLIMIT_STACK, &limit) == 0 && limit.rlim_cur == rlim_t{100'000'000} * kibibyte);
    // Whatever memory this machine has, a stack of that size must not fit.
    set_limit(RLIMIT_AS, 4096 * mebibyte);
    Adapter adapter;
    Loop(adapter).expect_working();
}

CASE(descriptors, max_eps_connections_can_be_made_and_not_many_more) {
    limit_descriptors(200, 4096);
    run_pair([](const Peer& peer) {
        const Adapter adapter;
        const int promised = std::min(max_eps(adapter), peer.exchange(max_eps(adapter)));
        CHECK(promised > 150 && promised < 200);
        establish_many(peer, adapter, adapter.listen(), promised);
        peer.meet();
    });
}

CASE(descriptors, a_caller_names_the_limit_once) {
    limit_descriptors(64, 4096);
    const Log log("warn");
    {
        const Adapter adapter;
        const Target target = adapter.listen();
        const Endpoint endpoint = adapter.make_endpoint();
        const auto taken = hoard();
        for (int call = 0; call < 20; ++call) {
            CHECK(is(endpoint.connect(target), DAT_INSUFFICIENT_RESOURCES));
        }
    }
    expect_one_warning(log, "limit of 64 open descriptors");
}

CASE(descriptors, a_listener_names_the_limit_once_and_carries_on) {
    limit_descriptors(64, 4096);
    const Log log("warn");
    run_pair([&](const Peer& peer) {
        const Adapter adapter;
        const Target target = peer.exchange(adapter.listen());
        const Endpoint endpoint = adapter.make_endpoint();
        if (peer.active) {
            peer.meet();
            ok(endpoint.connect(target));
        } else {
            auto taken = hoard();
            peer.meet();
            await([&] { return !log.empty(); });
            std::this_thread::sleep_for(200ms); // ten more tries
            taken.clear();
            adapter.accept(endpoint);
        }
        endpoint.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
        peer.meet();
    });
    expect_one_warning(log, "limit of 64 open descriptors");
}

CASE(descriptors, under_dapple_run_connections_pass_the_soft_limit_and_select_still_works) {
    constexpr int connections = 1100;
    limit_descriptors(FD_SETSIZE, 4096);
    setenv("DAPPLE_RUN", "1", 1);
    run_pair([](const Peer& peer) {
        Adapter adapter;
        CHECK(max_eps(adapter) > 4000 && max_eps(adapter) < 4096);
        establish_many(peer, adapter, adapter.listen(), connections);
        stream(peer, adapter, adapter.establish(peer), 20);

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
} // namespace dapple::reliability
