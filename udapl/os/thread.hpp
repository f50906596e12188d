// Sleeping, waking and mutual exclusion.
#pragma once

#include "udapl/os/cancellation.hpp"
#include "udapl/os/clock.hpp"

#include <pthread.h>
#include <array>
#include <atomic>
#include <csignal>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <utility>

namespace dapple::os {

enum class Woken { by_event, by_deadline, by_signal };

using Futex = std::atomic<std::uint32_t>;

/// Two descriptors to sleep on. One may be -1.
using DescriptorPair = std::array<int, 2>;

/// Sleeps until one of `descriptors` is readable, meanwhile with `signal_mask` if there is one.
Woken sleep_on(DescriptorPair descriptors, Time deadline, Cancellable cancellable = Cancellable::no,
               const sigset_t* signal_mask = nullptr);
/// Sleeps while `word` holds `value`, until `wake`.
Woken sleep_on(Futex& word, std::uint32_t value, Time deadline, Cancellable cancellable);
void wake(Futex& word) noexcept;

/// Those of the host, whatever this thread is pinned to.
std::size_t processors();

/// Tells live threads apart, with no call.
class ThreadId {
public:
    static ThreadId current() noexcept {
        [[gnu::tls_model("initial-exec")]] static thread_local constinit char anchor = 0;
        ThreadId id;
        id.anchor_ = reinterpret_cast<std::uintptr_t>(&anchor);
        return id;
    }

    bool operator==(const ThreadId&) const = default;
    /// Its low bits vary, though stacks lie at regular distances.
    std::size_t hash() const { return anchor_ * 0x9E3779B97F4A7C15 >> 40; }

private:
    std::uint64_t anchor_ = 0;
};

/// A thread that takes none of the program's signals. Its owner joins it.
class Thread {
public:
    Thread() = default;
    Thread(const char* name, std::function<void()> body);
    Thread(Thread&& other) noexcept : handle_(std::exchange(other.handle_, std::nullopt)) {}
    Thread& operator=(Thread&& other) noexcept {
        std::swap(handle_, other.handle_);
        return *this;
    }

    bool joinable() const { return handle_.has_value(); }
    bool is_current() const { return handle_ && pthread_equal(*handle_, pthread_self()) != 0; }
    void join() noexcept;
    /// Ends it at its next cancellation point, if it is still running.
    void cancel() const noexcept {
        if (handle_) pthread_cancel(*handle_);
    }

private:
    std::optional<pthread_t> handle_;
};

/// Held briefly and often by a polling thread, which can ask whether it keeps others out.
class Mutex {
public:
    bool try_lock() noexcept {
        std::uint32_t expected = unlocked;
        return state_.compare_exchange_strong(expected, locked, std::memory_order_acquire);
    }
    void lock() noexcept {
        if (!try_lock()) contend();
    }
    void unlock() noexcept {
        if (state_.exchange(unlocked, std::memory_order_release) == locked_with_sleepers) {
            wake(state_);
        }
    }
    bool contended() const noexcept { return contenders_.load(std::memory_order_relaxed) != 0; }
    /// Watches it for a moment, and says whether `lock` would have had to sleep.
    bool stays_locked() const noexcept;
    /// In a forked child, whose other threads are gone.
    void forget_contenders() noexcept { contenders_ = 0; }

private:
    enum : std::uint32_t { unlocked, locked, locked_with_sleepers };

    void contend() noexcept;

    Futex state_ = unlocked;
    std::atomic<int> contenders_ = 0;
};

} // namespace dapple::os
