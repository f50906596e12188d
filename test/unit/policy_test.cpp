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
        if (policy.helper_sleeps(now, false).sets_alarm) alarm = policy.next_look(now, false);
        ASSERT_EQ(policy.lead(), Lead::callers);
    }
    /// Makes a pass every 10 µs. Returns how often that set the alarm, which must never ring.
    int attend(Duration length) {
        int settings = 0;
        for (const Time end = now + length; now < end; now += 10us) {
            EXPECT_LT(now, alarm);
            if (!policy.look_is_near(now)) continue;
            alarm = policy.next_look(now, false);
            longest_rest = std::max(longest_rest, alarm - now);
            ++settings;
        }
        return settings;
    }

    Policy policy;
    Time now = Time(1s);
    Time alarm = never;
    Duration longest_rest{};
};

TEST_F(LeadPolicy, only_a_run_of_empty_polls_takes_the_lead_from_the_helper) {
    EXPECT_EQ(poll_in_vain(pace::empty_polls_to_lead - 1), Wake::nobody);
    policy.found_event();
    EXPECT_EQ(poll_in_vain(pace::empty_polls_to_lead - 1), Wake::nobody);
    EXPECT_EQ(poll_in_vain(1), Wake::helper);
    EXPECT_FALSE(policy.helper_sleeps(now, false).on_descriptors);
    EXPECT_FALSE(policy.needs_arming());
}

TEST_F(LeadPolicy, so_do_polls_that_keep_finding_work) {
    for (unsigned poll = 1; poll < pace::empty_polls_to_lead; ++poll) {
        EXPECT_EQ(policy.polled_with_success(now), Wake::nobody);
        policy.found_event();
    }
    EXPECT_EQ(policy.polled_with_success(now), Wake::helper);
}

TEST_F(LeadPolicy, callers_that_keep_passing_never_wake_the_helper_and_seldom_set_its_alarm) {
    let_callers_lead();
    EXPECT_LT(attend(1s), 2000);
    EXPECT_EQ(policy.batch_opened(), Wake::nobody);
    EXPECT_EQ(policy.waiter_withdrew(), Wake::nobody);
}

TEST_F(LeadPolicy, however_long_callers_have_led_the_helper_is_back_within_a_millisecond) {
    let_callers_lead();
    attend(1s);
    EXPECT_LT(longest_rest + pace::shortest_rest + pace::lease, 1ms);
    EXPECT_TRUE(policy.helper_rested(alarm, now - pace::lease));
}

TEST_F(LeadPolicy, after_a_short_lead_it_is_back_soon_however_long_the_one_before) {
    let_callers_lead();
    attend(1s);
    ASSERT_TRUE(policy.helper_rested(now + 1ms, now));
    now += 1ms;
    ASSERT_TRUE(policy.helper_sleeps(now, false).sets_alarm);
    ASSERT_EQ(policy.next_look(now, false), never);
    longest_rest = {};
    let_callers_lead();
    attend(2ms);
    EXPECT_EQ(longest_rest, pace::shortest_rest);
}

TEST_F(LeadPolicy, only_a_stream_of_long_posts_puts_off_a_look_and_only_while_callers_lead) {
    const auto asks_for_pass = [&](std::uint32_t size) {
        bool asked = false;
        for (; now < alarm; now += 40us) asked |= policy.posted_long(now, size);
        return asked;
    };
    alarm = policy.next_look(now, true);
    EXPECT_FALSE(asks_for_pass(65536));
    let_callers_lead();
    EXPECT_FALSE(asks_for_pass(pace::long_post));
    alarm = policy.next_look(now, false);
    EXPECT_TRUE(asks_for_pass(65536));
}

TEST_F(LeadPolicy, a_batch_sets_the_alarm_of_a_helper_that_leads) {
    ASSERT_EQ(policy.batch_opened(), Wake::helper_later);
    EXPECT_EQ(policy.next_look(now, true), now + pace::shortest_rest);
    EXPECT_EQ(policy.batch_opened(), Wake::nobody);
    ASSERT_TRUE(policy.helper_sleeps(now + pace::shortest_rest, false).sets_alarm);
    EXPECT_EQ(policy.next_look(now + pace::shortest_rest, false), never);
}

