#pragma once

#include "udapl/os/thread.hpp"

namespace dapple::os {

/// A wait ends when a signal handler has run, but only a sleep can tell that one has. So a waiter
/// that is awake for long blocks its signals until its next sleep, or until this is destroyed.
class BlockedSignals {
public:
    BlockedSignals() = default;
    BlockedSignals(const BlockedSignals&) = delete;
    BlockedSignals& operator=(const BlockedSignals&) = delete;
    ~BlockedSignals() { restore(); }

    void block() noexcept;
    /// Blocks them, except during this sleep.
    Woken sleep_on(DescriptorPair descriptors, Time deadline, Cancellable cancellable);
    /// Unblocks them, and says whether a handler ran.
    bool release() noexcept;
    void restore() noexcept;
    bool are_blocked() const { return blocked_; }

private:
    bool deliver() const noexcept;

    bool blocked_ = false;
    unsigned sleeps_ = 0;
    sigset_t own_mask_;
};

} // namespace dapple::os
