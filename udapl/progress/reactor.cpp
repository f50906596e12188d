#include "udapl/progress/reactor.hpp"

#include <bit>

namespace dapple {
namespace {

/// How long quiet pollers keep a pass from asking the kernel about all the other sources.
constexpr Duration scan_interval = 10us;
/// Busy pollers do so for twice as long after each scan in vain, up to this.
constexpr Duration longest_scan_interval = 160us;
/// After this many, a poller is armed, so that idle connections cost a pass nothing.
constexpr unsigned max_empty_polls = 16384;

/// When a timer that is started now is due: at most 1/64 of its delay late, and at most 17 ms.
Time due_after(Duration delay) {
    const std::uint64_t slack = std::clamp<Duration>(delay / 64, 1ns, 17ms).count();
    return Time(
        Duration((Clock::now() + delay).time_since_epoch().count() | (std::bit_floor(slack) - 1)));
}

} // namespace

void Watch::start(int descriptor, std::uint32_t events) {
    stop();
    std::vector<Watch*>& watches = reactor_.watches_;
    watches.resize(std::max<std::size_t>(watches.size(), descriptor + 1));
    tag_ = std::uint64_t{++reactor_.watches_started_} << 32 | descriptor;
    reactor_.epoll_.add(descriptor, events, tag_);
    watches[descriptor] = this;
    descriptor_ = descriptor;
    events_ = events;
}

void Watch::change(std::uint32_t events) noexcept {
    if (descriptor_ < 0 || events == events_) return;
    reactor_.epoll_.modify(descriptor_, events, tag_);
    events_ = events;
}

void Watch::stop() noexcept {
    if (descriptor_ < 0) return;
    reactor_.watches_[descriptor_] = nullptr;
    reactor_.epoll_.remove(std::exchange(descriptor_, -1));
}

void Timer::start(Duration delay) noexcept {
    stop();
    due_ = due_after(delay);
    reactor_.timers_.insert(*this);
    if (due_ < reactor_.alarm_time_) reactor_.alarm_.set(reactor_.alarm_time_ = due_);
}

Reactor::Reactor() {
    alarm_watch_.start(alarm_.descriptor(), EPOLLIN);
}

bool Reactor::advance(Time now, Scan scan) noexcept {
    const bool due = scan == Scan::now || now >= next_scan_ || pollers_.empty();
    const bool found = due && scan_descriptors(now);
    if (!run_pollers()) return found;
    next_scan_ = std::min(now + scan_interval, last_scan_ + scan_patience_);
    return true;
}

void Reactor::advance(std::span<const epoll_event> ready) noexcept {
    deliver(ready);
    run_pollers();
}

bool Reactor::arm() noexcept {
    pollers_.remove_if([](const Poller& poller) { return const_cast<Poller&>(poller).arm(); });
    return pollers_.empty();
}

[[gnu::noinline]] bool Reactor::scan_descriptors(Time now) noexcept {
    EventSpace space;
    const bool found = deliver(epoll_.ready(space, at_once));
    last_scan_ = now;
    next_scan_ = now + scan_interval;
    scan_patience_ =
        std::clamp(found ? Duration() : 2 * scan_patience_, scan_interval, longest_scan_interval);
    return found;
}

/// A watch may have been stopped or changed since the kernel reported it.
bool Reactor::deliver(std::span<const epoll_event> ready) noexcept {
    bool found = false;
    for (const epoll_event& event : ready) {
        Watch* watch = watches_[static_cast<std::uint32_t>(event.data.u64)];
        if (!watch || watch->tag_ != event.data.u64) continue;
        const std::uint32_t events = event.events & (watch->events_ | EPOLLERR | EPOLLHUP);
        if (events == 0 || !watch->on_ready_) continue;
        watch->on_ready_(events);
        found = true;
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
    if (++poller.empty_polls_ > max_empty_polls && poller.active() && poller.arm()) {
        poller.deactivate();
    }
    return false;
}

void Reactor::run_timers() noexcept {
    const Time now = Clock::now();
    while (!timers_.empty() && timers_.begin()->due_ <= now) {
        Timer& timer = *timers_.begin();
        timer.stop();
        timer.on_expiry_();
    }
    alarm_.set(alarm_time_ = timers_.empty() ? never : timers_.begin()->due_);
}

} // namespace dapple
