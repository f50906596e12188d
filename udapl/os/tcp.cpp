#include "udapl/os/tcp.hpp"

#include "udapl/os/linux.hpp"

#include <linux/tcp.h>
#include <algorithm>

namespace dapple::os::tcp {

void bind_without_port(Socket& socket, const Address& address) {
    socket.set_option(IPPROTO_IP, kernel::ip_bind_address_no_port, 1);
    socket.bind(address);
}

void send_at_once(Socket& socket) noexcept {
    socket.set_option(IPPROTO_TCP, TCP_NODELAY, 1);
}

void uncork(Socket& socket) noexcept {
    socket.set_option(IPPROTO_TCP, TCP_CORK, 0);
}

void use_plain_congestion_control(Socket& socket) noexcept {
    socket.set_option(IPPROTO_TCP, TCP_CONGESTION, "reno");
}

void keep_alive(Socket& socket, std::chrono::seconds idle, std::chrono::seconds interval,
                int probes) noexcept {
    socket.set_option(IPPROTO_TCP, TCP_KEEPIDLE, static_cast<int>(idle.count()));
    socket.set_option(IPPROTO_TCP, TCP_KEEPINTVL, static_cast<int>(interval.count()));
    socket.set_option(IPPROTO_TCP, TCP_KEEPCNT, probes);
    socket.set_option(SOL_SOCKET, SO_KEEPALIVE, 1);
}

void set_user_timeout(Socket& socket, std::chrono::milliseconds limit) noexcept {
    socket.set_option(IPPROTO_TCP, TCP_USER_TIMEOUT, static_cast<int>(limit.count()));
}

void limit_back_off(Socket& socket, std::chrono::milliseconds limit) noexcept {
    socket.set_option(IPPROTO_TCP, kernel::tcp_rto_max_ms, static_cast<int>(limit.count()));
}

int max_segment_size(const Socket& socket) noexcept {
    return socket.option(IPPROTO_TCP, TCP_MAXSEG);
}

/// It reads only those fields that Linux 3.10 has.
Status status(const Socket& socket) noexcept {
    const auto info = socket.option<tcp_info>(IPPROTO_TCP, TCP_INFO);
    return {std::chrono::milliseconds(std::min(info.tcpi_last_ack_recv, info.tcpi_last_data_recv)),
            info.tcpi_unacked > 0, info.tcpi_retransmits, info.tcpi_probes};
}

} // namespace dapple::os::tcp
