#pragma once

#include "providers/socket/iwarp/stream.hpp"

namespace dapple {

/// Two Dapple peers' attempts to take their connection to a better path, one move after another. It
/// ends with ESTABLISHED, there or on the stream. docs/protocol.md shows the exchange.
class PathChange final : public Prelude, public Listed<PathChange>, MoveObserver {
public:
    /// Both peers have the same `movers`, the best first.
    PathChange(Stream& stream, std::vector<Mover*> movers, const Terms& terms, Bytes private_data);

    /// Establishes the connection where it is, or ends it if the settings forbid that.
    static void stay_on_tcp(Stream& stream, const Terms& terms, Bytes private_data);

    bool intercept(const ddp::Header& header, Bytes payload) override;
    void release() noexcept override;

private:
    bool is_responder() const { return terms_.role == Terms::Role::responder; }
    Mover& mover() const { return *movers_[turn_]; }

    void begin_turn() noexcept;
    void end_turn() noexcept;
    void call_next_to_offer() noexcept;
    void close_offer() noexcept;
    void make_offer();
    void take_offer(Bytes offer);
    void on_move_timer();
    template <class Begin>
    bool begin_move(const Begin& begin);
    void move_settled(bool ready) noexcept override;
    void fail_move(const char* why);
    void decline(const char* why);
    void commit();
    void pass_over(const char* why);

    Stream& stream_;
    Services& services_;
    std::vector<Mover*> movers_;
    Terms terms_;
    std::vector<std::byte> private_data_;
    std::uint32_t turn_ = 0;          // how many moves have been declined
    Trouble trouble_ = Trouble::none; // of the last move that had any
    Held<Move> move_;
    Task offering_;
    Timer move_timer_;
    Timer silence_timer_;
    bool offer_open_ = false;
    bool ready_ = false;
    bool peer_ready_ = false;
};

} // namespace dapple
