#include "udapl/os/descriptor_limit.hpp"

#include "udapl/os/clock.hpp"
#include "udapl/os/log.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <string_view>

namespace dapple::os {
namespace {

/// Read once, as the first adapter opens: on our own thread it would race with a setenv.
bool may_pass_soft_limit() {
    static const bool allowed = [] {
        const char* run = secure_getenv("DAPPLE_RUN");
        return run && std::string_view(run) == "1";
    }();
    return allowed;
}

rlimit descriptor_limits() {
    rlimit limits{RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_NOFILE, &limits);
    return limits;
}

/// 0 where /proc does not say.
std::size_t open_descriptors() {
    DIR* folder = opendir("/proc/self/fd");
    if (!folder) return 0;
    std::size_t count = 0;
    while (const dirent* entry = readdir(folder)) count += entry->d_name[0] != '.';
    closedir(folder);
    return count;
}

} // namespace

Descriptor past_soft_limit(Descriptor descriptor) {
    if (!may_pass_soft_limit()) return descriptor;
    const rlimit limits = descriptor_limits();
    // The kernel reads no more of an fd_set than its own table holds. Where that alone protects the
    // program, the table must not grow before it has to.
    const rlim_t plentiful =
        limits.rlim_cur > FD_SETSIZE ? FD_SETSIZE * 7 / 8 : limits.rlim_cur / 8;
    if (static_cast<rlim_t>(descriptor.get()) < plentiful) return descriptor;

    const rlimit lifted{limits.rlim_max, limits.rlim_max};
    rlimit before{};
    if (prlimit(0, RLIMIT_NOFILE, &lifted, &before) != 0) return descriptor;
    const int high = fcntl(descriptor.get(), F_DUPFD_CLOEXEC, FD_SETSIZE);
    // If another thread had it lifted, that one puts it back. What one has set meanwhile stands.
    if (rlimit meanwhile{}; before.rlim_cur != lifted.rlim_cur &&
                            prlimit(0, RLIMIT_NOFILE, &before, &meanwhile) == 0 &&
                            meanwhile.rlim_cur != lifted.rlim_cur) {
        setrlimit(RLIMIT_NOFILE, &meanwhile);
    }
    return high < 0 ? std::move(descriptor) : Descriptor(high, "fcntl");
}

std::size_t spare_descriptors() noexcept {
    const rlimit limits = descriptor_limits();
    std::size_t limit = limits.rlim_cur;
    if (may_pass_soft_limit() && limits.rlim_max > FD_SETSIZE) {
        limit = std::min<std::size_t>(limit, FD_SETSIZE) + limits.rlim_max - FD_SETSIZE;
    }
    return limit - std::min(limit, open_descriptors());
}

void explain_descriptor_shortage(const char* call, int error) noexcept {
    if (error != EMFILE && error != ENFILE) return;
    static std::atomic<Time> quiet_until = at_once;
    const Time now = Clock::now();
    Time until = quiet_until;
    if (now < until || !quiet_until.compare_exchange_strong(until, now + 1min)) return;

    if (error == ENFILE) {
        return log::warn("{}: this host has reached its limit of open files; raise fs.file-max",
                         call);
    }
    const rlimit limits = descriptor_limits();
    const bool soft_limit_binds = limits.rlim_cur < limits.rlim_max && !may_pass_soft_limit();
    log::warn(
        "{}: this process has reached its limit of {} open descriptors (hard limit {}), and "
        "each connection needs one; {}",
        call, limits.rlim_cur, limits.rlim_max,
        soft_limit_binds ? "raise it with `ulimit -n`, or use `dapple run`"
                         : "raise both, in limits.conf or the batch system");
}

} // namespace dapple::os
