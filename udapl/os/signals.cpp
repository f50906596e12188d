#include "udapl/os/signals.hpp"

namespace dapple::os {

void HeldSignals::hold() noexcept {
    if (std::exchange(held_, true)) return;
    sigset_t held;
    sigfillset(&held);
    // Raised while blocked, these would end the process without their handlers.
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGSYS, SIGTRAP}) {
        sigdelset(&held, fault);
    }
    pthread_sigmask(SIG_BLOCK, &held, &own_mask_);
}

Woken HeldSignals::sleep_on(DescriptorPair descriptors, Time deadline, Cancellable cancellable) {
    // A sleep that finds a descriptor ready delivers no signal, and under load every one does.
    constexpr unsigned sleeps_between_looks = 16;
    hold();
    if (++sleeps_ % sleeps_between_looks == 0 && deliver()) return Woken::by_signal;
    return os::sleep_on(descriptors, deadline, cancellable, &own_mask_);
}

bool HeldSignals::release() noexcept {
    const bool handled = held_ && deliver();
    restore();
    return handled;
}

bool HeldSignals::deliver() const noexcept {
    return os::sleep_on({-1, -1}, at_once, Cancellable::no, &own_mask_) == Woken::by_signal;
}

void HeldSignals::restore() noexcept {
    if (std::exchange(held_, false)) pthread_sigmask(SIG_SETMASK, &own_mask_, nullptr);
}

} // namespace dapple::os
