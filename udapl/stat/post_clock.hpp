#pragma once

#include "udapl/progress/sources.hpp"

#include <atomic>

namespace dapple {

/// The time of a post, for the price of a load. One reading of the clock serves all the posts that
/// follow within `precision`. Without posts nothing runs.
class PostClock : Pinned {
public:
    static constexpr Duration precision = 100ms;

    /// `on_reading` is called under all locks.
    PostClock(Reactor& reactor, std::function<void()> on_reading);

    /// Under any lock.
    Time now() noexcept {
        const Time reading = reading_.load(std::memory_order_relaxed);
        if (reading == at_once) [[unlikely]]
            return read();
        return reading;
    }

private:
    [[gnu::cold, gnu::noinline]] Time read() noexcept;

    std::atomic<Time> reading_ = at_once; // which means that the last one has expired
    Strand strand_;
    Timer expiry_;
    Task start_expiry_; // the timer may be another worker's
};

} // namespace dapple
