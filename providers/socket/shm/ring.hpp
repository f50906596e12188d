// One direction of a shared-memory link: a queue of DDP segments between two processes. It does
// no I/O.
#pragma once

#include "providers/socket/iwarp/link.hpp"
#include "providers/socket/shm/layout.hpp"

namespace dapple::shm {

/// Thrown for what no honest peer writes.
struct Corrupt {};

/// Where a record's payload is.
enum class Carriage : std::uint16_t { in_ring, in_bulk, on_offer };

class RingWriter {
public:
    RingWriter(Ring& ring, Bulk& bulk) : ring_(ring), bulk_(bulk) {}

    /// Writes the next segment of `message`, or says that there is no room.
    bool write(Outbound& message);
    /// The same for a whole message in one piece, but only if it fits the room that is known.
    bool write_short(const ddp::Header& header, Bytes payload) noexcept;
    /// Writes the offer of the next `size` bytes of a message, in place of them.
    void write_offer(const ddp::Header& header, std::uint64_t size) noexcept;
    bool has_room_for_offer() { return !(full_ = !has_lines(1)); }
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
    std::uint64_t position() const { return lines_written_; }

private:
    bool try_write(Outbound& message);
    bool knows_of_lines(std::size_t count) const;
    bool has_lines(std::size_t count);
    std::optional<std::size_t> claim_bulk(std::size_t wanted);
    void write_inline(Outbound& message, std::size_t size) noexcept;
    void write_bulk(Outbound& message, std::size_t size) noexcept;
    void look_at_reader();
    void publish_record(std::byte* record, std::size_t size, Carriage carriage) noexcept;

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
        std::uint64_t offered = 0; ///< bytes that the writer lends, in place of a payload
    };

    RingReader(Ring& ring, Bulk& bulk) : ring_(ring), bulk_(bulk) {}

    bool has_record() const;
    /// The next record, if there is one. Its payload stays put until `pop`.
    std::optional<Record> front();
    /// Gives back the room of the last `front`, and says whether to ring the doorbell.
    bool pop();

    /// Asks for the doorbell when there is a record. Look again afterwards.
    void sleep() { ring_.reader_sleeps = 1; }
    /// After giving the writer something to do: whether to ring the doorbell.
    bool wake_writer() { return ring_.writer_sleeps != 0 && ring_.writer_sleeps.exchange(0) != 0; }
    std::uint64_t position() const { return lines_read_; }

private:
    Ring& ring_;
    Bulk& bulk_;
    std::uint64_t lines_read_ = 0;
    std::uint64_t lines_reported_ = 0;
    std::size_t front_lines_ = 0;
    std::optional<std::uint64_t> front_bulk_end_;
};

} // namespace dapple::shm
