#pragma once

#include "udapl/progress/lock.hpp"

namespace dapple {

/// A T for each worker. A thread gets that of the lock which it holds.
template <class T>
class PerWorker {
public:
    T& operator*() noexcept { return slots_[Lock::held().index()].value; }
    T* operator->() noexcept { return &**this; }

private:
    struct Slot {
        Padding padding;
        T value;
    };

    std::array<Slot, max_workers> slots_;
};

} // namespace dapple
