#include "providers/socket/tcp/tcp_socket.hpp"

#include "udapl/os/linux.hpp"
#include "udapl/os/log.hpp"

#include <linux/tcp.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <mutex>
#include <set>

namespace dapple {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;

/// What TCP's questions slow to, on a kernel that cannot be told otherwise (before Linux 6.15).
constexpr seconds longest_back_off = 120s;
/// Allowed after an outage for finding the neighbour again, and once more for the answer.
constexpr seconds recovery = 1s;

/// How long a connection goes without asking the peer anything.
seconds quiet_period(seconds peer_timeout) {
    return (peer_timeout + 5s) / 6;
}

bool has_input(const os::Socket& socket) {
    int bytes = 0;
    return ioctl(socket.get(), FIONREAD, &bytes) == 0 && bytes > 0;
}

/// The program's sockets that this provider's adapters have. Each may go by many descriptors.
class ConvertedSockets {
public:
    /// It is never destroyed, since connections close during exit.
    static ConvertedSockets& all() {
        static auto& sockets = *new ConvertedSockets;
        return sockets;
    }

    bool add(ino_t inode) {
        const std::lock_guard lock(mutex_);
        return inodes_.insert(inode).second;
    }

    void remove(ino_t inode) {
        const std::lock_guard lock(mutex_);
        inodes_.erase(inode);
    }

private:
    std::mutex mutex_;
    std::set<ino_t> inodes_;
};

} // namespace

TcpSocket TcpSocket::convert(int descriptor) {
    TcpSocket socket(duplicate_tcp(descriptor));
    struct stat status {};
    os::check(fstat(socket.get(), &status), "fstat");
    if (!ConvertedSockets::all().add(status.st_ino)) {
        log::warn("cannot convert socket {}: an SSP or an endpoint has it already", descriptor);
        fail(DAT_INVALID_PARAMETER);
    }
    socket.converted_ = true;
    socket.inode_ = status.st_ino;
    socket.came_with_input_ = has_input(socket);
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
    if (converted_) {
        if (claimed_) shut_down(SHUT_RDWR);
        set_option(SOL_SOCKET, SO_RCVLOWAT, programs_low_water_mark_);
        ConvertedSockets::all().remove(inode_);
    }
    Socket::operator=(Socket());
}

/// An outage may begin with the first probe, so the last must leave `peer_timeout` after that one.
void TcpSocket::keep_alive(seconds peer_timeout) noexcept {
    const seconds interval = std::max(peer_timeout / 15, 1s);
    set_option(IPPROTO_TCP, TCP_KEEPIDLE, static_cast<int>(quiet_period(peer_timeout).count()));
    set_option(IPPROTO_TCP, TCP_KEEPINTVL, static_cast<int>(interval.count()));
    set_option(IPPROTO_TCP, TCP_KEEPCNT,
               static_cast<int>((peer_timeout + recovery) / interval) + 2);
    set_option(SOL_SOCKET, SO_KEEPALIVE, 1);
}

void TcpSocket::enter_rdma_mode(seconds peer_timeout, bool within_host) noexcept {
    set_option(IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(SOL_SOCKET, SO_LINGER, linger{.l_onoff = 1, .l_linger = 0});
    if (converted_) {
        set_option(IPPROTO_TCP, TCP_CORK, 0);
        set_option(IPPROTO_TCP, TCP_USER_TIMEOUT, 0);
    }

    // Within one host nothing is congested, and BBR's pacing and modelling only cost time.
    if (within_host) set_option(IPPROTO_TCP, TCP_CONGESTION, "reno");

    keep_alive(peer_timeout);
    const milliseconds back_off = std::min(quiet_period(peer_timeout), longest_back_off);
    set_option(IPPROTO_TCP, os::kernel::tcp_rto_max_ms, static_cast<int>(back_off.count()));
}

void TcpSocket::close_gently() noexcept {
    set_option(SOL_SOCKET, SO_LINGER, linger{});
}

/// It reads only those fields of TCP_INFO that Linux 3.10 has.
Liveness::Verdict Liveness::check(os::Socket& socket, seconds peer_timeout) {
    const auto info = socket.option<tcp_info>(IPPROTO_TCP, TCP_INFO);
    const Time now = Clock::now();
    const Time heard =
        now - milliseconds(std::min(info.tcpi_last_ack_recv, info.tcpi_last_data_recv));
    const seconds patience = peer_timeout + recovery;
    const seconds utmost = patience + 2 * longest_back_off;
    const std::optional<int> earlier = std::exchange(retransmits_, info.tcpi_retransmits);
    const bool retransmitting = info.tcpi_retransmits > 0;

    // The kernel must not give up first, after tcp_retries2. But left on, this option would also
    // break a connection whose peer only keeps its window closed.
    if (retransmitting != (earlier > 0)) {
        const milliseconds limit = retransmitting ? utmost : 0s;
        socket.set_option(IPPROTO_TCP, TCP_USER_TIMEOUT, static_cast<int>(limit.count()));
    }

    const bool awaiting_answer = info.tcpi_unacked > 0 || info.tcpi_probes > 0;
    if (!awaiting_answer || (outage_ && heard > outage_->start)) outage_.reset();
    if (!awaiting_answer && socket.pending_output() == 0) {
        retransmits_.reset();
        return Verdict::idle;
    }
    if (!outage_) {
        // Between two probes or retransmissions nothing is asked, so silence means nothing.
        if (!awaiting_answer || (retransmitting && earlier == retransmits_))
            return Verdict::waiting;
        // If the silence began while the connection was idle, a keep-alive was the first to ask.
        const Time asked = earlier ? now : std::min(now, heard + 2 * quiet_period(peer_timeout));
        outage_ = Outage{.start = asked, .deadline = now + utmost};
    }
    const int questions = info.tcpi_retransmits + info.tcpi_probes;
    if (!outage_->questions) {
        if (now - outage_->start >= patience) outage_->questions = questions;
    } else if (questions != *outage_->questions) {
        outage_->deadline = std::min(outage_->deadline, now + recovery);
    }
    return now >= outage_->deadline ? Verdict::silent : Verdict::waiting;
}

} // namespace dapple
