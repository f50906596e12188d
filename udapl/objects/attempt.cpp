#include "udapl/objects/attempt.hpp"

#include "udapl/objects/ep.hpp"
#include "udapl/objects/ia.hpp"
#include "udapl/paths/notes.hpp"

namespace dapple {
namespace {

/// Programs release their client just before they listen, and never try again themselves.
constexpr Duration patience_with_refusals = 250ms;
constexpr Duration first_back_off = 1ms;
constexpr Duration longest_back_off = 32ms;
constexpr std::chrono::seconds reminder_time = 10s;

constexpr const char* nobody_listens = "nothing listens there, or a firewall refuses the port";
constexpr const char* host_is_silent =
    "the host did not answer; check the address and any firewall";
constexpr const char* program_is_silent =
    "the host was reached, but the request had no answer; its program may be busy, or at its "
    "limit of open descriptors (ulimit -n)";

} // namespace

Attempt::Attempt(Ep& ep, DAT_TIMEOUT timeout)
    : ep_(ep),
      paths_(ep.adapter().paths()),
      time_limit_(ep.adapter().strand, [this] { time_out(); }),
      reminder_(ep.adapter().strand,
                [this] {
                    const bool reached = ep_.channel_ && ep_.channel_->reached_peer();
                    log::warn("still connecting to {} after {} s: {}", ep_.route_.remote,
                              reminder_time.count(), reached ? program_is_silent : host_is_silent);
                }),
      silence_(ep.adapter().strand, [this] { notice_silence(); }),
      pause_(ep.adapter().strand, [this] { start_over(); }) {
    if (timeout != DAT_TIMEOUT_INFINITE) time_limit_.start(timeout * 1us);
    reminder_.start(reminder_time);
}

Attempt::Attempt(Ep& ep, DAT_TIMEOUT timeout, const os::Address& peer, Bytes private_data)
    : Attempt(ep, timeout) {
    peer_ = peer;
    private_data_.assign(private_data.begin(), private_data.end());
    known_ = paths_.towards(peer);
    patience_ends_ = Clock::now() + patience_with_refusals;
    begin_round();
    take_steps();
    if (path_ == Path::shm || !current_) ep_.route_.remote = peer;
}

Route Attempt::as_published(const Route& route) const noexcept {
    return path_ == Path::shm ? paths_.as_published(route, &peer_) : route;
}

void Attempt::begin_round() {
    const std::optional<os::Address> nearby = paths_.find_nearby(peer_);
    nearby_ = nearby.value_or(os::Address());
    known_.nearby = nearby.has_value();
    known_.patient = Clock::now() < patience_ends_;
    known_.calls = {};
}

bool Attempt::take_over(Ending ending) noexcept {
    if (!current_) return false;
    if (ending == Ending::nobody_listens) {
        if (back_off_ == Duration::zero()) note_miss(peer_, path_, "nothing listens there");
        hang_up(CallState::refused);
    } else if (has_alternative() && can_be_recalled()) {
        hang_up(CallState::unreachable);
    } else {
        return false;
    }
    advance();
    return true;
}

bool Attempt::can_be_recalled() const {
    return path_ != Path::verbs && !ep_.channel_->reached_peer();
}

void Attempt::advance() noexcept try {
    if (!current_ || can_be_recalled()) take_steps();
} catch (const std::exception& error) {
    ep_.give_up(DAT_CONNECTION_EVENT_NON_PEER_REJECTED, error.what());
}

void Attempt::take_steps() {
    known_.fabric = inquiry_.reach;
    const Choice choice = choose(known_);
    switch (choice.step) {
    case Step::wait: return;
    case Step::ask_fabric: paths_.ask_fabric(peer_, inquiry_); return take_steps();
    case Step::call_nearby: return call(choice, Path::shm, known_.calls.nearby);
    case Step::call_device: return call(choice, Path::verbs, known_.calls.device);
    case Step::call_tcp: return call(choice, Path::tcp, known_.calls.tcp);
    case Step::start_over:
        hang_up(CallState::not_made);
        back_off_ = std::clamp(2 * back_off_, first_back_off, longest_back_off);
        return pause_.start(back_off_);
    case Step::report_refused:
        return ep_.give_up(DAT_CONNECTION_EVENT_NON_PEER_REJECTED, nobody_listens);
    // The transport has logged the cause.
    case Step::report_unreachable: return ep_.finish(DAT_CONNECTION_EVENT_UNREACHABLE);
    }
}

void Attempt::call(const Choice& choice, Path path, CallState& record) {
    const unsigned bit = 1U << static_cast<unsigned>(path);
    if (!(noted_ & bit)) {
        if (noted_ == 0 && path == Path::verbs && known_.software && ep_.adapter().settings.shm) {
            note_miss(peer_, Path::shm, "no listener on this host offers it");
        }
        note_try(peer_, path, choice.why);
    }
    noted_ |= bit;
    pause_.stop();
    hang_up(CallState::not_made); // a call that is cut short may be made again
    Transport& transport = path == Path::verbs ? paths_.device() : paths_.software();
    Held<Channel> channel =
        transport.connect(path == Path::shm ? nearby_ : peer_, ep_, private_data_);
    record = CallState::under_way;
    current_ = &record;
    path_ = path;
    ep_.moved(std::move(channel));
    if (path != Path::verbs && has_alternative()) silence_.start(head_start);
}

void Attempt::hang_up(CallState outcome) noexcept {
    if (!current_) return;
    *std::exchange(current_, nullptr) = outcome;
    silence_.stop();
    ep_.channel_.reset();
}

void Attempt::notice_silence() noexcept {
    if (!can_be_recalled()) return;
    // Silence within the host is a firewall's, and will last.
    if (path_ == Path::shm) {
        hang_up(CallState::unreachable);
    } else {
        *current_ = CallState::silent;
    }
    advance();
}

void Attempt::start_over() noexcept try {
    ++ep_.ia().counters[DCNT_IA_CM_ERR_REQ_RETRY];
    begin_round();
    advance();
} catch (const std::exception& error) {
    ep_.give_up(DAT_CONNECTION_EVENT_NON_PEER_REJECTED, error.what());
}

void Attempt::time_out() noexcept {
    ++ep_.ia().counters[DCNT_IA_CM_ERR_TIMEOUT];
    const bool retried = back_off_ > Duration::zero();
    // A retry that is still under way is about to be refused like the last.
    const bool retrying = retried && Clock::now() < patience_ends_;
    const bool reached = ep_.channel_ && ep_.channel_->reached_peer() && !retrying;
    if (ep_.channel_) ep_.channel_->abort();
    if (reached) {
        ep_.give_up(DAT_CONNECTION_EVENT_TIMED_OUT, program_is_silent);
    } else if (retried) {
        ep_.give_up(DAT_CONNECTION_EVENT_NON_PEER_REJECTED, nobody_listens);
    } else {
        ep_.give_up(DAT_CONNECTION_EVENT_UNREACHABLE, host_is_silent);
    }
}

} // namespace dapple
