#include "udapl/progress/reactor.hpp"

#include "udapl/progress/lock.hpp"
#include "udapl/progress/policy.hpp"

namespace dapple {

Reactor::Reactor() {
    alarm_watch_.start(alarm_.descriptor(), os::readable);
}

std::uint64_t Reactor::new_tag(int descriptor) {
    watches_.resize(std::max<std::size_t>(watches_.size(), descriptor + 1));
    return std::uint64_t{++tags_issued_} << 32 | descriptor;
}

void Reactor::schedule(Timer& timer) noexcept {
    timers_.insert(timer);
    if (timer.due_ < alarm_time_) alarm_.set(alarm_time_ = timer.due_);
}

bool Reactor::advance(Time now, Scan scan) noexcept {
    if (!batches_.empty()) flush_batches();
    in_pass_ = true;
    const bool due = scan == Scan::now || now >= next_scan_ || pollers_.empty();
    const bool found = due && scan_descriptors(now);
    const bool polled = run_pollers();
    if (polled) next_scan_ = std::min(now + pace::scan_interval, last_scan_ + scan_patience_);
    in_pass_ = false;
    passes_.store(passes() + 1, std::memory_order_relaxed);
    return found || polled;
}

void Reactor::advance(os::Epoll::Events ready) noexcept {
    in_pass_ = true;
    deliver(ready);
    run_pollers();
    in_pass_ = false;
}

void Reactor::flush_batches() noexcept {
    in_pass_ = true;
    while (!batches_.empty()) pop_front(batches_).flush();
    in_pass_ = false;
}

bool Reactor::arm() noexcept {
    pollers_.remove_if([](const Poller& poller) { return const_cast<Poller&>(poller).arm(); });
    return pollers_.empty();
}

[[gnu::noinline]] bool Reactor::scan_descriptors(Time now) noexcept {
    const os::Uncancellable uncancellable;
    os::Epoll::Space space;
    const bool found = deliver(epoll_.ready(space, os::Epoll::Wait::no));
    last_scan_ = now;
    next_scan_ = now + pace::scan_interval;
    scan_patience_ = std::clamp(found ? Duration() : 2 * scan_patience_, pace::scan_interval,
                                pace::longest_scan_interval);
    return found;
}

/// A watch may have been stopped, changed or migrated since the kernel reported it.
bool Reactor::deliver(os::Epoll::Events ready) noexcept {
    bool found = false;
    for (const os::Epoll::Event& event : ready) {
        Watch* watch = watches_[static_cast<std::uint32_t>(event.tag())];
        if (!watch || watch->tag_ != event.tag() || !watch->report(event.readiness())) continue;
        found = true;
        // Now, or one connection's end would overtake the start of another, which is deferred.
        Lock::held().run_deferred_if_alone();
    }
    return found;
}

bool Reactor::run_pollers() noexcept {
    if (pollers_.empty()) return false;
    if (&pollers_.front() == &pollers_.back()) return run(pollers_.front());
    // A poll may deactivate any poller, so no iterator is kept across one.
    List<Poller, Poller> waiting = std::move(pollers_);
    bool worked = false;
    while (!waiting.empty()) {
        Poller& poller = pop_front(waiting);
        pollers_.push_back(poller);
        worked |= run(poller);
    }
    return worked;
}

bool Reactor::run(Poller& poller) noexcept {
    if (poller.poll()) {
        poller.empty_polls_ = 0;
        return true;
    }
    if (++poller.empty_polls_ > pace::empty_polls_to_arm && poller.active() && poller.arm()) {
        poller.deactivate();
    }
    return false;
}

void Reactor::run_timers() noexcept {
    const Time now = Clock::now();
    while (!timers_.empty() && timers_.begin()->due_ <= now) timers_.begin()->expire();
    alarm_.set(alarm_time_ = timers_.empty() ? never : timers_.begin()->due_);
}

} // namespace dapple
