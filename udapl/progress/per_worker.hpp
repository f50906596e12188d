#pragma once

#include "udapl/progress/lock.hpp"

namespace dapple {

/// A T for each worker. A thread gets that of the lock which it holds.
template <class T>
class PerWorker {
public:
    T& of(const Lock& lock) noexcept { return slots_[lock.index()].value; }
    T& operator*() noexcept { return of(Lock::held()); }
    T* operator->() noexcept { return &**this; }

private:
    struct Slot {
        Padding padding;
        T value;
    };

    std::array<Slot, max_workers> slots_;
};

} // namespace dapple
