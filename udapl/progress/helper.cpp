// The helper thread's side of the engine. It never spins.
#include "udapl/progress/engine.hpp"

#include <array>
#include <mutex>

namespace dapple {
namespace {

/// With the kernel's timer slack, a batch leaves within about 150 µs.
constexpr Duration batch_delay = 100us;
/// The lease lapses when callers have made no pass for this long.
constexpr Duration lease_time = 100us;
/// A lease that ends sooner than this, with data waiting, did more harm than good.
constexpr Duration worthwhile_lease = 2ms;
constexpr unsigned refusals_after_neglect = 64;

/// Each look at a lease takes the processor from a caller, and each rest may leave data neglected.
/// So the looks grow rarer, and beyond a millisecond a rest stays a small part of the lease's age.
Duration next_rest(Duration rest, Duration lease_age) {
    return std::min(2 * rest, std::clamp<Duration>(lease_age / 16, 1ms, 8ms));
}

} // namespace

void Engine::start() {
    helper_ = os::Thread("dapple", [this] { help(); });
}

void Engine::stop() noexcept {
    if (!helper_.joinable()) return;
    stopping_ = true;
    helper_bell_.ring();
    {
        const Unlocked unlocked(lock_);
        helper_.join();
    }
    while (!waiters_.empty()) {
        const Unlocked unlocked(lock_);
        std::this_thread::sleep_for(100us);
    }
}

void Engine::help() noexcept {
    const std::lock_guard guard(lock_);
    while (!stopping_) {
        helper_bell_watch_.change(leased_ || lock_.has_upcalls() ? 0U : EPOLLIN);
        if (lock_.has_upcalls()) {
            const Unlocked calling_agents(lock_); // they may take their time, and even wait
        } else if (leased_) {
            helper_rest();
        } else {
            helper_lead();
        }
    }
}

void Engine::helper_lead() noexcept {
    Time deadline = helper_tends_batches_ ? Clock::now() + batch_delay : never;
    if (!arm()) deadline = at_once;
    EventSpace space;
    std::span<epoll_event> ready;
    {
        const Unlocked unlocked(lock_);
        ready = await(space, deadline);
    }
    // Only to a thread that missed that gap: beside a spinning one, yielding costs a time slice.
    lock_.give_way();
    advance(ready);
    helper_bell_.clear();
    tend_batches();
    if (leader_awaits_helper_) leader_bell_.ring();
    arm_for_leader();
}

void Engine::helper_rest() noexcept {
    const auto abandoned = [this] {
        return Clock::now() - last_pass_.load(std::memory_order_relaxed) > lease_time;
    };
    std::array<pollfd, 1> bell{{{helper_bell_.descriptor(), POLLIN}}};
    const bool tending = helper_tends_batches_;
    const bool dormant = helper_dormant_ && !tending;
    const Time lease_start = lease_start_;
    os::Woken woken{};
    std::uint64_t seen = 0;
    {
        const Unlocked unlocked(lock_);
        Duration rest = tending ? batch_delay : lease_time;
        do {
            woken = os::sleep_on(bell, dormant ? never : Clock::now() + rest, os::Cancellable::no);
            rest = next_rest(rest, Clock::now() - lease_start);
            seen = passes();
        } while (woken == os::Woken::by_deadline && !tending && !abandoned());
    }
    helper_bell_.clear();
    tend_batches();
    // One long pass looks like none until it ends.
    if (woken != os::Woken::by_deadline || passes() != seen || !abandoned()) return;

    if (leader_) {
        helper_dormant_ = true;
        return;
    }
    leased_ = false;
    empty_polls_ = 0;
    const Time now = Clock::now();
    const bool neglected = advance(now, Scan::now);
    if (neglected && now - lease_start_ < worthwhile_lease) refusals_ = refusals_after_neglect;
}

void Engine::tend_batches() noexcept {
    flush_batches();
    helper_tends_batches_ = std::exchange(batch_opened_, false);
}

} // namespace dapple
