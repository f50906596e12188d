#include "providers/socket/iwarp/path_change.hpp"

namespace dapple {
namespace {

/// A move takes a second descriptor for a moment, so only a few are offered at a time.
constexpr int max_open_offers = 4;
/// After this, a slow initiator's offer no longer keeps others waiting.
constexpr Duration offer_turn = 500ms;
/// After this, a side whose own end of the move is not ready declines.
constexpr Duration move_time_limit = 4s;

} // namespace

PathChange::PathChange(Stream& stream, Mover& mover, Terms::Role role, Bytes private_data)
    : stream_(stream),
      services_(stream.services_),
      mover_(mover),
      role_(role),
      private_data_(private_data.begin(), private_data.end()),
      offering_([this] { stream_.guard([this] { make_offer(); }); }),
      move_timer_(stream.user_->strand(), [this] { stream_.guard([this] { on_move_timer(); }); }),
      silence_timer_(stream.user_->strand(), [this] { stream_.give_up_on_silence(); }) {
    if (role == Terms::Role::initiator) return;
    silence_timer_.start(services_.settings.peer_timeout);
    // Stalled moves ahead of this one may cost it its move, but not its connection.
    move_timer_.start(Duration(services_.settings.peer_timeout) / 2);
    services_.waiting_to_offer.push_back(*this);
    call_next_to_offer();
}

void PathChange::release() noexcept {
    offering_.cancel();
    move_timer_.stop();
    silence_timer_.stop();
    move_.reset();
    Listed<PathChange>::unlink();
    close_offer();
    delete_later();
}

bool PathChange::intercept(const ddp::Header& header, Bytes payload) {
    const auto control = Control::from(header);
    if (!control) {
        if (!payload.empty() || !header.tagged()) {
            throw Violation{{rdmap::Fault::unexpected_opcode, header, payload.size()}};
        }
        return header.opcode() != ddp::Opcode::read_response; // the RTR's answer
    }
    switch (control->kind) {
    case Control::Kind::offer:
        if (role_ == Terms::Role::responder || move_) break;
        if (begin_move([&] {
                return mover_.accept_offer(*stream_.user_, *this, stream_.route_, payload);
            })) {
            move_timer_.start(move_time_limit);
        }
        break;
    case Control::Kind::ready:
        peer_ready_ = true;
        if (ready_) commit();
        break;
    case Control::Kind::decline:
        log::info("staying on TCP with {}: the peer cannot move", stream_.route_.remote);
        remain_on_stream();
        break;
    default: break; // a goodbye is followed by the end of the stream
    }
    return true;
}

/// Each makes its offer from its own task, so that one stream's trouble stays its own.
void PathChange::call_next_to_offer() noexcept {
    if (services_.open_offers >= max_open_offers || services_.waiting_to_offer.empty()) return;
    PathChange& next = pop_front(services_.waiting_to_offer);
    ++services_.open_offers;
    next.offer_open_ = true;
    next.move_timer_.stop();
    next.offering_.defer();
}

void PathChange::close_offer() noexcept {
    if (!std::exchange(offer_open_, false)) return;
    --services_.open_offers;
    call_next_to_offer();
}

void PathChange::make_offer() {
    std::vector<std::byte> offer;
    if (!begin_move([&] { return mover_.offer(*stream_.user_, *this, stream_.route_, offer); })) {
        return;
    }
    stream_.send({Control::Kind::offer}, offer);
    move_timer_.start(offer_turn);
}

void PathChange::on_move_timer() {
    if (offer_open_) {
        close_offer();
        return move_timer_.start(move_time_limit);
    }
    if (ready_) return;
    log::info("staying on TCP with {}: the move took too long", stream_.route_.remote);
    give_verdict(false);
}

template <class Begin>
bool PathChange::begin_move(const Begin& begin) {
    try {
        move_ = begin();
        return true;
    } catch (const std::exception& error) {
        log::info("staying on TCP with {}: {}", stream_.route_.remote, error.what());
    }
    give_verdict(false);
    return false;
}

void PathChange::move_settled(bool ready) noexcept {
    stream_.guard([&] { give_verdict(ready); });
}

void PathChange::give_verdict(bool ready) {
    stream_.send({ready ? Control::Kind::ready : Control::Kind::decline});
    ready_ = ready;
    if (!ready) return remain_on_stream();
    if (peer_ready_) commit();
}

/// Neither side sends anything after its verdict, so a plain close loses nothing.
void PathChange::commit() {
    const Held<Move> move = std::move(move_);
    stream_.close_link();
    move->commit(stream_.route_, private_data_);
}

void PathChange::remain_on_stream() {
    stream_.prelude_.reset();
    stream_.user_->established(private_data_);
}

} // namespace dapple
