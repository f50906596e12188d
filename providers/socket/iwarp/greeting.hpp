#pragma once

#include "providers/socket/iwarp/stream.hpp"

namespace dapple {

/// A stream's first FPDU each way: the RTR, and two Dapple peers recognising each other. It then
/// reports ESTABLISHED, or leaves that to a `PathChange`. docs/protocol.md shows the exchange.
class Greeting final : public Prelude {
public:
    Greeting(Stream& stream, const Terms& terms, Bytes private_data);

    bool intercept(const ddp::Header& header, Bytes payload) override;
    void release() noexcept override;

private:
    bool is_initiator() const { return terms_.role == Terms::Role::initiator; }

    void start();
    void on_timer() noexcept;
    void nudge();
    bool first_from_initiator(const ddp::Header& header, Bytes payload);
    bool first_from_responder(const ddp::Header& header);
    void find_moves();
    void agree_on_moves(std::uint32_t peers);
    std::uint32_t announced_moves() const;
    void establish();

    Stream& stream_;
    Terms terms_;
    std::vector<std::byte> private_data_;
    Task start_;
    Timer timer_; // the initiator's nudges, or the responder's patience
    Duration next_nudge_;
    bool established_ = false;
    std::vector<Mover*> movers_; // those that this end proposes, and then that both agree on
};

} // namespace dapple
