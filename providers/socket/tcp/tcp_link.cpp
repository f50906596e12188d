#include "providers/socket/tcp/tcp_link.hpp"

#include "udapl/os/tcp.hpp"

namespace dapple {
namespace {

/// A socket that alone has been ready this often is read without asking epoll first.
constexpr unsigned times_ready_to_be_busy = 4;
/// After so many of those reads with nobody asleep, it leaves epoll, which slows every arrival.
constexpr unsigned direct_reads_to_be_unwatched = 64;
constexpr Duration watch_retry = 10ms;

} // namespace

TcpLink::TcpLink(Services& services, Strand& strand, const TcpSocket& socket, Framing framing)
    : Poller(strand),
      Batch(strand),
      services_(services),
      watch_(strand, [this](os::Readiness events) { on_ready(events); }),
      framer_(framing.crc, framing.markers),
      markers_(framing.markers),
      mulpdu_(fpdu::mulpdu(os::tcp::max_segment_size(socket), framing.markers)),
      output_(services.buffers),
      crc_(framing.crc),
      input_(services.buffers),
      liveness_timer_(strand, [this] { check_liveness(); }),
      held_input_(strand, [this] { on_ready(os::readable); }) {
    watch_.start(socket.get(), os::readable);
}

void TcpLink::take_over(TcpSocket& socket, const Route& route, Bytes frame) noexcept {
    socket_ = std::move(socket);
    socket_.enter_rdma_mode(services_.settings.peer_timeout, route.within_host());
    // The peer has read all that we sent, so a start-up frame has room unless the peer is gone.
    if (!frame.empty() && socket_.send(frame).size < frame.size()) {
        output_error_ = ECONNRESET;
        socket_.shut_down(SHUT_RDWR);
    }
    if (socket_.holds_input()) update_watch();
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
    os::Readiness events = blocked_ ? os::writable : 0U;
    if (!input_ended_) events |= reading() ? os::readable : os::peer_closed;
    watch_.change(events);
    if (socket_.holds_input() && (events & os::readable)) held_input_.start({});
}

void TcpLink::watch_again() noexcept try {
    direct_reads_ = 0;
    if (!unwatched_) return;
    watch_.start(socket_.get(), os::readable);
    unwatched_ = false;
} catch (const std::exception&) {
    liveness_timer_.start(watch_retry);
}

void TcpLink::on_ready(os::Readiness events) noexcept {
    if (events & (os::peer_closed | os::hung_up)) peer_closed_ = true;
    if (blocked_ && (events & (os::writable | os::hung_up))) {
        blocked_ = false;
        flush();
        if (!blocked_ && delivering()) user_->link_writable();
        flush();
        update_watch();
    }
    if (user_ && events != os::writable && read_input() && user_) count_readiness();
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

void TcpLink::count_readiness() noexcept {
    if (strand_holds_all_locks()) return;
    if (!claim_system_call()) times_ready_ = 0;
    if (++times_ready_ < times_ready_to_be_busy) return;
    read_in_this_pass_ = true;
    activate();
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
    held_input_.stop();
    deactivate();
    drop();
    socket_.close();
}

} // namespace dapple
