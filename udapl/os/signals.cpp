#include "udapl/os/signals.hpp"

namespace dapple::os {

void BlockedSignals::block() noexcept {
    if (std::exchange(blocked_, true)) return;
    sigset_t blocked;
    sigfillset(&blocked);
    // Raised while blocked, these would end the process without their handlers.
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGSYS, SIGTRAP}) {
        sigdelset(&blocked, fault);
    }
    pthread_sigmask(SIG_BLOCK, &blocked, &own_mask_);
}

Woken BlockedSignals::sleep_on(DescriptorPair descriptors, Time deadline, Cancellable cancellable) {
    // A sleep that finds a descriptor ready delivers no signal, and under load every one does.
    constexpr unsigned sleeps_between_looks = 16;
    block();
    if (++sleeps_ % sleeps_between_looks == 0 && deliver()) return Woken::by_signal;
    return os::sleep_on(descriptors, deadline, cancellable, &own_mask_);
}

bool BlockedSignals::release() noexcept {
    const bool handled = blocked_ && deliver();
    restore();
    return handled;
}

bool BlockedSignals::deliver() const noexcept {
    return os::sleep_on({-1, -1}, at_once, Cancellable::no, &own_mask_) == Woken::by_signal;
}

void BlockedSignals::restore() noexcept {
    if (std::exchange(blocked_, false)) pthread_sigmask(SIG_SETMASK, &own_mask_, nullptr);
}

} // namespace dapple::os
