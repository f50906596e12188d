// One worker's sources, and a pass over them. `Worker` decides who makes the passes.
#pragma once

#include "udapl/progress/sources.hpp"

#include <atomic>
#include <vector>

namespace dapple {

class Reactor : Pinned {
public:
    Reactor();

protected:
    enum class Scan { when_due, now };

    virtual ~Reactor() = default;

    /// Flushes the batches and makes one pass. Says whether that found work.
    bool advance(Time now, Scan scan) noexcept;
    /// The first half of a pass, which needs no lock: sleeps until descriptors are ready.
    os::Epoll::Events await(os::Epoll::Space& space, os::Epoll::Wait wait) const noexcept {
        return epoll_.ready(space, wait);
    }
    /// The second half. It must follow, since an edge is reported only once.
    void advance(os::Epoll::Events ready) noexcept;
    /// Arm the pollers afterwards, as after a pass.
    void flush_batches() noexcept;
    bool batches_wait() const { return !batches_.empty(); }
    /// Arms every poller. If that succeeds, it is safe to sleep on `descriptor`.
    bool arm() noexcept;
    int descriptor() const { return epoll_.descriptor(); }
    /// It may be read without the lock, as a hint.
    std::uint64_t passes() const { return passes_.load(std::memory_order_relaxed); }

    /// It is not called in a pass, whose maker arms the pollers afterwards if need be.
    virtual void poller_activated() noexcept = 0;
    virtual void batch_opened() noexcept = 0;

    Strand own_strand_{*this, Strand::Holds::own_lock};

private:
    friend Watch;
    friend Timer;
    friend Poller;
    friend Batch;

    std::uint64_t new_tag(int descriptor);
    void schedule(Timer& timer) noexcept;

    bool scan_descriptors(Time now) noexcept;
    bool deliver(os::Epoll::Events ready) noexcept;
    bool run_pollers() noexcept;
    bool run(Poller& poller) noexcept;
    void run_timers() noexcept;

    bool in_pass_ = false;
    std::atomic<std::uint64_t> passes_ = 0;
    List<Batch, Batch> batches_;
    List<Poller, Poller> pollers_;
    List<Poller, Reactor> costly_poller_; // at most one
    Time next_scan_;
    Time last_scan_;
    Duration scan_patience_{}; // how long busy pollers may put off a scan

    os::Epoll epoll_;
    std::vector<Watch*> watches_; // by descriptor
    std::uint32_t tags_issued_ = 0;

    boost::intrusive::multiset<Timer, boost::intrusive::constant_time_size<false>> timers_;
    os::Alarm alarm_;
    Time alarm_time_ = never;
    Watch alarm_watch_{own_strand_, [this](os::Readiness) { run_timers(); }};
};

} // namespace dapple
