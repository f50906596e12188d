// Who moves the bytes. docs/architecture.md, "Progress", tells the whole story.
//
// The helper thread sleeps on the descriptors unless callers hold the lease. They take it by
// waiting, or by polling in vain several times running, and it lapses when they stop. Of the
// callers that sleep, one leads, on the descriptors themselves, and the others follow.
#pragma once

#include "udapl/progress/lock.hpp"
#include "udapl/progress/reactor.hpp"

#include <thread>

namespace dapple {

/// Output that is being held in the hope that more will join it.
class Batch : public Listed<Batch>, Pinned {
public:
    virtual void flush() noexcept = 0;

protected:
    ~Batch() = default;
};

/// A thread in `Engine::wait`. It lives on that thread's stack.
class Waiter : public Listed<Waiter>, Pinned {
    friend class Engine;

    std::thread::id thread_ = std::this_thread::get_id();
    os::Futex finished_ = 0;
    bool asleep_ = false; // as the leader
    bool following_ = false;
};

enum class WaitResult { finished, timed_out, interrupted };

class Engine : public Reactor {
public:
    explicit Engine(Lock& lock);
    ~Engine() { stop(); }

    Lock& lock() const { return lock_; }

    void start();
    /// Ends the helper thread, and sees out the waiters that have been finished. It unlocks.
    void stop() noexcept;
    /// Whether this thread is the helper or a waiter, as it may be in a proxy agent.
    bool runs_on_this_thread() const;

    /// A caller looked for an event and found none: advances the whole adapter.
    void poll() noexcept;
    /// A caller looked for an event and found one.
    void found_event() noexcept { empty_polls_ = 0; }

    /// Advances the adapter until `finish`. It unlocks, and the thread may be cancelled in it.
    WaitResult wait(Waiter& waiter, Time deadline);
    void finish(Waiter& waiter) noexcept;

    /// Offers the processor to a thread that has just been woken, unless this one is about to
    /// sleep.
    void yield_before_return() noexcept {
        if (!runs_on_this_thread()) lock_.yield_after_unlock();
    }

    /// Has `batch` flushed at the next wait or empty poll, or by the helper soon after.
    void hold(Batch& batch) noexcept;
    /// Changes at every pass, so that a link can tell whether its posts come in a burst.
    std::uint64_t passes() const { return passes_.load(std::memory_order_relaxed); }

private:
    class Presence;

    bool caller_pass(Time now, Scan scan) noexcept;
    void arm_for_leader() noexcept;
    void ask_for_lease() noexcept;
    void spin(Waiter& waiter, Time deadline);
    os::Woken lead(Waiter& waiter, Time deadline, os::Cancellable cancellable);
    os::Woken follow(Waiter& waiter, Time deadline, os::Cancellable cancellable);
    void flush_batches() noexcept;

    void help() noexcept;
    void helper_lead() noexcept;
    void helper_rest() noexcept;
    void tend_batches() noexcept;

    Lock& lock_;
    LoopClock clock_; // of the callers' passes

    // Written with the lock held. The resting helper reads them without it, as hints.
    std::atomic<Time> last_pass_;
    std::atomic<std::uint64_t> passes_ = 0;

    bool leased_ = false;
    Time lease_start_;
    unsigned empty_polls_ = 0;
    unsigned refusals_ = 0; // how many more requests for the lease will be turned down

    List<Waiter, Waiter> waiters_;
    std::uint64_t finishes_ = 0;
    Waiter* leader_ = nullptr;
    bool leader_relieved_ = false;
    bool leader_awaits_helper_ = false;
    os::Bell leader_bell_;
    unsigned spins_to_skip_ = 0;
    unsigned spin_back_off_ = 0;

    List<Batch, Batch> batches_;
    bool batch_opened_ = false; // since the helper last looked
    bool helper_tends_batches_ = false;

    bool stopping_ = false;
    bool helper_dormant_ = false; // resting with no timer, because a leader sleeps
    os::Bell helper_bell_;
    Watch helper_bell_watch_{*this, nullptr}; // muted unless the helper leads
    os::Thread helper_;
};

} // namespace dapple
