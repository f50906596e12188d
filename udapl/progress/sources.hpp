// All that a transport sees of making progress: the things that can call it back. No callback may
// throw. Each may stop or destroy any source, its own as the last thing it does.
#pragma once

#include "udapl/os/events.hpp"
#include "udapl/progress/deferred.hpp"

#include <boost/intrusive/set.hpp>

namespace dapple {

class Reactor;
class Source;

/// The sources of one object. They are all on one worker, and migrate to another together.
class Strand : Pinned {
public:
    /// Under which locks its watches and timers call back. Pollers and batches get only their
    /// worker's.
    enum class Holds { own_lock, all_locks };

    Strand(Reactor& reactor, Holds holds) : reactor_(&reactor), holds_(holds) {}

    void set(Holds holds) noexcept;
    /// Migrates them all, or throws and migrates none.
    static void migrate(std::span<Strand* const> strands, Reactor& to);

private:
    friend Source;

    Reactor* reactor_;
    Holds holds_;
    List<Source, Strand> sources_;
};

/// A source that outlives its strand stays on its worker.
class Source : public Listed<Strand>, Pinned {
protected:
    explicit Source(Strand& strand);
    ~Source() = default;

    Reactor* reactor_;
    Strand::Holds holds_;

private:
    friend Strand;

    virtual void prepare_migration(Reactor& /*to*/) {}
    virtual void abandon_migration(Reactor& /*to*/) noexcept {}
    /// `reactor_` is the new one by now.
    virtual void migrated(Reactor& from) noexcept = 0;
};

/// Calls back for as long as a descriptor is ready. The news may be stale. With no callback it only
/// wakes sleepers. Stop it before the descriptor is closed.
class Watch final : Source, Deferred {
public:
    Watch(Strand& strand, std::function<void(os::Readiness)> on_ready)
        : Source(strand), on_ready_(std::move(on_ready)) {}
    ~Watch() { stop(); }

    /// Errors and hang-ups are always reported.
    void start(int descriptor, os::Readiness wanted);
    /// Does nothing if the watch is stopped.
    void change(os::Readiness wanted) noexcept;
    void stop() noexcept;

private:
    friend Reactor;

    bool report(os::Readiness found) noexcept;
    void run_deferred() noexcept override;
    void prepare_migration(Reactor& to) override;
    void abandon_migration(Reactor& to) noexcept override;
    void migrated(Reactor& from) noexcept override;

    std::function<void(os::Readiness)> on_ready_;
    std::uint64_t tag_ = 0; // a serial number above the descriptor
    int descriptor_ = -1;
    os::Readiness wanted_ = 0;
    os::Readiness found_ = 0; // while the callback is deferred
};

using TimerHook =
    boost::intrusive::set_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;

/// Calls back once, after a delay. Long delays are rounded up by some milliseconds, so that a crowd
/// of timers shares its wake-ups.
class Timer final : Source, Deferred, public TimerHook {
public:
    Timer(Strand& strand, std::function<void()> on_expiry)
        : Source(strand), on_expiry_(std::move(on_expiry)) {}

    void start(Duration delay) noexcept;
    void stop() noexcept {
        TimerHook::unlink();
        cancel();
    }
    bool running() const { return TimerHook::is_linked() || is_deferred(); }

    bool operator<(const Timer& other) const { return due_ < other.due_; }

private:
    friend Reactor;

    void expire() noexcept;
    void run_deferred() noexcept override { on_expiry_(); }
    void migrated(Reactor& from) noexcept override;

    std::function<void()> on_expiry_;
    Time due_;
};

/// A source that is quicker to look at than to hear from: a ring, a completion queue, the one busy
/// socket. It is either active, and polled in every pass, or armed, and silent until a descriptor
/// of its own becomes ready. That descriptor's callback activates it.
class Poller : Source, public Listed<Poller>, public Listed<Reactor> {
public:
    /// Does a bounded amount of work, and says whether there was any.
    virtual bool poll() noexcept = 0;
    /// Asks for the descriptor to be signalled, then looks again. False: there is work after all.
    /// It must not run the work, or any callback.
    virtual bool arm() noexcept = 0;

    bool active() const { return Listed<Poller>::is_linked(); }
    void activate() noexcept;
    void deactivate() noexcept { Listed<Poller>::unlink(); }

protected:
    explicit Poller(Strand& strand) : Source(strand) {}
    ~Poller() = default;

    /// A worker affords one poller that makes a system call. This makes it that one, arming the
    /// last, and says whether it was so already.
    bool claim_system_call() noexcept;
    bool strand_holds_all_locks() const { return holds_ == Strand::Holds::all_locks; }
    /// If the program's own call has just woken another process: offers it the processor.
    void yield_before_return() const noexcept;

private:
    friend Reactor;

    void migrated(Reactor& from) noexcept override;

    unsigned empty_polls_ = 0;
};

/// Output that is being held in the hope that more will join it.
class Batch : Source, public Listed<Batch> {
public:
    virtual void flush() noexcept = 0;

protected:
    explicit Batch(Strand& strand) : Source(strand) {}
    ~Batch() = default;

    /// Has it flushed at the next wait or empty poll, or by the helper soon after.
    void postpone() noexcept;
    bool is_postponed() const { return Listed<Batch>::is_linked(); }
    void drop() noexcept { Listed<Batch>::unlink(); }
    /// Changes at every pass, so that a link can tell whether its posts come in a burst.
    std::uint64_t passes() const;

private:
    void migrated(Reactor& from) noexcept override;
};

} // namespace dapple
