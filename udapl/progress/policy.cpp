#include "udapl/progress/policy.hpp"

#include <utility>

namespace dapple {

Wake Policy::poller_left_active() const {
    if (lead_ == Lead::helper) return Wake::helper;
    return lead_ == Lead::waiter ? Wake::leader : Wake::nobody;
}

Wake Policy::batch_opened() const {
    return look_is_set() ? Wake::nobody : Wake::helper_later;
}

Time Policy::next_look(Time now, bool batches_wait) {
    if (lead_ != Lead::callers || !look_is_set()) attended_since_ = now;
    if (!needs_look(batches_wait)) return look_is_near_ = never;
    const Duration rest = std::clamp((now - attended_since_) / pace::attendance_per_rest,
                                     pace::shortest_rest, pace::longest_rest);
    look_is_near_ = now + rest - std::min(rest / 3, pace::lease);
    return now + rest;
}

bool Policy::posted_long(Time now, std::uint32_t size) {
    const Duration gap = now - std::exchange(last_long_post_, now);
    return lead_ == Lead::callers && look_is_near(now) && gap <= size * pace::stream_time_per_byte;
}

/// A thread that waits for a rare event should not be woken by a poller's traffic.
Wake Policy::poller_asks(Time now) {
    if (lead_ == Lead::helper) return wait_began(now);
    empty_polls_ = 0;
    lead_ = Lead::relieving;
    return Wake::leader;
}

bool Policy::gives_way(Time now, bool worked) {
    if (worked && turn_ends_ == at_once) turn_ends_ = now + pace::turn;
    if (worked && now < turn_ends_) return false;
    turn_ends_ = at_once;
    return true;
}

Wake Policy::wait_began(Time now) {
    empty_polls_ = 0;
    if (lead_ != Lead::helper) return Wake::nobody;
    if (refusals_left_ > 0) {
        --refusals_left_;
        return Wake::nobody;
    }
    lead_ = Lead::passing_to_callers;
    lead_taken_ = now;
    return Wake::helper;
}

bool Policy::should_spin() {
    if (spins_to_skip_ == 0) return true;
    --spins_to_skip_;
    return false;
}

void Policy::spin_ended(bool paid) {
    if (!paid) spins_to_skip_ = spin_back_off_;
    spin_back_off_ =
        paid ? spin_back_off_ / 2 : std::min(2 * spin_back_off_ + 1, pace::most_spins_skipped);
}

Policy::Sleep Policy::waiter_sleeps(bool may_lead) {
    if (may_lead && lead_ == Lead::callers) {
        lead_ = Lead::waiter;
        return Sleep::on_descriptors_and_bell;
    }
    // The helper's bell keeps the descriptors ready until the helper has had a processor.
    if (may_lead && lead_ == Lead::passing_to_callers) {
        lead_ = Lead::passing_to_waiter;
        return Sleep::on_bell;
    }
    return Sleep::as_follower;
}

bool Policy::leader_woke() {
    const Lead before = lead_;
    lead_ = before == Lead::passing_to_waiter ? Lead::passing_to_callers : Lead::callers;
    return before != Lead::relieving;
}

Wake Policy::waiter_withdrew() const {
    return lead_ == Lead::callers && !look_is_set() ? Wake::helper_later : Wake::nobody;
}

Policy::Rest Policy::helper_sleeps(Time now, bool batches_wait) {
    Wake wake = Wake::nobody;
    if (lead_ == Lead::passing_to_callers) lead_ = Lead::callers;
    if (lead_ == Lead::passing_to_waiter) {
        lead_ = Lead::waiter;
        wake = Wake::leader;
    }
    const bool sets_alarm = look_is_set() ? look_is_near(now) : needs_look(batches_wait);
    return {wake, lead_ == Lead::helper, sets_alarm};
}

bool Policy::helper_rested(Time now, Time last_pass) {
    // So that `helper_sleeps` has the alarm set: the helper may have moved it without the lock.
    look_is_near_ = at_once;
    if (now - last_pass <= pace::lease || lead_ != Lead::callers) return false;
    lead_ = Lead::helper;
    empty_polls_ = 0;
    return true;
}

void Policy::found_neglected(bool neglected, Time now) {
    if (now - lead_taken_ >= pace::worthwhile_lead) {
        next_refusals_ = pace::first_refusals;
    } else if (neglected) {
        refusals_left_ = next_refusals_;
        next_refusals_ = std::min(2 * next_refusals_, pace::most_refusals);
    }
}

} // namespace dapple
