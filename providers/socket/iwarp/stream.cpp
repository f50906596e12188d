#include "providers/socket/iwarp/stream.hpp"

#include "providers/socket/codec/note.hpp"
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

bool is_goodbye(const ddp::Header& header) {
    const auto note = Note::from(header);
    return note && note->kind == Note::Kind::goodbye;
}

/// What the peer's Terminate says about the oldest request. Sends and Writes mostly complete before
/// the peer has seen them, so it is mostly a Read or an atomic.
std::optional<DAT_DTO_COMPLETION_STATUS> verdict(rdmap::Fault fault, Operation oldest) {
    const bool write = oldest == Operation::write || oldest == Operation::write_with_immediate;
    switch (class_of(fault)) {
    case rdmap::FaultClass::remote_protection:
        if (!fetches(oldest) || fault == rdmap::Fault::cannot_invalidate) break;
        return DAT_DTO_ERR_REMOTE_ACCESS;
    case rdmap::FaultClass::remote_operation:
        if (!fetches(oldest)) break;
        return DAT_DTO_ERR_REMOTE_RESPONDER;
    case rdmap::FaultClass::tagged_buffer:
        if (!write) break;
        return DAT_DTO_ERR_REMOTE_ACCESS;
    default: break;
    }
    return std::nullopt;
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
      receiver_(sender_, queues_),
      linger_(services.engine, [this] { linger_expired(); }) {
    sender_.hold(true);
}

Stream::~Stream() = default;

void Stream::greet(const Terms& terms, Bytes private_data) {
    greeting_.reset(new Greeting(*this, terms, private_data));
    link_->start(*this);
}

void Stream::resume() noexcept {
    link_->start(*this);
    peer_is_dapple_ = true;
    sender_.hold(false);
}

DAPPLE_FLATTEN void Stream::request_posted(Work& request) noexcept {
    sender_.add(request);
    guard([this] {
        sender_.pump();
        link_->push();
        sender_.retire();
    });
}

void Stream::receive_posted(Work&) noexcept {
    if (receiver_.has_waiting()) guard([this] { deliver_waiting(); });
}

DAT_RMR_CONTEXT Stream::bind(Work&, Window&, const Binding& binding) {
    return binding.registration ? services_.regions.random_key() : 0;
}

DAPPLE_FLATTEN void Stream::segment_arrived(const ddp::Header& header, Bytes payload) noexcept {
    guard([&] {
        if (is_terminate(header)) return terminated_by_peer(rdmap::Terminate::decode(payload));
        const bool intercepted = greeting_ && greeting_->intercept(header, payload);
        if (!intercepted && state_ == State::open) {
            if (payload.empty() && is_goodbye(header)) return peer_disconnected();
            receiver_.accept(header, payload);
        }
        if (state_ != State::open) return;
        if (sender_.has_work()) advance_sender();
        if (receiver_.is_full()) link_->pause(true);
    });
}

MutableBytes Stream::destination(const ddp::Header& header, std::size_t size) noexcept {
    return greeting_ ? MutableBytes() : receiver_.destination(header, size);
}

void Stream::link_writable() noexcept {
    guard([this] { advance_sender(); });
}

/// The link flushes when its callback ends.
void Stream::advance_sender() {
    sender_.pump();
    sender_.retire();
}

void Stream::deliver_waiting() {
    bool delivered = false;
    while (user_ && receiver_.deliver_waiting()) {
        delivered = true;
        advance_sender();
    }
    if (!user_) return;
    if (state_ == State::open) {
        link_->flush();
        link_->pause(receiver_.is_full());
    } else if (!receiver_.has_waiting()) {
        end(Ending::disconnected);
    } else if (delivered) {
        linger_.start(services_.settings.linger);
    }
}

void Stream::link_faulted(rdmap::Fault fault) noexcept {
    terminate({{fault}});
}

void Stream::link_ended(int error) noexcept {
    if (state_ == State::draining) return close_link();
    // A Dapple peer says goodbye. Any other can only close its socket between messages.
    if (error == 0 && !peer_is_dapple_ && receiver_.between_messages()) return peer_disconnected();
    log::info("lost the connection to {}: {}", route_.remote,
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

void Stream::terminated_by_peer(rdmap::Fault fault) noexcept {
    log::warn("{} broke the connection because of {} (Terminate {:#06x})", route_.remote,
              describe(fault), static_cast<unsigned>(fault));
    if (!queues_.requests.empty()) {
        if (const auto status = verdict(fault, queues_.requests.front().operation)) {
            queues_.complete_request(*status);
        }
    }
    close_link();
    end(Ending::failed);
}

/// The peer discards whatever else we send, and waits for our end of stream.
void Stream::peer_disconnected() noexcept {
    close_link();
    if (!receiver_.has_waiting()) return end(Ending::disconnected);
    state_ = State::parting;
    linger_.start(services_.settings.linger);
}

void Stream::abort() noexcept {
    if (state_ != State::open) return;
    link_->abort();
    close_link();
}

void Stream::release() noexcept {
    user_ = nullptr;
    if (state_ == State::open && !sender_.is_held()) {
        PlainOutbound goodbye(Note{Note::Kind::goodbye}.as_write());
        drain(&goodbye);
    } else if (state_ == State::open) {
        drain(nullptr); // a responder may send nothing before the first FPDU
    } else if (state_ != State::draining) {
        close_link();
    }
}

void Stream::drain(Outbound* last) noexcept {
    sender_.hold(true);
    greeting_.reset();
    if (link_->finish(last)) return close_link();
    state_ = State::draining;
    services_.draining.push_back(*this);
    linger_.start(services_.settings.linger);
}

void Stream::linger_expired() noexcept {
    if (state_ == State::draining) return close_link();
    log::warn("{} has disconnected; dropping its Sends that found no receive", route_.remote);
    end(Ending::disconnected);
}

/// The stream lasts until both its link is closed and its user has released it.
void Stream::close_link() noexcept {
    state_ = State::closed;
    sender_.hold(true);
    greeting_.reset();
    linger_.stop();
    link_->close();
    Listed<Stream>::unlink();
    if (!user_) services_.engine.lock().retire(*this);
}

void Stream::end(Ending ending) noexcept {
    if (user_) user_->ended(ending);
}

} // namespace dapple
