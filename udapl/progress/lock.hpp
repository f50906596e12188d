// An adapter has a lock for each worker. The data path holds one, and touches only what belongs to
// that worker. All else holds them all, so whatever is not a worker's may be read under any one.
//
// The only order is that of `Locks`: a thread that holds one lock lets go before it takes them all.
#pragma once

#include "udapl/os/log.hpp"
#include "udapl/os/thread.hpp"
#include "udapl/progress/deferred.hpp"

#include <array>

namespace dapple {

constexpr std::size_t max_workers = 64;

class Locks;

class Lock : Pinned {
public:
    /// The lock that this thread holds; the first, if it holds all. It must hold one.
    static Lock& held() noexcept { return *held_; }
    /// By this thread.
    bool is_held() const noexcept { return held_ == this || held_->exclusive_; }
    bool contended() const noexcept { return mutex_.contended(); }
    bool stays_locked() const noexcept { return mutex_.stays_locked(); }
    std::size_t index() const { return index_; }

    void lock() noexcept {
        mutex_.lock();
        adopt();
    }
    /// It runs what has been deferred, for which it may take all the locks.
    void unlock() noexcept {
        if (has_chores_) [[unlikely]] {
            unlock_with_chores();
        } else {
            mutex_.unlock();
        }
    }
    /// Runs what has been deferred now, if this is the only lock.
    void run_deferred_if_alone() noexcept;

    /// For a thread that is about to take the lock again: its next unlock lets in any others.
    /// Returns whether that unlock is wanted soon.
    bool give_way() noexcept {
        if (mutex_.contended()) [[unlikely]]
            yield_after_unlock();
        return has_chores_;
    }
    void yield_after_unlock() noexcept { has_chores_ = yield_ = true; }

private:
    friend Deferred;
    friend Locks;

    void adopt() noexcept {
        held_ = this;
        log::set_level(log_level_);
    }
    void unlock_with_chores() noexcept;

    [[gnu::tls_model("initial-exec")]] static inline thread_local constinit Lock* held_ = nullptr;

    os::Mutex mutex_;
    bool has_chores_ = false;
    bool yield_ = false;
    bool exclusive_ = false; // its holder has all the others too
    log::Level log_level_ = log::Level::warn;
    std::size_t index_ = 0;
    Locks* all_ = nullptr;
    List<Deferred, Deferred> deferred_;

public:
    Padding padding;
};

/// Locking this takes every lock that is in use, and first runs what was deferred under any.
class Locks : Pinned {
public:
    Locks();

    void lock() noexcept;
    void unlock() noexcept;
    /// Gives up at `deadline`.
    bool try_lock_until(Time deadline) noexcept;
    void unlock_in_child() noexcept;
    void run_deferred() noexcept;

    /// Brings that lock into use, for good. It is then held like the others.
    Lock& use(std::size_t index) noexcept;
    Lock& first() noexcept { return locks_.front(); }
    void set_log_level(log::Level level) noexcept;

private:
    friend Lock;

    void begin_exclusion() noexcept;
    void unlock_first(std::size_t count) noexcept;

    std::array<Lock, max_workers> locks_;
    std::size_t in_use_ = 1;
};

/// Lets go of held locks for a scope. Anything may be freed meanwhile.
template <class Lockable>
class Unlocked : Pinned {
public:
    explicit Unlocked(Lockable& lock) : lock_(lock) { lock_.unlock(); }
    ~Unlocked() { lock_.lock(); }

private:
    Lockable& lock_;
};

} // namespace dapple
