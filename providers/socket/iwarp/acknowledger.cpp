#include "providers/socket/iwarp/acknowledger.hpp"

namespace dapple {
namespace {

constexpr int max_acknowledgement_back_off = 4096;

} // namespace

void Acknowledger::stop() noexcept {
    started_ = false;
    drop();
}

Acknowledgement Acknowledger::current() const {
    return {static_cast<std::uint32_t>(receiver_.writes.placed % Acknowledgement::modulus),
            receiver_.is_full()};
}

void Acknowledger::acknowledge_input() {
    const bool answers = std::exchange(posted_, false);
    if (prompt_ > 0) {
        --prompt_;
    } else if (answers && !receiver_.is_full()) {
        return postpone();
    }
    send();
}

/// If the link has no room, the stream asks again when it has.
void Acknowledger::send() {
    drop();
    const Acknowledgement acknowledgement = current();
    PlainOutbound message(
        Control{Control::Kind::acknowledgement, acknowledgement.value()}.as_write());
    if (!link_.send(message)) return;
    receiver_.writes.acknowledged = receiver_.writes.placed;
    told_full_ = acknowledgement.full;
}

void Acknowledger::send_last() noexcept try { send_if_due(); } catch (...) {
    // The peer then flushes those Writes.
}

void Acknowledger::flush() noexcept {
    prompt_ = back_off_ = std::min(4 * back_off_ + 3, max_acknowledgement_back_off);
    on_overdue_();
}

} // namespace dapple
