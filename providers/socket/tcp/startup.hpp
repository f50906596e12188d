// MPA's start-up, as both roles go through it.
#pragma once

#include "providers/socket/codec/mpa.hpp"
#include "providers/socket/iwarp/stream.hpp"
#include "providers/socket/tcp/tcp_socket.hpp"

#include <array>

namespace dapple {

/// A Reply that rejects with these words is a Dapple provider's refusal and not its consumer's.
/// A bare close would look like a peer that knows only revision 1.
constexpr mpa::Enhancement provider_refusal{.ird = 0, .ord = mpa::unnegotiated - 1};
/// The private data of such a Reply, if the cause is that the Request came without the key.
constexpr std::array key_needed{std::byte{1}};

/// Inside TLS every record is checked already.
inline bool wants_crc(const Settings& settings) {
    return settings.crc && !settings.keyed();
}

/// Makes the stream that follows `request` and `reply`. A responder gives the Reply's bytes, which
/// are sent last. If this throws, `socket` is as it was; otherwise the stream has it.
Held<Channel> make_stream(Services& services, ChannelUser& user, TcpSocket& socket,
                          const Route& route, const mpa::Frame& request, const mpa::Frame& reply,
                          Bytes reply_to_send = {});

/// Sends some bytes, then reads one start-up frame and not a byte more. With a key, the frames
/// travel inside TLS: an initiator shakes hands first, and a responder after its bytes, which stay
/// plain.
class FrameExchange : Pinned {
public:
    enum class Outcome {
        frame,
        keyless, ///< a Request came outside TLS, and may only be refused
        wrong_key,
        malformed,
        closed,
    };

    /// `done` is called once, never from the constructor, and may destroy the exchange. An
    /// initiator offers the key at index `key`.
    FrameExchange(Services& services, TcpSocket& socket, std::vector<std::byte> output,
                  mpa::FrameType expected, std::function<void(Outcome)> done, std::size_t key = 0);

    std::size_t sent() const { return sent_; }
    bool sent_any() const { return sent_ > 0 || (socket_.tls() && socket_.tls()->sent_any()); }
    bool sent_all() const { return sent_ == output_.size(); }
    bool received_any() const {
        return !input_.empty() || (socket_.tls() && socket_.tls()->received_any());
    }
    /// The errno behind `closed`, or 0.
    int error() const { return error_; }
    /// Why no frame came, for the log. It is a constant.
    const char* explain(Outcome outcome) const;
    std::vector<std::byte> take_frame() { return std::move(input_); }

private:
    enum class Stage { before_tls, handshake, frames };

    bool is_initiator() const { return expected_ == mpa::FrameType::reply; }
    void on_ready() noexcept;
    std::optional<Outcome> advance();
    void begin_handshake(std::unique_ptr<tls::Session> session);
    std::optional<Outcome> shake_hands();
    void send() noexcept;
    std::optional<Outcome> receive();

    Services& services_;
    TcpSocket& socket_;
    Stage stage_;
    std::size_t key_;
    std::vector<std::byte> output_;
    std::size_t sent_ = 0;
    mpa::FrameType expected_;
    std::vector<std::byte> input_;
    int error_ = 0;
    std::function<void(Outcome)> done_;
    Watch watch_;
};

} // namespace dapple
