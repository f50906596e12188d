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

PathChange::PathChange(Stream& stream, std::vector<Mover*> movers, const Terms& terms,
                       Bytes private_data)
    : stream_(stream),
      services_(stream.services_),
      movers_(std::move(movers)),
      terms_(terms),
      private_data_(private_data.begin(), private_data.end()),
      offering_([this] { stream_.guard([this] { make_offer(); }); }),
      move_timer_(stream.user_->strand(), [this] { stream_.guard([this] { on_move_timer(); }); }),
      silence_timer_(stream.user_->strand(), [this] { stream_.give_up_on_silence(); }) {
    begin_turn();
}

void PathChange::stay_on_tcp(Stream& stream, const Terms& terms, Bytes private_data) {
    const Services& services = stream.services_;
    const auto is_devices = [](const Mover* mover) { return mover->path() == Path::verbs; };
    // Only a key makes such an adapter begin on TCP at all.
    if (!services.settings.fallback && !terms.converted_socket &&
        std::ranges::any_of(services.movers, is_devices)) {
        log::warn(
            "no connection to {}: it cannot leave TCP, and fallback=off forbids staying there",
            stream.route_.remote);
        stream.abort();
        return stream.end(Ending::failed);
    }
    stream.user_->established(private_data);
}

void PathChange::begin_turn() noexcept {
    note_try(stream_.route_.remote, mover().path(), "both ends offer it");
    if (!is_responder()) return;
    silence_timer_.start(services_.settings.peer_timeout);
    // Stalled moves ahead of this one may cost it its move, but not its connection.
    move_timer_.start(Duration(services_.settings.peer_timeout) / 2);
    services_.waiting_to_offer.push_back(*this);
    call_next_to_offer();
}

void PathChange::end_turn() noexcept {
    offering_.cancel();
    move_timer_.stop();
    silence_timer_.stop();
    move_.reset();
    Listed<PathChange>::unlink();
    close_offer();
    ready_ = peer_ready_ = false;
}

void PathChange::release() noexcept {
    end_turn();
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
    // A verdict may have crossed the decline that ended its turn.
    if (movers_.size() > 1 && control->value != turn_) return true;
    switch (control->kind) {
    case Control::Kind::offer:
        if (!is_responder() && !move_) take_offer(payload);
        break;
    case Control::Kind::ready:
        peer_ready_ = true;
        if (ready_) commit();
        break;
    case Control::Kind::decline: pass_over("the peer declines it"); break;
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
    if (!begin_move([&] { return mover().offer(*stream_.user_, *this, stream_.route_, offer); })) {
        return;
    }
    stream_.send({Control::Kind::offer, turn_}, offer);
    move_timer_.start(offer_turn);
}

void PathChange::take_offer(Bytes offer) {
    if (mover().path() == Path::verbs && services_.downgrades.is_futile(stream_.route_.remote)) {
        return decline(describe(Trouble::dead_fabric));
    }
    const auto accept = [&] {
        return mover().accept_offer(*stream_.user_, *this, stream_.route_, offer);
    };
    if (begin_move(accept)) move_timer_.start(move_time_limit);
}

void PathChange::on_move_timer() {
    if (offer_open_) {
        close_offer();
        return move_timer_.start(move_time_limit);
    }
    if (!ready_) fail_move("the move took too long");
}

template <class Begin>
bool PathChange::begin_move(const Begin& begin) {
    try {
        move_ = begin();
        return true;
    } catch (const std::exception& error) {
        decline(error.what());
        return false;
    }
}

void PathChange::move_settled(bool ready) noexcept {
    stream_.guard([&] {
        if (!ready) return fail_move("the move failed");
        stream_.send({Control::Kind::ready, turn_});
        ready_ = true;
        if (peer_ready_) commit();
    });
}

void PathChange::fail_move(const char* why) {
    const Trouble trouble = move_ ? move_->trouble() : Trouble::none;
    if (trouble == Trouble::dead_fabric)
        services_.downgrades.note_dead_fabric(stream_.route_.remote);
    decline(trouble == Trouble::none ? why : describe(trouble));
}

void PathChange::decline(const char* why) {
    stream_.send({Control::Kind::decline, turn_});
    pass_over(why);
}

/// Neither side sends anything after its verdict, so a plain close loses nothing.
void PathChange::commit() {
    const Held<Move> move = std::move(move_);
    stream_.close_link();
    move->commit(stream_.route_, private_data_);
}

void PathChange::pass_over(const char* why) {
    note_miss(stream_.route_.remote, mover().path(), why);
    if (move_ && move_->trouble() != Trouble::none) trouble_ = move_->trouble();
    end_turn();
    if (++turn_ < movers_.size()) return begin_turn();
    if (trouble_ != Trouble::none) services_.downgrades.report(stream_.route_.remote, trouble_);
    stream_.prelude_.reset();
    stay_on_tcp(stream_, terms_, private_data_);
}

} // namespace dapple
