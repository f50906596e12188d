#include "udapl/os/mappings.hpp"

#include "udapl/os/error.hpp"

#include <sys/mman.h>
#include <unistd.h>
#include <cinttypes>
#include <cstdio>
#include <memory>

namespace dapple::os {

bool is_shared(Bytes memory) {
    const std::unique_ptr<FILE, int (*)(FILE*)> maps(fopen("/proc/self/maps", "re"), fclose);
    if (!maps) fail("/proc/self/maps");
    auto next = reinterpret_cast<std::uintptr_t>(memory.data());
    const std::uintptr_t end = next + memory.size();
    std::uintptr_t from = 0;
    std::uintptr_t to = 0;
    char sharing = 0;
    while (next < end && fscanf(maps.get(), "%" SCNxPTR "-%" SCNxPTR " %*3c%c%*[^\n]", &from, &to,
                                &sharing) == 3) {
        if (from <= next && next < to && sharing == 's') next = to;
    }
    return next >= end;
}

bool is_accessible(Bytes memory, bool writing) {
    const auto page_of = [](const void* address) {
        const auto number = reinterpret_cast<std::uintptr_t>(address);
        return reinterpret_cast<std::byte*>(number - number % getpagesize());
    };
    const auto allows = [&](const void* address) {
        return madvise(page_of(address), 1, writing ? MADV_POPULATE_WRITE : MADV_POPULATE_READ) ==
               0;
    };
    std::byte* first = page_of(memory.data());
    // MS_ASYNC does nothing but look for holes.
    if (msync(first, memory.data() + memory.size() - first, MS_ASYNC) != 0) return false;
    // Before Linux 5.14 that advice fails for any page, even one of this stack.
    return (allows(first) && allows(&memory.back())) || !allows(&first);
}

} // namespace dapple::os
