// The callers' side of the engine.
#include "udapl/progress/engine.hpp"

#include <array>

namespace dapple {
namespace {

/// A program that drains an EVD and then watches memory has one empty poll. It must not get the
/// lease for that.
constexpr unsigned empty_polls_for_lease = 8;
/// Covers a round trip to a peer that has to be woken.
constexpr Duration spin_time = 50us;
/// Traffic prolongs a spin, but signals and cancellation take effect only in a sleep.
constexpr Duration longest_spin = 2ms;
constexpr unsigned max_spin_back_off = 512;

} // namespace

/// Counts a waiter in and out, also when its thread is cancelled.
class Engine::Presence : dapple::Pinned {
public:
    Presence(Engine& engine, Waiter& waiter) : engine_(engine), waiter_(waiter) {
        engine_.waiters_.push_back(waiter);
    }
    ~Presence() {
        give_up_lead();
        waiter_.unlink();
    }

    void give_up_lead() {
        if (engine_.leader_ != &waiter_) return;
        engine_.leader_ = nullptr;
        engine_.leader_relieved_ = false;
        engine_.leader_bell_.clear();
        if (std::exchange(engine_.helper_dormant_, false)) engine_.helper_bell_.ring();
    }

private:
    Engine& engine_;
    Waiter& waiter_;
};

Engine::Engine(Lock& lock) : lock_(lock) {
    helper_bell_watch_.start(helper_bell_.descriptor(), EPOLLIN);
}

bool Engine::runs_on_this_thread() const {
    const std::thread::id self = std::this_thread::get_id();
    return helper_.is_current() ||
           std::any_of(waiters_.begin(), waiters_.end(),
                       [&](const Waiter& waiter) { return waiter.thread_ == self; });
}

void Engine::poll() noexcept {
    if ((!leased_ || leader_) && ++empty_polls_ >= empty_polls_for_lease) {
        ask_for_lease();
        // A thread that waits for a rare event should not be woken by a poller's traffic.
        if (leased_ && leader_) {
            leader_relieved_ = true;
            leader_bell_.ring();
        }
    }
    caller_pass(clock_.turn(), Scan::when_due);
    lock_.give_way();
}

WaitResult Engine::wait(Waiter& waiter, Time deadline) {
    const os::Cancellable cancellable = lock_.caller_cancellable;
    Presence presence(*this, waiter);
    ask_for_lease();
    spin(waiter, deadline);

    if (!leader_) leader_ = &waiter;
    os::Woken woken = os::Woken::by_event;
    while (!waiter.finished_ && woken == os::Woken::by_event) {
        if (leader_ == &waiter) {
            woken = lead(waiter, deadline, cancellable);
            if (leader_relieved_) presence.give_up_lead();
        } else {
            woken = follow(waiter, deadline, cancellable);
        }
    }
    if (waiter.finished_) return WaitResult::finished;
    return woken == os::Woken::by_signal ? WaitResult::interrupted : WaitResult::timed_out;
}

void Engine::finish(Waiter& waiter) noexcept {
    waiter.finished_.store(1, std::memory_order_relaxed);
    if (waiter.following_) {
        ++finishes_;
        os::wake(waiter.finished_);
    } else if (leader_ == &waiter && waiter.asleep_) {
        leader_bell_.ring();
    }
}

void Engine::hold(Batch& batch) noexcept {
    if (batch.is_linked()) return;
    batches_.push_back(batch);
    batch_opened_ = true;
    if (!std::exchange(helper_tends_batches_, true)) helper_bell_.ring();
}

bool Engine::caller_pass(Time now, Scan scan) noexcept {
    last_pass_.store(now, std::memory_order_relaxed);
    flush_batches();
    const bool worked = advance(now, scan);
    passes_.store(passes() + 1, std::memory_order_relaxed);
    // Whoever sleeps on the descriptors relies on every poller being armed.
    if (leased_) {
        arm_for_leader();
    } else if (!arm()) {
        helper_bell_.ring();
    }
    return worked;
}

void Engine::arm_for_leader() noexcept {
    if (leader_ && leader_->asleep_ && !arm()) leader_bell_.ring();
}

void Engine::ask_for_lease() noexcept {
    empty_polls_ = 0;
    if (leased_) return;
    if (refusals_ > 0) {
        --refusals_;
        return;
    }
    leased_ = true;
    lease_start_ = clock_.read();
    helper_bell_.ring();
}

/// Spinning pays only while the peer has a processor of its own and answers promptly. After each
/// spin in vain, more and more waits go straight to sleep.
void Engine::spin(Waiter& waiter, Time deadline) {
    if (spins_to_skip_ > 0) {
        --spins_to_skip_;
        return flush_batches();
    }
    Time now = clock_.read();
    deadline = std::min(deadline, now + longest_spin);
    Time end = std::min(deadline, now + spin_time);
    bool spun = false;
    do {
        const bool worked = caller_pass(now, Scan::when_due);
        if (!waiter.finished_ && lock_.give_way()) const Unlocked pause(lock_);
        if (waiter.finished_) {
            if (spun) spin_back_off_ /= 2; // what the first pass finds was there anyway
            return;
        }
        spun = true;
        now = worked ? clock_.read() : clock_.turn();
        if (worked) end = std::min(deadline, now + spin_time);
    } while (now < end);
    spins_to_skip_ = spin_back_off_;
    spin_back_off_ = std::min(2 * spin_back_off_ + 1, max_spin_back_off);
}

os::Woken Engine::lead(Waiter& waiter, Time deadline, os::Cancellable cancellable) {
    std::array<pollfd, 2> sources{{{descriptor(), POLLIN}, {leader_bell_.descriptor(), POLLIN}}};
    Time until = arm() ? deadline : at_once;
    // The helper's bell keeps the descriptors ready until the helper has had a processor.
    leader_awaits_helper_ = helper_bell_.ringing() && helper_bell_watch_.events() != 0;
    if (leader_awaits_helper_) {
        sources[0].fd = -1;
        until = std::min(until, Clock::now() + spin_time);
    }
    os::Woken woken{};
    {
        waiter.asleep_ = true;
        const Unlocked unlocked(lock_);
        woken = os::sleep_on(sources, until, cancellable);
    }
    waiter.asleep_ = leader_awaits_helper_ = false;
    leader_bell_.clear();

    const std::uint64_t finishes = finishes_;
    const Time now = clock_.read();
    caller_pass(now, Scan::now);
    // The traffic was for a follower, which will do better by leading next time.
    if (finishes_ != finishes) leader_relieved_ = true;
    if (woken == os::Woken::by_signal) return woken;
    return now < deadline ? os::Woken::by_event : os::Woken::by_deadline;
}

os::Woken Engine::follow(Waiter& waiter, Time deadline, os::Cancellable cancellable) {
    waiter.following_ = true;
    const Unlocked unlocked(lock_);
    return os::sleep_on(waiter.finished_, 0, deadline, cancellable);
}

void Engine::flush_batches() noexcept {
    while (!batches_.empty()) pop_front(batches_).flush();
}

} // namespace dapple
