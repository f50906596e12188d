#pragma once

#include "providers/socket/iwarp/stream.hpp"

namespace dapple {

/// Two Dapple peers' attempt to take their connection to a better path. It ends with ESTABLISHED,
/// there or on the stream. docs/protocol.md shows the exchange.
class PathChange final : public Prelude, public Listed<PathChange>, MoveObserver {
public:
    PathChange(Stream& stream, Mover& mover, Terms::Role role, Bytes private_data);

    bool intercept(const ddp::Header& header, Bytes payload) override;
    void release() noexcept override;

private:
    void call_next_to_offer() noexcept;
    void close_offer() noexcept;
    void make_offer();
    void on_move_timer();
    template <class Begin>
    bool begin_move(const Begin& begin);
    void move_settled(bool ready) noexcept override;
    void give_verdict(bool ready);
    void commit();
    void remain_on_stream();

    Stream& stream_;
    Services& services_;
    Mover& mover_;
    Terms::Role role_;
    std::vector<std::byte> private_data_;
    Held<Move> move_;
    Task offering_;
    Timer move_timer_;
    Timer silence_timer_;
    bool offer_open_ = false;
    bool ready_ = false;
    bool peer_ready_ = false;
};

} // namespace dapple
