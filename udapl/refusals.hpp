#pragma once

#include "udapl/os/address.hpp"
#include "udapl/os/clock.hpp"
#include "udapl/os/log.hpp"

#include <algorithm>
#include <array>

namespace dapple {

/// Logs whom the key or `allow` kept out, without letting strangers fill the log: one line for a
/// host and a reason in each period, and only a few in all. Its owner's lock guards it.
class Refusals {
public:
    static constexpr const char* not_allowed = "its address is outside the subnets of allow=";

    /// `reason` must be a constant.
    void report(const os::Address& peer, const char* reason) noexcept {
        const Time now = Clock::now();
        const bool repeated = std::ranges::any_of(lines_, [&](const Line& line) {
            return now < line.expiry && line.reason == reason && line.peer.same_host(peer);
        });
        Line& oldest = *std::ranges::min_element(lines_, {}, &Line::expiry);
        if (repeated || now < oldest.expiry) {
            ++unreported_;
            return;
        }
        oldest = {peer, reason, now + period};
        if (unreported_ == 0) return log::warn("refused {}: {}", peer, reason);
        log::warn("refused {}: {} (and {} others since the last such line)", peer, reason,
                  unreported_);
        unreported_ = 0;
    }

private:
    static constexpr Duration period = 10s;

    struct Line {
        os::Address peer;
        const char* reason = nullptr;
        Time expiry;
    };

    std::array<Line, 4> lines_;
    std::size_t unreported_ = 0;
};

} // namespace dapple
