// MPA's start-up frames (RFC 5044 §7) and their enhanced form (RFC 6581).
#pragma once

#include "udapl/os/bytes.hpp"

#include <cstdint>
#include <optional>
#include <vector>

namespace dapple::mpa {

constexpr std::size_t frame_header_size = 20;
constexpr std::size_t max_private_data = 512;
constexpr std::size_t enhancement_size = 4; ///< counts as private data
/// As an IRD or ORD: leave this value out of the negotiation.
constexpr std::uint16_t unnegotiated = 0x3FFF;

enum class FrameType { request, reply };

struct Enhancement {
    std::uint16_t ird = 0;
    std::uint16_t ord = 0;
    bool peer_to_peer = false;
    // The ready-to-receive messages that are offered or chosen.
    bool send_rtr = false;
    bool write_rtr = false;
    bool read_rtr = false;

    bool operator==(const Enhancement&) const = default;
};

struct Frame {
    FrameType type;
    std::uint8_t revision = 1;
    bool markers = false; ///< the sender wants them in what it receives
    bool crc = false;
    bool reject = false;
    std::optional<Enhancement> enhancement;
    Bytes private_data;
};

std::vector<std::byte> encode(const Frame& frame);

/// How long the frame that begins with `start` is known to be so far, or nothing if that cannot
/// begin a frame of `type`. Reading no further than this never takes a byte that follows it.
std::optional<std::size_t> frame_size(FrameType type, Bytes start);

/// `bytes` is a whole frame that `frame_size` accepts. The private data points into it.
Frame decode(FrameType type, Bytes bytes);

} // namespace dapple::mpa
