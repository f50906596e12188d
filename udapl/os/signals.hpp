#pragma once

#include "udapl/os/thread.hpp"

namespace dapple::os {

/// A wait ends when a signal handler has run, but only a sleep can tell that one has. So a waiter
/// that is awake for long holds its signals back until its next sleep, or until this is destroyed.
class HeldSignals {
public:
    HeldSignals() = default;
    HeldSignals(const HeldSignals&) = delete;
    HeldSignals& operator=(const HeldSignals&) = delete;
    ~HeldSignals() { restore(); }

    void hold() noexcept;
    /// Holds them, except during this sleep.
    Woken sleep_on(DescriptorPair descriptors, Time deadline, Cancellable cancellable);
    /// Stops holding them, and says whether a handler ran.
    bool release() noexcept;

private:
    bool deliver() const noexcept;
    void restore() noexcept;

    bool held_ = false;
    unsigned sleeps_ = 0;
    sigset_t own_mask_;
};

} // namespace dapple::os
