// Registration refuses memory on which a peer's access would raise a signal.
#include <sys/mman.h>

#include <cstdio>

#include "test/harness/host.hpp"
#include "test/platform/forbid.hpp"

namespace dapple::test {
namespace {

using Pages = std::span<std::uint8_t>;

constexpr auto to_read =
    DAT_MEM_PRIV_FLAGS(DAT_MEM_PRIV_LOCAL_READ_FLAG | DAT_MEM_PRIV_REMOTE_READ_FLAG);
constexpr auto to_write = DAT_MEM_PRIV_ALL_FLAG;

std::size_t pages(std::size_t count) {
    return count * getpagesize();
}

Pages map(std::size_t size, int flags = MAP_PRIVATE | MAP_ANONYMOUS, int file = -1) {
    void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, flags | MAP_NORESERVE, file, 0);
    CHECK(start != MAP_FAILED);
    return {static_cast<std::uint8_t*>(start), size};
}

void protect(Pages memory, std::size_t page, int protection) {
    CHECK_EQ(mprotect(&memory[pages(page)], 1, protection), 0);
}

bool registers(const Host& host, Pages memory, DAT_MEM_PRIV_FLAGS rights) {
    Buffer made;
    const DAT_RETURN result = dat_lmr_create(
        host.ia, DAT_MEM_TYPE_VIRTUAL, {memory.data()}, memory.size(), host.pz, rights,
        DAT_VA_TYPE_VA, &made.lmr, &made.lmr_context, &made.rmr_context, nullptr, nullptr);
    if (is(result, DAT_INVALID_PARAMETER)) return false;
    OK(result);
    OK(dat_lmr_free(made.lmr));
    return true;
}

void expect_protected_pages_found() {
    constexpr std::size_t count = 13;
    const Host host;
    const Pages memory = map(pages(count));
    for (std::size_t bad = 0; bad < count; ++bad) {
        for (const int protection : {PROT_READ, PROT_NONE}) {
            protect(memory, bad, protection);
            for (std::size_t first = 0; first < count; ++first) {
                for (std::size_t last = first + 1; last < count; ++last) {
                    // From the last byte of one page to the first of another.
                    const Pages part = memory.first(pages(last) + 1).subspan(pages(first + 1) - 1);
                    const bool clear = bad < first || bad > last;
                    CHECK_EQ(registers(host, part, to_write), clear);
                    CHECK_EQ(registers(host, part, to_read), clear || protection == PROT_READ);
                }
            }
        }
        protect(memory, bad, PROT_READ | PROT_WRITE);
    }
}

BARE_TEST(regions, a_protected_page_is_found_wherever_it_lies_and_only_inside) {
    expect_protected_pages_found();
}

BARE_TEST(regions, a_hole_is_refused_and_stays_a_hole) {
    const Host host;
    const Pages memory = map(pages(5));
    CHECK_EQ(munmap(&memory[pages(3)], 1), 0);
    CHECK(!registers(host, memory, to_read));
    CHECK(registers(host, memory.first(pages(3)), to_write));
    CHECK(msync(&memory[pages(3)], 1, MS_ASYNC) != 0);
}

BARE_TEST(regions, many_sound_mappings_register_and_keep_their_bytes) {
    const Host host;
    const Buffer buffer{map(pages(200)).data(), pages(200)};
    for (std::size_t page = 0; page < 200; page += 3) {
        CHECK_EQ(madvise(&buffer.data[pages(page)], 1, MADV_DONTFORK), 0);
    }
    CHECK(registers(host, buffer.fill(1).bytes(), to_write));
    CHECK(buffer.holds(1));
    protect(buffer.bytes(), 151, PROT_READ);
    CHECK(!registers(host, buffer.bytes(), to_write));
}

BARE_TEST(regions, pages_past_the_end_of_a_file_are_refused) {
    const Host host;
    const int file = fileno(std::tmpfile());
    CHECK_EQ(ftruncate(file, static_cast<off_t>(pages(2))), 0);
    const Pages memory = map(pages(8));
    CHECK(mmap(memory.data(), pages(4), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0) ==
          memory.data());
    CHECK(!registers(host, memory, to_read));
    CHECK(registers(host, memory.first(pages(2)), to_write));
}

// Where mremap gives no answer, as for huge pages, the kernel's table does.
BARE_TEST(regions, a_protected_page_is_found_without_mremap) {
    forbid(SYS_mremap);
    expect_protected_pages_found();
}

BARE_TEST(regions, the_cost_grows_neither_with_bytes_nor_with_other_mappings) {
    constexpr std::size_t others = 10'000;
    constexpr int rounds = 2000;
    const Host host;
    const Pages memory = map(1024 * mib);
    const Pages crowd = map(pages(others)); // below it, and so earlier in the kernel's table
    for (std::size_t page = 0; page < others; page += 2) protect(crowd, page, PROT_READ);

    const std::size_t before = resident_bytes();
    const auto time = [&](std::string_view what, Pages part) {
        Seconds best = 1h;
        for (int round = 0; round < rounds; ++round) {
            const auto start = Clock::now();
            CHECK(registers(host, part, to_write));
            best = std::min<Seconds>(best, Clock::now() - start);
        }
        print_figure("{}: {:.1f} us to register and free", what, best.count() * 1e6);
    };
    time("one page", memory.first(pages(1)));
    time("1 GiB", memory);
    CHECK_EQ(madvise(memory.data(), 333 * mib, MADV_DONTFORK), 0);
    time("1 GiB in two mappings", memory);
    CHECK(resident_bytes() < before + 32 * mib);
}

} // namespace
} // namespace dapple::test
