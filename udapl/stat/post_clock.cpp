#include "udapl/stat/post_clock.hpp"

namespace dapple {

PostClock::PostClock(Reactor& reactor, std::function<void()> on_reading)
    : strand_(reactor, Strand::Holds::own_lock),
      expiry_(strand_, [this] { reading_.store(at_once, std::memory_order_relaxed); }),
      start_expiry_([this, tell = std::move(on_reading)] {
          expiry_.start(precision);
          tell();
      }) {}

/// Of the workers that get here together, only one may touch the task.
Time PostClock::read() noexcept {
    const Time time = Clock::now();
    Time expired = at_once;
    if (reading_.compare_exchange_strong(expired, time)) start_expiry_.defer();
    return time;
}

} // namespace dapple
