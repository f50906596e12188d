// Registered memory, and the test pattern that shows where each byte came from.
#pragma once

#include <span>

#include "test/harness/check.hpp"

namespace dapple::test {

constexpr std::size_t kib = 1024;
constexpr std::size_t mib = 1024 * kib;

// The pattern is one endless sequence with no zero byte; `start` is a position in it.
std::string pattern(std::size_t size, std::size_t start = 0);

// A view of an LMR, or of a part of one.
struct Buffer {
    std::uint8_t* data = nullptr;
    std::size_t size = 0;
    DAT_LMR_HANDLE lmr = nullptr;
    DAT_LMR_CONTEXT lmr_context = 0;
    DAT_RMR_CONTEXT rmr_context = 0;
    DAT_VADDR origin = 0; // Where the LMR starts, if it is zero-based.

    // Registers the memory with every right, and fills in the rest.
    [[nodiscard]] DAT_RETURN create_lmr(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz);

    Buffer slice(std::size_t offset, std::size_t length) const;
    std::span<std::uint8_t> bytes() const { return {data, size}; }
    DAT_VADDR address() const { return as_number(data) - origin; }
    DAT_LMR_TRIPLET local() const;
    DAT_RMR_TRIPLET remote() const;

    Buffer fill(std::size_t start = 0) const;
    bool holds(std::size_t start = 0) const;
    bool blank(std::uint8_t value = 0) const;

    // These race with the provider on purpose, as programs do, and hide that from ThreadSanitizer.
    // watch() makes no DAT call: it waits for the last byte, then at once compares all the others.
    bool watch(std::size_t start = 0) const;
    void scribble() const;
};

// Zeroed, unregistered memory between guard bytes.
struct Memory : Buffer {
    static constexpr std::size_t guard_size = 256;

    explicit Memory(std::size_t its_size);
    Memory(const Memory&) = delete;
    ~Memory();

    bool guards_intact() const;
};

// The same, to last as long as the process.
Buffer allocate(std::size_t size);
bool guards_intact();

} // namespace dapple::test
