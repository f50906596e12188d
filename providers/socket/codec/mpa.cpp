#include "providers/socket/codec/mpa.hpp"

#include "providers/socket/codec/wire.hpp"

#include <algorithm>
#include <string_view>

namespace dapple::mpa {
namespace {

constexpr std::size_t key_size = 16;

constexpr std::uint8_t markers_flag = 0x80;
constexpr std::uint8_t crc_flag = 0x40;
constexpr std::uint8_t reject_flag = 0x20;
constexpr std::uint8_t enhanced_flag = 0x10;

// Each of the enhancement's two words has two flags above its count.
constexpr std::uint16_t high_flag = 0x8000;
constexpr std::uint16_t low_flag = 0x4000;
constexpr std::uint16_t count_mask = 0x3FFF;

struct FixedPart {
    explicit FixedPart(Bytes frame) { wire::Reader(&frame[key_size]).get(flags, revision, length); }
    bool enhanced() const { return revision >= 2 && (flags & enhanced_flag); }

    std::uint8_t flags;
    std::uint8_t revision;
    std::uint16_t length;
};

Bytes key_of(FrameType type) {
    const std::string_view key =
        type == FrameType::request ? "MPA ID Req Frame" : "MPA ID Rep Frame";
    return std::as_bytes(std::span(key));
}

std::uint16_t word(bool high, bool low, std::uint16_t count) {
    return (high ? high_flag : 0) | (low ? low_flag : 0) | (count & count_mask);
}

} // namespace

std::vector<std::byte> encode(const Frame& frame) {
    const std::size_t length =
        (frame.enhancement ? enhancement_size : 0) + frame.private_data.size();
    const std::uint8_t flags = (frame.markers ? markers_flag : 0) | (frame.crc ? crc_flag : 0) |
                               (frame.reject ? reject_flag : 0) |
                               (frame.enhancement ? enhanced_flag : 0);
    std::vector<std::byte> bytes(frame_header_size + length);
    wire::Writer writer(std::ranges::copy(key_of(frame.type), bytes.data()).out);
    writer.put(flags, frame.revision, static_cast<std::uint16_t>(length));
    if (const auto& more = frame.enhancement) {
        writer.put(word(more->peer_to_peer, more->send_rtr, more->ird),
                   word(more->write_rtr, more->read_rtr, more->ord));
    }
    std::ranges::copy(frame.private_data, writer.end());
    return bytes;
}

std::optional<std::size_t> frame_size(FrameType type, Bytes start) {
    const std::size_t known = std::min(start.size(), key_size);
    if (!std::ranges::equal(start.first(known), key_of(type).first(known))) return std::nullopt;
    if (start.size() < frame_header_size) return frame_header_size;
    const FixedPart fixed(start);
    if (fixed.revision < 1 || fixed.revision > 2 || fixed.length > max_private_data ||
        (fixed.enhanced() && fixed.length < enhancement_size)) {
        return std::nullopt;
    }
    return frame_header_size + fixed.length;
}

Frame decode(FrameType type, Bytes bytes) {
    const FixedPart fixed(bytes);
    Frame frame{
        .type = type,
        .revision = fixed.revision,
        .markers = (fixed.flags & markers_flag) != 0,
        .crc = (fixed.flags & crc_flag) != 0,
        .reject = type == FrameType::reply && (fixed.flags & reject_flag),
        .private_data = bytes.subspan(frame_header_size),
    };
    if (!fixed.enhanced()) return frame;

    std::uint16_t first = 0;
    std::uint16_t second = 0;
    wire::Reader(frame.private_data.data()).get(first, second);
    frame.private_data = frame.private_data.subspan(enhancement_size);
    const bool peer_to_peer = first & high_flag;
    frame.enhancement = {
        .ird = static_cast<std::uint16_t>(first & count_mask),
        .ord = static_cast<std::uint16_t>(second & count_mask),
        .peer_to_peer = peer_to_peer,
        .send_rtr = peer_to_peer && (first & low_flag),
        .write_rtr = peer_to_peer && (second & high_flag),
        .read_rtr = peer_to_peer && (second & low_flag),
    };
    return frame;
}

} // namespace dapple::mpa
