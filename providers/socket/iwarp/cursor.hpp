// Copying to and from the program's memory.
#pragma once

#include "udapl/os/bytes.hpp"
#include "udapl/transport/work.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>

namespace dapple {

/// Programs watch the last byte of a message, or a flag word near it. So many bytes at the end of
/// every segment are therefore written in order.
constexpr std::size_t ordered_tail = 64;

/// On AMD's Zen 3, `rep movsb` is 15 times slower if its destination is a little further into its
/// page than its source. A header before a payload makes that the usual case.
inline bool slows_string_copy(std::uintptr_t to, const std::byte* from) {
    return (to - reinterpret_cast<std::uintptr_t>(from) - 1) % smallest_page < 31;
}

/// memcpy, in pieces too short for that instruction where it would be slow.
inline void copy_payload(std::byte* to, Bytes bytes) {
    constexpr std::size_t piece = 2 * kibibyte;
    const bool in_pieces = slows_string_copy(reinterpret_cast<std::uintptr_t>(to), bytes.data());
    while (!bytes.empty()) {
        const std::size_t size = in_pieces ? std::min(bytes.size(), piece) : bytes.size();
        std::memcpy(to, bytes.data(), size);
        to += size;
        bytes = bytes.subspan(size);
    }
}

namespace detail {

template <class Word>
bool publish_word(std::byte*& to, const std::byte*& from, const std::byte* end) {
    if (reinterpret_cast<std::uintptr_t>(to) % sizeof(Word) != 0 ||
        static_cast<std::size_t>(end - to) < sizeof(Word)) {
        return false;
    }
    Word word;
    std::memcpy(&word, from, sizeof word);
    std::atomic_ref(*reinterpret_cast<Word*>(to)).store(word, std::memory_order_release);
    to += sizeof word;
    from += sizeof word;
    return true;
}

} // namespace detail

/// Copies so that whoever sees a byte of the tail also sees all before it. In the tail, aligned
/// words are written whole, and no byte twice. memcpy promises none of that.
inline void publish(std::byte* to, Bytes bytes) {
    const std::byte* from = bytes.data();
    const std::byte* end = to + bytes.size();
    if (bytes.size() > ordered_tail + 8) {
        std::size_t bulk = bytes.size() - ordered_tail;
        bulk -= reinterpret_cast<std::uintptr_t>(to + bulk) % 8;
        copy_payload(to, bytes.first(bulk));
        to += bulk;
        from += bulk;
    }
    while (to != end) {
        detail::publish_word<std::uint64_t>(to, from, end) ||
            detail::publish_word<std::uint32_t>(to, from, end) ||
            detail::publish_word<std::uint16_t>(to, from, end) ||
            detail::publish_word<std::uint8_t>(to, from, end);
    }
}

/// A position in a list of segments. Its user knows how many bytes are left.
class Cursor {
public:
    Cursor() = default;
    explicit Cursor(const Segment* first) : segment_(first) {}

    /// The next bytes that lie together, up to `most`, which is not 0.
    MutableBytes peek(std::size_t most) const {
        return {segment_->data + offset_, std::min(most, segment_->size - offset_)};
    }
    MutableBytes take(std::size_t most) {
        const MutableBytes piece = peek(most);
        offset_ += piece.size();
        if (offset_ == segment_->size) *this = Cursor(segment_ + 1);
        return piece;
    }

    void skip(std::size_t size) {
        while (size > 0) size -= take(size).size();
    }
    void copy_out(std::byte* to, std::size_t size) {
        while (size > 0) {
            const MutableBytes piece = take(size);
            copy_payload(to, piece);
            to += piece.size();
            size -= piece.size();
        }
    }
    /// Bytes that were read straight into their place are only passed over.
    void place(Bytes bytes) {
        while (!bytes.empty()) {
            const MutableBytes piece = take(bytes.size());
            if (piece.data() != bytes.data()) publish(piece.data(), bytes.first(piece.size()));
            bytes = bytes.subspan(piece.size());
        }
    }

private:
    const Segment* segment_ = nullptr;
    std::size_t offset_ = 0;
};

} // namespace dapple
