#pragma once

#include "udapl/os/clock.hpp"
#include "udapl/os/socket.hpp"

namespace dapple {

/// The socket of one connection: our own, or a duplicate of the program's.
///
/// Closing a duplicate does not end the connection while the program keeps its copy. So once it has
/// been claimed it is shut down as well, unless it is given back.
class TcpSocket : public os::Socket {
public:
    TcpSocket() = default;
    explicit TcpSocket(os::Socket socket) : Socket(std::move(socket)) {}
    static TcpSocket convert(int descriptor);

    TcpSocket(TcpSocket&&) noexcept = default;
    /// Only to a closed one.
    TcpSocket& operator=(TcpSocket&&) noexcept = default;
    ~TcpSocket() { close(); }

    bool converted() const { return converted_; }
    void claim() noexcept { claimed_ = true; }
    /// Closes, leaving the program's copy as it was.
    void give_back() noexcept;
    void close() noexcept;

    /// Sets the options of an RDMA connection. From here on a close is a reset, so that a peer that
    /// is not reading still learns of this process's death.
    void enter_rdma_mode(std::chrono::seconds peer_timeout, bool within_host) noexcept;
    /// Makes a close deliver what has been sent.
    void close_gently() noexcept;

private:
    bool converted_ = false;
    bool claimed_ = false;
    int programs_low_water_mark_ = 0;
};

/// Tells a peer's kernel that is silent from one that only keeps its window closed. Keep-alives
/// cover an idle connection; this covers one with output pending.
class Liveness {
public:
    enum class Verdict { idle, waiting, silent };

    static Duration interval(std::chrono::seconds peer_timeout) {
        return Duration(peer_timeout) / 20;
    }
    /// To be called at each `interval` from the first output on, until it says `idle`.
    Verdict check(const os::Socket& socket, std::chrono::seconds peer_timeout);

private:
    std::uint32_t segments_heard_ = 0;
    int unanswered_checks_ = 0;
};

} // namespace dapple
