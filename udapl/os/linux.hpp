// The parts of Linux's ABI that glibc 2.17 and the kernel headers of its time do not declare.
// udapl/os/facilities.hpp says whether the running kernel has them.
#pragma once

#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <cstdint>

namespace dapple::os::kernel {

inline long getrandom(void* buffer, std::size_t size) {
    return syscall(__NR_getrandom, buffer, size, 0);
}

/// Always close-on-exec and open to seals.
inline int memfd_create(const char* name) {
    constexpr unsigned close_on_exec = 1;
    constexpr unsigned allow_sealing = 2;
    return static_cast<int>(syscall(__NR_memfd_create, name, close_on_exec | allow_sealing));
}

// fcntl(2)
constexpr int add_seals = 1033;
constexpr int get_seals = 1034;
constexpr int seal_seal = 1;
constexpr int seal_shrink = 2;
constexpr int seal_grow = 4;

// madvise(2)
constexpr int populate_read = 22;
constexpr int populate_write = 23;

// socket(2)
constexpr int ipproto_mptcp = 262;

// setsockopt(2)
constexpr int ip_bind_address_no_port = 24;
constexpr int tcp_rto_max_ms = 44;

/// What precedes the answer to MPTCP_TCPINFO, which is a tcp_info for each subflow.
struct alignas(8) SubflowData {
    static constexpr int level = 284;
    static constexpr int name = 2;

    std::uint32_t size = sizeof(SubflowData);
    std::uint32_t subflows, kernels_entry_size, entry_size;
};

/// The calling thread's sched_attr; see sched_setattr(2).
struct Scheduling {
    bool get() { return syscall(__NR_sched_getattr, 0, this, sizeof *this, 0) == 0; }
    bool set() { return syscall(__NR_sched_setattr, 0, this, 0) == 0; }

    std::uint32_t size, policy;
    std::uint64_t flags;
    std::int32_t nice;
    std::uint32_t priority;
    std::uint64_t runtime, deadline, period;
};

/// PROCMAP_QUERY on /proc/self/maps: the mapping that holds `address`.
struct MappingQuery {
    static constexpr std::uint64_t shared = 8; // in `flags`

    bool ask(int maps) { return ioctl(maps, _IOWR('f', 17, MappingQuery), this) == 0; }

    std::uint64_t size = sizeof(MappingQuery);
    std::uint64_t query_flags, address;
    std::uint64_t start, end, flags;
    std::uint64_t unused[7];
};

static_assert(sizeof(Scheduling) == 48 && sizeof(MappingQuery) == 104);

} // namespace dapple::os::kernel
