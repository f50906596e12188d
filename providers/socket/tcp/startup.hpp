// MPA's start-up, as both roles go through it.
#pragma once

#include "providers/socket/codec/mpa.hpp"
#include "providers/socket/iwarp/stream.hpp"
#include "providers/socket/tcp/tcp_socket.hpp"

namespace dapple {

/// A Reply that rejects with these words, and no private data, is a Dapple provider's refusal and
/// not its consumer's. A bare close would look like a peer that knows only revision 1.
constexpr mpa::Enhancement provider_refusal{.ird = 0, .ord = mpa::unnegotiated - 1};

/// Makes the stream that follows `request` and `reply`. A responder gives the Reply's bytes, which
/// are sent last. If this throws, `socket` is as it was; otherwise the stream has it.
Held<Channel> make_stream(Services& services, ChannelUser& user, TcpSocket& socket,
                          const Route& route, const mpa::Frame& request, const mpa::Frame& reply,
                          Bytes reply_to_send = {});

/// Sends some bytes, then reads one start-up frame and not a byte more.
class FrameExchange : Pinned {
public:
    enum class Outcome { frame, malformed, closed };

    /// `done` is called once, never from the constructor, and may destroy the exchange.
    FrameExchange(Strand& strand, TcpSocket& socket, std::vector<std::byte> output,
                  mpa::FrameType expected, std::function<void(Outcome)> done);

    std::size_t sent() const { return sent_; }
    bool sent_any() const { return sent_ > 0; }
    bool sent_all() const { return sent_ == output_.size(); }
    bool received_any() const { return !input_.empty(); }
    /// The errno behind `closed`, or 0.
    int error() const { return error_; }
    /// Why no frame came, for the log.
    const char* explain(Outcome outcome) const;
    std::vector<std::byte> take_frame() { return std::move(input_); }

private:
    void send() noexcept;
    void on_ready() noexcept;
    std::optional<Outcome> receive() noexcept;

    TcpSocket& socket_;
    std::vector<std::byte> output_;
    std::size_t sent_ = 0;
    mpa::FrameType expected_;
    std::vector<std::byte> input_;
    int error_ = 0;
    std::function<void(Outcome)> done_;
    Watch watch_;
};

} // namespace dapple
