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
    std::uint32_t possible_moves() const;
    Mover* best_mover(std::uint32_t moves) const;
    void establish();

    Stream& stream_;
    Terms terms_;
    std::vector<std::byte> private_data_;
    Task start_;
    Timer timer_; // the initiator's nudges, or the responder's patience
    Duration next_nudge_;
    bool established_ = false;
    Mover* mover_ = nullptr; // the one that both have chosen
};

} // namespace dapple
