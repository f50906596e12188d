#include "test/harness/buffer.hpp"

#include <sys/mman.h>
#include <sys/prctl.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "test/harness/timing.hpp"

namespace dapple::test {
namespace {

constexpr std::size_t period = 4093; // A prime, so that no misplaced block matches by its size.
constexpr int guard_byte = 0xFD;

// Two periods, so that a whole one can be read from any position.
constexpr auto two_periods = [] {
    std::array<std::uint8_t, 2 * period> bytes{};
    std::uint32_t state = 1;
    for (std::size_t i = 0; i < period; ++i) {
        state = state * 1664525 + 1013904223;
        bytes[i] = bytes[i + period] = static_cast<std::uint8_t>(1 + (state >> 16) % 250);
    }
    return bytes;
}();

// Never freed, since a provider may use the memory while the process exits.
auto& allocated = *new std::vector<const Memory*>;

bool all_equal(const std::uint8_t* bytes, std::size_t size, int value) {
    return size == 0 || (bytes[0] == value && std::memcmp(bytes, bytes + 1, size - 1) == 0);
}

} // namespace

std::string pattern(std::size_t size, std::size_t start) {
    std::string bytes(size, '\0');
    Buffer{reinterpret_cast<std::uint8_t*>(bytes.data()), size}.fill(start);
    return bytes;
}

DAT_RETURN Buffer::create_lmr(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz) {
    DAT_VLEN length = 0;
    DAT_VADDR start = 0;
    return dat_lmr_create(ia, DAT_MEM_TYPE_VIRTUAL, {.for_va = data}, size, pz,
                          DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, &lmr, &lmr_context, &rmr_context,
                          &length, &start);
}

Buffer Buffer::slice(std::size_t offset, std::size_t length) const {
    return {data + offset, length, lmr, lmr_context, rmr_context, origin};
}

DAT_LMR_TRIPLET Buffer::local() const {
    return {address(), static_cast<DAT_SEG_LENGTH>(size), lmr_context};
}

DAT_RMR_TRIPLET Buffer::remote() const {
    return {address(), static_cast<DAT_SEG_LENGTH>(size), rmr_context};
}

Buffer Buffer::fill(std::size_t start) const {
    for (std::size_t done = 0; done < size; done += period) {
        std::memcpy(data + done, &two_periods[start % period], std::min(period, size - done));
    }
    return *this;
}

bool Buffer::holds(std::size_t start) const {
    for (std::size_t done = 0; done < size; done += period) {
        const std::size_t length = std::min(period, size - done);
        if (std::memcmp(data + done, &two_periods[start % period], length) != 0) return false;
    }
    return true;
}

bool Buffer::blank(std::uint8_t value) const {
    return all_equal(data, size, value);
}

__attribute__((no_sanitize("thread"))) bool Buffer::watch(std::size_t start) const {
    const volatile std::uint8_t* bytes = data;
    const std::uint8_t* expected = two_periods.data();
    // Short naps, and no spin: waking preempts the placing thread even if it shares this core.
    prctl(PR_SET_TIMERSLACK, 1);
    for (const Deadline deadline; bytes[size - 1] == 0; sleep_for(5)) {
        if (deadline.passed()) return false;
    }
    __sync_synchronize();
    for (std::size_t i = size; i-- > 0;) {
        if (bytes[i] != expected[(start + i) % period]) return false;
    }
    return true;
}

__attribute__((no_sanitize("thread"))) void Buffer::scribble() const {
    volatile std::uint8_t* bytes = data;
    for (std::size_t i = 0; i < size; i += 512) bytes[i] = bytes[i] + 1;
}

Memory::Memory(std::size_t its_size) : Buffer{.size = its_size} {
    void* mapping = mmap(nullptr, size + 2 * guard_size, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapping == MAP_FAILED) fail("out of address space");
    data = static_cast<std::uint8_t*>(mapping) + guard_size;
    for (std::uint8_t* guard : {data - guard_size, data + size}) {
        std::memset(guard, guard_byte, guard_size);
    }
}

Memory::~Memory() {
    munmap(data - guard_size, size + 2 * guard_size);
}

bool Memory::guards_intact() const {
    return all_equal(data - guard_size, guard_size, guard_byte) &&
           all_equal(data + size, guard_size, guard_byte);
}

Buffer allocate(std::size_t size) {
    return *allocated.emplace_back(new Memory(size));
}

bool guards_intact() {
    return std::all_of(allocated.begin(), allocated.end(), std::mem_fn(&Memory::guards_intact));
}

} // namespace dapple::test
