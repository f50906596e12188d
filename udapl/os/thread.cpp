#include "udapl/os/thread.hpp"

#include "udapl/os/bytes.hpp"
#include "udapl/os/error.hpp"
#include "udapl/os/facilities.hpp"
#include "udapl/os/linux.hpp"
#include "udapl/os/log.hpp"

#include <link.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <csignal>
#include <memory>
#include <tuple>

namespace dapple::os {
namespace {

constexpr int mutex_spins = 100; // a microsecond or two: longer than most holders need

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
    kernel::Scheduling scheduling{};
    if (!has(Facility::short_slices) || !scheduling.get() || scheduling.policy != SCHED_OTHER)
        return;
    scheduling.runtime = 100us / 1ns;
    scheduling.set();
}

/// Not the default, which is `ulimit -s`: batch jobs set that to more than can be mapped. A
/// program's agents run on this stack, and glibc takes thread-local storage out of it.
std::size_t stack_size() {
    std::size_t size = 8 * mebibyte;
    const auto add_storage = [](dl_phdr_info* object, std::size_t, void* total) {
        for (const auto& part : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
            if (part.p_type == PT_TLS) *static_cast<std::size_t*>(total) += part.p_memsz;
        }
        return 0;
    };
    dl_iterate_phdr(add_storage, &size);
    return size;
}

void relax() {
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("isb"); // `yield` takes no time on a core with one thread
#endif
}

} // namespace

Woken sleep_on(DescriptorPair descriptors, Time deadline, Cancellable cancellable,
               const sigset_t* signal_mask) {
    constexpr std::size_t kernels_mask_size = _NSIG / 8;
    std::array<pollfd, 2> sources{{{descriptors[0], POLLIN}, {descriptors[1], POLLIN}}};
    timespec timeout{};
    if (deadline != never) timeout = to_timespec(deadline - Clock::now());
    // Not libc's ppoll: ThreadSanitizer goes blind to a thread that is cancelled in its wrapper.
    const long ready =
        block(cancellable, SYS_ppoll, sources.data(), sources.size(),
              deadline == never ? nullptr : &timeout, signal_mask, kernels_mask_size);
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

std::size_t processors() {
    return std::max(sysconf(_SC_NPROCESSORS_ONLN), 1L);
}

Thread::Thread(const char* name, std::function<void()> body) {
    struct Start {
        const char* name;
        std::function<void()> body;
    };
    const auto run = [](void* argument) -> void* {
        const std::unique_ptr<Start> own(static_cast<Start*>(argument));
        pthread_setname_np(pthread_self(), own->name);
        ask_for_short_slices();
        own->body();
        return nullptr;
    };
    auto start = std::make_unique<Start>(Start{name, std::move(body)});

    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_size());
    sigset_t all;
    sigset_t saved;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &saved); // the new thread inherits this mask
    pthread_t handle{};
    const int error = pthread_create(&handle, &attributes, run, start.get());
    pthread_sigmask(SIG_SETMASK, &saved, nullptr);
    pthread_attr_destroy(&attributes);
    if (error != 0) {
        log::warn(
            "cannot start a thread ({}); see the limits on processes (`ulimit -u`, the "
            "cgroup's pids.max) and on memory (`ulimit -v`)",
            describe(error));
        fail("pthread_create", error);
    }
    std::ignore = start.release();
    handle_ = handle;
}

void Thread::join() noexcept {
    if (!handle_) return;
    pthread_join(*handle_, nullptr);
    handle_.reset();
}

bool Mutex::stays_locked() const noexcept {
    for (int spin = 0; spin < mutex_spins; ++spin) {
        if (state_.load(std::memory_order_relaxed) == unlocked) return false;
        relax();
    }
    return true;
}

void Mutex::contend() noexcept {
    contenders_.fetch_add(1, std::memory_order_relaxed);
    bool acquired = false;
    for (int spin = 0; spin < mutex_spins && !acquired; ++spin) {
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
