#include "udapl/os/shared_memory.hpp"

#include "udapl/os/error.hpp"
#include "udapl/os/linux.hpp"
#include "udapl/os/mappings.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <unistd.h>
#include <stdexcept>

namespace dapple::os {
namespace {

constexpr int size_seals = kernel::seal_shrink | kernel::seal_grow | kernel::seal_seal;

} // namespace

Descriptor SharedMemory::create_segment(std::size_t size) {
    // Growing a file past this limit raises SIGXFSZ, which ends the process.
    if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < size) {
        fail("ftruncate", EFBIG);
    }
    Descriptor segment(kernel::memfd_create("dapple"), "memfd_create");
    check(ftruncate(segment.get(), static_cast<off_t>(size)), "ftruncate");
    check(fcntl(segment.get(), kernel::add_seals, size_seals), "fcntl");
    return segment;
}

SharedMemory SharedMemory::create_numbered(std::size_t size) {
    SharedMemory memory;
    memory.number_ = shmget(IPC_PRIVATE, size, S_IRUSR | S_IWUSR);
    if (memory.number_ < 0 && errno == ENOSPC) {
        throw std::runtime_error("this host has reached kernel.shmmni or kernel.shmall");
    }
    check(memory.number_, "shmget");
    void* start = shmat(memory.number_, nullptr, 0);
    const int error = errno;
    // Linux lets others attach a removed segment for as long as anyone has it.
    shmctl(memory.number_, IPC_RMID, nullptr);
    errno = error;
    memory.adopt(start, size, "shmat");
    return memory;
}

SharedMemory SharedMemory::attach_numbered(int number, std::size_t size, pid_t creator) {
    shmid_ds status{};
    // In another IPC namespace the number means another segment.
    if (shmctl(number, IPC_STAT, &status) != 0 || status.shm_segsz != size ||
        status.shm_cpid != creator || (status.shm_perm.mode & SHM_DEST) == 0) {
        throw std::runtime_error("the peer's segment is not to be found in this IPC namespace");
    }
    SharedMemory memory;
    memory.number_ = number;
    memory.adopt(shmat(number, nullptr, 0), size, "shmat");
    return memory;
}

SharedMemory::SharedMemory(const Descriptor& segment, std::size_t size) {
    const int seals = fcntl(segment.get(), kernel::get_seals);
    struct stat status {};
    check(fstat(segment.get(), &status), "fstat");
    if (seals < 0 || (seals & size_seals) != size_seals ||
        static_cast<std::size_t>(status.st_size) != size) {
        throw std::runtime_error("the peer's segment cannot be shown to be sealed at its size");
    }
    adopt(mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, segment.get(), 0), size, "mmap");
}

/// shmat fails with the same value as mmap, and munmap undoes either.
void SharedMemory::adopt(void* start, std::size_t size, const char* call) {
    if (start == MAP_FAILED) fail(call);
    mapping_ = {static_cast<std::byte*>(start), Unmap{size}};
    check(madvise(start, size, MADV_DONTFORK), "madvise");
}

bool SharedMemory::reserve(MutableBytes part) noexcept {
    return populate(part, Permission::write);
}

void SharedMemory::Unmap::operator()(std::byte* start) const noexcept {
    munmap(start, size);
}

} // namespace dapple::os
