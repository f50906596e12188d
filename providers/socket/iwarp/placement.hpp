// How a writer learns that its Writes are in the peer's memory. Both ends count the Writes that
// are not empty, from the start of the stream. docs/protocol.md, "Acknowledgements", has the rules.
#pragma once

#include "providers/socket/codec/control.hpp"

#include <algorithm>

namespace dapple {

/// What shows that a Write has been placed.
enum class Proof {
    none,           ///< it completes once it is sent
    undecided,      ///< the peer has yet to show whether it is Dapple, and may not serve Reads
    empty_read,     ///< the answer to a later Read
    acknowledgement ///< the peer's count
};

/// The writer's counts.
class SentWrites {
public:
    Proof proof() const { return proof_; }
    void rely_on(Proof proof) {
        proof_ = proof;
        asked_ = placed_;
        if (proof == Proof::none) confirm(sent_);
    }

    std::uint64_t sent() const { return sent_; }
    std::uint64_t placed() const { return placed_; }
    void count() {
        ++sent_;
        if (proof_ == Proof::none) confirm(sent_);
    }

    /// A completion waits for all that has been sent.
    void await() { awaited_ = sent_; }
    bool is_awaited() const { return awaited_ > placed_; }
    /// A message has left whose answer will cover all that has been sent.
    void ask() { asked_ = sent_; }
    bool all_asked_for() const { return asked_ == sent_; }
    bool must_ask() const { return awaited_ > asked_; }

    /// Gives up on the proof for all that has been sent.
    void presume() {
        confirm(sent_);
        presuming_ = true;
    }
    /// No proof has come since then.
    bool is_presuming() const { return presuming_; }

    void confirm(std::uint64_t count) {
        presuming_ = false;
        placed_ = std::max(placed_, count);
        asked_ = std::max(asked_, count);
    }
    /// A count of more than was sent confirms nothing.
    void confirm(Acknowledgement acknowledgement) {
        const std::uint64_t behind = (sent_ - acknowledgement.placed) % Acknowledgement::modulus;
        if (behind <= sent_) confirm(sent_ - behind);
    }

private:
    Proof proof_ = Proof::none;
    bool presuming_ = false;
    std::uint64_t sent_ = 0;
    std::uint64_t awaited_ = 0;
    std::uint64_t asked_ = 0;
    std::uint64_t placed_ = 0;
};

/// The target's counts.
struct ReceivedWrites {
    bool must_acknowledge() const { return acknowledged < std::min(asked, placed); }

    std::uint64_t arrived = 0;
    std::uint64_t asked = 0;
    std::uint64_t placed = 0;
    std::uint64_t acknowledged = 0;
};

} // namespace dapple
