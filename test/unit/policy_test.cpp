// Who attends to the descriptors, with no threads and an invented clock.
#include "udapl/progress/policy.hpp"

#include <gtest/gtest.h>
#include <array>
#include <random>

namespace dapple {
namespace {

struct LeadPolicy : testing::Test {
    Wake poll_in_vain(unsigned times) {
        Wake last = Wake::nobody;
        while (times-- > 0) last = policy.polled_in_vain(now);
        return last;
    }
    void let_callers_lead() {
        ASSERT_EQ(policy.wait_began(now), Wake::helper);
        policy.helper_sleeps(now);
        ASSERT_EQ(policy.lead(), Lead::callers);
    }

    Policy policy;
    Time now = Time(1s);
};

TEST_F(LeadPolicy, only_a_run_of_empty_polls_takes_the_lead_from_the_helper) {
    EXPECT_EQ(poll_in_vain(pace::empty_polls_to_lead - 1), Wake::nobody);
    policy.found_event();
    EXPECT_EQ(poll_in_vain(pace::empty_polls_to_lead - 1), Wake::nobody);
    EXPECT_EQ(poll_in_vain(1), Wake::helper);
    EXPECT_FALSE(policy.helper_sleeps(now).on_descriptors);
    EXPECT_FALSE(policy.needs_arming());
}

TEST_F(LeadPolicy, so_do_polls_that_keep_finding_work) {
    for (unsigned poll = 1; poll < pace::empty_polls_to_lead; ++poll) {
        EXPECT_EQ(policy.polled_with_success(now), Wake::nobody);
        policy.found_event();
    }
    EXPECT_EQ(policy.polled_with_success(now), Wake::helper);
}

TEST_F(LeadPolicy, however_long_callers_have_led_the_helper_is_back_within_a_millisecond) {
    constexpr Duration timer_slack = 50us;
    Duration rest = pace::lease;
    for (int look = 0; look < 10'000; ++look) rest = Policy::renewed(rest, now, now);
    EXPECT_LE(pace::lease + rest + timer_slack, 1ms);
    EXPECT_EQ(Policy::renewed(rest, now + pace::lease + 1ns, now), Duration());
}

TEST_F(LeadPolicy, no_timer_runs_while_a_waiter_sleeps_for_long) {
    let_callers_lead();
    EXPECT_EQ(policy.waiter_sleeps(true), Policy::Sleep::on_descriptors_and_bell);
    EXPECT_FALSE(policy.helper_rested(now + 1ms, now));
    EXPECT_EQ(policy.helper_sleeps(now + 1ms).until, never);
    EXPECT_TRUE(policy.leader_woke());
    EXPECT_EQ(policy.waiter_withdrew(), Wake::helper);
}

TEST_F(LeadPolicy, a_poller_relieves_a_sleeping_leader_for_good) {
    let_callers_lead();
    policy.waiter_sleeps(true);
    EXPECT_EQ(policy.waiter_sleeps(true), Policy::Sleep::as_follower);
    EXPECT_EQ(poll_in_vain(pace::empty_polls_to_lead), Wake::leader);
    EXPECT_FALSE(policy.leader_woke());
}

TEST_F(LeadPolicy, a_short_lead_that_neglected_data_is_refused_ever_longer) {
    for (const unsigned refusals : {pace::first_refusals, 2 * pace::first_refusals}) {
        let_callers_lead();
        ASSERT_TRUE(policy.helper_rested(now + 200us, now));
        policy.found_neglected(true, now + 200us);
        for (unsigned i = 0; i < refusals; ++i) ASSERT_EQ(policy.wait_began(now), Wake::nobody);
    }
    let_callers_lead();
}

TEST_F(LeadPolicy, spins_in_vain_grow_rare) {
    int spins = 0;
    for (int wait = 0; wait < 10'000; ++wait) {
        if (!policy.should_spin()) continue;
        ++spins;
        policy.spin_ended(false);
    }
    EXPECT_LT(spins, 40);
    EXPECT_GT(spins, 20);
}

/// A worker with one ring, its helper and three callers. Each step is one stretch under the lock in
/// worker.cpp or waiter.cpp, and they come in random order.
class World {
public:
    /// A fault to plant, to show that the search finds one.
    enum class Fault { none, helper_left_dormant, leader_not_told, batch_unannounced };

    World(unsigned seed, Fault fault) : random_(seed), fault_(fault) {}

    /// Whether all that was sent is delivered within a millisecond of the program falling silent.
    bool loses_nothing() {
        for (unsigned steps = pick(200); steps > 0; --steps) {
            now_ += pick(4) == 0 ? pick(300) * 1us : 1us;
            const unsigned actor = pick(callers_.size() + 2);
            if (actor < callers_.size()) {
                step(callers_[actor], true);
            } else if (actor == callers_.size()) {
                step_helper();
            } else {
                arrive(pick(callers_.size()));
            }
        }
        for (int round = 0; round < 2; ++round) {
            if (!settles()) return false;
            arrive(pick(callers_.size()));
        }
        return settles();
    }

private:
    enum class Doing { nothing, spinning, leading, awaiting_lead, following };
    struct Caller {
        Doing doing = Doing::nothing;
        bool may_lead = true;
        int sent = 0;
        int delivered = 0;
    };

    unsigned pick(std::size_t bound) { return random_() % bound; }

    bool settles() {
        for (const Time end = now_ + 1ms; now_ < end; now_ += 10us) {
            for (Caller& caller : callers_) step(caller, false);
            step_helper();
        }
        const auto served = [](const Caller& caller) {
            return caller.sent == 0 && (caller.doing == Doing::nothing || caller.delivered == 0);
        };
        return !batch_ && std::ranges::all_of(callers_, served);
    }

    void arrive(unsigned addressee) {
        ++callers_[addressee].sent;
        if (std::exchange(armed_, false)) doorbell_ = true;
    }

    void wake(Wake whom) {
        helper_bell_ |= whom == Wake::helper;
        leader_bell_ |= whom == Wake::leader;
    }

    bool has_input() const {
        return std::ranges::any_of(callers_, [](const Caller& each) { return each.sent > 0; });
    }
    bool arm() {
        if (!active_) return true;
        armed_ = true;
        active_ = has_input();
        return !active_;
    }
    void arm_if_needed() {
        if (policy_.needs_arming() && !arm()) wake(policy_.poller_left_active());
    }

    /// Returns whether it found work.
    bool pass(bool scan) {
        if (scan && std::exchange(doorbell_, false)) active_ = true;
        if (!active_ || !has_input()) return false;
        for (Caller& caller : callers_) {
            if (caller.sent == 0 || pick(4) == 0) continue; // a poll is bounded
            caller.delivered += std::exchange(caller.sent, 0);
            leader_bell_ |= caller.doing == Doing::leading || caller.doing == Doing::awaiting_lead;
        }
        return true;
    }
    void caller_pass(bool scan) {
        last_pass_ = now_;
        batch_ = false;
        pass(scan);
        arm_if_needed();
    }

    void step(Caller& caller, bool busy) {
        switch (caller.doing) {
        case Doing::nothing:
            if (busy) call(caller);
            return;
        case Doing::spinning:
            caller_pass(pick(2));
            if (caller.delivered > 0 || pick(3) == 0) sleep_or_leave(caller);
            return;
        case Doing::following:
            if (caller.delivered > 0 || (busy && pick(8) == 0)) leave(caller);
            return;
        default:
            const bool timed_out = busy && pick(8) == 0;
            const bool ready = caller.doing == Doing::leading && (doorbell_ || active_);
            if (!leader_bell_ && !ready && !timed_out) return;
            leader_bell_ = false;
            caller.doing = Doing::spinning;
            caller.may_lead = policy_.leader_woke() && pick(8) != 0;
            caller_pass(true);
            timed_out ? leave(caller) : sleep_or_leave(caller);
        }
    }

    void call(Caller& caller) {
        switch (pick(4)) {
        case 0: // a post that is held back
            if (std::exchange(batch_, true)) return;
            if (const Wake whom = policy_.batch_opened(); fault_ != Fault::batch_unannounced) {
                wake(whom);
            }
            return;
        case 1: // a post that activates the ring
            if (!std::exchange(active_, true)) wake(policy_.poller_left_active());
            return;
        case 2:
            for (unsigned polls = 1 + pick(12); polls > 0; --polls) {
                caller_pass(pick(2));
                wake(pick(2) ? policy_.polled_with_success(now_) : policy_.polled_in_vain(now_));
            }
            if (std::exchange(caller.delivered, 0) > 0) policy_.found_event();
            return;
        default:
            caller = {.doing = Doing::spinning, .sent = caller.sent};
            wake(policy_.wait_began(now_));
            if (pick(2) == 0) return;
            batch_ = false;
            arm_if_needed();
            sleep_or_leave(caller);
        }
    }

    void sleep_or_leave(Caller& caller) {
        if (caller.delivered > 0) return leave(caller);
        switch (policy_.waiter_sleeps(caller.may_lead)) {
        case Policy::Sleep::on_descriptors_and_bell:
            caller.doing = Doing::leading;
            leader_bell_ |= !arm();
            return;
        case Policy::Sleep::on_bell: caller.doing = Doing::awaiting_lead; return;
        case Policy::Sleep::as_follower:
            caller.doing = Doing::following;
            return wake(policy_.waiter_withdrew());
        }
    }

    void leave(Caller& caller) {
        caller.doing = Doing::nothing;
        caller.delivered = 0;
        const Wake whom = policy_.waiter_withdrew();
        if (fault_ != Fault::helper_left_dormant) wake(whom);
    }

    void step_helper() {
        const bool ready = rest_.on_descriptors && doorbell_;
        if (!helper_bell_ && !ready && now_ < rest_.until) return;
        if (!helper_bell_ && rest_.renewable) {
            rest_length_ = Policy::renewed(rest_length_, now_, last_pass_);
            rest_.until = now_ + rest_length_;
            if (rest_length_ != Duration()) return;
        }
        batch_ = false;
        policy_.batches_tended();
        if (rest_.on_descriptors) {
            pass(true);
        } else {
            arm_if_needed();
            if (policy_.helper_rested(now_, last_pass_)) policy_.found_neglected(pass(true), now_);
        }
        helper_bell_ = false;
        rest_ = policy_.helper_sleeps(now_);
        rest_length_ = pace::lease;
        if (fault_ != Fault::leader_not_told) wake(rest_.wake);
        if (rest_.on_descriptors && !arm()) rest_.until = now_;
    }

    std::mt19937 random_;
    Fault fault_;
    Time now_ = Time(1s);
    Time last_pass_;
    Policy policy_;
    std::array<Caller, 3> callers_;

    bool active_ = false;
    bool armed_ = true;
    bool doorbell_ = false;
    bool batch_ = false;
    bool helper_bell_ = false;
    bool leader_bell_ = false;
    Policy::Rest rest_ = policy_.helper_sleeps(now_);
    Duration rest_length_ = pace::lease;
};

constexpr unsigned interleavings = 20'000;

unsigned first_seed_that_loses(World::Fault fault) {
    unsigned seed = 0;
    while (seed < interleavings && World(seed, fault).loses_nothing()) ++seed;
    return seed;
}

TEST(Interleavings, none_loses_a_wake_up) {
    EXPECT_EQ(first_seed_that_loses(World::Fault::none), interleavings);
}

TEST(Interleavings, the_search_finds_each_planted_fault) {
    using enum World::Fault;
    for (const World::Fault fault : {helper_left_dormant, leader_not_told, batch_unannounced}) {
        EXPECT_LT(first_seed_that_loses(fault), interleavings) << static_cast<int>(fault);
    }
}

} // namespace
} // namespace dapple
