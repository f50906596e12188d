// Ten times as many objects cost about ten times as much. Each figure is a ratio within one run.
#include "test/harness/host.hpp"

namespace dapple::test {
namespace {

// Quadratic growth would give 10. Caches alone make the larger run somewhat slower.
constexpr double worst_time_ratio = 3;
constexpr double worst_memory_ratio = 1.5;

struct Cost {
    static Cost so_far() {
        return {1e6 * static_cast<double>(std::clock()) / CLOCKS_PER_SEC,
                static_cast<double>(resident_bytes())};
    }
    Cost each_since(const Cost& start, int count) const {
        return {(microseconds - start.microseconds) / count, (bytes - start.bytes) / count};
    }

    double microseconds; // of processor time
    double bytes;
};

void expect_linear(std::string_view what, int few, const std::function<void()>& make_one) {
    const auto make = [&](int count) {
        for (; count > 0; --count) make_one();
        heartbeat();
        return Cost::so_far();
    };
    const Cost start = make(10);
    const Cost small = make(few).each_since(start, few);
    const Cost large = make(9 * few).each_since(start, 10 * few);
    print_figure("each of {} {}: {:.1f} µs, {:.0f} bytes; each of {}: {:.1f} µs, {:.0f} bytes", few,
                 what, small.microseconds, small.bytes, 10 * few, large.microseconds, large.bytes);
    CHECK(large.microseconds <= worst_time_ratio * small.microseconds);
    CHECK(large.bytes <= worst_memory_ratio * small.bytes);
}

BARE_TEST(growth, connections) {
    set_limit(RLIMIT_NOFILE, 10'100);
    run_pair([](const Channel& peer) {
        Host host;
        const Target target = host.listen();
        DAT_EVD_HANDLE evd = host.make_evd(every_event);
        expect_linear(peer.active ? "active ends" : "passive ends", 1000,
                      [&] { host.establish(peer, host.make_ep(evd), target); });
        peer.meet();
    });
}

BARE_TEST(growth, regions) {
    Host host;
    Buffer buffer = host.make_buffer(4 * kib);
    expect_linear("regions", 10'000, [&] { OK(buffer.create_lmr(host.ia, host.pz)); });
}

} // namespace
} // namespace dapple::test
