#include "providers/verbs/handles.hpp"

#include "udapl/os/log.hpp"

#include <sys/resource.h>

namespace dapple::verbs {

void fail_to_pin(const char* call, int error) {
    rlimit limit{};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    // A limit of zero gives EPERM, and a queue that a driver locks by mapping it EAGAIN.
    const bool short_of_memory = error == ENOMEM || error == EPERM || error == EAGAIN;
    if (!short_of_memory || limit.rlim_cur == RLIM_INFINITY) os::fail(call, error);
    log::error(
        "{} cannot lock memory: the locked-memory limit (RLIMIT_MEMLOCK, ulimit -l) is {} bytes "
        "for all registrations and queues together",
        call, limit.rlim_cur);
    os::fail(call, ENOMEM);
}

} // namespace dapple::verbs
