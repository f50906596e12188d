#pragma once

#include "udapl/os/signals.hpp"
#include "udapl/progress/worker.hpp"

namespace dapple {

enum class WaitResult { finished, timed_out, interrupted };

/// A thread that waits for an event, and moves its worker's bytes meanwhile. It lives on that
/// thread's stack, and follows its strand if that migrates to another worker.
class Waiter : Source {
public:
    explicit Waiter(Strand& strand) : Source(strand), at_(&worker()) {}

    /// Returns after `finish`, at the deadline, or for a signal. It unlocks, and the thread may be
    /// cancelled in it. However it ends, the thread holds the lock of the strand's worker.
    WaitResult wait(Time deadline);
    void finish() noexcept;

protected:
    ~Waiter() = default;

private:
    enum class Asleep { no, as_leader, as_follower };
    class Presence;
    class Absence;

    Worker& worker() const { return static_cast<Worker&>(*reactor_); }
    void spin(Time deadline, os::BlockedSignals& signals);
    os::Woken sleep(Time deadline, os::BlockedSignals& signals);
    void rouse() noexcept;
    void migrated(Reactor& from) noexcept override;

    // The thread's own.
    Worker* at_; // whose lock it holds, or takes next
    os::Cancellable cancellable_ = os::Cancellable::no;
    bool woke_to_traffic_ = false;
    bool may_lead_ = true;

    // Under the lock of `worker()`.
    bool finished_ = false;
    Asleep asleep_ = Asleep::no;
    Worker* asleep_at_ = nullptr;
    os::Futex roused_ = 0;
};

} // namespace dapple
