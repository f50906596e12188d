#pragma once

#include <algorithm>
#include <chrono>
#include <ctime>

namespace dapple {

using namespace std::chrono_literals;

using Clock = std::chrono::steady_clock; // CLOCK_MONOTONIC
using Duration = Clock::duration;
using Time = Clock::time_point;

constexpr Time at_once;
constexpr Time never = Time::max();

/// The time, for a loop whose turns may be quicker than the clock. While they are, it reads the
/// clock only every few turns. A loop that slows down is noticed within `longest_stride` turns.
class LoopClock {
public:
    Time turn() noexcept {
        if (--turns_left_ > 0) return last_;
        const Time before = last_;
        stride_ = read() - before < precision ? std::min(2 * stride_, longest_stride) : 1;
        turns_left_ = stride_;
        return last_;
    }
    Time latest() const { return last_; }
    /// The true time, for a loop that is starting or has slept.
    Time read() noexcept { return last_ = Clock::now(); }

private:
    static constexpr Duration precision = 4us;
    static constexpr int longest_stride = 16;

    Time last_;
    int stride_ = 1;
    int turns_left_ = 0;
};

namespace os {

inline timespec to_timespec(Duration duration) {
    const auto nanoseconds = std::max(duration, Duration::zero()) / 1ns;
    return {.tv_sec = nanoseconds / 1'000'000'000, .tv_nsec = nanoseconds % 1'000'000'000};
}

} // namespace os
} // namespace dapple
