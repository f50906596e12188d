#include "test/lab/profiles/layer.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

namespace dapple::test::profiles {
namespace {

/// A test may be collecting the standard error when a rule is broken.
const int first_standard_error = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 100);

[[noreturn]] void end_with(std::string_view name, const char* words) {
    dprintf(first_standard_error, "driver profile %.*s: %s\n", static_cast<int>(name.size()),
            name.data(), words);
    std::abort();
}

} // namespace

void* real_function(const char* name) {
    static void* const library = dlopen("librdmacm.so.1", RTLD_NOW); // it brings libibverbs
    void* function = library ? dlsym(library, name) : nullptr;
    if (!function) end_with("lacks", name);
    return function;
}

const Profile& profile() {
    static const Profile* const row = chosen();
    if (!row) end_with("unknown", "DRIVER_PROFILE must name a row of profiles.hpp");
    return *row;
}

void forbid(bool done, const char* fault) {
    if (done) end_with(profile().name, fault);
}

std::unique_lock<std::recursive_mutex> lock() {
    static std::recursive_mutex mutex;
    return std::unique_lock(mutex);
}

Bell::Bell(int real)
    : epoll_(epoll_create1(EPOLL_CLOEXEC)), timer_(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC)) {
    fcntl(real, F_SETFL, O_NONBLOCK);
    for (const int source : {real, timer_}) {
        epoll_event readable{.events = EPOLLIN};
        forbid(epoll_ctl(epoll_, EPOLL_CTL_ADD, source, &readable) != 0,
               "the layer has run out of descriptors");
    }
}

Bell::~Bell() {
    close(epoll_);
    close(timer_);
}

void Bell::set_alarm(std::optional<Clock::time_point> time) const {
    const auto since_boot = time.value_or(Clock::time_point()).time_since_epoch();
    const itimerspec alarm{.it_value = {since_boot / 1s, since_boot % 1s / 1ns}};
    timerfd_settime(timer_, TFD_TIMER_ABSTIME, &alarm, nullptr);
}

bool Bell::wait() const {
    pollfd readable{epoll_, POLLIN, 0};
    if (!(fcntl(epoll_, F_GETFL) & O_NONBLOCK)) return poll(&readable, 1, -1) > 0;
    errno = EAGAIN;
    return false;
}

} // namespace dapple::test::profiles
