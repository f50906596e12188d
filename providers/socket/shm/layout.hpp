// The shared segment. docs/protocol.md is the definition. The other process may write anything
// anywhere in it, at any time, so each value is read once and checked before it is used.
#pragma once

#include "udapl/os/bytes.hpp"

#include <sys/uio.h>
#include <array>
#include <atomic>
#include <cstdint>

namespace dapple::shm {

constexpr std::size_t line_size = 64;
/// Arm and POWER may have pages this large. The bulk areas lie on such boundaries.
constexpr std::size_t largest_page = 64 * kibibyte;
constexpr std::size_t ring_lines = 128;
/// A longer payload goes in the bulk area.
constexpr std::size_t max_inline_payload = 1024;
/// A record never wraps; it runs on into spare lines behind the ring.
constexpr std::size_t max_record_lines = max_inline_payload / line_size + 1;
constexpr std::size_t bulk_size = 512 * kibibyte;
/// In one record, since it is copied under the lock.
constexpr std::size_t most_offered = 2 * mebibyte;

/// Each member has a cache line to itself.
struct Ring {
    // The reader's progress. Positions only grow.
    alignas(line_size) std::atomic<std::uint64_t> lines_read;
    std::atomic<std::uint64_t> bulk_read;
    // Set by a side that wants the doorbell, and cleared by the side that rings it.
    alignas(line_size) std::atomic<std::uint32_t> reader_sleeps;
    alignas(line_size) std::atomic<std::uint32_t> writer_sleeps;
    alignas(line_size) std::array<std::byte, (ring_lines + max_record_lines) * line_size> lines;
};

/// Memory of one process that the other may copy to or from.
struct SharedLoan {
    // The lender's.
    alignas(line_size) std::atomic<std::uint64_t> address; ///< 0 while it is closed
    std::atomic<std::uint64_t> size;
    std::atomic<std::uint64_t> start; ///< with `key`, what a Write calls the first byte
    std::atomic<std::uint32_t> key;
    // The borrower's.
    alignas(line_size) std::atomic<std::uint32_t> calls; ///< odd while it is in one
    std::array<iovec, 4> pieces;
};

/// The parts of a joint copy that nobody has claimed.
struct alignas(4) Parts {
    std::uint16_t first;
    std::uint16_t end;
};

struct alignas(8) Answer {
    std::uint32_t offer; ///< counted from 1
    std::uint32_t taken;
};

/// What one side lends, and says about what it reads.
struct Loans {
    static constexpr std::uint32_t push_failed = 1 << 16;

    alignas(line_size) std::atomic<std::uint64_t> landmark; ///< 0 if it knows nothing of loans
    std::atomic<std::uint32_t> refused;                     ///< the kernel does not let it borrow
    alignas(line_size) std::atomic<std::uint64_t> settled;  ///< all lines before it are delivered
    alignas(line_size) std::atomic<Answer> answer;
    std::atomic<Parts> parts;
    std::atomic<std::uint32_t> pushed; ///< parts that the writer has finished
    SharedLoan source;
    SharedLoan sink;
    SharedLoan window;
};

using Bulk = std::array<std::byte, bulk_size>;

/// The whole segment. All zeros is two empty rings. Index 0 is the initiator's to write.
struct Layout {
    std::array<Ring, 2> rings;
    std::array<Loans, 2> loans;
    std::array<std::byte, largest_page - 2 * sizeof(Ring) - 2 * sizeof(Loans)> unused;
    alignas(4 * kibibyte) std::array<Bulk, 2> bulk; // its pages are reserved as they are needed
};

static_assert(sizeof(Ring) == 9472 && sizeof(Loans) == 768 && sizeof(Layout) == 1088 * kibibyte);
static_assert(offsetof(Layout, bulk) % largest_page == 0 && bulk_size % largest_page == 0);
static_assert(std::atomic<std::uint64_t>::is_always_lock_free);

} // namespace dapple::shm
