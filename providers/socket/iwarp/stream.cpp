#include "providers/socket/iwarp/stream.hpp"

#include "providers/socket/codec/control.hpp"
#include "providers/socket/iwarp/greeting.hpp"
#include "udapl/flatten.hpp"
#include "udapl/os/error.hpp"

namespace dapple {
namespace {

using ddp::Opcode;

bool is_terminate(const ddp::Header& header) {
    return !header.tagged() && header.opcode() == Opcode::terminate &&
           header.queue == ddp::Queue::terminate;
}

} // namespace

Held<Stream> Stream::make(Services& services, ChannelUser& user, std::unique_ptr<Link> link,
                          const Route& route, unsigned ord) {
    return Held<Stream>(new Stream(services, user, std::move(link), route, ord));
}

Stream::Stream(Services& services, ChannelUser& user, std::unique_ptr<Link> link,
               const Route& route, unsigned ord)
    : services_(services),
      user_(&user),
      queues_(user.queues()),
      route_(route),
      link_(std::move(link)),
      sender_(*link_, queues_, ord),
      receiver_(sender_, queues_, services.backlog),
      acknowledger_(user.strand(), *link_, receiver_, [this] { send_overdue_acknowledgement(); }),
      stall_timer_(user.strand(), sender_, receiver_, route_.remote, [this] { end_stall(); }),
      linger_(user.strand(), [this] { linger_expired(); }) {
    sender_.mute(true);
    services.streams.push_back(*this);
}

void Stream::greet(const Terms& terms, Bytes private_data) {
    prelude_.reset(new Greeting(*this, terms, private_data));
    rely_on(terms.peer_serves_reads ? Proof::empty_read : Proof::undecided);
    link_->start(*this);
}

void Stream::resume() noexcept {
    link_->start(*this);
    meet_dapple({Control::Kind::hello});
    sender_.mute(false);
    guard([this] { send({Control::Kind::hello, Control::acknowledges_writes}); });
}

/// For the start of a stream, when the link has room.
void Stream::send(const Control& control, Bytes payload) {
    PlainOutbound message(control.as_write(), payload);
    link_->send(message);
    link_->flush();
}

void Stream::give_up_on_silence() noexcept {
    log::warn("no connection to {}: it fell silent for peer_timeout while connecting",
              route_.remote);
    abort();
    end(Ending::failed);
}

void Stream::meet_dapple(const Control& hello) {
    const bool acknowledges = (hello.value & Control::acknowledges_writes) != 0;
    peer_is_dapple_ = true;
    link_->allow_long_segments();
    stall_timer_.peer_may_stall = !acknowledges;
    if (acknowledges) acknowledger_.start();
    rely_on(acknowledges ? Proof::acknowledgement : Proof::empty_read);
}

void Stream::meet_standard_peer() {
    if (sender_.writes.proof() == Proof::undecided) stall_timer_.do_without_proof();
}

void Stream::rely_on(Proof proof) {
    if (services_.settings.write_completion == WriteCompletion::placed) {
        sender_.writes.rely_on(proof);
    }
}

DAPPLE_FLATTEN void Stream::request_posted(Work& request) noexcept {
    if (!sender_.send_at_once(request)) {
        if (state_ != State::open) return flush_requests();
        sender_.add(request);
    } else if (acknowledger_.is_idle()) [[likely]] {
        acknowledger_.note_post();
        if (!sender_.writes.is_awaited()) {
            if (&queues_.requests().front() == &request) return queues_.complete_request();
        } else if (request.has(DAT_COMPLETION_SUPPRESS_FLAG)) {
            return stall_timer_.check(); // it is retired when the awaited proof comes
        }
    }
    advance_after_post();
}

DAPPLE_FLATTEN void Stream::advance_after_post() noexcept {
    guard([this] {
        sender_.pump();
        acknowledger_.after_post();
        link_->push();
        stall_timer_.check();
        sender_.retire();
    });
}

void Stream::receive_posted(Work&) noexcept {
    if (receiver_.has_waiting()) guard([this] { deliver_waiting(); });
}

DAPPLE_FLATTEN void Stream::segment_arrived(const ddp::Header& header, Bytes payload) noexcept {
    if (prelude_ || state_ != State::open || !receiver_.accept_at_once(header, payload)) {
        take_segment(header, payload);
    }
}

DAPPLE_FLATTEN void Stream::take_segment(const ddp::Header& header, Bytes payload) noexcept {
    guard([&] {
        if (is_terminate(header)) return terminated_by_peer(payload);
        const bool intercepted = prelude_ && prelude_->intercept(header, payload);
        if (!intercepted && state_ == State::open) {
            if (const auto control = payload.empty() ? Control::from(header) : std::nullopt) {
                hear(*control);
            } else {
                receiver_.accept(header, payload);
            }
        }
        if (state_ != State::open) return;
        if (sender_.has_work()) advance_sender();
        if (receiver_.is_full()) link_->pause(true);
    });
}

void Stream::input_delivered() noexcept {
    if (acknowledger_.is_idle() && !sender_.writes.is_awaited() && !receiver_.has_waiting()) return;
    advance_after_input();
}

void Stream::advance_after_input() noexcept {
    if (state_ != State::open) return;
    guard([this] {
        acknowledger_.after_input();
        stall_timer_.check();
    });
}

void Stream::hear(const Control& control) {
    SentWrites& writes = sender_.writes;
    const bool acknowledged = writes.proof() == Proof::acknowledgement;
    switch (control.kind) {
    case Control::Kind::hello:
        if (peer_is_dapple_) meet_dapple(control);
        break;
    case Control::Kind::acknowledgement:
        if (!acknowledged) break;
        writes.confirm(Acknowledgement::from(control));
        stall_timer_.peer_may_stall = Acknowledgement::from(control).full;
        break;
    case Control::Kind::goodbye:
        if (acknowledged) writes.confirm(Acknowledgement::from(control));
        peer_disconnected();
        break;
    default: break;
    }
}

MutableBytes Stream::destination(const ddp::Header& header, std::size_t size) noexcept {
    return prelude_ ? MutableBytes() : receiver_.destination(header, size);
}

void Stream::link_writable() noexcept {
    guard([this] {
        acknowledger_.send_if_due();
        advance_sender();
        if (state_ == State::open) stall_timer_.check();
    });
}

/// The link flushes when its callback ends.
void Stream::advance_sender() {
    sender_.pump();
    sender_.retire();
}

void Stream::send_overdue_acknowledgement() noexcept {
    guard([this] {
        acknowledger_.send_if_due();
        link_->flush();
    });
}

void Stream::end_stall() noexcept {
    guard([this] {
        stall_timer_.end_stall();
        advance_sender();
        deliver_waiting();
    });
}

void Stream::deliver_waiting() {
    while (user_ && receiver_.deliver_waiting()) advance_sender();
    if (!user_) return;
    if (state_ == State::open) {
        acknowledger_.send_if_due();
        link_->flush();
        link_->pause(receiver_.is_full());
        stall_timer_.check();
    } else if (!receiver_.has_waiting()) {
        end(Ending::disconnected);
    }
}

void Stream::link_faulted(rdmap::Fault fault) noexcept {
    terminate({{fault}});
}

void Stream::link_ended(int error) noexcept {
    if (state_ == State::draining) return close_link();
    // A Dapple peer says goodbye. Any other can only close its socket between messages.
    if (error == 0 && !peer_is_dapple_ && receiver_.between_messages()) return peer_disconnected();
    log::warn("lost the connection to {}: {}", route_.remote,
              error != 0 ? os::describe(error) : "the peer is gone");
    abort();
    end(Ending::failed);
}

void Stream::terminate(const Violation& violation) noexcept {
    if (!user_) return;
    log::warn("breaking the connection to {}: {}", route_.remote,
              describe(violation.terminate.fault));
    if (violation.blame == Violation::Blame::request) queues_.complete_request(violation.status);
    if (violation.blame == Violation::Blame::receive) queues_.fail_receive(violation.status);
    if (state_ == State::open) {
        acknowledger_.send_last();
        const rdmap::Body body = violation.terminate.encode();
        PlainOutbound message(
            ddp::Header::make_untagged(Opcode::terminate, ddp::Queue::terminate, 1), body.bytes());
        drain(&message);
    }
    end(Ending::failed);
}

void Stream::terminate(const std::exception& error) noexcept {
    log::error("connection to {}: {}", route_.remote, error.what());
    terminate({{rdmap::Fault::local_catastrophe}});
}

void Stream::terminated_by_peer(Bytes body) noexcept {
    const auto terminate = rdmap::Terminate::decode(body);
    log::warn("{} broke the connection because of {} (Terminate {:#06x})", route_.remote,
              describe(terminate.fault), static_cast<unsigned>(terminate.fault));
    sender_.blame(terminate);
    close_link();
    end(Ending::failed);
}

/// The peer discards whatever else we send, and waits for our end of stream.
void Stream::peer_disconnected() noexcept {
    // Any other peer may have left because of the Writes, before it answered the Read behind them.
    SentWrites& writes = sender_.writes;
    if (writes.proof() != Proof::acknowledgement) writes.confirm(writes.sent());
    sender_.retire();
    close_link();
    if (!user_ || !receiver_.has_waiting()) return end(Ending::disconnected);
    state_ = State::parting;
    linger_.start(services_.settings.linger);
    flush_requests();
}

/// While parting, so that a program that waits for a request does go on to post receives.
void Stream::flush_requests() noexcept {
    while (!queues_.requests().empty()) queues_.complete_request(DAT_DTO_ERR_FLUSHED);
}

void Stream::observe(Observation& seen) const noexcept {
    seen.send_waiting = stall_timer_.waiting_send().age();
    seen.peer_writes = receiver_.writes.arrived;
    if (state_ != State::open) return;
    if (!sender_.between_messages()) seen.blocked_bytes = sender_.unsent();
    link_->observe(seen);
}

void Stream::abort() noexcept {
    if (state_ != State::open) return;
    link_->abort();
    close_link();
}

void Stream::release() noexcept {
    user_ = nullptr;
    if (state_ == State::open && !sender_.is_muted()) {
        PlainOutbound goodbye(
            Control{Control::Kind::goodbye, acknowledger_.current().value()}.as_write());
        drain(&goodbye);
    } else if (state_ == State::open) {
        drain(nullptr); // a responder may send nothing before the first FPDU
    } else if (state_ != State::draining) {
        close_link();
    }
}

void Stream::fall_silent() noexcept {
    sender_.mute(true);
    acknowledger_.stop();
    stall_timer_.stop();
    prelude_.reset();
}

void Stream::drain(Outbound* last) noexcept {
    fall_silent();
    if (link_->finish(last)) return close_link();
    state_ = State::draining;
    linger_.start(services_.settings.linger);
}

void Stream::linger_expired() noexcept {
    if (state_ == State::draining) return close_link();
    log::warn("{} has disconnected, but the event waits until its last Sends have found receives",
              route_.remote);
}

/// The stream lasts until both its link is closed and its user has released it.
void Stream::close_link() noexcept {
    state_ = State::closed;
    fall_silent();
    linger_.stop();
    link_->close();
    if (!user_) delete_later();
}

void Stream::end(Ending ending) noexcept {
    if (user_) user_->ended(ending);
}

} // namespace dapple
