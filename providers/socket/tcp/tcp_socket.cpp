#include "providers/socket/tcp/tcp_socket.hpp"

#include <linux/tcp.h>

namespace dapple {
namespace {

/// TCP_RTO_MAX_MS, from Linux 6.15. Without it, probes of a closed window slow to one in 2 minutes.
constexpr int max_retransmission_timeout = 44;

} // namespace

TcpSocket TcpSocket::convert(int descriptor) {
    TcpSocket socket(duplicate_tcp(descriptor));
    socket.converted_ = true;
    // It is the one option that would keep a short frame from waking us.
    socket.programs_low_water_mark_ = socket.option(SOL_SOCKET, SO_RCVLOWAT);
    socket.set_option(SOL_SOCKET, SO_RCVLOWAT, 1);
    return socket;
}

void TcpSocket::give_back() noexcept {
    claimed_ = false;
    close();
}

void TcpSocket::close() noexcept {
    if (!*this) return;
    if (converted_ && claimed_) shut_down(SHUT_RDWR);
    if (converted_) set_option(SOL_SOCKET, SO_RCVLOWAT, programs_low_water_mark_);
    Socket::operator=(Socket());
}

void TcpSocket::enter_rdma_mode(std::chrono::seconds peer_timeout, bool within_host) noexcept {
    set_option(IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(SOL_SOCKET, SO_LINGER, linger{.l_onoff = 1, .l_linger = 0});
    if (converted_) {
        set_option(IPPROTO_TCP, TCP_CORK, 0);
        set_option(IPPROTO_TCP, TCP_USER_TIMEOUT, 0);
    }

    // Within one host nothing is congested, and BBR's pacing and modelling only cost time.
    if (within_host) set_option(IPPROTO_TCP, TCP_CONGESTION, "reno");

    // The kernel's timers may run an eighth late, so aim that much early.
    const int limit = static_cast<int>(peer_timeout.count()) * 7 / 8;
    const int idle = std::max(limit / 3, 1);
    const int interval = std::max(limit / 12, 1);
    set_option(IPPROTO_TCP, TCP_KEEPIDLE, idle);
    set_option(IPPROTO_TCP, TCP_KEEPINTVL, interval);
    set_option(IPPROTO_TCP, TCP_KEEPCNT, std::max((limit - idle) / interval, 1));
    set_option(SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(IPPROTO_TCP, max_retransmission_timeout, std::min(idle, 120) * 1000);
}

void TcpSocket::close_gently() noexcept {
    set_option(SOL_SOCKET, SO_LINGER, linger{});
}

Liveness::Verdict Liveness::check(const os::Socket& socket, std::chrono::seconds peer_timeout) {
    const auto info = socket.option<tcp_info>(IPPROTO_TCP, TCP_INFO);
    if (std::exchange(segments_heard_, info.tcpi_segs_in) != info.tcpi_segs_in) {
        unanswered_checks_ = 0;
    }
    if (info.tcpi_unacked == 0 && info.tcpi_notsent_bytes == 0) {
        unanswered_checks_ = 0;
        return Verdict::idle;
    }
    // Between two probes of a closed window nothing is asked, so silence means nothing.
    if (info.tcpi_unacked > 0 || info.tcpi_probes > 0) ++unanswered_checks_;
    // The silence may have begun before the output did, which stops the keep-alives.
    const std::chrono::milliseconds silence(
        std::min(info.tcpi_last_ack_recv, info.tcpi_last_data_recv));
    const bool silent = silence + 2 * interval(peer_timeout) >= peer_timeout;
    return silent && unanswered_checks_ >= 2 ? Verdict::silent : Verdict::waiting;
}

} // namespace dapple
