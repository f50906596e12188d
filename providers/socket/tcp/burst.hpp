#pragma once

#include "udapl/os/clock.hpp"

#include <cstdint>
#include <utility>

namespace dapple {

/// Decides which posts wait for company. A system call costs far more than a short message, but a
/// program may be about to wait for an answer without a call, and then only a timer sends what is
/// held. Lone posts read no clock.
template <class SomeClock = Clock>
class Burst {
public:
    /// So many posts in a row leave one by one. Only a longer run is merged.
    static constexpr unsigned lone_posts = 4;
    static constexpr Duration gap = 10us;
    /// Added to a gap for the time that the post's own payload takes.
    static constexpr Duration time_per_byte = 1ns;
    /// A stream pauses for acknowledgements. If it goes on this soon after a run of so many posts,
    /// it is merged from its first.
    static constexpr unsigned stream_posts = 12;
    static constexpr Duration stream_gap = 100us;
    /// MPI cuts a message into a run of posts, and then polls. After a run of so many that did not
    /// wait for the timer, all runs are merged from their first for this long, or until one does.
    static constexpr unsigned posts_for_trust = 6;
    static constexpr Duration trust = 1ms;

    void note_message(Duration::rep size) { longest_ = std::max(longest_, size); }
    void note_input() { interrupted_ = true; }
    /// Before output leaves, for whatever reason.
    void note_flush() {
        if (!std::exchange(holding_, false)) return;
        if (SomeClock::now() - last_post_ >= gap + longest_ * time_per_byte) {
            trusted_until_ = at_once;
        } else if (posts_ >= posts_for_trust) {
            trusted_until_ = last_post_ + trust;
        }
    }

    /// At the end of a post: calls `flush`, or else says that the output is to be held. A change in
    /// `passes` means that the program has polled or waited.
    bool holds(std::uint64_t passes, const auto& flush) {
        Time deadline = last_post_ + gap;
        if (std::exchange(passes_, passes) != passes || interrupted_) {
            deadline = std::max(trusted_until_,
                                posts_ >= stream_posts ? last_post_ + stream_gap : at_once);
            posts_ = deadline == at_once ? 0 : lone_posts;
            interrupted_ = false;
        }
        deadline += std::exchange(longest_, 0) * time_per_byte;
        if (++posts_ > lone_posts) {
            last_post_ = SomeClock::now();
            if (last_post_ < deadline) return holding_ = true;
            posts_ = 1;
            holding_ = false;
            trusted_until_ = at_once;
        }
        flush();
        if (posts_ == lone_posts) last_post_ = SomeClock::now();
        return false;
    }

private:
    unsigned posts_ = 0; // in this run
    bool interrupted_ = false;
    bool holding_ = false;
    std::uint64_t passes_ = 0;
    Duration::rep longest_ = 0; // of this post's messages
    Time last_post_;
    Time trusted_until_ = at_once;
};

} // namespace dapple
