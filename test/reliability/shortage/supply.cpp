#include "test/reliability/shortage/supply.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdarg>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <new>
#include <tuple>

using namespace dapple::test;

namespace {

int refuse(int error) {
    errno = error;
    return -1;
}

} // namespace

#define NEXT(function) reinterpret_cast<decltype(&(function))>(dlsym(RTLD_NEXT, #function))
#define RATIONED(function, ...) descriptors.grants() ? NEXT(function)(__VA_ARGS__) : refuse(EMFILE)

int socket(int domain, int type, int protocol) noexcept {
    return RATIONED(socket, domain, type, protocol);
}

int accept4(int listener, sockaddr* address, socklen_t* size, int flags) {
    return RATIONED(accept4, listener, address, size, flags);
}

int epoll_create1(int flags) noexcept {
    return RATIONED(epoll_create1, flags);
}

int epoll_ctl(int set, int operation, int descriptor, epoll_event* event) noexcept {
    if (operation == EPOLL_CTL_ADD && !epoll_watches.grants()) return refuse(ENOSPC);
    return NEXT(epoll_ctl)(set, operation, descriptor, event);
}

int eventfd(unsigned count, int flags) noexcept {
    return RATIONED(eventfd, count, flags);
}

int timerfd_create(clockid_t clock, int flags) noexcept {
    return RATIONED(timerfd_create, clock, flags);
}

// The library makes this call itself, since old C libraries have no memfd_create. Like the
// real one, this reads six arguments, however many were passed.
[[gnu::no_sanitize_address]] long syscall(long number, ...) noexcept {
    va_list list;
    va_start(list, number);
    std::array<long, 6> arguments;
    for (long& argument : arguments) argument = va_arg(list, long);
    va_end(list);
    const bool makes_descriptor = number == SYS_memfd_create && arguments[0] != 0;
    if (makes_descriptor && !descriptors.grants()) return refuse(EMFILE);
    return std::apply([&](auto... values) { return NEXT(syscall)(number, values...); }, arguments);
}

int getifaddrs(ifaddrs** list) noexcept {
    return RATIONED(getifaddrs, list);
}

int fcntl(int descriptor, int command, ...) {
    va_list arguments;
    va_start(arguments, command);
    void* argument = va_arg(arguments, void*);
    va_end(arguments);
    if (command != F_DUPFD_CLOEXEC) return NEXT(fcntl)(descriptor, command, argument);
    return RATIONED(fcntl, descriptor, command, argument);
}

// A process with no descriptor to spare gets the bytes, and loses the descriptor that they carry.
ssize_t recvmsg(int socket, msghdr* message, int flags) {
    if (message->msg_controllen > 0 && !descriptors.grants()) message->msg_controllen = 0;
    return NEXT(recvmsg)(socket, message, flags);
}

int madvise(void* start, size_t size, int advice) noexcept {
    // Registration uses the same advice to probe one byte.
    const bool reserves = advice == MADV_POPULATE_WRITE && size > 1;
    return !reserves || shared_pages.grants() ? NEXT(madvise)(start, size, advice) : refuse(ENOMEM);
}

#ifdef DAPPLE_SANITIZED

// The sanitizer keeps malloc, and so still checks every path that a failure takes.

void* operator new(std::size_t size, const std::nothrow_t&) noexcept {
    if (!heap.grants()) {
        errno = ENOMEM;
        return nullptr;
    }
    ++live_blocks;
    return std::malloc(size);
}

void* operator new(std::size_t size) {
    if (void* block = operator new(size, std::nothrow)) return block;
    throw std::bad_alloc();
}

void operator delete(void* block) noexcept {
    if (block) --live_blocks;
    std::free(block);
}

void operator delete(void* block, std::size_t) noexcept {
    operator delete(block);
}

#else

// Like MVAPICH2's allocator, this one leaves aligned_alloc to the C library, and cannot free what
// that returns.

extern "C" void* __libc_memalign(size_t alignment, size_t size);
extern "C" void __libc_free(void* block);

namespace {

struct Header {
    static constexpr std::uint32_t ours = 0xda991e00;

    static Header& of(void* block) { return static_cast<Header*>(block)[-1]; }

    std::size_t size;
    std::uint32_t offset;
    std::uint32_t mark = ours;
};

void* take_block(std::size_t size, std::size_t alignment = sizeof(Header)) {
    alignment = std::max(alignment, sizeof(Header));
    void* start = heap.grants() ? __libc_memalign(alignment, alignment + size) : nullptr;
    if (!start) {
        errno = ENOMEM;
        return nullptr;
    }
    ++live_blocks;
    void* block = static_cast<char*>(start) + alignment;
    Header::of(block) = {size, static_cast<std::uint32_t>(alignment)};
    return block;
}

void release(void* block) {
    if (!block) return;
    if (Header::of(block).mark != Header::ours) std::abort();
    --live_blocks;
    __libc_free(static_cast<char*>(block) - Header::of(block).offset);
}

} // namespace

void* malloc(size_t size) noexcept {
    return take_block(size);
}

void free(void* block) noexcept {
    release(block);
}

void* calloc(size_t count, size_t size) noexcept {
    void* block = take_block(count * size);
    return block ? std::memset(block, 0, count * size) : nullptr;
}

void* realloc(void* old, size_t size) noexcept {
    void* block = take_block(size);
    if (block && old) {
        std::memcpy(block, old, std::min(size, Header::of(old).size));
        release(old);
    }
    return block;
}

int posix_memalign(void** block, size_t alignment, size_t size) noexcept {
    *block = take_block(size, alignment);
    return *block ? 0 : ENOMEM;
}

void* mmap(void* start, size_t size, int protection, int flags, int file, off_t offset) noexcept {
    if (heap.grants()) return NEXT(mmap)(start, size, protection, flags, file, offset);
    errno = ENOMEM;
    return MAP_FAILED;
}

#endif
