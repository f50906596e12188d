// Which posts over TCP wait for company.
#include "providers/socket/tcp/burst.hpp"

#include <gtest/gtest.h>
#include <string>

namespace dapple::test {
namespace {

struct Bursts : testing::Test {
    static Time now() {
        ++readings;
        return time;
    }

    /// A letter for each post: it was `s`ent or `h`eld.
    std::string post(int count, Duration each = 1us, Duration::rep size = 8) {
        std::string fates;
        for (; count > 0; --count) {
            time += each;
            burst.note_message(size);
            const auto flush = [&] {
                burst.note_flush();
                fates += 's';
            };
            if (burst.holds(passes, flush)) fates += 'h';
        }
        return fates;
    }

    void poll(Duration until_the_answer) {
        burst.note_flush();
        ++passes;
        time += until_the_answer;
    }

    /// The timer flushes, and the helper reads the answer.
    void watch_memory(Duration until_the_answer) {
        time += 150us;
        burst.note_flush();
        time += until_the_answer;
        burst.note_input();
    }

    static inline Time time = at_once + 1s;
    static inline int readings = 0;
    Burst<Bursts> burst;
    std::uint64_t passes = 0;
};

TEST_F(Bursts, short_exchanges_are_never_held_and_read_no_clock) {
    readings = 0;
    for (int turn = 0; turn < 20; ++turn) {
        EXPECT_EQ(post(3), "sss");
        turn % 2 == 0 ? poll(5us) : watch_memory(5us);
    }
    EXPECT_EQ(readings, 0);
}

TEST_F(Bursts, only_posts_that_follow_closely_are_merged) {
    EXPECT_EQ(post(9, 20us), "sssssssss");
    poll(5us);
    EXPECT_EQ(post(7), "sssshhh");
}

TEST_F(Bursts, the_time_that_a_long_payload_takes_is_no_gap) {
    EXPECT_EQ(post(7, 40us, 65536), "sssshhh");
    EXPECT_EQ(post(1, 200us, 65536), "s");
}

TEST_F(Bursts, a_stream_goes_on_after_an_acknowledgement) {
    post(12);
    time += 30us;
    burst.note_flush();
    burst.note_input();
    EXPECT_EQ(post(2), "hh");
}

TEST_F(Bursts, a_program_that_polls_after_a_run_has_the_next_merged_whole) {
    EXPECT_EQ(post(8), "sssshhhh");
    for (int turn = 0; turn < 20; ++turn) {
        poll(200us);
        EXPECT_EQ(post(1), "h"); // a credit
        poll(1us);
        EXPECT_EQ(post(8), "hhhhhhhh");
    }
}

TEST_F(Bursts, lone_posts_do_not_keep_that_trust) {
    post(8);
    std::string fates;
    for (int turn = 0; turn < 6; ++turn) {
        poll(300us);
        fates += post(1);
    }
    EXPECT_EQ(fates, "hhhsss");
}

TEST_F(Bursts, one_wait_for_the_timer_ends_that_trust) {
    post(8);
    poll(5us);
    EXPECT_EQ(post(2), "hh");
    watch_memory(5us);
    EXPECT_EQ(post(2), "ss");
}

} // namespace
} // namespace dapple::test
