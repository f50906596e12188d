#include "udapl/progress/policy.hpp"

#include <utility>

namespace dapple {

Wake Policy::poller_left_active() const {
    if (lead_ == Lead::helper) return Wake::helper;
    return lead_ == Lead::waiter ? Wake::leader : Wake::nobody;
}

Wake Policy::batch_opened() {
    const bool untended = std::exchange(batches_, Batches::opened_since) == Batches::none;
    return untended ? Wake::helper : Wake::nobody;
}

void Policy::batches_tended() {
    batches_ = batches_ == Batches::opened_since ? Batches::tended : Batches::none;
}

/// A thread that waits for a rare event should not be woken by a poller's traffic.
Wake Policy::poller_asks(Time now) {
    if (lead_ == Lead::helper) return wait_began(now);
    empty_polls_ = 0;
    lead_ = Lead::relieving;
    return Wake::leader;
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

Wake Policy::waiter_withdrew() {
    if (lead_ != Lead::callers) return Wake::nobody;
    return std::exchange(helper_dormant_, false) ? Wake::helper : Wake::nobody;
}

Policy::Rest Policy::helper_sleeps(Time now) {
    Wake wake = Wake::nobody;
    if (lead_ == Lead::passing_to_callers) lead_ = Lead::callers;
    if (lead_ == Lead::passing_to_waiter) {
        lead_ = Lead::waiter;
        wake = Wake::leader;
    }
    const bool leads = lead_ == Lead::helper;
    if (batches_ != Batches::none) return {wake, leads, now + pace::batch_delay, false};
    if (leads || helper_dormant_) return {wake, leads, never, false};
    return {wake, false, now + pace::lease, true};
}

Duration Policy::renewed(Duration length, Time now, Time last_pass) {
    return now - last_pass > pace::lease ? Duration() : std::min(2 * length, pace::longest_rest);
}

bool Policy::helper_rested(Time now, Time last_pass) {
    if (now - last_pass <= pace::lease) return false;
    if (lead_ == Lead::waiter) helper_dormant_ = true;
    if (lead_ != Lead::callers) return false;
    lead_ = Lead::helper;
    helper_dormant_ = false;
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
