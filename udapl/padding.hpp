// Keeping what one worker writes off the cache lines of another. Alignment cannot be used: some MPI
// libraries replace `free` but not `aligned_alloc`.
#pragma once

#include <array>
#include <cstddef>
#include <new>

namespace dapple {

/// One line is too little: a core prefetches those that follow, away from their writer.
using Padding = std::array<std::byte, 256>;

/// A base for what is made with `new` and written on the data path.
struct Padded {
    static void* operator new(std::size_t size) { return ::operator new(size + sizeof(Padding)); }
    static void operator delete(void* block) noexcept { ::operator delete(block); }
};

} // namespace dapple
