#include "udapl/progress/reactor.hpp"

#include <array>

namespace dapple {
namespace {

/// How long active pollers may keep a pass from asking the kernel about all the other sources.
constexpr Duration scan_interval = 10us;
/// After this many, a poller is armed, so that idle connections cost a pass nothing.
constexpr unsigned max_empty_polls = 16384;
constexpr std::size_t max_ready_per_scan = 64;

} // namespace

void Watch::start(int descriptor, std::uint32_t events) {
    stop();
    reactor_.epoll_.add(descriptor, events, this);
    descriptor_ = descriptor;
    events_ = events;
}

void Watch::change(std::uint32_t events) noexcept {
    if (descriptor_ < 0 || events == events_) return;
    reactor_.epoll_.modify(descriptor_, events, this);
    events_ = events;
}

void Watch::stop() noexcept {
    if (descriptor_ < 0) return;
    reactor_.epoll_.remove(std::exchange(descriptor_, -1));
    for (epoll_event& event : reactor_.undelivered_) {
        if (event.data.ptr == this) event.data.ptr = nullptr;
    }
}

void Timer::start(Duration delay) noexcept {
    stop();
    due_ = Clock::now() + delay;
    reactor_.timers_.insert(*this);
    if (due_ < reactor_.alarm_time_) reactor_.alarm_.set(reactor_.alarm_time_ = due_);
}

Reactor::Reactor() {
    alarm_watch_.start(alarm_.descriptor(), EPOLLIN);
}

bool Reactor::advance(Time now, Scan scan) noexcept {
    bool worked = false;
    if (scan == Scan::now || now >= next_scan_ || pollers_.empty()) {
        next_scan_ = now + scan_interval;
        worked = scan_descriptors();
    }
    return run_pollers() || worked;
}

bool Reactor::arm() noexcept {
    pollers_.remove_if([](const Poller& poller) { return const_cast<Poller&>(poller).arm(); });
    return pollers_.empty();
}

bool Reactor::scan_descriptors() noexcept {
    std::array<epoll_event, max_ready_per_scan> space;
    undelivered_ = epoll_.ready(space);
    const bool found = !undelivered_.empty();
    while (!undelivered_.empty()) {
        const epoll_event event = undelivered_.front();
        undelivered_ = undelivered_.subspan(1);
        if (auto* watch = static_cast<Watch*>(event.data.ptr)) watch->on_ready_(event.events);
    }
    undelivered_ = {};
    return found;
}

bool Reactor::run_pollers() noexcept {
    bool worked = false;
    // A poll may deactivate any poller, so no iterator is kept across one.
    List<Poller, Poller> waiting;
    waiting.splice(waiting.end(), pollers_);
    while (!waiting.empty()) {
        Poller& poller = pop_front(waiting);
        pollers_.push_back(poller);
        if (poller.poll()) {
            worked = true;
            poller.empty_polls_ = 0;
        } else if (++poller.empty_polls_ > max_empty_polls && poller.active() && poller.arm()) {
            poller.deactivate();
        }
    }
    return worked;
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
