// MPA framing (RFC 5044 §4): a length, one ULPDU, padding and a CRC.
#pragma once

#include "providers/socket/codec/wire.hpp"

#include <optional>

namespace dapple::fpdu {

constexpr std::size_t length_size = 2;
constexpr std::size_t crc_size = 4;
/// The most that may be sent. Any 16-bit length is received, since Linux's siw exceeds this.
constexpr std::size_t max_ulpdu = 64768;

/// The padding and the CRC.
constexpr std::size_t trailer_size(std::size_t ulpdu) {
    return (0 - (length_size + ulpdu)) % 4 + crc_size;
}

/// Without markers.
constexpr std::size_t size_for(std::size_t ulpdu) {
    return length_size + ulpdu + trailer_size(ulpdu);
}

/// The largest ULPDU whose FPDU fits a TCP segment.
std::size_t mulpdu(std::size_t mss, bool markers);

std::uint32_t crc32c(Bytes bytes);

/// Frames the ULPDUs of one direction of a connection.
class Framer {
public:
    Framer(bool crc, bool markers) : crc_(crc), markers_(markers) {}

    /// Whether an FPDU is just its ULPDU between a length and zeros.
    bool plain() const { return !crc_ && !markers_; }
    /// The room that `seal` may need.
    static constexpr std::size_t room_for(std::size_t ulpdu) {
        return size_for(ulpdu) + (size_for(ulpdu) / 508 + 2) * 4;
    }
    /// Makes an FPDU of the ULPDU that lies `length_size` bytes into `fpdu`, and returns its size.
    std::size_t seal(std::byte* fpdu, std::size_t ulpdu);

private:
    std::size_t insert_markers(std::byte* fpdu, std::size_t size);

    bool crc_;
    bool markers_;
    std::size_t position_ = 0; // in the stream; kept only for markers
};

/// The front of a received stream. Dapple never asks for markers, so it has none.
struct Front {
    enum class State { incomplete, whole, corrupt };

    State state;
    std::size_t ulpdu_size; ///< 0 until the length has arrived
    Bytes ulpdu;            ///< as much of it as has arrived
};

inline Front parse(Bytes stream, bool crc) {
    if (stream.size() < length_size) return {Front::State::incomplete, 0, {}};
    const std::size_t length = wire::Reader(stream.data()).get<std::uint16_t>();
    const Bytes ulpdu = stream.subspan(length_size, std::min(length, stream.size() - length_size));
    if (stream.size() < size_for(length)) return {Front::State::incomplete, length, ulpdu};

    const Bytes covered = stream.first(size_for(length) - crc_size);
    const auto* sum = reinterpret_cast<const unsigned char*>(covered.data() + covered.size());
    const bool good = !crc || boost::endian::load_little_u32(sum) == crc32c(covered);
    return {good ? Front::State::whole : Front::State::corrupt, length, ulpdu};
}

} // namespace dapple::fpdu
