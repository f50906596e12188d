// What idle connections cost: resident memory, processor time, and a busy connection's latency.
// Prints a JSON object.
//
//   bench-idle ADAPTER PATH CONNECTIONS SECONDS
//
// Each idle connection has carried a Send each way and has a receive posted at both ends.

#include <fmt/core.h>
#include <malloc.h>
#include <sys/resource.h>

#include <array>
#include <ctime>
#include <fstream>
#include <stdexcept>
#include <vector>

#include "tools/perf/measure.hpp"

namespace dapple {
namespace {

using Seconds = std::chrono::duration<double>;

/// One side's idle endpoints, which share their EVDs and one buffer.
class Crowd {
public:
    Crowd(const Adapter& adapter, int size)
        : adapter_(adapter),
          region_(adapter.make_region(memory_)),
          completions_(adapter.make_evd(size + 2, DAT_EVD_DTO_FLAG)),
          events_(adapter.make_evd(size, DAT_EVD_CONNECTION_FLAG)) {}

    /// Adds an endpoint, which `join` must connect or accept.
    template <typename Join>
    const Endpoint& add(Join join) {
        const Endpoint& endpoint =
            endpoints_.emplace_back(adapter_.make_endpoint(completions_, events_, nullptr));
        DAT_LMR_TRIPLET source{reinterpret_cast<DAT_VADDR>(&memory_[0]), 8, region_.lmr_context};
        DAT_LMR_TRIPLET sink{reinterpret_cast<DAT_VADDR>(&memory_[8]), 8, region_.lmr_context};
        for (int i = 0; i < 2; ++i)
            check(dat_ep_post_recv(endpoint.get(), 1, &sink, {}, DAT_COMPLETION_DEFAULT_FLAG),
                  "post a Receive");
        join(endpoint);
        expect(events_, DAT_CONNECTION_EVENT_ESTABLISHED);
        check(dat_ep_post_send(endpoint.get(), 1, &source, {}, DAT_COMPLETION_DEFAULT_FLAG),
              "post a Send");
        for (int i = 0; i < 2; ++i) {
            const DAT_EVENT_DATA done = expect(completions_, DAT_DTO_COMPLETION_EVENT);
            if (done.dto_completion_event_data.status != DAT_DTO_SUCCESS)
                throw std::runtime_error("a transfer failed");
        }
        return endpoint;
    }

    void wait_in_vain(Seconds duration) const {
        DAT_EVENT event;
        DAT_COUNT more = 0;
        const auto timeout = DAT_TIMEOUT(duration.count() * 1e6);
        const DAT_RETURN result = dat_evd_wait(completions_.get(), timeout, 1, &event, &more);
        if (DAT_GET_TYPE(result) != DAT_TIMEOUT_EXPIRED)
            throw std::runtime_error("an idle connection had an event");
    }

private:
    const Adapter& adapter_;
    std::array<std::byte, 16> memory_{};
    Region region_;
    Evd completions_;
    Evd events_;
    std::vector<Endpoint> endpoints_;
};

/// The number after `key` in one of the kernel's "Key: 123 kB" files.
double kib(const std::string& file, std::string_view key) {
    std::ifstream stream(file);
    for (std::string word; stream >> word;)
        if (double value = 0; word == key && stream >> value) return value;
    throw std::runtime_error(fmt::format("no {} in {}", key, file));
}

/// Resident KiB at one end: half of both processes' private memory and of the host's shared
/// memory, which includes pages that are reserved and that neither process has touched.
double resident_kib(pid_t server) {
    return (kib("/proc/self/status", "RssAnon:") +
            kib(fmt::format("/proc/{}/status", server), "RssAnon:") +
            kib("/proc/meminfo", "Shmem:")) /
           2;
}

double processor_seconds(pid_t process) {
    clockid_t clock = 0;
    timespec time{};
    if (clock_getcpuclockid(process, &clock) != 0 || clock_gettime(clock, &time) != 0)
        throw std::runtime_error("cannot read a process's clock");
    return double(time.tv_sec) + double(time.tv_nsec) / 1e9;
}

/// The share of a core, in per cent, that the busier process uses while both wait.
double idle_percent(const Crowd& crowd, pid_t server, Seconds duration) {
    const double ours = processor_seconds(0);
    const double theirs = processor_seconds(server);
    crowd.wait_in_vain(duration);
    return std::max(processor_seconds(0) - ours, processor_seconds(server) - theirs) /
           duration.count() * 100;
}

void run(const std::string& name, const std::string& path, int connections, Seconds duration) {
    LocalServer server(name, [&](const Adapter& adapter, const Listener& listener) {
        serve(adapter, listener);
        Crowd crowd(adapter, connections);
        for (int i = 0; i < connections; ++i) {
            crowd.add([&](const Endpoint& endpoint) {
                check(dat_cr_accept(listener.next_request(), endpoint.get(), 0, nullptr), "accept");
            });
        }
        serve(adapter, listener);
    });
    const Adapter adapter(name);
    const auto require_path = [&](const std::string& used) {
        if (used != path) throw std::runtime_error(fmt::format("path {}, not {}", used, path));
    };
    const auto latency = [&] {
        const Measurement result = measure_for(adapter, server.service(), {}, duration);
        require_path(result.path);
        return result.latency.value().mean_us;
    };

    const double alone_us = latency();
    dismiss(adapter, server.service());
    malloc_trim(0); // or the connections would reuse, unseen, what the trial freed
    const double kib_before = resident_kib(server.pid());
    Crowd crowd(adapter, connections);
    for (int i = 0; i < connections; ++i) {
        require_path(path_of(crowd.add(
            [&](const Endpoint& endpoint) { start_connect(endpoint, server.service(), {}); })));
    }
    const double kib_each = (resident_kib(server.pid()) - kib_before) / connections;
    const double crowded_us = latency();
    // Each TCP connection looks once at its socket, 1.5 s after it last sent.
    if (connections > 1 && path == "tcp") crowd.wait_in_vain(Seconds(1.6));
    const double percent = idle_percent(crowd, server.pid(), 2 * duration);
    dismiss(adapter, server.service());
    server.join();
    fmt::print(R"({{"kib_each": {}, "alone_us": {}, "crowded_us": {}, "idle_percent": {}}})"
               "\n",
               kib_each, alone_us, crowded_us, percent);
}

} // namespace
} // namespace dapple

int main(int argc, char** argv) try {
    if (argc != 5) throw std::runtime_error("usage: ADAPTER PATH CONNECTIONS SECONDS");
    rlimit descriptors{};
    getrlimit(RLIMIT_NOFILE, &descriptors);
    descriptors.rlim_cur = descriptors.rlim_max;
    setrlimit(RLIMIT_NOFILE, &descriptors);
    dapple::run(argv[1], argv[2], std::stoi(argv[3]), dapple::Seconds(std::stod(argv[4])));
} catch (const std::exception& error) {
    std::fprintf(stderr, "bench-idle: %s\n", error.what());
    return 1;
}
