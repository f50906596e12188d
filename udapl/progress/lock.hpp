#pragma once

#include "udapl/list.hpp"
#include "udapl/os/log.hpp"
#include "udapl/os/thread.hpp"

#include <dat2/udat.h>
#include <memory>

namespace dapple {

/// An object that may be let go of inside one of its own callbacks. See `Lock::retire`.
class Retirable : public Listed<Retirable>, Pinned {
public:
    virtual ~Retirable() = default;
};

/// A call of the program's proxy agent, which must wait until the lock is free.
struct Upcall : Listed<> {
    DAT_OS_WAIT_PROXY_AGENT agent;
    DAT_EVD_HANDLE evd;
};

/// The one lock of an adapter. It guards every object, the engine and the transports, and all of
/// their functions and callbacks run with it held unless they say otherwise.
class Lock : Pinned {
public:
    bool try_lock() noexcept { return mutex_.try_lock(); }
    void lock() noexcept {
        mutex_.lock();
        log::set_level(log_level);
    }
    void unlock() noexcept {
        if (has_chores_) [[unlikely]] {
            unlock_with_chores();
        } else {
            mutex_.unlock();
        }
    }

    /// Takes over an object made with `new`, and deletes it once the stack has unwound.
    void retire(Retirable& object) noexcept;
    /// Deletes the retired objects now. None of them may be on the stack.
    void reap() noexcept;
    void call_after_unlock(std::unique_ptr<Upcall> upcall) noexcept;
    bool has_upcalls() const { return !upcalls_.empty(); }

    /// For a thread that is about to take the lock again: its next unlock lets in any others.
    /// Returns whether that unlock is wanted soon.
    bool give_way() noexcept {
        if (mutex_.contended()) [[unlikely]]
            yield_after_unlock();
        return has_chores_;
    }
    void yield_after_unlock() noexcept { has_chores_ = yield_ = true; }

    void unlock_in_child() noexcept;

    log::Level log_level = log::Level::warn;
    /// What the thread that holds the lock had asked for before it called the provider.
    os::Cancellable caller_cancellable = os::Cancellable::no;

private:
    void unlock_with_chores() noexcept;

    os::Mutex mutex_;
    bool has_chores_ = false;
    bool yield_ = false;
    List<Retirable, Retirable> retired_;
    List<Upcall> upcalls_;
};

/// Lets go of a held lock for a scope. Anything may be freed meanwhile.
class Unlocked : Pinned {
public:
    explicit Unlocked(Lock& lock) : lock_(lock) { lock_.unlock(); }
    ~Unlocked() { lock_.lock(); }

private:
    Lock& lock_;
};

} // namespace dapple
