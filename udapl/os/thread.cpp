#include "udapl/os/thread.hpp"

#include "udapl/os/error.hpp"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <csignal>
#include <system_error>

namespace dapple::os {
namespace {

/// Makes a blocking system call that is a cancellation point only on request. Cancellation may
/// strike at any instruction in here, so this frame must have nothing to clean up.
template <class... Args>
[[gnu::noinline]] long block(Cancellable cancellable, long number, Args... arguments) {
    if (cancellable == Cancellable::no) return syscall(number, arguments...);
    pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, nullptr);
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, nullptr);
    const long result = syscall(number, arguments...);
    const int error = errno;
    pthread_setcanceltype(PTHREAD_CANCEL_DEFERRED, nullptr);
    meet_cancellation_in_flight();
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, nullptr);
    errno = error;
    return result;
}

/// Since Linux 6.12 a thread with a shorter time slice preempts the running one when it wakes,
/// where it might otherwise wait out a spinning thread's whole slice. Its share stays the same.
void ask_for_short_slices() {
    struct { // sched_setattr(2); glibc has no declaration
        std::uint32_t size, policy;
        std::uint64_t flags;
        std::int32_t nice;
        std::uint32_t priority;
        std::uint64_t runtime, deadline, period;
    } attributes{};
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0) return;
    if (attributes.policy != SCHED_OTHER) return;
    attributes.runtime = 100us / 1ns;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}

void relax() {
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#endif
}

} // namespace

void meet_cancellation_in_flight() {
    poll(nullptr, 0, 0);
}

Woken sleep_on(std::span<pollfd> descriptors, Time deadline, Cancellable cancellable) {
    timespec timeout{};
    if (deadline != never) timeout = to_timespec(deadline - Clock::now());
    // Not libc's ppoll: ThreadSanitizer goes blind to a thread that is cancelled in its wrapper.
    const long ready = block(cancellable, SYS_ppoll, descriptors.data(), descriptors.size(),
                             deadline == never ? nullptr : &timeout, nullptr, std::size_t{0});
    if (ready < 0 && errno == EINTR) return Woken::by_signal;
    return ready == 0 ? Woken::by_deadline : Woken::by_event;
}

Woken sleep_on(Futex& word, std::uint32_t value, Time deadline, Cancellable cancellable) {
    // Always with a time-out: the kernel restarts an endless wait after an SA_RESTART handler.
    const timespec until = to_timespec(deadline.time_since_epoch());
    if (block(cancellable, SYS_futex, &word, FUTEX_WAIT_BITSET_PRIVATE, value, &until, nullptr,
              FUTEX_BITSET_MATCH_ANY) == 0) {
        return Woken::by_event;
    }
    if (errno == EINTR) return Woken::by_signal;
    return errno == ETIMEDOUT ? Woken::by_deadline : Woken::by_event;
}

void wake(Futex& word) noexcept {
    syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1);
}

std::thread start_thread(const char* name, std::function<void()> body) {
    // The new thread inherits this mask.
    struct BlockedSignals {
        sigset_t saved;
        BlockedSignals() {
            sigset_t all;
            sigfillset(&all);
            pthread_sigmask(SIG_SETMASK, &all, &saved);
        }
        ~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &saved, nullptr); }
    } const blocked;

    try {
        return std::thread([name, body = std::move(body)] {
            pthread_setname_np(pthread_self(), name);
            ask_for_short_slices();
            body();
        });
    } catch (const std::system_error& error) {
        fail("pthread_create", error.code().value());
    }
}

void Mutex::contend() noexcept {
    constexpr int spins = 100; // a microsecond or two: longer than most holders need
    contenders_.fetch_add(1, std::memory_order_relaxed);
    bool acquired = false;
    for (int spin = 0; spin < spins && !acquired; ++spin) {
        relax();
        acquired = state_.load(std::memory_order_relaxed) == unlocked && try_lock();
    }
    while (!acquired &&
           state_.exchange(locked_with_sleepers, std::memory_order_acquire) != unlocked) {
        syscall(SYS_futex, &state_, FUTEX_WAIT_PRIVATE, locked_with_sleepers, nullptr);
    }
    contenders_.fetch_sub(1, std::memory_order_relaxed);
}

} // namespace dapple::os
