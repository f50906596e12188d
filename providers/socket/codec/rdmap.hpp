// The bodies of RDMAP's own messages (RFC 5040, RFC 7306).
#pragma once

#include "providers/socket/codec/ddp.hpp"

#include <array>

namespace dapple::rdmap {

/// Why a stream is terminated: the layer, the error type and the code, as on the wire.
enum class Fault : std::uint16_t {
    local_catastrophe = 0x0000,

    source_invalid_stag = 0x0100,
    source_bounds = 0x0101,
    source_rights = 0x0102,
    source_other_stream = 0x0103,
    source_wrap = 0x0104,
    cannot_invalidate = 0x0109,

    rdmap_version = 0x0205,
    unexpected_opcode = 0x0206,
    stream_catastrophe = 0x0207,
    unspecified = 0x02FF,

    ddp_catastrophe = 0x1000,

    tagged_invalid_stag = 0x1100,
    tagged_bounds = 0x1101,
    tagged_other_stream = 0x1102,
    tagged_wrap = 0x1103,
    tagged_version = 0x1104,

    invalid_queue = 0x1201,
    no_buffer = 0x1202,
    invalid_msn = 0x1203,
    invalid_offset = 0x1204,
    too_long = 0x1205,
    untagged_version = 0x1206,

    crc = 0x2002,
    insufficient_ird = 0x2006,
    no_matching_rtr = 0x2007,
};

/// The layer and the error type.
enum class FaultClass : std::uint8_t {
    remote_protection = 0x01,
    remote_operation = 0x02,
    tagged_buffer = 0x11,
    untagged_buffer = 0x12,
};

constexpr FaultClass class_of(Fault fault) {
    return FaultClass(static_cast<std::uint16_t>(fault) >> 8);
}

const char* describe(Fault fault);

/// An encoded body. None is longer than this.
struct Body {
    std::array<std::byte, 52> data;
    std::size_t size;

    Bytes bytes() const { return {data.data(), size}; }
};

// `decode` takes exactly `wire_size` bytes.

struct ReadRequest {
    static constexpr std::size_t wire_size = 28;
    static ReadRequest decode(Bytes body);
    Body encode() const;

    std::uint32_t sink_stag;
    std::uint64_t sink_offset;
    std::uint32_t size;
    std::uint32_t source_stag;
    std::uint64_t source_offset;
};

struct AtomicRequest {
    enum Code : std::uint32_t { fetch_add = 0, compare_swap = 2 };

    static constexpr std::size_t wire_size = 52;
    static AtomicRequest decode(Bytes body);
    Body encode() const;

    /// What the target becomes if it holds `value`.
    std::uint64_t apply(std::uint64_t value) const;

    std::uint32_t code;
    std::uint32_t id;
    std::uint32_t stag;
    std::uint64_t offset;
    std::uint64_t operand;
    std::uint64_t operand_mask;
    std::uint64_t comparand;
    std::uint64_t comparand_mask;
};

struct AtomicResponse {
    static constexpr std::size_t wire_size = 12;
    static AtomicResponse decode(Bytes body);
    Body encode() const;

    std::uint32_t id;
    std::uint64_t original;
};

/// DAT's 32 bits come first in the 8 bytes, and the rest is zero.
struct Immediate {
    static constexpr std::size_t wire_size = 8;
    static Immediate decode(Bytes body);
    Body encode() const;

    std::uint32_t value;
};

struct Terminate {
    /// Reads the fault and the header, which is all that a receiver acts on.
    static Terminate decode(Bytes body);
    Body encode() const;

    Fault fault;
    std::optional<ddp::Header> header; ///< of the offending segment
    std::size_t payload_size = 0;
    std::optional<ReadRequest> read_request;
};

} // namespace dapple::rdmap
