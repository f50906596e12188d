#include "udapl/os/tcp.hpp"

#include "udapl/os/linux.hpp"

#include <linux/tcp.h>
#include <algorithm>
#include <array>
#include <cstring>
#include <optional>

namespace dapple::os::tcp {
namespace {

/// It reads only those fields that Linux 3.10 has.
Status status_of(const tcp_info& info) {
    return {std::chrono::milliseconds(std::min(info.tcpi_last_ack_recv, info.tcpi_last_data_recv)),
            info.tcpi_unacked > 0,
            info.tcpi_retransmits,
            info.tcpi_probes,
            std::chrono::microseconds(info.tcpi_rtt),
            info.tcpi_total_retrans};
}

/// Nothing unless the connection has subflows. TCP_INFO would tell of the first alone.
std::optional<Status> status_of_subflows(const Socket& socket) {
    constexpr std::size_t max_subflows = 16;
    struct {
        kernel::SubflowData header{.entry_size = sizeof(tcp_info)};
        std::array<tcp_info, max_subflows> entries;
    } answer{};
    socklen_t size = sizeof answer;
    using Query = kernel::SubflowData;
    if (getsockopt(socket.get(), Query::level, Query::name, &answer, &size) != 0) return {};
    // The kernel packs its entries, which may be shorter than ours.
    const auto* entry = reinterpret_cast<const std::byte*>(answer.entries.data());
    std::optional<Status> best;
    for (std::size_t left = std::min<std::size_t>(answer.header.subflows, max_subflows); left > 0;
         --left) {
        tcp_info info{};
        std::memcpy(&info, entry, answer.header.entry_size);
        entry += answer.header.entry_size;
        if (!best || status_of(info).silence < best->silence) best = status_of(info);
    }
    return best;
}

} // namespace

/// Before Linux 5.17 it cannot do without Nagle's algorithm, or tell of its subflows.
int multipath_refusal() noexcept {
    const int probe = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, kernel::ipproto_mptcp);
    if (probe < 0) return errno;
    const int on = 1;
    const int error = setsockopt(probe, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0 ? 0 : errno;
    close(probe);
    return error;
}

Socket make_socket(int family, bool multipath) {
    return Socket(family, multipath ? kernel::ipproto_mptcp : 0);
}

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

Status status(const Socket& socket) noexcept {
    if (const auto best = status_of_subflows(socket)) return *best;
    return status_of(socket.option<tcp_info>(IPPROTO_TCP, TCP_INFO));
}

} // namespace dapple::os::tcp
