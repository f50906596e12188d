// The sources of an adapter's work, and one pass over them. `Engine` decides who makes the passes.
// No callback may throw. Each may stop or destroy any source, its own as the last thing it does.
#pragma once

#include "udapl/list.hpp"
#include "udapl/os/events.hpp"

#include <array>
#include <boost/intrusive/set.hpp>
#include <functional>
#include <vector>

namespace dapple {

class Reactor;

/// Calls back for as long as a descriptor is ready, or with EPOLLET each time it becomes so. The
/// news may be stale. With no callback it only wakes sleepers. Stop it before the descriptor is
/// closed.
class Watch : Pinned {
public:
    Watch(Reactor& reactor, std::function<void(std::uint32_t events)> on_ready)
        : reactor_(reactor), on_ready_(std::move(on_ready)) {}
    ~Watch() { stop(); }

    /// `events` are EPOLLIN and its kin. Errors and hang-ups are always reported.
    void start(int descriptor, std::uint32_t events);
    /// Does nothing if the watch is stopped.
    void change(std::uint32_t events) noexcept;
    void stop() noexcept;
    std::uint32_t events() const { return events_; }

private:
    friend Reactor;

    Reactor& reactor_;
    std::function<void(std::uint32_t)> on_ready_;
    std::uint64_t tag_ = 0; // a serial number above the descriptor
    int descriptor_ = -1;
    std::uint32_t events_ = 0;
};

/// Calls back once, after a delay. A delay of zero means "soon, from a fresh stack". Long delays
/// are rounded up by some milliseconds, so that a crowd of timers shares its wake-ups.
class Timer : public boost::intrusive::set_base_hook<
                  boost::intrusive::link_mode<boost::intrusive::auto_unlink>>,
              Pinned {
public:
    Timer(Reactor& reactor, std::function<void()> on_expiry)
        : reactor_(reactor), on_expiry_(std::move(on_expiry)) {}

    void start(Duration delay) noexcept;
    void stop() noexcept { unlink(); }
    bool running() const { return is_linked(); }

    bool operator<(const Timer& other) const { return due_ < other.due_; }

private:
    friend Reactor;

    Reactor& reactor_;
    std::function<void()> on_expiry_;
    Time due_;
};

/// A source that is quicker to look at than to hear from: a ring, a completion queue, the one busy
/// socket. It is either active, and polled in every pass, or armed, and silent until a descriptor
/// of its own becomes ready. That descriptor's callback calls `Reactor::activate`.
class Poller : public Listed<Poller>, Pinned {
public:
    /// Does a bounded amount of work, and says whether there was any.
    virtual bool poll() noexcept = 0;
    /// Asks for the descriptor to be signalled, then looks again. False: there is work after all.
    /// It must not run the work, or any callback.
    virtual bool arm() noexcept = 0;

    bool active() const { return is_linked(); }
    void deactivate() noexcept { unlink(); }

protected:
    ~Poller() = default;

private:
    friend Reactor;

    unsigned empty_polls_ = 0;
};

class Reactor : Pinned {
public:
    Reactor();

    /// Call it only from a callback: whoever makes the pass arms the poller again if need be.
    void activate(Poller& poller) noexcept {
        poller.empty_polls_ = 0;
        if (!poller.active()) pollers_.push_back(poller);
    }

protected:
    enum class Scan { when_due, now };
    using EventSpace = std::array<epoll_event, 64>;

    /// Makes one pass, and says whether it found work.
    bool advance(Time now, Scan scan) noexcept;
    /// The first half of a pass, which needs no lock: sleeps until descriptors are ready.
    std::span<epoll_event> await(EventSpace& space, Time deadline) const noexcept {
        return epoll_.ready(space, deadline);
    }
    /// The second half. It must follow, since an edge is reported only once.
    void advance(std::span<const epoll_event> ready) noexcept;
    /// Arms every poller. If that succeeds, it is safe to sleep on `descriptor`.
    bool arm() noexcept;
    int descriptor() const { return epoll_.descriptor(); }

private:
    friend Watch;
    friend Timer;

    bool scan_descriptors(Time now) noexcept;
    bool deliver(std::span<const epoll_event> ready) noexcept;
    bool run_pollers() noexcept;
    bool run(Poller& poller) noexcept;
    void run_timers() noexcept;

    List<Poller, Poller> pollers_;
    Time next_scan_;
    Time last_scan_;
    Duration scan_patience_{}; // how long busy pollers may put off a scan

    os::Epoll epoll_;
    std::vector<Watch*> watches_; // by descriptor
    std::uint32_t watches_started_ = 0;

    boost::intrusive::multiset<Timer, boost::intrusive::constant_time_size<false>> timers_;
    os::Alarm alarm_;
    Time alarm_time_ = never;
    Watch alarm_watch_{*this, [this](std::uint32_t) { run_timers(); }};
};

} // namespace dapple
