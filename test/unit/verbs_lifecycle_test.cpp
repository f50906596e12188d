// The table of a verbs connection's states and events. It needs no device.
#include "providers/verbs/lifecycle.hpp"

#include <gtest/gtest.h>

#include <random>
#include <set>

namespace dapple::verbs {
namespace {

/// The action for the last of `events`.
Action after(Lifecycle& life, std::initializer_list<Event> events) {
    Action action = Action::none;
    for (const Event event : events) action = life.step(event);
    return action;
}

Action verdict(Set<Fact> facts, std::initializer_list<Event> events) {
    Lifecycle life{State::established, facts};
    EXPECT_EQ(after(life, events), Action::examine_soon);
    return after(life, {Event::due, Event::drained, Event::settled});
}

TEST(VerbsLifecycle, a_close_is_told_from_a_death_by_the_notice_if_one_was_agreed) {
    using enum Event;
    EXPECT_EQ(verdict({}, {cm_disconnected}), Action::report_disconnected);
    EXPECT_EQ(verdict({}, {cm_disconnected, pair_failed}), Action::report_broken);
    EXPECT_EQ(verdict({Fact::notice_agreed}, {cm_disconnected}), Action::report_broken);
    EXPECT_EQ(verdict({Fact::notice_agreed}, {cm_disconnected, notice_heard}),
              Action::report_disconnected);
    EXPECT_EQ(verdict({Fact::notice_agreed}, {pair_failed, notice_heard}), Action::report_broken);
}

TEST(VerbsLifecycle, a_responder_waits_for_the_hello_or_the_pause) {
    Lifecycle greeted{State::accepting, {Fact::hello_expected, Fact::pause_needed}};
    EXPECT_EQ(after(greeted, {Event::cm_established, Event::pause_over}), Action::none);
    EXPECT_EQ(greeted.step(Event::peer_spoke), Action::report_ready);
    Lifecycle foreign{State::accepting, {Fact::pause_needed}};
    EXPECT_EQ(foreign.step(Event::cm_established), Action::pause);
    EXPECT_EQ(foreign.step(Event::pause_over), Action::report_ready);
}

TEST(VerbsLifecycle, a_move_keeps_its_end_until_the_commit) {
    Lifecycle life{State::ready, {Fact::move}};
    EXPECT_EQ(after(life, {Event::cm_disconnected, Event::due, Event::drained, Event::settled}),
              Action::none);
    EXPECT_EQ(life.step(Event::commit), Action::report_established_and_examine);
}

TEST(VerbsLifecycle, an_unanswered_iwarp_request_is_kept_until_rdma_cm_speaks) {
    Lifecycle life{State::connecting, {Fact::iwarp}};
    EXPECT_EQ(after(life, {Event::handshake_sent, Event::release}), Action::stop_pair);
    EXPECT_EQ(life.step(Event::cm_error), Action::destroy);
}

TEST(VerbsLifecycle, an_iwarp_pair_is_kept_until_its_stream_has_closed_unless_it_failed) {
    using enum Event;
    const auto connected = [] {
        Lifecycle life{State::accepting, {Fact::iwarp}};
        EXPECT_EQ(after(life, {handshake_sent, cm_established, commit}),
                  Action::report_established);
        return life;
    };
    Lifecycle closing = connected();
    EXPECT_EQ(closing.step(release), Action::disconnect);
    EXPECT_EQ(closing.step(cm_disconnected), Action::destroy);
    for (const Event end : {pair_failed, cm_disconnected}) {
        Lifecycle over = connected();
        EXPECT_EQ(after(over, {end, release}), Action::destroy);
    }
}

/// Any events in any order, possible or not.
TEST(VerbsLifecycle, every_history_keeps_the_promises_of_a_channel) {
    using enum Action;
    constexpr Set opens{report_established, report_established_and_examine};
    constexpr Set ends{report_reject, report_cm_error, report_step_failed, report_disconnected,
                       report_broken};
    constexpr Set closes{stop_pair, send_notice, disconnect, destroy};
    std::set<State> states;
    std::set<Action> actions;
    std::minstd_rand random(1); // NOLINT(cert-msc32-c,cert-msc51-cpp): a failure must repeat
    for (int history = 0; history < 50'000; ++history) {
        Lifecycle life{history % 2 == 0 ? State::resolving : State::accepting};
        for (const Fact fact : {Fact::iwarp, Fact::move, Fact::hello_expected, Fact::pause_needed,
                                Fact::notice_agreed}) {
            if (random() % 2 == 0) life.facts.add(fact);
        }
        int opened = 0, ended = 0, destroyed = 0;
        bool released = false, failed = false;
        const auto raise = [&](Event event) {
            states.insert(life.state);
            const Action action = life.step(event);
            actions.insert(action);
            released |= event == Event::release;
            failed |= event == Event::pair_failed;
            if (action == none) return;
            EXPECT_EQ(closes.has(action), released);
            EXPECT_EQ(destroyed, 0);
            EXPECT_TRUE(released || ended == 0);
            EXPECT_TRUE(action != report_disconnected || (opened == 1 && !failed));
            EXPECT_TRUE(action != send_notice || !failed);
            EXPECT_TRUE(event != Event::pair_failed || action == examine_soon); // the data path
            opened += opens.has(action);
            ended += ends.has(action);
            destroyed += action == destroy;
        };
        for (auto steps = random() % 16; steps > 0; --steps) {
            raise(static_cast<Event>(random() % (static_cast<unsigned>(Event::shutdown) + 1)));
        }
        if (!released && random() % 2 == 0) {
            for (const Event event :
                 {Event::commit, Event::pair_failed, Event::due, Event::settled})
                raise(event);
            EXPECT_EQ(ended, 1);
        }
        raise(Event::release);
        raise(Event::cm_disconnected);
        EXPECT_LE(opened, 1);
        EXPECT_EQ(destroyed, 1);
        ASSERT_FALSE(HasFailure()) << "in history " << history;
    }
    EXPECT_EQ(states.size(), static_cast<std::size_t>(State::closed) + 1);
    EXPECT_EQ(actions.size(), static_cast<std::size_t>(destroy) + 1);
}

} // namespace
} // namespace dapple::verbs
