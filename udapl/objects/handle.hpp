#pragma once

#include <dat2/udat.h>

#include <dat2/dat_registry.h>
#include <atomic>
#include <cstdint>
#include <deque>

namespace dapple {

class Lock;
class Object;

/// What a DAT_HANDLE points at. It outlives its object, and indeed the adapter, so that a stale
/// handle is an error and not a crash.
struct HandleCell {
    explicit HandleCell(DAT_PROVIDER& its_provider) : provider(&its_provider) {}

    DAT_PROVIDER* provider;   ///< first, for the registry; it never changes
    Object* object = nullptr; ///< null once freed
    DAT_HANDLE_TYPE type{};
    /// Its worker's. Read it again once it is held: it changes under all locks.
    std::atomic<Lock*> lock;
    HandleCell* next_free = nullptr;
};

class HandlePool {
public:
    HandleCell& take(DAT_PROVIDER& provider) {
        if (free_count_ <= quarantine) return cells_.emplace_back(provider);
        --free_count_;
        HandleCell& cell = *oldest_free_;
        oldest_free_ = cell.next_free;
        return cell;
    }

    void give_back(HandleCell& cell) noexcept {
        cell.object = nullptr;
        (free_count_++ == 0 ? oldest_free_ : newest_free_->next_free) = &cell;
        newest_free_ = &cell;
    }

    /// In a forked child, makes every handle stale.
    void disown() noexcept {
        for (HandleCell& cell : cells_) cell.object = nullptr;
    }

private:
    /// A handle's value comes back only after this many others have been freed.
    static constexpr std::size_t quarantine = 4096;

    std::deque<HandleCell> cells_;
    HandleCell* oldest_free_ = nullptr;
    HandleCell* newest_free_ = nullptr;
    std::size_t free_count_ = 0;
};

/// Null for what cannot be a pointer: null, and the small numbers that stand for IAs and for
/// DAT_EVD_ASYNC_EXISTS.
inline HandleCell* cell_of(DAT_HANDLE handle) {
    constexpr std::uintptr_t lowest_address = 65536;
    const bool pointer = reinterpret_cast<std::uintptr_t>(handle) >= lowest_address;
    return pointer ? static_cast<HandleCell*>(handle) : nullptr;
}

} // namespace dapple
