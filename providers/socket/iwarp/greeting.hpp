#pragma once

#include "providers/socket/codec/note.hpp"
#include "providers/socket/iwarp/stream.hpp"

namespace dapple {

/// A stream's first messages: the RTR, two Dapple peers finding each other, and their attempt to
/// move to a better path. It reports ESTABLISHED, and leaves when it has nothing more to wait for.
/// docs/protocol.md shows the exchange.
class Greeting final : public MoveObserver, public Retirable, public Listed<Greeting> {
public:
    Greeting(Stream& stream, const Terms& terms, Bytes private_data);

    /// Sees each segment first, and says whether it has dealt with it. It throws `Violation`.
    [[gnu::noinline]] bool intercept(const ddp::Header& header, Bytes payload);
    void release() noexcept;

private:
    enum class Phase {
        starting,    ///< the first step waits for a fresh stack
        first_fpdu,  ///< nothing has come from the peer yet
        negotiating, ///< a move was chosen, and a verdict is still to come
        settled,
    };

    bool is_initiator() const { return terms_.role == Terms::Role::initiator; }

    void start();
    void on_timer() noexcept;
    void nudge();
    bool first_from_initiator(const ddp::Header& header, Bytes payload);
    bool first_from_responder(const ddp::Header& header);
    std::uint32_t possible_moves() const;
    Mover* best_mover(std::uint32_t moves) const;

    void negotiate(const Note& note, Bytes payload);
    void call_next_to_offer() noexcept;
    void close_offer() noexcept;
    void on_move_timer() noexcept;
    void make_offer();
    void follow_offer(Bytes offer);
    template <class Begin>
    bool begin_move(const Begin& begin);
    void move_settled(bool ready) noexcept override;
    void give_verdict(bool ready);
    void commit();

    void send(const Note& note, Bytes payload = {});
    void establish();
    void settle();

    Stream& stream_;
    Services& services_;
    Terms terms_;
    std::vector<std::byte> private_data_;
    Phase phase_ = Phase::starting;
    Timer timer_;
    Duration next_nudge_;
    bool established_ = false;

    Mover* mover_ = nullptr;
    Held<Move> move_;
    Timer move_timer_;
    bool offer_open_ = false;
    bool ready_ = false;
    bool peer_ready_ = false;
};

} // namespace dapple
