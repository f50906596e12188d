#include "udapl/os/facilities.hpp"

#include "udapl/os/error.hpp"
#include "udapl/os/linux.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/uio.h>
#include <array>
#include <atomic>

namespace dapple::os {
namespace {

// A probe returns 0 if the facility is there, or else the error that refused it.

/// For a call that is made to fail, so that it creates nothing and no shortage can mislead it.
int unless_fails_with(int expected, long result) {
    return result >= 0 || errno == expected ? 0 : errno;
}

int error_of(bool succeeded) {
    return succeeded ? 0 : errno;
}

/// A shortage of descriptors says nothing about the kernel.
int probe_with(int descriptor, bool (*probe)(int)) {
    if (descriptor < 0) return errno == EMFILE || errno == ENFILE ? 0 : errno;
    const int error = error_of(probe(descriptor));
    close(descriptor);
    return error;
}

int probe_getrandom() {
    char byte = 0;
    return error_of(kernel::getrandom(&byte, 1) == 1);
}

int probe_sealed_files() {
    return unless_fails_with(EFAULT, kernel::memfd_create(nullptr));
}

int probe_system_v_memory() {
    return unless_fails_with(EINVAL, shmget(IPC_PRIVATE, 0, 0));
}

int probe_populate_advice() {
    // Nothing is mapped there. An emulator that ignores advice says that it worked.
    if (madvise(nullptr, 1, kernel::populate_write) == 0) return EOPNOTSUPP;
    return errno == ENOMEM ? 0 : errno;
}

int probe_mapping_query() {
    return probe_with(open("/proc/self/maps", O_RDONLY | O_CLOEXEC), [](int maps) {
        return kernel::MappingQuery{.address = reinterpret_cast<std::uintptr_t>(&maps)}.ask(maps);
    });
}

int probe_short_slices() {
    kernel::Scheduling scheduling{};
    if (!scheduling.get()) return errno;
    // A kernel that ignores a request for a slice does not report the present one either.
    return scheduling.policy == SCHED_OTHER && scheduling.runtime == 0 ? EOPNOTSUPP : 0;
}

/// Yama lets a process reach itself, so it is asked apart. Root may get past it.
int probe_cross_memory() {
    char byte = 0;
    const iovec piece{&byte, 1};
    if (process_vm_readv(getpid(), &piece, 1, &piece, 1, 0) != 1) return errno;
    const int yama = open("/proc/sys/kernel/yama/ptrace_scope", O_RDONLY | O_CLOEXEC);
    if (yama < 0) return 0;
    const bool restricts = read(yama, &byte, 1) == 1 && byte != '0';
    close(yama);
    return restricts && (geteuid() != 0 || byte == '3') ? EPERM : 0;
}

template <int Level, int Name, int Value>
int probe_tcp_option() {
    return probe_with(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), [](int tcp) {
        const int value = Value;
        return setsockopt(tcp, Level, Name, &value, sizeof value) == 0;
    });
}

struct FacilityRow {
    const char* name;
    const char* needs;
    int (*probe)();
    const char* without;
};

/// In the order of `Facility`.
constexpr std::array<FacilityRow, 9> facility_rows{{
    {"GETRANDOM", "getrandom, from Linux 3.17", probe_getrandom, "keys come from /dev/urandom"},
    {"SEALED_FILES", "memfd_create, from Linux 3.17", probe_sealed_files,
     "shared memory needs a System V segment for each connection, within kernel.shmmni"},
    {"SYSTEM_V_MEMORY", "shmget, an option of the kernel", probe_system_v_memory,
     "without memfd_create as well, connections within this host stay on TCP"},
    {"POPULATE_ADVICE", "MADV_POPULATE_WRITE, from Linux 5.14", probe_populate_advice,
     "shared memory is reserved a page at a time"},
    {"MAPPING_QUERY", "PROCMAP_QUERY on /proc/self/maps, from Linux 6.11", probe_mapping_query,
     "registering huge pages or DAT_MEM_TYPE_SHARED_VIRTUAL is slower the more mappings there are"},
    {"SHORT_SLICES", "a time slice from sched_setattr, from Linux 6.12", probe_short_slices,
     "data may wait for a thread that spins on memory, unless a processor is left free"},
    {"RETRANSMISSION_CAP", "TCP_RTO_MAX_MS, from Linux 6.15",
     probe_tcp_option<IPPROTO_TCP, kernel::tcp_rto_max_ms, 1000>,
     "a host that vanishes while data waits for it is noticed later, by up to 4 minutes"},
    {"LATE_PORT", "IP_BIND_ADDRESS_NO_PORT, from Linux 4.2",
     probe_tcp_option<IPPROTO_IP, kernel::ip_bind_address_no_port, 1>,
     "each connection from a named address takes a port of its own from ip_local_port_range"},
    {"CROSS_MEMORY", "process_vm_readv between processes, with kernel.yama.ptrace_scope=0",
     probe_cross_memory,
     "shared memory copies long messages twice, and wakes a thread for a Write to watched memory"},
}};

/// Threads may probe at the same time: a lock could be held across a fork.
int refusal_of(Facility facility) {
    static std::array<std::atomic<int>, facility_rows.size()> answers; // 0, or the refusal plus 1
    const auto index = static_cast<std::size_t>(facility);
    if (answers[index] == 0) answers[index] = facility_rows[index].probe() + 1;
    return answers[index] - 1;
}

} // namespace

bool has(Facility facility) noexcept {
    return refusal_of(facility) == 0;
}

std::vector<Lack> lacks() {
    std::vector<Lack> result;
    for (std::size_t index = 0; index < facility_rows.size(); ++index) {
        const FacilityRow& row = facility_rows[index];
        if (const int refusal = refusal_of(static_cast<Facility>(index))) {
            result.push_back({row.name, fmt::format("{}, is refused ({}): {}", row.needs,
                                                    describe(refusal), row.without)});
        }
    }
    return result;
}

} // namespace dapple::os
