// Who attends to a worker's descriptors. This is the decision alone: it takes events and the time,
// and answers with whom to wake and how to sleep. docs/architecture.md has the figure.
#pragma once

#include "udapl/os/clock.hpp"

#include <cstdint>

namespace dapple {

/// Every constant of making progress.
namespace pace {

/// A program that drains an EVD and then watches memory has one empty poll, and must not take the
/// lead for that. A run of them does, and so do as many polls that got in ahead of the helper.
constexpr unsigned empty_polls_to_lead = 8;
/// Callers lose the lead when they have made no pass for this long.
constexpr Duration lease = 100us;
/// After each rest, the helper looks at their lease and flushes the batches. A pass just before
/// that puts the look off, for a third of the cost of waking the helper. Rests grow with the time
/// for which callers have led. Even behind a long post, no data waits more than 1 ms.
constexpr Duration shortest_rest = 150us;
constexpr Duration longest_rest = 700us;
constexpr int attendance_per_rest = 16;
/// A lead that ends sooner than this, with data waiting, did more harm than good. Callers are then
/// refused it for a while, and for longer each time.
constexpr Duration worthwhile_lead = 2ms;
constexpr unsigned first_refusals = 64;
constexpr unsigned most_refusals = 1024;

/// A yield forfeits a time slice, so a poller that finds work first has a turn of this length.
constexpr Duration turn = 100us;

/// A waiter's spin covers a round trip to a peer that has to be woken. Traffic prolongs it, but
/// cancellation takes effect only in a sleep.
constexpr Duration spin = 50us;
constexpr Duration longest_spin = 2ms;
/// Spinning pays only while the peer has a processor of its own. After each spin in vain, more and
/// more waits go straight to sleep.
constexpr unsigned most_spins_skipped = 512;

/// In software, a post of so many bytes keeps the lock for longer than the helper spins for it.
constexpr std::uint32_t long_post = 8192;
/// Long posts that follow each other at least this fast are a stream.
constexpr Duration stream_time_per_byte = 1ns;

/// Quiet pollers keep a pass from asking the kernel about all other sources for this long, and busy
/// ones for twice as long after each scan in vain.
constexpr Duration scan_interval = 10us;
constexpr Duration longest_scan_interval = 160us;
/// After this many, a poller is armed, so that idle connections cost a pass nothing.
constexpr unsigned empty_polls_to_arm = 16384;

/// So many calls in a row by one thread show that an EVD is that thread's. Each migration doubles
/// the number, so that what threads share settles down.
constexpr unsigned calls_to_migrate = 64;
constexpr unsigned most_calls_to_migrate = 1 << 20;
/// A worker whose thread has not called for this long may be given to another.
constexpr Duration worker_idle = 100ms;

} // namespace pace

enum class Lead {
    helper,             ///< it sleeps on the descriptors, and every poller is armed
    passing_to_callers, ///< the helper has been woken to let go
    passing_to_waiter,  ///< the same, and a waiter sleeps until it has
    callers,            ///< they make passes, and the helper only watches their lease
    waiter,             ///< one of them sleeps on the descriptors, and every poller is armed
    relieving,          ///< that waiter has been woken to let go
};

enum class Wake {
    nobody,
    helper,
    helper_later, ///< its alarm is to be set to `next_look`
    leader,
};

class Policy {
public:
    Lead lead() const { return lead_; }

    // Anyone.

    /// Whether somebody sleeps who relies on every poller being armed.
    bool needs_arming() const { return lead_ == Lead::helper || lead_ == Lead::waiter; }
    /// A poller has work, or cannot be armed.
    Wake poller_left_active() const;
    Wake batch_opened() const;

    /// If so, whoever has just made a pass sets the helper's alarm anew.
    bool look_is_near(Time now) const { return now >= look_is_near_; }
    /// Plans the look, which may be `never`. The caller must set the helper's alarm to it.
    Time next_look(Time now, bool batches_wait);

    // A caller that posts.

    /// Returns whether it should make a pass, to put off a look. Only a stream does: slower posts
    /// leave the lock to the helper, which serves input sooner.
    bool posted_long(Time now, std::uint32_t size);

    // A caller that polls.

    Wake polled_in_vain(Time now) {
        if (!needs_arming() || ++empty_polls_ < pace::empty_polls_to_lead) return Wake::nobody;
        return poller_asks(now);
    }
    Wake polled_with_success(Time now) {
        if (!needs_arming() || ++useful_polls_ < pace::empty_polls_to_lead) return Wake::nobody;
        useful_polls_ = 0;
        return poller_asks(now);
    }
    /// Others want the lock. Returns whether to yield the processor.
    bool gives_way(Time now, bool worked);
    void found_event() { empty_polls_ = 0; }

    // A caller that waits. The one that sleeps on a bell is the leader, and the others follow.

    enum class Sleep { on_descriptors_and_bell, on_bell, as_follower };

    Wake wait_began(Time now);
    bool should_spin();
    void spin_ended(bool paid);
    Sleep waiter_sleeps(bool may_lead);
    /// Returns whether it may lead again.
    bool leader_woke();
    /// A waiter has left, or is about to follow.
    Wake waiter_withdrew() const;

    // The helper.

    struct Rest {
        Wake wake;
        bool on_descriptors; ///< as well as on its bell and its alarm
        bool sets_alarm;
    };

    Rest helper_sleeps(Time now, bool batches_wait);
    /// Returns whether the helper has taken the lead back. It then makes a pass.
    bool helper_rested(Time now, Time last_pass);
    void found_neglected(bool neglected, Time now);

private:
    bool look_is_set() const { return look_is_near_ != never; }
    bool needs_look(bool batches_wait) const { return lead_ == Lead::callers || batches_wait; }
    Wake poller_asks(Time now);

    Lead lead_ = Lead::helper;
    Time lead_taken_;
    unsigned empty_polls_ = 0;
    unsigned useful_polls_ = 0;
    unsigned refusals_left_ = 0;
    unsigned next_refusals_ = pace::first_refusals;
    unsigned spins_to_skip_ = 0;
    unsigned spin_back_off_ = 0;
    Time look_is_near_ = never;
    Time attended_since_;
    Time last_long_post_;
    Time turn_ends_;
};

} // namespace dapple
