#include "udapl/progress/sources.hpp"

#include "udapl/progress/lock.hpp"
#include "udapl/progress/reactor.hpp"

#include <bit>

namespace dapple {
namespace {

/// When a timer that is started now is due: at most 1/64 of its delay late, and at most 17 ms.
Time due_after(Duration delay) {
    const std::uint64_t slack = std::clamp<Duration>(delay / 64, 1ns, 17ms).count();
    return Time(
        Duration((Clock::now() + delay).time_since_epoch().count() | (std::bit_floor(slack) - 1)));
}

} // namespace

void Strand::set(Holds holds) noexcept {
    holds_ = holds;
    for (Source& source : sources_) source.holds_ = holds;
}

void Strand::migrate(std::span<Strand* const> strands, Reactor& to) {
    const auto for_each_source = [&](const auto& step) {
        for (Strand* strand : strands) {
            for (Source& source : strand->sources_) {
                if (source.reactor_ != &to) step(source);
            }
        }
    };
    try {
        for_each_source([&](Source& source) { source.prepare_migration(to); });
    } catch (const std::exception&) {
        for_each_source([&](Source& source) { source.abandon_migration(to); });
        throw;
    }
    for_each_source([&](Source& source) { source.migrated(*std::exchange(source.reactor_, &to)); });
    for (Strand* strand : strands) strand->reactor_ = &to;
}

Source::Source(Strand& strand) : reactor_(strand.reactor_), holds_(strand.holds_) {
    strand.sources_.push_back(*this);
}

void Watch::start(int descriptor, os::Readiness wanted) {
    stop();
    const std::uint64_t tag = reactor_->new_tag(descriptor);
    reactor_->epoll_.add(descriptor, wanted, tag);
    reactor_->watches_[descriptor] = this;
    tag_ = tag;
    descriptor_ = descriptor;
    wanted_ = wanted;
}

void Watch::change(os::Readiness wanted) noexcept {
    if (descriptor_ < 0 || wanted == wanted_) return;
    reactor_->epoll_.modify(descriptor_, wanted, tag_);
    wanted_ = wanted;
}

void Watch::stop() noexcept {
    if (descriptor_ < 0) return;
    cancel();
    reactor_->watches_[descriptor_] = nullptr;
    reactor_->epoll_.remove(std::exchange(descriptor_, -1));
}

/// Says whether any of it was wanted.
bool Watch::report(os::Readiness found) noexcept {
    found &= wanted_ | os::hung_up;
    if (found == 0 || !on_ready_) return false;
    if (holds_ == Strand::Holds::own_lock) {
        on_ready_(found);
    } else {
        found_ = is_deferred() ? found_ | found : found;
        defer();
    }
    return true;
}

void Watch::run_deferred() noexcept {
    if (const os::Readiness found = found_ & (wanted_ | os::hung_up)) on_ready_(found);
}

/// Adding a descriptor is all that can fail, so it is added now, with a tag that matches no watch.
void Watch::prepare_migration(Reactor& to) {
    if (descriptor_ >= 0) to.epoll_.add(descriptor_, 0, to.new_tag(descriptor_));
}

void Watch::abandon_migration(Reactor& to) noexcept {
    if (descriptor_ >= 0) to.epoll_.remove(descriptor_);
}

void Watch::migrated(Reactor& from) noexcept {
    if (descriptor_ < 0) return;
    from.watches_[descriptor_] = nullptr;
    from.epoll_.remove(descriptor_);
    tag_ = reactor_->new_tag(descriptor_);
    reactor_->watches_[descriptor_] = this;
    reactor_->epoll_.modify(descriptor_, wanted_, tag_); // it reports an old edge again
}

void Timer::start(Duration delay) noexcept {
    stop();
    due_ = due_after(delay);
    reactor_->schedule(*this);
}

void Timer::expire() noexcept {
    stop();
    holds_ == Strand::Holds::own_lock ? on_expiry_() : defer();
}

void Timer::migrated(Reactor&) noexcept {
    if (!TimerHook::is_linked()) return;
    TimerHook::unlink();
    reactor_->schedule(*this);
}

void Poller::activate() noexcept {
    empty_polls_ = 0;
    if (active()) return;
    reactor_->pollers_.push_back(*this);
    if (!reactor_->in_pass_) reactor_->poller_activated();
}

bool Poller::claim_system_call() noexcept {
    if (Listed<Reactor>::is_linked()) return true;
    if (!reactor_->costly_poller_.empty()) {
        Poller& last = pop_front(reactor_->costly_poller_);
        if (last.active() && last.arm()) last.deactivate();
    }
    reactor_->costly_poller_.push_back(*this);
    return false;
}

void Poller::yield_before_return() const noexcept {
    if (!reactor_->in_pass_) Lock::held().yield_after_unlock();
}

void Poller::migrated(Reactor&) noexcept {
    Listed<Reactor>::unlink();
    if (!active()) return;
    deactivate();
    activate();
}

void Batch::postpone() noexcept {
    if (is_postponed()) return;
    reactor_->batches_.push_back(*this);
    reactor_->batch_opened();
}

std::uint64_t Batch::passes() const {
    return reactor_->passes();
}

void Batch::migrated(Reactor&) noexcept {
    if (!is_postponed()) return;
    drop();
    postpone();
}

} // namespace dapple
