// The two sides of a measurement. Each trial has a connection of its own, and travels to the
// server as that connection's private data.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>

#include "tools/perf/adapter.hpp"
#include "tools/perf/trial.hpp"

namespace dapple {

/// Runs `trial` as its initiator.
Measurement measure(const Adapter& adapter, const Service& server, const Trial& trial);

/// Runs `trial` with a count, found by shorter runs, that makes it last about `duration`.
Measurement measure_for(const Adapter& adapter, const Service& server, Trial trial,
                        std::chrono::duration<double> duration);

/// Makes the server's `serve` return.
void dismiss(const Adapter& adapter, const Service& server);

/// Acts as the target of one trial after another, until it is dismissed. A trial that fails is
/// reported on standard error, and fails at its client too.
void serve(const Adapter& adapter, const Listener& listener);

/// A child process that opens an adapter, listens on it and runs a function. Make it while this
/// process has no adapter open.
class LocalServer {
public:
    using Body = std::function<void(const Adapter&, const Listener&)>;

    explicit LocalServer(const std::string& adapter_name, const Body& body = serve);
    LocalServer(const LocalServer&) = delete;
    LocalServer& operator=(const LocalServer&) = delete;
    /// Kills the child, unless it was joined.
    ~LocalServer();

    const Service& service() const { return service_; }
    pid_t pid() const { return pid_; }
    /// Waits for the child to end, and throws if it failed.
    void join();

private:
    pid_t pid_ = 0;
    Service service_;
};

} // namespace dapple
