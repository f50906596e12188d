#include "providers/socket/iwarp/greeting.hpp"

namespace dapple {
namespace {

using ddp::Opcode;
using Kind = Note::Kind;
using Rtr = Terms::Rtr;

/// Linux's siw can leave the first FPDU unread until another TCP segment comes. While its answer
/// is overdue the initiator therefore sends empty Writes, at growing intervals.
constexpr Duration first_nudge = 5ms;
constexpr Duration last_nudge = 2s;

constexpr int max_open_offers = 4;
/// After this, a slow initiator's offer no longer keeps others waiting.
constexpr Duration offer_turn = 500ms;
/// After this, a side whose own end of the move is not ready says "stay".
constexpr Duration move_time_limit = 4s;

std::uint32_t bit_of(const Mover& mover) {
    return 1U << static_cast<unsigned>(mover.kind());
}

std::optional<Note> hello(std::optional<Note> note) {
    return note && note->kind == Kind::hello ? note : std::nullopt;
}

} // namespace

Greeting::Greeting(Stream& stream, const Terms& terms, Bytes private_data)
    : stream_(stream),
      services_(stream.services_),
      terms_(terms),
      private_data_(private_data.begin(), private_data.end()),
      timer_(services_.engine, [this] { on_timer(); }),
      next_nudge_(first_nudge),
      move_timer_(services_.engine, [this] { on_move_timer(); }) {
    timer_.start(0s);
}

void Greeting::release() noexcept {
    timer_.stop();
    move_timer_.stop();
    move_.reset();
    Listed<Greeting>::unlink();
    close_offer();
    services_.engine.lock().retire(*this);
}

void Greeting::on_timer() noexcept {
    stream_.guard([this] {
        if (phase_ == Phase::starting) return start();
        if (phase_ == Phase::first_fpdu && is_initiator()) return nudge();
        log::info("{} fell silent while connecting", stream_.route_.remote);
        stream_.abort();
        stream_.end(Ending::failed);
    });
}

void Greeting::start() {
    phase_ = Phase::first_fpdu;
    timer_.stop();
    if (terms_.objection) throw Violation{{*terms_.objection}};
    if (!is_initiator()) {
        if (terms_.rtr == Rtr::none) return establish();
        return timer_.start(services_.settings.peer_timeout);
    }
    timer_.start(next_nudge_);
    stream_.sender_.hold(false);
    if (terms_.rtr != Rtr::read) {
        send({Kind::hello, Note::acknowledges_writes});
        return establish();
    }
    const Note hello{Kind::hello, Note::acknowledges_writes | possible_moves()};
    stream_.sender_.send_empty_read(Note::stag, hello.offset());
    stream_.link_->flush();
}

void Greeting::nudge() {
    if (stream_.sender_.between_messages()) {
        PlainOutbound empty_write(ddp::Header::make_tagged(Opcode::write, 0, 0));
        stream_.link_->send(empty_write);
        stream_.link_->flush();
    }
    next_nudge_ *= 3;
    if (next_nudge_ <= last_nudge) timer_.start(next_nudge_);
}

bool Greeting::intercept(const ddp::Header& header, Bytes payload) {
    if (phase_ == Phase::starting) start();
    if (stream_.state_ != Stream::State::open) return true;

    bool handled = false;
    if (phase_ == Phase::first_fpdu) {
        timer_.stop();
        handled =
            is_initiator() ? first_from_responder(header) : first_from_initiator(header, payload);
        if (!stream_.peer_is_dapple_) stream_.meet_standard_peer();
    } else if (phase_ == Phase::negotiating) {
        if (const auto note = Note::from(header)) {
            negotiate(*note, payload);
        } else if (!payload.empty() || !header.tagged()) {
            throw Violation{{rdmap::Fault::unexpected_opcode, header, payload.size()}};
        }
        return header.opcode() != Opcode::read_response; // the RTR's answer
    }
    if (phase_ != Phase::negotiating) settle();
    return handled;
}

bool Greeting::first_from_initiator(const ddp::Header& header, Bytes payload) {
    stream_.sender_.hold(false);
    if (terms_.rtr == Rtr::send && header.opcode() == Opcode::send && payload.empty()) {
        stream_.receiver_.skip_send_rtr();
        return true;
    }
    std::optional<Note> mark;
    if (payload.empty()) {
        mark = hello(Note::from(header));
    } else if (header.opcode() == Opcode::read_request &&
               payload.size() == rdmap::ReadRequest::wire_size) {
        const auto rtr = rdmap::ReadRequest::decode(payload);
        if (rtr.size == 0) mark = hello(Note::from(rtr.source_stag, rtr.source_offset));
    }
    if (!mark) return false;

    stream_.meet_dapple(*mark);
    // The initiator waits for a move only if it sent a Read, and the endpoint only if it had to.
    if (!payload.empty() && !established_) mover_ = best_mover(mark->value);
    send({Kind::hello, (mark->value & Note::acknowledges_writes) | (mover_ ? bit_of(*mover_) : 0)});
    if (!mover_) return false;

    stream_.receiver_.accept(header, payload);
    stream_.sender_.pump();
    phase_ = Phase::negotiating;
    timer_.start(services_.settings.peer_timeout);
    // Stalled moves ahead of this one may cost it its move, but not its connection.
    move_timer_.start(Duration(services_.settings.peer_timeout) / 2);
    services_.waiting_to_offer.push_back(*this);
    call_next_to_offer();
    return true;
}

bool Greeting::first_from_responder(const ddp::Header& header) {
    const auto mark = hello(Note::from(header));
    if (!mark) return false;
    stream_.meet_dapple(*mark);
    if (!established_ && (mark->value & Note::move_bits) != 0) mover_ = best_mover(mark->value);
    if (mover_) phase_ = Phase::negotiating;
    return true;
}

std::uint32_t Greeting::possible_moves() const {
    std::uint32_t moves = 0;
    for (const Mover* mover : services_.movers) {
        if (mover->suits(stream_.route_, terms_.converted_socket)) moves |= bit_of(*mover);
    }
    return moves;
}

Mover* Greeting::best_mover(std::uint32_t moves) const {
    moves &= possible_moves();
    for (Mover* mover : services_.movers) {
        if (moves & bit_of(*mover)) return mover;
    }
    return nullptr;
}

void Greeting::negotiate(const Note& note, Bytes payload) {
    switch (note.kind) {
    case Kind::offer:
        if (is_initiator() && !move_) follow_offer(payload);
        break;
    case Kind::ready:
        peer_ready_ = true;
        if (ready_) commit();
        break;
    case Kind::stay:
        log::info("staying on TCP with {}: the peer cannot move", stream_.route_.remote);
        settle();
        break;
    default: break; // a goodbye is followed by the end of the stream
    }
}

/// Each makes its offer from its own timer, so that one stream's trouble stays its own.
void Greeting::call_next_to_offer() noexcept {
    if (services_.open_offers >= max_open_offers || services_.waiting_to_offer.empty()) return;
    Greeting& next = pop_front(services_.waiting_to_offer);
    ++services_.open_offers;
    next.offer_open_ = true;
    next.move_timer_.start(0s);
}

void Greeting::close_offer() noexcept {
    if (!std::exchange(offer_open_, false)) return;
    --services_.open_offers;
    call_next_to_offer();
}

void Greeting::on_move_timer() noexcept {
    stream_.guard([this] {
        if (offer_open_ && !move_) return make_offer();
        if (offer_open_) {
            close_offer();
            return move_timer_.start(move_time_limit);
        }
        if (ready_) return;
        log::info("staying on TCP with {}: the move took too long", stream_.route_.remote);
        give_verdict(false);
    });
}

void Greeting::make_offer() {
    std::vector<std::byte> offer;
    if (!begin_move([&] { return mover_->offer(*stream_.user_, *this, stream_.route_, offer); })) {
        return;
    }
    send({Kind::offer}, offer);
    move_timer_.start(offer_turn);
}

void Greeting::follow_offer(Bytes offer) {
    if (begin_move([&] { return mover_->follow(*stream_.user_, *this, stream_.route_, offer); })) {
        move_timer_.start(move_time_limit);
    }
}

template <class Begin>
bool Greeting::begin_move(const Begin& begin) {
    try {
        move_ = begin();
        return true;
    } catch (const std::exception& error) {
        log::info("staying on TCP with {}: {}", stream_.route_.remote, error.what());
    }
    give_verdict(false);
    return false;
}

void Greeting::move_settled(bool ready) noexcept {
    stream_.guard([&] { give_verdict(ready); });
}

void Greeting::give_verdict(bool ready) {
    send({ready ? Kind::ready : Kind::stay});
    ready_ = ready;
    if (!ready) return settle();
    if (peer_ready_) commit();
}

/// Neither side sends anything after its verdict, so a plain close loses nothing.
void Greeting::commit() {
    const Held<Move> move = std::move(move_);
    stream_.close_link();
    move->commit(stream_.route_, private_data_);
}

void Greeting::send(const Note& note, Bytes payload) {
    PlainOutbound message(note.as_write(), payload);
    stream_.link_->send(message); // it has room: next to nothing has been sent yet
    stream_.link_->flush();
}

void Greeting::establish() {
    if (!std::exchange(established_, true)) stream_.user_->established(private_data_);
}

/// The connection stays on this stream.
void Greeting::settle() {
    phase_ = Phase::settled;
    timer_.stop();
    move_timer_.stop();
    move_.reset();
    stream_.greeting_.reset();
    establish();
}

} // namespace dapple
