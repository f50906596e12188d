#include "udapl/progress/worker.hpp"

#include <mutex>

namespace dapple {

Worker::Worker(Lock& lock) : lock_(lock) {
    helper_bell_watch_.start(helper_bell_.descriptor(), os::readable);
    helper_alarm_watch_.start(helper_alarm_.descriptor(), os::readable);
}

void Worker::start() {
    helper_ = os::Thread("dapple", [this] { help(); });
}

os::Thread Worker::stop() noexcept {
    stopping_ = true;
    helper_bell_.ring();
    return std::move(helper_);
}

void Worker::poll() noexcept {
    const Time now = clock_.turn();
    const bool worked = caller_pass(now, Scan::when_due);
    wake(worked ? policy_.polled_with_success(now) : policy_.polled_in_vain(now));
    if (lock_.contended() && policy_.gives_way(now, worked)) [[unlikely]]
        lock_.yield_after_unlock();
}

bool Worker::caller_pass(Time now, Scan scan) noexcept {
    last_pass_ = now;
    const bool worked = advance(now, scan);
    arm_if_needed();
    if (policy_.look_is_near(now)) [[unlikely]]
        set_alarm();
    return worked;
}

/// It is the helper's kind of pass, which does not end a burst of posts.
void Worker::posted_long(std::uint32_t size) noexcept {
    const LongPosts before = long_posts_.exchange(LongPosts::seen, std::memory_order_relaxed);
    const Time now = clock_.read();
    if (!policy_.posted_long(now, size) && before != LongPosts::asked_for_pass) return;
    const os::Uncancellable uncancellable;
    last_pass_ = now;
    flush_batches();
    os::Epoll::Space space;
    advance(await(space, os::Epoll::Wait::no));
    arm_if_needed();
    if (policy_.lead() == Lead::callers) set_alarm(); // even if the helper has moved it
    wake(policy_.polled_with_success(now));
}

void Worker::arm_if_needed() noexcept {
    if (policy_.needs_arming() && !arm()) wake(policy_.poller_left_active());
}

void Worker::wake(Wake whom) noexcept {
    if (whom == Wake::helper) helper_bell_.ring();
    if (whom == Wake::helper_later) set_alarm();
    if (whom == Wake::leader) leader_bell_.ring();
}

void Worker::set_alarm() noexcept {
    helper_alarm_.set(policy_.next_look(Clock::now(), batches_wait()));
}

/// The helper never spins.
void Worker::help() noexcept {
    const std::lock_guard guard(lock_);
    while (!stopping_) {
        helper_bell_.clear();
        long_posts_.store(LongPosts::none, std::memory_order_relaxed);
        const Policy::Rest rest = policy_.helper_sleeps(Clock::now(), batches_wait());
        helper_bell_watch_.change(rest.on_descriptors ? os::readable : 0);
        helper_alarm_watch_.change(rest.on_descriptors ? os::readable : 0);
        if (rest.sets_alarm) set_alarm();
        wake(rest.wake);
        rest.on_descriptors ? helper_lead() : helper_rest();
    }
}

void Worker::helper_lead() noexcept {
    const auto wait = arm() ? os::Epoll::Wait::until_ready : os::Epoll::Wait::no;
    os::Epoll::Space space;
    os::Epoll::Events ready;
    {
        const Unlocked unlocked(lock_);
        ready = await(space, wait);
        leave_pass_to_caller(); // so that callers come to lead
    }
    // Only to a thread that missed that gap: beside a spinning one, yielding costs a time slice.
    lock_.give_way();
    // First, so that what this pass holds back has its chance of company.
    flush_batches();
    advance(ready);
}

void Worker::helper_rest() noexcept {
    std::uint64_t seen = 0;
    {
        const Unlocked unlocked(lock_);
        for (;;) {
            os::sleep_on({helper_bell_.descriptor(), helper_alarm_.descriptor()}, never);
            seen = passes();
            if (!leave_pass_to_caller()) break;
            // This may undo the poster's setting, which only brings the next look forward.
            helper_alarm_.set(Clock::now() + pace::lease);
        }
    }
    flush_batches();
    arm_if_needed();
    // One long pass looks like none until it ends.
    const Time now = Clock::now();
    if (policy_.helper_rested(now, passes() == seen ? last_pass_ : now)) {
        policy_.found_neglected(advance(now, Scan::now), now);
    }
}

/// A run of long posts keeps the lock nearly all the time. A helper that queued for it would be
/// woken at the end of each, and come too late. False if it should queue all the same.
bool Worker::leave_pass_to_caller() noexcept {
    LongPosts seen = LongPosts::seen;
    return long_posts_.load(std::memory_order_relaxed) == seen && lock_.stays_locked() &&
           long_posts_.compare_exchange_strong(seen, LongPosts::asked_for_pass,
                                               std::memory_order_relaxed);
}

} // namespace dapple
