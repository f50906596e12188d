#include "providers/socket/tcp/tcp_socket.hpp"

#include "udapl/os/log.hpp"
#include "udapl/os/tcp.hpp"

#include <sys/stat.h>
#include <mutex>
#include <set>

namespace dapple {
namespace {

using std::chrono::seconds;

/// What TCP's questions slow to, on a kernel that cannot be told otherwise (before Linux 6.15).
constexpr seconds longest_back_off = 120s;
/// Allowed after an outage for finding the neighbour again, and once more for the answer.
constexpr seconds recovery = 1s;

/// How long a connection goes without asking the peer anything.
seconds quiet_period(seconds peer_timeout) {
    return (peer_timeout + 5s) / 6;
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
    socket.came_with_input_ = socket.has_input();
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
    tls_.reset();
    Socket::operator=(Socket());
}

void TcpSocket::end_output() noexcept {
    if (tls_) tls_->close(*this);
    shut_down(SHUT_WR);
}

/// An outage may begin with the first probe, so the last must leave `peer_timeout` after that one.
void TcpSocket::keep_alive(seconds peer_timeout) noexcept {
    const seconds interval = std::max(peer_timeout / 15, 1s);
    const int probes = static_cast<int>((peer_timeout + recovery) / interval) + 2;
    os::tcp::keep_alive(*this, quiet_period(peer_timeout), interval, probes);
}

/// Retransmissions come at doubling intervals, and one must follow the longest outage.
void TcpSocket::limit_retransmission(seconds peer_timeout) noexcept {
    os::tcp::set_user_timeout(*this, 2 * (peer_timeout + recovery));
}

void TcpSocket::enter_rdma_mode(seconds peer_timeout, bool within_host) noexcept {
    if (tls_) tls_->read_ahead();
    os::tcp::send_at_once(*this);
    set_option(SOL_SOCKET, SO_LINGER, linger{.l_onoff = 1, .l_linger = 0});
    if (converted_) os::tcp::uncork(*this);
    if (converted_ || tls_) os::tcp::set_user_timeout(*this, 0s);

    // Within one host nothing is congested, and BBR's pacing and modelling only cost time.
    if (within_host) os::tcp::use_plain_congestion_control(*this);

    keep_alive(peer_timeout);
    os::tcp::limit_back_off(*this, std::min(quiet_period(peer_timeout), longest_back_off));
}

void TcpSocket::close_gently() noexcept {
    set_option(SOL_SOCKET, SO_LINGER, linger{});
}

Liveness::Verdict Liveness::check(os::Socket& socket, seconds peer_timeout) {
    const os::tcp::Status status = os::tcp::status(socket);
    const Time now = Clock::now();
    const Time heard = now - status.silence;
    const seconds patience = peer_timeout + recovery;
    const seconds utmost = patience + 2 * longest_back_off;
    const std::optional<int> earlier = std::exchange(retransmits_, status.retransmits);
    const bool retransmitting = status.retransmits > 0;

    // The kernel must not give up first, after tcp_retries2. But left on, this option would also
    // break a connection whose peer only keeps its window closed.
    if (retransmitting != (earlier > 0)) {
        os::tcp::set_user_timeout(socket, retransmitting ? utmost : 0s);
    }

    const bool awaiting_answer = status.unacknowledged || status.probes > 0;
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
    const int questions = status.retransmits + status.probes;
    if (!outage_->questions) {
        if (now - outage_->start >= patience) outage_->questions = questions;
    } else if (questions != *outage_->questions) {
        outage_->deadline = std::min(outage_->deadline, now + recovery);
    }
    return now >= outage_->deadline ? Verdict::silent : Verdict::waiting;
}

} // namespace dapple