TEST_F(LeadPolicy, no_timer_runs_while_a_waiter_sleeps_for_long) {
    let_callers_lead();
    EXPECT_EQ(policy.waiter_sleeps(true), Policy::Sleep::on_descriptors_and_bell);
    EXPECT_FALSE(policy.helper_rested(alarm, now));
    ASSERT_TRUE(policy.helper_sleeps(alarm, false).sets_alarm);
    EXPECT_EQ(policy.next_look(alarm, false), never);
    EXPECT_TRUE(policy.leader_woke());
    EXPECT_EQ(policy.waiter_withdrew(), Wake::helper_later);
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

TEST_F(LeadPolicy, a_poller_gives_way_at_once_unless_it_finds_work_and_then_after_its_turn) {
    EXPECT_TRUE(policy.gives_way(now, false));
    for (int turns = 0; turns < 2; ++turns, now += 1s) {
        EXPECT_FALSE(policy.gives_way(now, true));
        EXPECT_FALSE(policy.gives_way(now + pace::turn - 1ns, true));
        EXPECT_TRUE(policy.gives_way(now + pace::turn, true));
    }
    EXPECT_FALSE(policy.gives_way(now, true));
    EXPECT_TRUE(policy.gives_way(now, false));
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
    enum class Fault { none, helper_left_dormant, leader_not_told, batch_unannounced, alarm_unset };

    World(unsigned seed, Fault fault) : random_(seed), fault_(fault) {}

    /// Whether all that was sent is delivered within a millisecond of the program falling silent.
    bool loses_nothing() {
        for (unsigned steps = pick(200); steps > 0; --steps) {
            now_ += pick(4) == 0 ? pick(300) * 1us : 1us;
            if (pick(100) == 0) poll_for(pick(15'000) * 1us);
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
        return !batch_ && alarm_ > now_ - 20us && std::ranges::all_of(callers_, served);
    }

    void arrive(unsigned addressee) {
        ++callers_[addressee].sent;
        if (std::exchange(armed_, false)) doorbell_ = true;
    }

    void wake(Wake whom) {
        helper_bell_ |= whom == Wake::helper;
        if (whom == Wake::helper_later) set_alarm();
        leader_bell_ |= whom == Wake::leader;
    }

    void set_alarm() { alarm_ = policy_.next_look(now_, batch_); }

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
        if (policy_.look_is_near(now_)) set_alarm();
    }
    /// A thread of its own, which brings the helper to its longest rests.
    void poll_for(Duration length) {
        for (const Time end = now_ + length; now_ < end; now_ += 45us) {
            caller_pass(true);
            wake(policy_.polled_in_vain(now_));
            step_helper();
        }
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
        if (!helper_bell_ && !ready && now_ < alarm_) return;
        batch_ = false;
        if (rest_.on_descriptors) {
            pass(true);
        } else {
            arm_if_needed();
            if (policy_.helper_rested(now_, last_pass_)) policy_.found_neglected(pass(true), now_);
        }
        batch_ = pick(8) == 0 && has_input(); // an acknowledgement
        rest_ = policy_.helper_sleeps(now_, batch_);
        if (rest_.sets_alarm && fault_ != Fault::alarm_unset) set_alarm();
        if (fault_ != Fault::leader_not_told) wake(rest_.wake);
        helper_bell_ = rest_.on_descriptors && !arm();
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
    Policy::Rest rest_ = policy_.helper_sleeps(now_, false);
    Time alarm_ = never;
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
    for (const World::Fault fault :
         {helper_left_dormant, leader_not_told, batch_unannounced, alarm_unset}) {
        EXPECT_LT(first_seed_that_loses(fault), interleavings) << static_cast<int>(fault);
    }
}

} // namespace
} // namespace dapple
