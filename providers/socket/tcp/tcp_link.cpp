#include "providers/socket/tcp/tcp_link.hpp"

#include <linux/tcp.h>

namespace dapple {
namespace {

/// A socket that alone has been ready this often is read without asking epoll first.
constexpr unsigned times_ready_to_be_busy = 4;
/// After so many of those reads with nobody asleep, it leaves epoll, which slows every arrival.
constexpr unsigned direct_reads_to_be_unwatched = 64;
constexpr Duration watch_retry = 10ms;

} // namespace

TcpLink::TcpLink(Services& services, const TcpSocket& socket, Framing framing)
    : services_(services),
      watch_(services.engine, [this](std::uint32_t events) { on_ready(events); }),
      framer_(framing.crc, framing.markers),
      markers_(framing.markers),
      mulpdu_(fpdu::mulpdu(socket.option(IPPROTO_TCP, TCP_MAXSEG), framing.markers)),
      output_(services.buffers),
      crc_(framing.crc),
      input_(services.buffers),
      liveness_timer_(services.engine, [this] { check_liveness(); }) {
    watch_.start(socket.get(), EPOLLIN);
}

void TcpLink::take_over(TcpSocket& socket, const Route& route, Bytes frame) noexcept {
    socket_ = std::move(socket);
    socket_.enter_rdma_mode(services_.settings.peer_timeout, route.within_host());
    // The peer has read all that we sent, so a start-up frame has room unless the peer is gone.
    if (!frame.empty() && socket_.send(frame).size < frame.size()) {
        output_error_ = ECONNRESET;
        socket_.shut_down(SHUT_RDWR);
    }
}

void TcpLink::allow_long_segments() noexcept {
    if (!markers_) mulpdu_ = fpdu::max_ulpdu;
}

void TcpLink::pause(bool paused) noexcept {
    paused_ = paused;
    update_watch();
}

void TcpLink::update_watch() noexcept {
    watch_again();
    std::uint32_t events = blocked_ ? EPOLLOUT : 0U;
    if (!input_ended_) events |= reading() ? EPOLLIN : EPOLLRDHUP;
    watch_.change(events);
}

void TcpLink::watch_again() noexcept try {
    direct_reads_ = 0;
    if (!unwatched_) return;
    watch_.start(socket_.get(), EPOLLIN);
    unwatched_ = false;
} catch (const std::exception&) {
    liveness_timer_.start(watch_retry);
}

void TcpLink::on_ready(std::uint32_t events) noexcept {
    if (events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR)) peer_closed_ = true;
    if (blocked_ && (events & (EPOLLOUT | EPOLLHUP | EPOLLERR))) {
        blocked_ = false;
        flush();
        if (!blocked_ && delivering()) user_->link_writable();
        flush();
        update_watch();
    }
    if (user_ && events != EPOLLOUT && read_input() && user_) note_busy();
    if (user_ && input_ended_ && !blocked_) end(0);
}

bool TcpLink::poll() noexcept {
    if (std::exchange(read_in_this_pass_, false) || !read_input()) return false;
    if (++direct_reads_ == direct_reads_to_be_unwatched && active() && !blocked_ && !paused_) {
        watch_.stop();
        unwatched_ = true;
    }
    return true;
}

bool TcpLink::arm() noexcept {
    update_watch();
    return true;
}

void TcpLink::note_busy() noexcept {
    if (services_.busy_link != this) {
        if (services_.busy_link && services_.busy_link->arm()) services_.busy_link->deactivate();
        services_.busy_link = this;
        times_ready_ = 0;
    }
    if (++times_ready_ < times_ready_to_be_busy) return;
    read_in_this_pass_ = true;
    services_.engine.activate(*this);
}

void TcpLink::check_liveness() noexcept {
    if (unwatched_) update_watch();
    switch (liveness_.check(socket_, services_.settings.peer_timeout)) {
    case Liveness::Verdict::idle: return;
    case Liveness::Verdict::silent: return end(ETIMEDOUT);
    case Liveness::Verdict::waiting: check_liveness_later();
    }
}

void TcpLink::check_liveness_later() noexcept {
    if (liveness_timer_.running()) return;
    liveness_timer_.start(Liveness::interval(services_.settings.peer_timeout));
}

void TcpLink::end(int error) noexcept {
    user_->link_ended(error);
}

/// Closing with unread input would reset the connection and lose what the peer has yet to read.
/// So this shuts down the sending side, and reads on until the peer's end of stream.
bool TcpLink::finish(Outbound* last) noexcept {
    if (!socket_ || output_error_ != 0) return true;
    try {
        if (last) stage(*last, last->remaining);
    } catch (const std::bad_alloc&) {
        abort();
        return true;
    }
    finishing_ = true;
    deactivate();
    socket_.close_gently();
    flush();
    update_watch();
    return false;
}

void TcpLink::close() noexcept {
    if (socket_) socket_.close_gently();
    abort();
}

void TcpLink::abort() noexcept {
    user_ = nullptr;
    watch_.stop();
    unwatched_ = false;
    liveness_timer_.stop();
    deactivate();
    Batch::unlink();
    if (services_.busy_link == this) services_.busy_link = nullptr;
    socket_.close();
}

} // namespace dapple
