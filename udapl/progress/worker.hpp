// What one thread needs to move data without meeting another: a lock, a reactor, and a helper
// thread for when the program does not call. It only carries out what its `Policy` says.
#pragma once

#include "udapl/progress/lock.hpp"
#include "udapl/progress/policy.hpp"
#include "udapl/progress/reactor.hpp"

namespace dapple {

class Waiter;

class Worker final : public Reactor, public Padded {
public:
    explicit Worker(Lock& lock);

    Lock& lock() const { return lock_; }

    /// A caller looked for an event and found none: makes a pass.
    void poll() noexcept;
    /// A caller looked for an event and found one.
    void found_event() noexcept { policy_.found_event(); }

    /// A caller has made a `pace::long_post`: makes a pass if that falls to it.
    [[gnu::noinline]] void posted_long(std::uint32_t size) noexcept;

    void start();
    /// Tells the helper to end. Join it with the lock free.
    os::Thread stop() noexcept;
    /// Waits that began here, less those that ended here. They may migrate in between.
    int waits() const { return waits_; }

    /// The thread that it is for. `Workers` tells by the calls whether that still uses it.
    struct {
        os::ThreadId thread{};
        std::uint64_t calls = 0;
        std::uint64_t calls_seen = 0;
        Time last_seen_calling;
    } owner;

private:
    friend Waiter;

    bool caller_pass(Time now, Scan scan) noexcept;
    void arm_if_needed() noexcept;
    void wake(Wake whom) noexcept;
    [[gnu::noinline]] void set_alarm() noexcept;
    void poller_activated() noexcept override { wake(policy_.poller_left_active()); }
    void batch_opened() noexcept override { wake(policy_.batch_opened()); }

    void help() noexcept;
    void helper_lead() noexcept;
    void helper_rest() noexcept;
    bool leave_pass_to_caller() noexcept;

    Lock& lock_;
    Policy policy_;
    LoopClock clock_; // of the callers' passes
    Time last_pass_;

    /// Since the helper last had the lock. It changes this without the lock, as a hint.
    enum class LongPosts { none, seen, asked_for_pass };
    std::atomic<LongPosts> long_posts_ = LongPosts::none;

    int waits_ = 0;
    std::uint64_t followers_woken_ = 0;
    os::Bell leader_bell_;

    bool stopping_ = false;
    os::Bell helper_bell_;
    os::Alarm helper_alarm_;
    // Muted unless the helper leads.
    Watch helper_bell_watch_{own_strand_, nullptr};
    Watch helper_alarm_watch_{own_strand_, nullptr};
    os::Thread helper_;
};

} // namespace dapple
