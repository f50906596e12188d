#include "udapl/progress/reactor.hpp"

#include <gtest/gtest.h>

namespace dapple {
namespace {

/// Makes its passes in two halves, as the helper does, so that a test can act between them.
class TwoHalves : public testing::Test, public Reactor {
protected:
    void sleep(Time deadline = at_once) { ready_ = await(space_, deadline); }
    void finish() { advance(ready_); }

    os::Bell bell;
    std::vector<std::uint32_t> heard;
    Watch watch{*this, [this](std::uint32_t events) { heard.push_back(events); }};

private:
    EventSpace space_{};
    std::span<epoll_event> ready_;
};

TEST_F(TwoHalves, a_stopped_watch_hears_nothing) {
    watch.start(bell.descriptor(), EPOLLOUT);
    sleep();
    watch.stop();
    finish();
    EXPECT_TRUE(heard.empty());
}

TEST_F(TwoHalves, a_watch_does_not_hear_what_was_meant_for_an_earlier_one_on_its_descriptor) {
    watch.start(bell.descriptor(), EPOLLOUT);
    sleep();
    watch.start(bell.descriptor(), EPOLLOUT);
    finish();
    EXPECT_TRUE(heard.empty());
    sleep();
    finish();
    EXPECT_EQ(heard, std::vector<std::uint32_t>{EPOLLOUT});
}

TEST_F(TwoHalves, a_changed_watch_hears_only_what_it_still_wants) {
    bell.ring();
    watch.start(bell.descriptor(), EPOLLIN | EPOLLOUT);
    sleep();
    watch.change(EPOLLIN);
    finish();
    EXPECT_EQ(heard, std::vector<std::uint32_t>{EPOLLIN});
}

TEST_F(TwoHalves, a_timer_is_never_early) {
    for (const Duration delay : {0us, 1us, 700us, 9000us}) {
        Time expiry;
        Timer timer(*this, [&] { expiry = Clock::now(); });
        const Time start = Clock::now();
        timer.start(delay);
        sleep(never);
        finish();
        EXPECT_GE(expiry, start + delay);
    }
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
