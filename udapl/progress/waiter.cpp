#include "udapl/progress/waiter.hpp"

namespace dapple {

/// Counts a waiter in and out, also when its thread is cancelled.
class Waiter::Presence : dapple::Pinned {
public:
    explicit Presence(Waiter& waiter) : waiter_(waiter) { ++waiter_.at_->waits_; }
    ~Presence() {
        Worker& worker = *waiter_.at_;
        worker.wake(worker.policy_.waiter_withdrew());
        --worker.waits_;
    }

private:
    Waiter& waiter_;
};

/// A scope without the lock. Afterwards the thread gives up any lead that it had, and goes where
/// its strand has gone.
class Waiter::Absence : dapple::Pinned {
public:
    Absence(Waiter& waiter, Asleep asleep) : waiter_(waiter), leads_(asleep == Asleep::as_leader) {
        waiter_.asleep_ = asleep;
        waiter_.asleep_at_ = waiter_.at_;
        waiter_.roused_.store(0, std::memory_order_relaxed);
        waiter_.at_->lock().unlock();
    }
    ~Absence() {
        Worker*& at = waiter_.at_;
        at->lock().lock();
        if (leads_) {
            at->leader_bell_.clear();
            waiter_.may_lead_ = at->policy_.leader_woke();
        }
        while (at != &waiter_.worker()) {
            at->wake(at->policy_.waiter_withdrew());
            Worker& next = waiter_.worker();
            at->lock().unlock();
            (at = &next)->lock().lock();
            at->wake(at->policy_.wait_began(Clock::now()));
            waiter_.may_lead_ = true;
        }
        waiter_.asleep_ = Asleep::no;
    }

private:
    Waiter& waiter_;
    bool leads_;
};

WaitResult Waiter::wait(Time deadline) {
    const os::Uncancellable uncancellable;
    cancellable_ = uncancellable.before();
    os::BlockedSignals signals;
    const Presence presence(*this);
    at_->wake(at_->policy_.wait_began(at_->clock_.read()));
    if (at_->policy_.should_spin()) {
        spin(deadline, signals);
    } else {
        at_->flush_batches();
        at_->arm_if_needed();
    }

    os::Woken woken = os::Woken::by_event;
    while (!finished_ && woken == os::Woken::by_event) {
        woken = sleep(deadline, signals);
        // Traffic that ends no wait, such as a stream of Writes, should not need a wake-up each.
        const bool served = std::exchange(woke_to_traffic_, false);
        if (served && !finished_ && woken == os::Woken::by_event && at_->policy_.should_spin()) {
            spin(deadline, signals);
        }
    }
    if (signals.are_blocked()) {
        // A handler may call `exit` or `fork`, so it must not find the lock held.
        at_->wake(at_->policy_.waiter_withdrew());
        const Absence absence(*this, Asleep::no);
        signals.restore();
    }
    if (finished_) return WaitResult::finished;
    return woken == os::Woken::by_signal ? WaitResult::interrupted : WaitResult::timed_out;
}

/// A signal in its first moments is as one that came just before the call.
void Waiter::spin(Time deadline, os::BlockedSignals& signals) {
    Time now = at_->clock_.latest();
    deadline = std::min(deadline, now + pace::longest_spin);
    const Time first_end = std::min(deadline, now + pace::spin);
    Time end = first_end;
    bool spun = false;
    do {
        if (now > first_end) signals.block();
        const bool worked = at_->caller_pass(now, Worker::Scan::when_due);
        // Unlocking also runs what the pass has deferred.
        if (!finished_ && at_->lock().give_way()) const Absence pause(*this, Asleep::no);
        if (finished_) {
            if (spun) at_->policy_.spin_ended(true); // what the first pass finds was there anyway
            return;
        }
        spun = true;
        now = worked ? at_->clock_.read() : at_->clock_.turn();
        if (worked) end = std::min(deadline, now + pace::spin);
    } while (now < end);
    at_->policy_.spin_ended(end == deadline && deadline > first_end); // traffic kept it going
}

/// A leader has its signals blocked while it is awake, so that one cannot slip by between two
/// sleeps.
os::Woken Waiter::sleep(Time deadline, os::BlockedSignals& signals) {
    Worker& worker = *at_;
    const Policy::Sleep how = worker.policy_.waiter_sleeps(may_lead_);
    if (how == Policy::Sleep::as_follower) {
        worker.wake(worker.policy_.waiter_withdrew());
        const Absence absence(*this, Asleep::as_follower);
        if (signals.release()) return os::Woken::by_signal;
        return os::sleep_on(roused_, 0, deadline, cancellable_);
    }

    const bool leads = how == Policy::Sleep::on_descriptors_and_bell;
    const Time until = !leads || worker.arm() ? deadline : at_once;
    os::Woken woken{};
    {
        const Absence absence(*this, Asleep::as_leader);
        woken =
            signals.sleep_on({worker.leader_bell_.descriptor(), leads ? worker.descriptor() : -1},
                             until, cancellable_);
    }
    const std::uint64_t followers_woken = at_->followers_woken_;
    const Time now = at_->clock_.read();
    const bool worked = at_->caller_pass(now, Worker::Scan::now);
    // The traffic was for a follower, which will do better by leading next time.
    if (at_->followers_woken_ != followers_woken) may_lead_ = false;
    woke_to_traffic_ = worked && may_lead_;
    if (woken == os::Woken::by_signal) return woken;
    return now < deadline ? os::Woken::by_event : os::Woken::by_deadline;
}

void Waiter::finish() noexcept {
    finished_ = true;
    rouse();
}

void Waiter::rouse() noexcept {
    const Asleep asleep = std::exchange(asleep_, Asleep::no);
    if (asleep == Asleep::as_leader) asleep_at_->wake(Wake::leader);
    if (asleep == Asleep::as_follower) {
        ++asleep_at_->followers_woken_;
        roused_.store(1, std::memory_order_relaxed);
        os::wake(roused_);
    }
}

void Waiter::migrated(Reactor&) noexcept {
    rouse();
}

} // namespace dapple
