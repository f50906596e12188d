#include "udapl/os/shared_memory.hpp"

#include "udapl/os/error.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

namespace dapple::os {
namespace {

constexpr int size_seals = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL;

} // namespace

Descriptor SharedMemory::create_segment(std::size_t size) {
    // Growing a file past this limit raises SIGXFSZ, which ends the process.
    if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < size) {
        fail("ftruncate", EFBIG);
    }
    Descriptor segment(memfd_create("dapple", MFD_CLOEXEC | MFD_ALLOW_SEALING), "memfd_create");
    check(ftruncate(segment.get(), static_cast<off_t>(size)), "ftruncate");
    check(fcntl(segment.get(), F_ADD_SEALS, size_seals), "fcntl");
    return segment;
}

SharedMemory::SharedMemory(const Descriptor& segment, std::size_t size) {
    const int seals = check(fcntl(segment.get(), F_GET_SEALS), "fcntl");
    struct stat status {};
    check(fstat(segment.get(), &status), "fstat");
    if ((seals & size_seals) != size_seals || static_cast<std::size_t>(status.st_size) != size) {
        fail("checking a shared segment", EINVAL);
    }
    void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, segment.get(), 0);
    if (start == MAP_FAILED) fail("mmap");
    mapping_ = {static_cast<std::byte*>(start), Unmap{size}};
    check(madvise(start, size, MADV_DONTFORK), "madvise");
}

bool SharedMemory::reserve(MutableBytes part) noexcept {
    return madvise(part.data(), part.size(), MADV_POPULATE_WRITE) == 0;
}

void SharedMemory::Unmap::operator()(std::byte* start) const noexcept {
    munmap(start, size);
}

} // namespace dapple::os
