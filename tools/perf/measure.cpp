#include "tools/perf/measure.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <boost/endian/arithmetic.hpp>
#include <csignal>
#include <cstring>
#include <stdexcept>
#include <system_error>
#include <utility>

#include "tools/perf/link.hpp"

namespace dapple {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

/// The private data of a request and of its acceptance. A count of 0 dismisses the server.
struct TrialRequest {
    static constexpr std::uint32_t this_version = 0x44505201;

    boost::endian::big_uint32_t version = this_version;
    Operation operation{};
    Test test{};
    Wait wait{};
    std::uint8_t check = 0;
    boost::endian::big_uint32_t size = 0, count = 0, window = 0, rmr_context = 0;
    boost::endian::big_uint64_t address = 0;

    static TrialRequest of(const Trial& trial, const Link& link) {
        return {this_version,
                trial.operation,
                trial.test,
                trial.wait,
                trial.check,
                trial.size,
                trial.count,
                trial.window,
                link.buffers().rmr_context,
                link.buffers().virtual_address};
    }

    static std::optional<TrialRequest> parse(const void* data, DAT_COUNT size) {
        TrialRequest greeting;
        if (size < DAT_COUNT(sizeof greeting)) return std::nullopt;
        std::memcpy(&greeting, data, sizeof greeting);
        return greeting.version == this_version ? std::optional(greeting) : std::nullopt;
    }

    Trial trial() const { return {operation, test, wait, check != 0, size, count, window}; }
    DAT_RMR_TRIPLET buffers() const { return {address, 0, rmr_context}; }
    std::span<std::byte> bytes() { return std::as_writable_bytes(std::span(this, 1)); }
};

/// A run of messages, at whose end nothing is in flight.
struct Burst {
    std::uint32_t first, count;
    std::uint32_t end() const { return first + count; }
};

/// Calls `run` on `whole`; in a checked stream, on pieces that give every message its own slot.
template <typename Run>
void in_bursts(const Link& link, const Trial& trial, Burst whole, Run run) {
    const std::uint32_t most =
        trial.check && trial.test == Test::stream ? link.slots() : whole.count;
    for (std::uint32_t first = whole.first; first < whole.end(); first += most)
        run(Burst{first, std::min(most, whole.end() - first)});
}

/// A Send that finds no receive ends the connection on iWARP devices, so the target of a stream of
/// Sends signals each time it has replaced this many receives, and at the end of a burst.
std::uint32_t credit_step(const Link& link) {
    return std::max(link.stream_receives() / 4, 1U);
}

/// Tells a target that has been passive that the burst is over, and waits for it to agree.
void conclude(Link& link) {
    link.signal();
    link.await_receive();
    link.replenish();
}

/// Runs one round trip per element of `times`, and stores how long each took.
void ping(Link& link, const Trial& trial, std::uint32_t number, std::span<Clock::duration> times) {
    const bool read = trial.operation == Operation::read;
    Clock::time_point before = Clock::now();
    for (Clock::duration& time : times) {
        link.post(number, read);
        link.replenish();
        link.await_message(number++);
        const Clock::time_point now = Clock::now();
        time = now - std::exchange(before, now);
    }
    if (read) conclude(link);
}

void stream_sends(Link& link, Burst burst) {
    const std::uint32_t receives = link.stream_receives();
    std::uint32_t received = burst.first;
    const auto await_credit = [&] {
        link.await_receive();
        link.replenish();
        received += credit_step(link);
    };
    for (std::uint32_t number = burst.first; number < burst.end(); ++number) {
        if (number - received == receives) await_credit();
        link.post(number);
    }
    while (received < burst.end()) await_credit();
}

void stream(Link& link, const Trial& trial, Burst burst) {
    if (trial.sends()) return stream_sends(link, burst);
    for (std::uint32_t number = burst.first; number < burst.end(); ++number)
        link.post(number, number + 1 == burst.end());
    link.await_requests();
    if (trial.check && trial.operation == Operation::read)
        for (std::uint32_t number = burst.first; number < burst.end(); ++number)
            link.verify(number);
    conclude(link);
}

/// The target's part in `ping` and `stream`.
void answer(Link& link, const Trial& trial, Burst burst) {
    if (trial.test == Test::latency && trial.operation != Operation::read) {
        for (std::uint32_t number = burst.first; number < burst.end(); ++number) {
            link.await_message(number);
            link.post(number);
            link.replenish();
        }
    } else if (trial.sends()) {
        const std::uint32_t step = credit_step(link);
        for (std::uint32_t number = burst.first; number < burst.end(); link.signal()) {
            for (const std::uint32_t stop = std::min(number + step, burst.end()); number < stop;) {
                link.await_message(number++);
                link.replenish();
            }
        }
    } else {
        link.await_signal();
        if (trial.check && trial.operation == Operation::write)
            for (std::uint32_t number = burst.first; number < burst.end(); ++number)
                link.verify(number);
        link.replenish();
        link.signal();
    }
}

void time_latency(Link& link, Measurement& result) {
    const Trial& trial = result.trial;
    std::vector<Clock::duration> times(trial.count);
    ping(link, trial, 0, std::span(times).first(trial.warm_up()));
    ping(link, trial, trial.warm_up(), times);

    for (const Clock::duration time : times) result.seconds += Seconds(time).count();
    const double to_us = trial.operation == Operation::read ? 1e6 : 1e6 / 2;
    const auto percentile = [&](std::size_t per_mille) {
        const auto place = times.begin() + std::ptrdiff_t(times.size() * per_mille / 1000);
        std::nth_element(times.begin(), place, times.end());
        return Seconds(*place).count() * to_us;
    };
    result.latency = {percentile(500), percentile(990), result.seconds / trial.count * to_us,
                      percentile(999)};
}

void time_stream(Link& link, Measurement& result) {
    const Trial& trial = result.trial;
    const auto run = [&](Burst burst) { stream(link, trial, burst); };
    in_bursts(link, trial, {0, trial.warm_up()}, run);
    const Clock::time_point start = Clock::now();
    in_bursts(link, trial, {trial.warm_up(), trial.count}, run);
    result.seconds = Seconds(Clock::now() - start).count();
}

void report(const std::exception& error) {
    fmt::print(stderr, "dapple: server: {}\n", error.what());
}

void be_target(Link& link, const Trial& trial) {
    link.await_established();
    const auto run = [&](Burst burst) { answer(link, trial, burst); };
    in_bursts(link, trial, {0, trial.warm_up()}, run);
    in_bursts(link, trial, {trial.warm_up(), trial.count}, run);
    link.close(Role::target);
}

/// A failure is printed before the client learns of it, since a local client then kills its server.
void serve_trial(const Adapter& adapter, DAT_CR_HANDLE request, const TrialRequest& greeting) {
    std::optional<Link> link;
    try {
        link.emplace(adapter, greeting.trial(), Role::target);
        link->set_peer(greeting.buffers());
        TrialRequest reply = TrialRequest::of(greeting.trial(), *link);
        check(dat_cr_accept(request, link->endpoint().get(), sizeof reply, &reply), "accept");
        request = DAT_HANDLE_NULL;
        be_target(*link, greeting.trial());
    } catch (const std::exception& error) {
        report(error);
        if (request != DAT_HANDLE_NULL) dat_cr_reject(request, 0, nullptr);
    }
}

/// The life of a LocalServer's child. It writes its Service to `pipe` once it listens.
int run_local_server(const std::string& adapter_name, const LocalServer::Body& body, int pipe) {
    try {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        const Adapter adapter(adapter_name);
        const Listener listener(adapter, 0);
        if (write(pipe, &listener.service(), sizeof(Service)) < 0) return 1;
        body(adapter, listener);
        return 0;
    } catch (const std::exception& error) {
        report(error);
        return 1;
    }
}

} // namespace

