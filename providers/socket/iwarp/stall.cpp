#include "providers/socket/iwarp/stall.hpp"

#include "udapl/os/log.hpp"

namespace dapple {
namespace {

constexpr Duration stall_time = 1s;
/// For a program that has shown the habit, and would otherwise crawl.
constexpr Duration repeated_stall_time = 1ms;

} // namespace

void StallTimer::start() noexcept {
    progress_at_start_ = progress();
    timer_.start(has_overtaken_ && !writer_is_stalled() ? repeated_stall_time : stall_time);
}

void StallTimer::end_stall() {
    if (progress() != progress_at_start_) return;
    if (target_is_stalled()) {
        if (!std::exchange(has_overtaken_, true)) {
            log::warn("a Send from {} has no receive; placing the Writes behind it first", peer_);
        }
        return receiver_.place_waiting_writes();
    }
    if (!writer_is_stalled()) return;
    SentWrites& writes = sender_.writes;
    if (writes.proof() == Proof::undecided) return do_without_proof();
    if (!std::exchange(has_given_up_, true)) {
        log::warn(
            "Writes to {} are held up, probably by a Send that has no receive; completing them "
            "before they are placed, as write_completion=sent would do without the wait",
            peer_);
    }
    writes.confirm(writes.sent());
}

void StallTimer::do_without_proof() {
    log::info("{} has agreed to no Reads, so Writes complete once they are sent", peer_);
    sender_.writes.rely_on(Proof::none);
}

} // namespace dapple
