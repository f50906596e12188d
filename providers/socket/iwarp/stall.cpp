#include "providers/socket/iwarp/stall.hpp"

#include "udapl/os/log.hpp"

namespace dapple {
namespace {

constexpr Duration stall_time = 1s;
/// For a program that has shown the habit, and would otherwise crawl.
constexpr Duration repeated_stall_time = 1ms;
/// An older peer cannot place Writes first, so towards one the habit ends all waiting.
constexpr unsigned max_stalls = 3;
constexpr Duration time_between_looks = 1s;

} // namespace

std::optional<Duration> WaitingSend::age() const noexcept {
    if (!receiver_.has_waiting()) return std::nullopt;
    return seen_ == receiver_.sends_delivered() ? Clock::now() - since_ : Duration::zero();
}

void WaitingSend::look() noexcept {
    if (!receiver_.has_waiting()) return;
    if (seen_ != receiver_.sends_delivered()) {
        seen_ = receiver_.sends_delivered();
        since_ = Clock::now();
    } else if (warned_) {
        return;
    } else if (age() >= suspicious_wait) {
        warned_ = true;
        return log::warn(
            "a Send from {} has waited {} s for a Receive; all that follows it on the connection "
            "waits too, until this program posts one",
            peer_, suspicious_wait.count());
    }
    timer_.start(time_between_looks);
}

void StallTimer::start() noexcept {
    progress_at_start_ = progress();
    const bool repeated = writer_is_stalled() ? sender_.writes.is_presuming() : has_overtaken_;
    timer_.start(repeated ? repeated_stall_time : stall_time);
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
    if (!writes.is_presuming() && ++stalls_ == 1) {
        log::warn(
            "Writes to {} are held up, probably by a Send that has no receive; completing them "
            "before they are placed, as write_completion=sent would do without the wait",
            peer_);
    }
    writes.presume();
    if (stalls_ >= max_stalls && writes.proof() == Proof::empty_read) writes.rely_on(Proof::none);
}

void StallTimer::do_without_proof() {
    log::info("{} has agreed to no Reads, so Writes complete once they are sent", peer_);
    sender_.writes.rely_on(Proof::none);
}

} // namespace dapple
