#include "udapl/os/mappings.hpp"

#include "udapl/os/error.hpp"
#include "udapl/os/facilities.hpp"
#include "udapl/os/linux.hpp"

#include <glob.h>
#include <linux/futex.h>
#include <malloc.h>
#include <sys/mman.h>
#include <algorithm>
#include <cstdio>
#include <memory>
#include <optional>

namespace dapple::os {
namespace {

using kernel::MappingQuery;

/// The whole pages that hold some bytes.
struct Pages {
    explicit Pages(Bytes memory) {
        const auto address = reinterpret_cast<std::uintptr_t>(memory.data());
        first = address - address % size;
        count = (address + memory.size() - 1 - first) / size + 1;
    }

    std::uintptr_t address(std::size_t index) const { return first + index * size; }
    std::byte* start(std::size_t index) const {
        return reinterpret_cast<std::byte*>(address(index));
    }

    std::size_t size = getpagesize();
    std::uintptr_t first;
    std::size_t count;
};

/// The kernel's table of this process's mappings.
class MappingTable {
public:
    explicit operator bool() const { return maps_ != nullptr; }

    /// The mapping that holds `address`. Ask in rising order, and once for each mapping.
    std::optional<MappingQuery> find(std::uintptr_t address) {
        return has(Facility::mapping_query) ? look_up(address) : read_up_to(address);
    }

private:
    std::optional<MappingQuery> look_up(std::uintptr_t address) {
        MappingQuery query{.address = address};
        if (query.ask(fileno(maps_.get()))) return query;
        return errno == ENOENT ? std::nullopt : read_up_to(address);
    }

    std::optional<MappingQuery> read_up_to(std::uintptr_t address) {
        unsigned long start = 0;
        unsigned long end = 0;
        char rights[4];
        while (fscanf(maps_.get(), "%lx-%lx %4c%*[^\n]", &start, &end, rights) == 3 &&
               start <= address) {
            if (end <= address) continue;
            MappingQuery mapping{.end = end};
            if (rights[3] == 's') mapping.flags |= MappingQuery::shared;
            return mapping;
        }
        return std::nullopt;
    }

    std::unique_ptr<FILE, int (*)(FILE*)> maps_{fopen("/proc/self/maps", "re"), fclose};
};

/// Asks mremap(2) to grow the pages in place. The page behind them must be mapped, so that it
/// cannot; and it says EFAULT before it says so if they span two mappings. Unlike the table, this
/// needs no descriptor and is quick on every kernel. It is not libc's, which MPIs intercept.
bool in_one_mapping(const Pages& pages, std::size_t from, std::size_t count) {
    const std::size_t size = count * pages.size;
    return syscall(SYS_mremap, pages.address(from), size, size + pages.size, 0) < 0 &&
           (errno == ENOMEM || errno == EAGAIN);
}

/// How many pages, up to `most`, share a mapping with page `from`. It is 0 for a mapping that can
/// never grow, such as one of huge pages.
std::size_t pages_in_mapping(const Pages& pages, std::size_t from, std::size_t most) {
    if (in_one_mapping(pages, from, most)) return most;
    std::size_t enough = 0;
    for (std::size_t too_many = most; too_many - enough > 1;) {
        const std::size_t middle = enough + (too_many - enough) / 2;
        (in_one_mapping(pages, from, middle) ? enough : too_many) = middle;
    }
    return enough;
}

/// futex(2) can be made to read a word, or to OR it with 0, and answers a fault with EFAULT.
bool touch(std::byte* word, Permission access) {
    int nobody = 0;
    if (access == Permission::write) {
        return syscall(SYS_futex, &nobody, FUTEX_WAKE_OP_PRIVATE, 0, 0L, word,
                       FUTEX_OP(FUTEX_OP_OR, 0, FUTEX_OP_CMP_EQ, 0x7ff)) >= 0;
    }
    return syscall(SYS_futex, word, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0L, &nobody, 0) >= 0 ||
           errno == EAGAIN;
}

} // namespace

bool is_shared(Bytes memory) {
    MappingTable table;
    if (!table) fail("/proc/self/maps");
    const auto start = reinterpret_cast<std::uintptr_t>(memory.data());
    for (std::uintptr_t next = start; next < start + memory.size();) {
        const auto mapping = table.find(next);
        if (!mapping || (mapping->flags & MappingQuery::shared) == 0) return false;
        next = mapping->end;
    }
    return true;
}

bool is_accessible(Bytes memory, Permission access) {
    const Pages pages(memory);
    // MS_ASYNC does nothing but look for holes.
    if (msync(pages.start(0), pages.count * pages.size, MS_ASYNC) != 0) return false;

    // A mapping's last page speaks for it, since that is also where a file would have ended.
    const auto allows = [&](std::size_t page) { return populate({pages.start(page), 1}, access); };
    const std::size_t last = pages.count - 1;
    if (!allows(last)) return false;
    std::optional<MappingTable> table;
    for (std::size_t next = 0; next < last;) {
        std::size_t count = pages_in_mapping(pages, next, last - next);
        if (count == 0) {
            if (!table) table.emplace();
            const auto mapping = *table ? table->find(pages.address(next)) : std::nullopt;
            if (!mapping) return allows(next); // without /proc, the ends are all that is known
            count = std::min<std::size_t>((mapping->end - pages.address(next)) / pages.size,
                                          last - next);
        }
        next += count;
        if (!allows(next - 1)) return false;
    }
    return true;
}

bool populate(Bytes memory, Permission access) noexcept {
    const Pages pages(memory);
    if (has(Facility::populate_advice)) {
        const int advice =
            access == Permission::write ? kernel::populate_write : kernel::populate_read;
        return madvise(pages.start(0), memory.data() + memory.size() - pages.start(0), advice) == 0;
    }
    for (std::size_t page = 0; page < pages.count; ++page) {
        if (!touch(pages.start(page), access)) return false;
    }
    return true;
}

bool has_huge_pages() {
    glob_t found{};
    const std::unique_ptr<glob_t, void (*)(glob_t*)> owner(&found, globfree);
    if (glob("/sys/kernel/mm/hugepages/*/nr_*hugepages", 0, nullptr, &found) != 0) return false;
    return std::ranges::any_of(std::span(found.gl_pathv, found.gl_pathc), [](const char* path) {
        const std::unique_ptr<FILE, int (*)(FILE*)> count(fopen(path, "re"), fclose);
        return count && fgetc(count.get()) > '0';
    });
}

void trim_heap() noexcept {
    malloc_trim(0);
}

} // namespace dapple::os
