#include "udapl/paths/choice.hpp"

#include <gtest/gtest.h>

#include <vector>

namespace dapple {
namespace {

constexpr Circumstances on_roce{.device = true, .software = true, .patient = true};

Step next_step(Circumstances now, Reach fabric, Circumstances::Calls calls = {}) {
    now.fabric = fabric;
    now.calls = calls;
    return choose(now).step;
}

std::vector<Circumstances> all_circumstances() {
    constexpr int call_states = 5, reaches = 6;
    std::vector<Circumstances> all;
    for (int number = 0; number < 32 * reaches * call_states * call_states * call_states;
         ++number) {
        int rest = number;
        const auto digit = [&](int base) { return std::exchange(rest, rest / base) % base; };
        const auto flag = [&] { return digit(2) == 1; };
        const auto call = [&] { return CallState(digit(call_states)); };
        all.push_back({flag(),
                       flag(),
                       flag(),
                       flag(),
                       flag(),
                       Reach(digit(reaches)),
                       {call(), call(), call()}});
    }
    return all;
}

TEST(PathChoice, shared_memory_then_the_device_then_tcp) {
    Circumstances at_home = on_roce;
    at_home.nearby = true;
    EXPECT_EQ(next_step(at_home, Reach::unasked), Step::call_nearby);
    EXPECT_EQ(next_step(on_roce, Reach::unasked), Step::ask_fabric);
    EXPECT_EQ(next_step(on_roce, Reach::awaited), Step::wait);
    EXPECT_EQ(next_step(on_roce, Reach::yes), Step::call_device);
    EXPECT_EQ(next_step(on_roce, Reach::overdue), Step::call_tcp);
}

TEST(PathChoice, a_late_answer_replaces_a_call_that_a_firewall_drops) {
    for (const CallState tcp : {CallState::under_way, CallState::silent, CallState::unreachable}) {
        EXPECT_EQ(next_step(on_roce, Reach::overdue, {.tcp = tcp}), Step::wait);
        EXPECT_EQ(next_step(on_roce, Reach::yes, {.tcp = tcp}), Step::call_device);
    }
}

TEST(PathChoice, a_refusal_is_final_only_when_no_path_is_left) {
    Circumstances late = on_roce;
    late.patient = false;
    constexpr CallState refused = CallState::refused;
    EXPECT_EQ(next_step(on_roce, Reach::yes, {.device = refused}), Step::start_over);
    EXPECT_EQ(next_step(late, Reach::yes, {.device = refused}), Step::call_tcp);
    EXPECT_EQ(next_step(late, Reach::yes, {.device = refused, .tcp = refused}),
              Step::report_refused);
    EXPECT_EQ(next_step(late, Reach::overdue, {.tcp = refused}), Step::start_over);
    EXPECT_EQ(next_step(late, Reach::no, {.tcp = refused}), Step::report_refused);
    EXPECT_EQ(next_step(late, Reach::doubtful, {.tcp = refused}), Step::call_device);
}

TEST(PathChoice, no_circumstances_lead_to_a_second_request_or_a_forbidden_path) {
    for (const Circumstances& now : all_circumstances()) {
        const Choice choice = choose(now);
        if (!now.device && !now.software) continue;
        if (now.calls.device == CallState::under_way) {
            ASSERT_EQ(choice.step, Step::wait);
        }
        if (choice.step == Step::call_device) {
            ASSERT_TRUE(now.device && now.calls.device == CallState::not_made && choice.why);
        }
        if (choice.step == Step::call_tcp || choice.step == Step::call_nearby) {
            ASSERT_TRUE(now.software && choice.why);
        }
    }
}

} // namespace
} // namespace dapple
