#include "udapl/progress/reactor.hpp"

#include "udapl/progress/lock.hpp"

#include <gtest/gtest.h>
#include <mutex>

namespace dapple {
namespace {

/// Makes its passes in two halves, as the helper does, so that a test can act between them.
class StepReactor : public Reactor {
public:
    void sleep(os::Epoll::Wait wait = os::Epoll::Wait::no) { ready_ = await(space_, wait); }
    void finish() { advance(ready_); }

private:
    void poller_activated() noexcept override {}
    void batch_opened() noexcept override {}

    os::Epoll::Space space_{};
    os::Epoll::Events ready_;
};

struct TwoHalves : testing::Test, StepReactor {
    Locks locks;
    std::lock_guard<Locks> guard{locks};
    Strand strand{*this, Strand::Holds::own_lock};
    os::Bell bell;
    std::vector<os::Readiness> heard;
    Watch watch{strand, [this](os::Readiness events) { heard.push_back(events); }};
};

TEST_F(TwoHalves, a_stopped_watch_hears_nothing) {
    watch.start(bell.descriptor(), os::writable);
    sleep();
    watch.stop();
    finish();
    EXPECT_TRUE(heard.empty());
}

TEST_F(TwoHalves, a_watch_does_not_hear_what_was_meant_for_an_earlier_one_on_its_descriptor) {
    watch.start(bell.descriptor(), os::writable);
    sleep();
    watch.start(bell.descriptor(), os::writable);
    finish();
    EXPECT_TRUE(heard.empty());
    sleep();
    finish();
    EXPECT_EQ(heard, std::vector<os::Readiness>{os::writable});
}

TEST_F(TwoHalves, a_changed_watch_hears_only_what_it_still_wants) {
    bell.ring();
    watch.start(bell.descriptor(), os::readable | os::writable);
    sleep();
    watch.change(os::readable);
    finish();
    EXPECT_EQ(heard, std::vector<os::Readiness>{os::readable});
}

TEST_F(TwoHalves, a_timer_is_never_early) {
    for (const Duration delay : {1us, 700us, 9000us}) {
        Time expiry;
        Timer timer(strand, [&] { expiry = Clock::now(); });
        const Time start = Clock::now();
        timer.start(delay);
        sleep(os::Epoll::Wait::until_ready);
        finish();
        EXPECT_GE(expiry, start + delay);
    }
}

TEST_F(TwoHalves, a_watch_that_needs_all_locks_waits_for_them_unless_it_is_stopped) {
    locks.use(1);
    strand.set(Strand::Holds::all_locks);
    for (const bool stopped : {true, false}) {
        watch.start(bell.descriptor(), os::writable);
        sleep();
        finish();
        EXPECT_TRUE(heard.empty());
        if (stopped) watch.stop();
        locks.run_deferred();
        EXPECT_EQ(heard.size(), stopped ? 0U : 1U);
    }
}

TEST_F(TwoHalves, migration_takes_along_timers_and_an_edge_that_was_not_delivered) {
    StepReactor other;
    bool expired = false;
    Timer timer(strand, [&] { expired = true; });
    bell.ring();
    watch.start(bell.descriptor(), os::readable | os::on_edge);
    timer.start(1us);
    sleep();
    Strand::migrate(std::array{&strand}, other);
    finish();
    EXPECT_TRUE(heard.empty() && !expired);
    for (int pass = 0; pass < 2 && !expired; ++pass) {
        other.sleep(os::Epoll::Wait::until_ready);
        other.finish();
    }
    EXPECT_TRUE(heard.size() == 1 && expired);
    watch.stop();
}

TEST(LoopClock, is_exact_again_soon_after_the_loop_slows_down) {
    LoopClock clock;
    for (int turn = 0; turn < 1000; ++turn) clock.turn();
    for (int turn = 0; turn < 24; ++turn) {
        const Time before = Clock::now();
        while (Clock::now() < before + 10us) continue;
        const Time reading = clock.turn();
        EXPECT_TRUE(turn < 16 || reading > before) << turn;
    }
}

} // namespace
} // namespace dapple