Measurement measure(const Adapter& adapter, const Service& server, const Trial& trial) {
    Link link(adapter, trial, Role::initiator);
    start_connect(link.endpoint(), server, TrialRequest::of(trial, link).bytes());
    const DAT_CONNECTION_EVENT_DATA accepted = link.await_established();
    const auto reply = TrialRequest::parse(accepted.private_data, accepted.private_data_size);
    if (!reply) throw std::runtime_error("the server is not this version of dapple perf");
    link.set_peer(reply->buffers());

    Measurement result{.trial = trial, .path = path_of(link.endpoint())};
    (trial.test == Test::latency ? time_latency : time_stream)(link, result);
    link.close(Role::initiator);
    return result;
}

Measurement measure_for(const Adapter& adapter, const Service& server, Trial trial,
                        Seconds duration) {
    for (trial.count = 16;;) {
        Measurement result = measure(adapter, server, trial);
        const double shortfall = duration.count() / result.seconds;
        if (shortfall < 2 || trial.count == Trial::max_count) return result;
        const double count = trial.count * (shortfall > 32 ? 16 : shortfall);
        trial.count = std::uint32_t(std::min<double>(count, Trial::max_count));
    }
}

void dismiss(const Adapter& adapter, const Service& server) {
    const Evd completions = adapter.make_evd(1, DAT_EVD_DTO_FLAG);
    const Evd events = adapter.make_evd(4, DAT_EVD_CONNECTION_FLAG);
    const Endpoint endpoint = adapter.make_endpoint(completions, events, nullptr);
    start_connect(endpoint, server, TrialRequest{}.bytes());
    // The server rejects the request, which devices report in different ways.
    DAT_EVENT event;
    DAT_COUNT more = 0;
    check(dat_evd_wait(events.get(), setup_timeout, 1, &event, &more), "dismiss the server");
}

void serve(const Adapter& adapter, const Listener& listener) {
    for (;;) {
        DAT_CR_HANDLE request = listener.next_request();
        DAT_CR_PARAM param{};
        check(dat_cr_query(request, DAT_CR_FIELD_ALL, &param), "query a connection request");
        const auto greeting = TrialRequest::parse(param.private_data, param.private_data_size);
        if (greeting && greeting->trial().valid()) {
            serve_trial(adapter, request, *greeting);
            continue;
        }
        check(dat_cr_reject(request, 0, nullptr), "reject a connection request");
        if (greeting && greeting->count == 0) return;
    }
}

LocalServer::LocalServer(const std::string& adapter_name, const Body& body) {
    int pipe[2];
    if (pipe2(pipe, O_CLOEXEC) != 0)
        throw std::system_error(errno, std::generic_category(), "pipe");
    std::fflush(nullptr);
    pid_ = fork();
    if (pid_ == 0) std::exit(run_local_server(adapter_name, body, pipe[1]));
    const int fork_error = errno;
    close(pipe[1]);
    const bool listening = read(pipe[0], &service_, sizeof service_) == sizeof service_;
    close(pipe[0]);
    if (pid_ < 0) throw std::system_error(fork_error, std::generic_category(), "fork");
    if (listening) return;
    waitpid(pid_, nullptr, 0);
    throw std::runtime_error("the local server did not start");
}

LocalServer::~LocalServer() {
    if (pid_ == 0) return;
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
}

void LocalServer::join() {
    int status = -1;
    waitpid(std::exchange(pid_, 0), &status, 0);
    if (status != 0) throw std::runtime_error("the local server failed");
}

} // namespace dapple
