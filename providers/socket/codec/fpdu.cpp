#include "providers/socket/codec/fpdu.hpp"

#include <isa-l/crc.h>
#include <algorithm>

namespace dapple::fpdu {
namespace {

constexpr std::size_t marker_interval = 512;
constexpr std::size_t marker_size = 4;
constexpr std::size_t min_mulpdu = 128;
/// Each marker moves the rest of its FPDU, so marked FPDUs are kept short.
constexpr std::size_t max_marked_mss = 4096;

} // namespace

std::size_t mulpdu(std::size_t mss, bool markers) {
    if (markers) mss = std::min(mss, max_marked_mss);
    std::size_t overhead = length_size + crc_size + mss % 4;
    if (markers) overhead += marker_size * ((mss + marker_interval - 1) / marker_interval);
    return std::clamp(mss, min_mulpdu + overhead, max_ulpdu + overhead) - overhead;
}

std::uint32_t crc32c(Bytes bytes) {
    // ISA-L leaves the initial value and the final inversion to its caller, and only reads.
    auto* data = reinterpret_cast<unsigned char*>(const_cast<std::byte*>(bytes.data()));
    return ~crc32_iscsi(data, static_cast<int>(bytes.size()), ~0U);
}

std::size_t Framer::seal(std::byte* fpdu, std::size_t ulpdu) {
    wire::Writer(fpdu).put(static_cast<std::uint16_t>(ulpdu));
    wire::Writer(fpdu + length_size + ulpdu).put(std::uint32_t{0}); // covers the padding
    std::size_t size = size_for(ulpdu) - crc_size;
    if (markers_) size = insert_markers(fpdu, size);
    boost::endian::store_little_u32(reinterpret_cast<unsigned char*>(fpdu + size),
                                    crc_ ? crc32c({fpdu, size}) : 0);
    return size + crc_size;
}

/// `size` stops short of the CRC. A marker that falls just before the CRC is this FPDU's.
std::size_t Framer::insert_markers(std::byte* fpdu, std::size_t size) {
    const std::size_t first = (0 - position_) % marker_interval;
    const std::size_t length_field = first == 0 ? marker_size : 0;
    for (std::size_t at = first; at <= size; at += marker_interval) {
        std::memmove(fpdu + at + marker_size, fpdu + at, size - at);
        wire::Writer(fpdu + at).put(static_cast<std::uint32_t>(at == 0 ? 0 : at - length_field));
        size += marker_size;
    }
    position_ += size + crc_size;
    return size;
}

} // namespace dapple::fpdu
