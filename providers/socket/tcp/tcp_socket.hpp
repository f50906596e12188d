#pragma once

#include "providers/socket/tls/tls_stream.hpp"
#include "udapl/os/clock.hpp"
#include "udapl/os/socket.hpp"

#include <algorithm>
#include <array>
#include <memory>
#include <optional>

namespace dapple {

/// The socket of one connection, our own or a duplicate of the program's, and the byte stream on
/// it: plain, or inside TLS.
///
/// Closing a duplicate does not end the connection while the program keeps its copy. So once it has
/// been claimed it is shut down as well, unless it is given back.
class TcpSocket : public os::Socket {
public:
    TcpSocket() = default;
    explicit TcpSocket(os::Socket socket) : Socket(std::move(socket)) {}
    /// Refuses a socket that another conversion has.
    static TcpSocket convert(int descriptor);

    TcpSocket(TcpSocket&&) noexcept = default;
    /// Only to a closed one.
    TcpSocket& operator=(TcpSocket&&) noexcept = default;
    ~TcpSocket() { close(); }

    bool converted() const { return converted_; }
    /// Whether input was waiting when the program handed the socket over.
    bool came_with_input() const { return came_with_input_; }
    void claim() noexcept { claimed_ = true; }
    /// Closes, leaving the program's copy as it was.
    void give_back() noexcept;
    void close() noexcept;

    /// From here on, the stream runs inside TLS.
    void encrypt(std::unique_ptr<tls::TlsStream> stream) noexcept { tls_ = std::move(stream); }
    /// Null for a plain stream.
    tls::TlsStream* tls() const { return tls_.get(); }

    os::Transfer send(Bytes bytes) noexcept {
        return tls_ ? tls_->send(*this, one_piece(bytes)) : Socket::send(bytes);
    }
    os::Transfer send(std::span<const iovec> pieces) noexcept {
        return tls_ ? tls_->send(*this, pieces) : Socket::send(pieces);
    }
    os::Transfer receive(MutableBytes space) noexcept {
        return tls_ ? tls_->receive(*this, one_piece(space)) : Socket::receive(space);
    }
    os::Transfer receive(std::span<const iovec> pieces) noexcept {
        return tls_ ? tls_->receive(*this, pieces) : Socket::receive(pieces);
    }
    /// Some of what `send` took needs another `send`, if only of nothing, once there is room.
    bool holds_output() const { return tls_ && tls_->holds_output(); }
    /// `receive` has something to report, although the descriptor may not be readable.
    bool holds_input() const { return tls_ && tls_->holds_input(); }
    void end_output() noexcept;

    /// Makes the kernel end an idle connection, but only in an outage longer than `peer_timeout`.
    void keep_alive(std::chrono::seconds peer_timeout) noexcept;
    /// The same for one whose start-up frame goes unacknowledged, until `enter_rdma_mode`.
    void limit_retransmission(std::chrono::seconds peer_timeout) noexcept;
    /// Sets the options of an RDMA connection. From here on a close is a reset, so that a peer that
    /// is not reading still learns of this process's death.
    void enter_rdma_mode(std::chrono::seconds peer_timeout, bool within_host) noexcept;
    /// Makes a close deliver what has been sent.
    void close_gently() noexcept;

private:
    static std::array<iovec, 1> one_piece(Bytes bytes) {
        return {{{const_cast<std::byte*>(bytes.data()), bytes.size()}}};
    }

    std::unique_ptr<tls::TlsStream> tls_;
    bool converted_ = false;
    bool claimed_ = false;
    bool came_with_input_ = false;
    ino_t inode_ = 0; // of a converted one
    int programs_low_water_mark_ = 0;
};

/// Tells a peer's kernel that is silent from one that only keeps its window closed. Keep-alives
/// cover an idle connection; this covers one with output pending.
///
/// Silence alone does not show that an outage goes on, since TCP asks ever more rarely. The peer is
/// given up when it has not answered a *question*, a retransmission or a probe, that was sent
/// `peer_timeout` after the first unanswered one.
class Liveness {
public:
    enum class Verdict { idle, waiting, silent };

    static Duration interval(std::chrono::seconds peer_timeout) {
        return std::min<Duration>(Duration(peer_timeout) / 20, 2s);
    }
    /// To be called at each `interval` from the first output on, until it says `idle`.
    Verdict check(os::Socket& socket, std::chrono::seconds peer_timeout);

private:
    struct Outage {
        Time start;                   // it began no later than this
        Time deadline;                // for an answer
        std::optional<int> questions; // how many had been sent when it outlasted `peer_timeout`
    };

    std::optional<Outage> outage_;
    std::optional<int> retransmits_; // at the last check; empty while the connection is idle
};

} // namespace dapple
