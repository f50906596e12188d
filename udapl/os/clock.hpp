#pragma once

#include <algorithm>
#include <chrono>
#include <ctime>

namespace dapple {

using namespace std::chrono_literals;

using Clock = std::chrono::steady_clock; // CLOCK_MONOTONIC
using Duration = Clock::duration;
using Time = Clock::time_point;

constexpr Time never = Time::max();

namespace os {

inline timespec to_timespec(Duration duration) {
    const auto nanoseconds = std::max(duration, Duration::zero()) / 1ns;
    return {.tv_sec = nanoseconds / 1'000'000'000, .tv_nsec = nanoseconds % 1'000'000'000};
}

} // namespace os
} // namespace dapple
