#pragma once

#include "udapl/os/thread.hpp"
#include "udapl/progress/lock.hpp"

#include <dat2/udat.h>
#include <condition_variable>
#include <memory>
#include <mutex>

namespace dapple {

/// Calls the program's proxy agents, one at a time, on a thread that does nothing else. An agent
/// may so block, or wait for DAT events, and hold up no data.
class Agents : Pinned {
public:
    struct Call : Listed<> {
        DAT_OS_WAIT_PROXY_AGENT agent;
        DAT_EVD_HANDLE evd;
    };

    /// Gets ready for one call, so that `make` cannot fail. Under all locks.
    std::unique_ptr<Call> prepare(const DAT_OS_WAIT_PROXY_AGENT& agent);
    /// Under any lock.
    void make(std::unique_ptr<Call> call) noexcept;
    bool run_on_this_thread() const { return thread_.is_current(); }
    /// Makes the calls that are due and ends the thread. It unlocks.
    void stop(Locks& locks) noexcept;

private:
    void run() noexcept;

    os::Thread thread_;
    std::mutex mutex_; // guards the rest; no other is taken under it
    std::condition_variable changed_;
    List<Call> due_;
    bool stopping_ = false;
};

} // namespace dapple
