// One direction of a shared-memory link: a queue of DDP segments between two processes.
// docs/protocol.md gives the layout. The other process may write anything anywhere in it, at any
// time, so each value is read once and checked before it is used. It does no I/O.
#pragma once

#include "providers/socket/iwarp/link.hpp"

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

using Bulk = std::array<std::byte, bulk_size>;

/// The whole segment. All zeros is two empty rings. Index 0 is the initiator's to write.
struct Layout {
    std::array<Ring, 2> rings;
    std::array<std::byte, largest_page - 2 * sizeof(Ring)> unused;
    alignas(4 * kibibyte) std::array<Bulk, 2> bulk; // its pages are reserved as they are needed
};

static_assert(sizeof(Ring) == 9472 && sizeof(Layout) == 1088 * kibibyte);
static_assert(offsetof(Layout, bulk) % largest_page == 0 && bulk_size % largest_page == 0);
static_assert(std::atomic<std::uint64_t>::is_always_lock_free);

/// Thrown for what no honest peer writes.
struct Corrupt {};

class RingWriter {
public:
    RingWriter(Ring& ring, Bulk& bulk) : ring_(ring), bulk_(bulk) {}

    /// Writes the next segment of `message`, or says that there is no room.
    bool write(Outbound& message);
    /// The same for a whole message in one piece, but only if it fits the room that is known.
    bool write_short(const ddp::Header& header, Bytes payload) noexcept;
    /// Writes a short message into the room that `write` always leaves.
    void write_last(Outbound& message) noexcept;

    /// Takes a line that will soon be written out of the reader's cache. That speeds a stream, but
    /// delays a lone message, whose reader looks at the next line before it returns.
    void claim_ahead() noexcept;

    /// False if the last `write` found no room, and the reader has not moved since.
    bool may_have_room() const;
    /// Asks for the doorbell when the reader moves. Look again afterwards.
    void sleep() { ring_.writer_sleeps = 1; }
    /// After writing: whether to ring the doorbell.
    bool wake_reader() { return reader_sleeps() && ring_.reader_sleeps.exchange(0) != 0; }
    bool reader_sleeps() const { return ring_.reader_sleeps != 0; }

private:
    bool try_write(Outbound& message);
    bool knows_of_lines(std::size_t count) const;
    bool has_lines(std::size_t count);
    std::optional<std::size_t> claim_bulk(std::size_t wanted);
    void write_inline(Outbound& message, std::size_t size) noexcept;
    void write_bulk(Outbound& message, std::size_t size) noexcept;
    void look_at_reader();
    void publish_record(std::size_t size, bool bulk) noexcept;

    Ring& ring_;
    Bulk& bulk_;
    std::uint64_t lines_written_ = 0;
    std::uint64_t lines_read_ = 0; // as last seen
    std::uint64_t bulk_written_ = 0;
    std::uint64_t bulk_read_ = 0;    // as last seen
    std::uint64_t bulk_restart_ = 0; // where the empty area was last begun again from its start
    std::size_t bulk_reserved_ = 0;
    bool full_ = false;
};

class RingReader {
public:
    struct Record {
        ddp::Header header;
        Bytes payload;
    };

    RingReader(Ring& ring, Bulk& bulk) : ring_(ring), bulk_(bulk) {}

    bool has_record() const;
    /// The next record, if there is one. Its payload stays put until `pop`.
    std::optional<Record> front();
    /// Gives back the room of the last `front`, and says whether to ring the doorbell.
    bool pop();

    /// Asks for the doorbell when there is a record. Look again afterwards.
    void sleep() { ring_.reader_sleeps = 1; }

private:
    Ring& ring_;
    Bulk& bulk_;
    std::uint64_t lines_read_ = 0;
    std::uint64_t lines_reported_ = 0;
    std::size_t front_lines_ = 0;
    std::optional<std::uint64_t> front_bulk_end_;
};

} // namespace dapple::shm
