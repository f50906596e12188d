#include "providers/socket/iwarp/greeting.hpp"

#include "providers/socket/iwarp/path_change.hpp"

namespace dapple {
namespace {

using ddp::Opcode;
using Kind = Control::Kind;
using Rtr = Terms::Rtr;

/// Linux's siw can leave the first FPDU unread until another TCP segment comes. While its answer
/// is overdue the initiator therefore sends empty Writes, at growing intervals.
constexpr Duration first_nudge = 5ms;
constexpr Duration last_nudge = 2s;

std::uint32_t bit_of(const Mover& mover) {
    return 1U << static_cast<unsigned>(mover.kind());
}

std::optional<Control> hello(std::optional<Control> control) {
    return control && control->kind == Kind::hello ? control : std::nullopt;
}

} // namespace

Greeting::Greeting(Stream& stream, const Terms& terms, Bytes private_data)
    : stream_(stream),
      terms_(terms),
      private_data_(private_data.begin(), private_data.end()),
      start_([this] { stream_.guard([this] { start(); }); }),
      timer_(stream.user_->strand(), [this] { on_timer(); }),
      next_nudge_(first_nudge) {
    start_.defer();
}

void Greeting::release() noexcept {
    start_.cancel();
    timer_.stop();
    delete_later();
}

void Greeting::start() {
    if (terms_.objection) throw Violation{{*terms_.objection}};
    if (!is_initiator()) {
        if (terms_.rtr == Rtr::none) return establish();
        return timer_.start(stream_.services_.settings.peer_timeout);
    }
    timer_.start(next_nudge_);
    stream_.sender_.mute(false);
    if (terms_.rtr != Rtr::read) {
        stream_.send({Kind::hello, Control::acknowledges_writes});
        return establish();
    }
    find_moves();
    const Control hello{Kind::hello, Control::acknowledges_writes | announced_moves()};
    stream_.sender_.send_empty_read(Control::stag, hello.offset());
    stream_.link_->flush();
}

void Greeting::on_timer() noexcept {
    if (!is_initiator()) return stream_.give_up_on_silence();
    stream_.guard([this] { nudge(); });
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
    const bool handled =
        is_initiator() ? first_from_responder(header) : first_from_initiator(header, payload);
    if (!stream_.peer_is_dapple_) {
        stream_.meet_standard_peer();
        for (const Mover* mover : std::exchange(movers_, {})) {
            note_miss(stream_.route_.remote, mover->path(), "the peer speaks plain iWARP");
        }
    }
    const bool moving = !movers_.empty();
    stream_.prelude_.reset(
        moving ? new PathChange(stream_, std::move(movers_), terms_, private_data_) : nullptr);
    if (!moving) establish();
    return handled;
}

bool Greeting::first_from_initiator(const ddp::Header& header, Bytes payload) {
    stream_.sender_.mute(false);
    if (terms_.rtr == Rtr::send && header.opcode() == Opcode::send && payload.empty()) {
        stream_.receiver_.skip_send_rtr();
        return true;
    }
    std::optional<Control> mark;
    if (payload.empty()) {
        mark = hello(Control::from(header));
    } else if (header.opcode() == Opcode::read_request &&
               payload.size() == rdmap::ReadRequest::wire_size) {
        const auto rtr = rdmap::ReadRequest::decode(payload);
        if (rtr.size == 0) mark = hello(Control::from(rtr.source_stag, rtr.source_offset));
    }
    if (!mark) return false;

    stream_.meet_dapple(*mark);
    // The initiator waits for a move only if it sent a Read, and the endpoint only if it had to.
    if (!payload.empty() && !established_) find_moves();
    agree_on_moves(mark->value);
    stream_.send({Kind::hello, (mark->value & Control::acknowledges_writes) | announced_moves()});
    return false;
}

bool Greeting::first_from_responder(const ddp::Header& header) {
    const auto mark = hello(Control::from(header));
    if (!mark) return false;
    stream_.meet_dapple(*mark);
    agree_on_moves(mark->value);
    return true;
}

void Greeting::find_moves() {
    for (Mover* mover : stream_.services_.movers) {
        if (mover->suits(stream_.route_, terms_.converted_socket)) movers_.push_back(mover);
    }
}

/// `peers` is the value of its hello.
void Greeting::agree_on_moves(std::uint32_t peers) {
    std::erase_if(movers_, [&](const Mover* mover) {
        if (peers & bit_of(*mover)) return false;
        note_miss(stream_.route_.remote, mover->path(), "the peer does not offer it");
        return true;
    });
    if (movers_.size() > 1 && !(peers & Control::tries_moves_in_turn)) movers_.resize(1);
}

std::uint32_t Greeting::announced_moves() const {
    std::uint32_t moves = movers_.size() > 1 ? Control::tries_moves_in_turn : 0;
    for (const Mover* mover : movers_) moves |= bit_of(*mover);
    return moves;
}

void Greeting::establish() {
    if (!std::exchange(established_, true)) PathChange::stay_on_tcp(stream_, terms_, private_data_);
}

} // namespace dapple
