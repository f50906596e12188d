#pragma once

#include "providers/socket/iwarp/receiver.hpp"
#include "udapl/progress/sources.hpp"

namespace dapple {

/// Times the Send that waits for a receive, and warns of the first that waits suspiciously long.
/// While one Send follows another it looks only now and then, and reads no clock for each.
class WaitingSend : Pinned {
public:
    WaitingSend(Strand& strand, const Receiver& receiver, const os::Address& peer)
        : receiver_(receiver), peer_(peer), timer_(strand, [this] { look(); }) {}

    void check() noexcept {
        if (receiver_.has_waiting() && !timer_.running()) [[unlikely]]
            look();
    }
    void stop() noexcept { timer_.stop(); }
    /// Up to a second too low. Nothing if no Send waits.
    std::optional<Duration> age() const noexcept;

private:
    [[gnu::noinline]] void look() noexcept;

    const Receiver& receiver_;
    const os::Address& peer_;
    Timer timer_;
    std::optional<std::uint32_t> seen_; // how many Sends came before the one that was last seen
    Time since_;
    bool warned_ = false;
};

/// A Send with no receive holds up all behind it, and a program may post that receive only once a
/// later Write has completed. This notices such a stall, and ends it: the target places the Writes
/// ahead of the Send, or where it cannot, the writer completes them as sent.
class StallTimer : Pinned {
public:
    StallTimer(Strand& strand, Sender& sender, Receiver& receiver, const os::Address& peer,
               std::function<void()> on_expiry)
        : sender_(sender),
          receiver_(receiver),
          peer_(peer),
          timer_(strand, std::move(on_expiry)),
          waiting_send_(strand, receiver, peer) {}

    /// Whether the peer may leave our Writes unread or unconfirmed behind a Send.
    bool peer_may_stall = false;

    /// Call it whenever the stream has moved.
    void check() noexcept {
        if (is_stalled() && !timer_.running()) start();
        waiting_send_.check();
    }
    void stop() noexcept {
        timer_.stop();
        waiting_send_.stop();
    }
    const WaitingSend& waiting_send() const { return waiting_send_; }
    /// Call it on expiry. It throws `Violation`.
    void end_stall();
    void do_without_proof();

private:
    bool writer_is_stalled() const {
        const SentWrites& writes = sender_.writes;
        return writes.is_awaited() && (writes.proof() == Proof::undecided || receiver_.is_full() ||
                                       (peer_may_stall && sender_.has_sent_sends()));
    }
    bool target_is_stalled() const {
        return receiver_.has_waiting() && receiver_.writes.placed < receiver_.writes.asked;
    }
    bool is_stalled() const { return writer_is_stalled() || target_is_stalled(); }
    std::uint64_t progress() const { return sender_.writes.placed() + receiver_.sends_delivered(); }
    void start() noexcept;

    Sender& sender_;
    Receiver& receiver_;
    const os::Address& peer_;
    Timer timer_;
    WaitingSend waiting_send_;
    std::uint64_t progress_at_start_ = 0;
    bool has_overtaken_ = false;
    unsigned stalls_ = 0; // of the writer
};

} // namespace dapple
