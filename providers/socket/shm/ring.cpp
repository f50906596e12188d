#include "providers/socket/shm/ring.hpp"

#include "udapl/os/shared_memory.hpp"

#include <bit>
#include <utility>

// A side that goes to sleep sets its flag and then looks again; the other publishes and then looks
// at the flag. All four accesses are sequentially consistent, so at least one side sees the other.
// The same stores release a record, or its room, and the same loads acquire it. No plain access
// relies on x86's order.

namespace dapple::shm {
namespace {

/// Always left free, for a goodbye or a Terminate.
constexpr std::size_t last_lines = 2;
/// The reader reports its position only this often, so that the line changes hands seldom.
constexpr std::size_t lines_per_report = ring_lines / 4;
/// Short enough for the two copies to overlap, and for each piece to stay in the cache.
constexpr std::size_t max_bulk_piece = 32 * kibibyte;
constexpr std::size_t bulk_reservation = largest_page;
/// In a stream, a line is claimed this many records before it is written.
constexpr std::size_t prefetch_distance = 2;

static_assert(lines_per_report + max_record_lines + last_lines <= ring_lines,
              "a reader that has read everything has reported enough for any record");

/// The first word of a record. The reader polls it, so a short message is one cache line.
struct Stamp {
    std::uint32_t position; // with the top bit set, so that zeros match no position
    std::uint16_t size;     // of what follows
    Carriage carriage;
};

struct BulkPiece {
    std::uint64_t position;
    std::uint64_t size;
};

constexpr std::uint32_t stamp_for(std::uint64_t position) {
    return static_cast<std::uint32_t>(position) | 0x80000000;
}

constexpr std::size_t lines_for(std::size_t size) {
    return (sizeof(Stamp) + size + line_size - 1) / line_size;
}

constexpr std::uint64_t round_up(std::uint64_t value, std::uint64_t unit) {
    return (value + unit - 1) / unit * unit;
}

std::byte* record_at(Ring& ring, std::uint64_t position) {
    return &ring.lines[position % ring_lines * line_size];
}

void prefetch_for_write(const std::byte* line) {
#ifdef __x86_64__
    asm("prefetchw %0" : : "m"(*line)); // the builtin needs a compiler flag to emit this
#else
    __builtin_prefetch(line, 1);
#endif
}

/// For a word or two, a call of memcpy costs more than the copy.
void copy_short(std::byte* to, Bytes bytes) {
    constexpr std::size_t word = 8;
    if (const std::size_t size = bytes.size(); size >= word && size <= 2 * word) {
        std::memcpy(to, bytes.data(), word);
        std::memcpy(to + size - word, &bytes[size - word], word);
    } else {
        std::memcpy(to, bytes.data(), size);
    }
}

std::atomic_ref<std::uint64_t> first_word(std::byte* line) {
    return std::atomic_ref(*reinterpret_cast<std::uint64_t*>(line));
}

} // namespace

bool RingWriter::write(Outbound& message) {
    full_ = !try_write(message);
    return !full_;
}

bool RingWriter::try_write(Outbound& message) {
    if (message.remaining > max_inline_payload) {
        if (!has_lines(1)) return false;
        // Without memory for the bulk area, the message goes through the ring in pieces.
        if (const auto size = claim_bulk(std::min(message.remaining, max_bulk_piece))) {
            if (*size > 0) write_bulk(message, *size);
            return *size > 0;
        }
    }
    const std::size_t size = std::min(message.remaining, max_inline_payload);
    if (!has_lines(lines_for(message.header.size() + size))) return false;
    write_inline(message, size);
    return true;
}

bool RingWriter::write_short(const ddp::Header& header, Bytes payload) noexcept {
    const std::size_t size = header.size() + payload.size();
    if (payload.size() > max_inline_payload || !knows_of_lines(lines_for(size))) return false;
    std::byte* record = record_at(ring_, lines_written_);
    copy_short(ddp::encode(header, record + sizeof(Stamp)), payload);
    publish_record(record, size, Carriage::in_ring);
    return true;
}

void RingWriter::write_offer(const ddp::Header& header, std::uint64_t size) noexcept {
    std::byte* record = record_at(ring_, lines_written_);
    std::memcpy(ddp::encode(header, record + sizeof(Stamp)), &size, sizeof size);
    publish_record(record, header.size() + sizeof size, Carriage::on_offer);
}

void RingWriter::write_last(Outbound& message) noexcept {
    write_inline(message, message.remaining);
}

bool RingWriter::may_have_room() const {
    return !full_ || ring_.lines_read != lines_read_ || ring_.bulk_read != bulk_read_;
}

bool RingWriter::knows_of_lines(std::size_t count) const {
    return lines_written_ - lines_read_ + count + last_lines <= ring_lines;
}

bool RingWriter::has_lines(std::size_t count) {
    if (!knows_of_lines(count)) look_at_reader();
    return knows_of_lines(count);
}

void RingWriter::look_at_reader() {
    const std::uint64_t lines = ring_.lines_read;
    const std::uint64_t bulk = ring_.bulk_read;
    if (lines < lines_read_ || lines > lines_written_ || bulk < bulk_read_ ||
        bulk > bulk_written_) {
        throw Corrupt();
    }
    lines_read_ = lines;
    bulk_read_ = bulk;
}

/// How much of `wanted` fits at `bulk_written_`: 0 if the area is full, nothing if it has no pages.
std::optional<std::size_t> RingWriter::claim_bulk(std::size_t wanted) {
    look_at_reader();
    // Starting again whenever it is empty keeps light traffic in a few warm pages.
    if (bulk_read_ == bulk_written_)
        bulk_restart_ = bulk_written_ = round_up(bulk_written_, bulk_size);
    const std::size_t offset = bulk_written_ % bulk_size;
    const std::size_t size = std::min(wanted, bulk_size - offset);
    if (bulk_written_ - std::max(bulk_read_, bulk_restart_) + size > bulk_size) return 0;

    if (offset + size > bulk_reserved_) {
        if (!os::SharedMemory::reserve({&bulk_[bulk_reserved_], bulk_reservation})) return {};
        bulk_reserved_ += bulk_reservation;
    }
    return size;
}

void RingWriter::write_inline(Outbound& message, std::size_t size) noexcept {
    std::byte* record = record_at(ring_, lines_written_);
    message.payload.copy_out(ddp::encode(message.cut(size), record + sizeof(Stamp)), size);
    publish_record(record, message.header.size() + size, Carriage::in_ring);
}

void RingWriter::write_bulk(Outbound& message, std::size_t size) noexcept {
    const BulkPiece piece{bulk_written_, size};
    message.payload.copy_out(&bulk_[bulk_written_ % bulk_size], size);
    bulk_written_ += round_up(size, line_size);
    std::byte* record = record_at(ring_, lines_written_);
    std::memcpy(ddp::encode(message.cut(size), record + sizeof(Stamp)), &piece, sizeof piece);
    publish_record(record, message.header.size() + sizeof piece, Carriage::in_bulk);
}

void RingWriter::publish_record(std::byte* record, std::size_t size, Carriage carriage) noexcept {
    const Stamp stamp{stamp_for(lines_written_), static_cast<std::uint16_t>(size), carriage};
    first_word(record) = std::bit_cast<std::uint64_t>(stamp);
    lines_written_ += lines_for(size);
}

void RingWriter::claim_ahead() noexcept {
    if (lines_written_ + prefetch_distance - lines_read_ < ring_lines) {
        prefetch_for_write(record_at(ring_, lines_written_ + prefetch_distance));
    }
}

bool RingReader::has_record() const {
    const auto stamp = std::bit_cast<Stamp>(first_word(record_at(ring_, lines_read_)).load());
    return stamp.position == stamp_for(lines_read_);
}

std::optional<RingReader::Record> RingReader::front() {
    std::byte* record = record_at(ring_, lines_read_);
    const auto stamp = std::bit_cast<Stamp>(first_word(record).load());
    if (stamp.position != stamp_for(lines_read_)) return std::nullopt;
    front_lines_ = lines_for(stamp.size);
    if (front_lines_ > max_record_lines) throw Corrupt();

    const Bytes body(record + sizeof(Stamp), stamp.size);
    const auto header = ddp::decode(body);
    if (!header) throw Corrupt();
    const Bytes payload = body.subspan(header->size());
    if (stamp.carriage == Carriage::in_ring) return Record{*header, payload};
    if (std::uint64_t offered = 0; stamp.carriage == Carriage::on_offer) {
        if (payload.size() == sizeof offered) std::memcpy(&offered, payload.data(), sizeof offered);
        if (offered == 0 || offered > most_offered || header->last()) throw Corrupt();
        return Record{*header, {}, offered};
    }

    BulkPiece piece{};
    if (payload.size() != sizeof piece) throw Corrupt();
    std::memcpy(&piece, payload.data(), sizeof piece);
    const std::size_t offset = piece.position % bulk_size;
    if (piece.size > std::min(max_bulk_piece, bulk_size - offset)) throw Corrupt();
    front_bulk_end_ = piece.position + round_up(piece.size, line_size);
    return Record{*header, Bytes(bulk_).subspan(offset, piece.size)};
}

bool RingReader::pop() {
    // A later record may start on any of these lines, and old payload must not pass for its stamp.
    for (std::size_t line = 1; line < front_lines_; ++line) {
        first_word(record_at(ring_, lines_read_ + line)).store(0, std::memory_order_relaxed);
    }
    lines_read_ += front_lines_;
    if (!front_bulk_end_ && lines_read_ - lines_reported_ < lines_per_report) return false;

    if (front_bulk_end_) ring_.bulk_read = *std::exchange(front_bulk_end_, std::nullopt);
    ring_.lines_read = lines_reported_ = lines_read_;
    return wake_writer();
}

} // namespace dapple::shm
