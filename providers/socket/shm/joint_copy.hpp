// A long payload crosses with one copy, which both processes share in. The writer lends its source
// and puts a record in the ring. The reader checks it as it would any segment and lends the sink.
// It then pulls parts from the front, while the writer, if it is about, pushes parts from the back.
//
// Whatever goes wrong, the reader answers that it took nothing, and the ring carries the message.
#pragma once

#include "providers/socket/iwarp/link.hpp"
#include "providers/socket/shm/loan.hpp"

namespace dapple::shm {

/// The writer's half.
class Giver {
public:
    Giver(Neighbour& reader, Loans& own, Loans& its)
        : source(own.source, reader), reader_(reader), its_(its) {}

    /// What to lend of `message` next; nothing if the ring should carry it.
    Bytes next_piece(const Outbound& message) const;
    void lend(const Outbound& message, Bytes piece) noexcept;
    /// Passes over what the reader took. Call it before more of any message is sent.
    void advance(Outbound& message) noexcept;

    bool awaits_answer() const { return awaits_; }
    /// Whether `work` would do something.
    bool has_work() const;
    /// Pushes parts, or takes the answer. Says whether it pushed any, for the reader to be woken.
    bool work() noexcept;

    Loan source;

private:
    bool may_help() const;

    Neighbour& reader_;
    Loans& its_;
    std::uint32_t offers_ = 0;
    bool awaits_ = false;
    const Outbound* message_ = nullptr; // from the offer until `advance`
    std::size_t lent_ = 0;
    std::size_t taken_ = 0;
};

/// The reader's half.
class Taker {
public:
    Taker(Neighbour& writer, Loans& own, Loans& its)
        : sink(own.sink, writer), writer_(writer), own_(own), its_(its) {}

    bool is_busy() const { return busy_; }
    /// Starts on an offer. `place` is where its first bytes belong, or nothing.
    void begin(MutableBytes place) noexcept;
    /// Pulls the parts that are left. Once the writer has finished its own, it answers the offer,
    /// and returns what has been placed.
    std::optional<Bytes> work(bool writer_gone) noexcept;
    bool awaits_writer() const;

    Loan sink;

private:
    Neighbour& writer_;
    Loans& own_;
    Loans& its_;
    std::uint32_t answers_ = 0;
    bool busy_ = false;
    std::uint32_t pulled_ = 0;
};

} // namespace dapple::shm
