// The limits that shells and batch systems put on a process.

#include <sys/resource.h>

#include "tools/command/findings.hpp"

namespace dapple {
namespace {

using Resource = decltype(RLIMIT_NOFILE);

rlimit limit_on(Resource resource) {
    rlimit limit{};
    getrlimit(resource, &limit);
    return limit;
}

std::string shown(rlim_t limit, rlim_t unit = 1) {
    return limit == RLIM_INFINITY ? "unlimited" : std::to_string(limit / unit);
}

Finding locked_memory(bool hardware) {
    const auto [soft, hard] = limit_on(RLIMIT_MEMLOCK);
    if (soft >= rlim_t{1} << 30)
        return {Level::ok, "memlock", "at least 1 GiB of memory may be locked"};
    return {
        hardware ? Level::warning : Level::note, "memlock",
        fmt::format("only {} KiB of memory may be locked (ulimit -l; at most {}){}", soft / 1024,
                    shown(hard, 1024),
                    hardware ? "" : ", which the software transport does not mind"),
        fmt::format("RDMA hardware locks all registered memory{}. 'dapple run' raises the limit "
                    "as far as it may. For more, set memlock in /etc/security/limits.conf or "
                    "LimitMEMLOCK in the service's unit.",
                    soft < rlim_t{32} << 20 ? ", and Intel MPI refuses DAPL below 32 MiB" : "")};
}

Finding descriptors() {
    constexpr rlim_t plenty = 4096;
    const auto [soft, hard] = limit_on(RLIMIT_NOFILE);
    const std::string message =
        fmt::format("{} descriptors may be open (ulimit -n; at most {})", shown(soft), shown(hard));
    if (soft >= plenty) return {Level::ok, "descriptors", message};
    return {soft < 1024 ? Level::warning : Level::note, "descriptors", message,
            hard > std::max<rlim_t>(soft, 1024)
                ? "A software connection takes one. Under 'dapple run', connections may go up to "
                  "the hard limit; otherwise raise 'ulimit -n'."
                : "A software connection takes one. For more, raise nofile in "
                  "/etc/security/limits.conf, or the batch system's own limit."};
}

} // namespace

void examine_limits(bool hardware, Findings& findings) {
    findings.push_back(locked_memory(hardware));
    findings.push_back(descriptors());
}

std::string limits_in_force() {
    const auto soft = [](Resource resource, rlim_t unit) {
        return shown(limit_on(resource).rlim_cur, unit);
    };
    return fmt::format(
        "descriptors (ulimit -n) {}, processes (-u) {}, address space (-v) {}, "
        "data (-d) {}, locked memory (-l) {}",
        soft(RLIMIT_NOFILE, 1), soft(RLIMIT_NPROC, 1), soft(RLIMIT_AS, 1024),
        soft(RLIMIT_DATA, 1024), soft(RLIMIT_MEMLOCK, 1024));
}

} // namespace dapple
