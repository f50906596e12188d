/* Intel MPI will not try DAPL under a small limit on locked memory, though Dapple's software paths
 * lock none. Where the hard limit is too low, the test preloads this, which reports no limit. The
 * kernel's own limit stays as it is. */
#define _GNU_SOURCE
#include <stddef.h>
#include <sys/resource.h>

int getrlimit(__rlimit_resource_t resource, struct rlimit* limits) {
    if (resource != RLIMIT_MEMLOCK) return prlimit(0, resource, NULL, limits);
    limits->rlim_cur = limits->rlim_max = RLIM_INFINITY;
    return 0;
}
