// The header of a DDP segment (RFC 5041), with the fields that RDMAP keeps in it (RFC 5040).
#pragma once

#include "providers/socket/codec/wire.hpp"

#include <optional>

namespace dapple::ddp {

enum class Opcode : std::uint8_t {
    write,
    read_request,
    read_response,
    send,
    send_invalidate,
    send_solicited,
    send_solicited_invalidate,
    terminate,
    // RFC 7306
    immediate,
    immediate_solicited,
    atomic_request,
    atomic_response,
};

/// The untagged queues.
enum class Queue : std::uint32_t { send, request, terminate, atomic_response };
constexpr std::size_t queue_count = 4;

constexpr std::size_t tagged_header_size = 14;
constexpr std::size_t untagged_header_size = 18;

struct Header {
    static constexpr std::uint8_t tagged_flag = 0x80;
    static constexpr std::uint8_t last_flag = 0x40;
    static constexpr std::uint8_t ddp_version_1 = 0x01;
    static constexpr std::uint8_t rdmap_version_1 = 0x40;
    /// Reserved by RDMAP, and set only towards a Dapple peer that acknowledges Writes.
    static constexpr std::uint8_t ack_request_flag = 0x20;

    static constexpr Header make_tagged(Opcode opcode, std::uint32_t stag, std::uint64_t offset) {
        return {tagged_flag | ddp_version_1, control_for(opcode), stag, Queue{}, 0, offset};
    }
    static constexpr Header make_untagged(Opcode opcode, Queue queue, std::uint32_t msn,
                                          std::uint32_t stag_to_invalidate = 0) {
        return {ddp_version_1, control_for(opcode), stag_to_invalidate, queue, msn, 0};
    }
    static constexpr std::uint8_t control_for(Opcode opcode) {
        return rdmap_version_1 | static_cast<std::uint8_t>(opcode);
    }

    bool tagged() const { return ddp_control & tagged_flag; }
    bool last() const { return ddp_control & last_flag; }
    void set_last(bool last) { ddp_control = (ddp_control & ~last_flag) | (last ? last_flag : 0); }
    bool requests_ack() const { return rdmap_control & ack_request_flag; }
    void request_ack() { rdmap_control |= ack_request_flag; }
    /// Whether the control bytes are exactly those of the last segment of such a message.
    bool ends(Opcode kind) const {
        const std::uint8_t tag =
            kind == Opcode::write || kind == Opcode::read_response ? tagged_flag : 0;
        return ddp_control == (tag | last_flag | ddp_version_1) &&
               (rdmap_control & ~ack_request_flag) == control_for(kind);
    }
    bool known_ddp_version() const { return (ddp_control & 0x03) == ddp_version_1; }
    bool known_rdmap_version() const { return (rdmap_control & 0xC0) == rdmap_version_1; }
    Opcode opcode() const { return Opcode(rdmap_control & 0x0F); }
    std::size_t size() const { return tagged() ? tagged_header_size : untagged_header_size; }

    bool operator==(const Header&) const = default;

    std::uint8_t ddp_control;
    std::uint8_t rdmap_control;
    std::uint32_t stag;
    Queue queue;
    std::uint32_t msn;
    std::uint64_t offset; ///< the TO, or the MO
};

/// Returns the end of what it wrote.
inline std::byte* encode(const Header& header, std::byte* to) {
    wire::Writer writer(to);
    writer.put(header.ddp_control, header.rdmap_control, header.stag);
    if (header.tagged()) return writer.put(header.offset).end();
    return writer
        .put(static_cast<std::uint32_t>(header.queue), header.msn,
             static_cast<std::uint32_t>(header.offset))
        .end();
}

/// Nothing if `segment` is too short. It reads each byte once, so a peer may be changing them.
inline std::optional<Header> decode(Bytes segment) {
    if (segment.size() < tagged_header_size) return std::nullopt;
    Header header{};
    wire::Reader reader(segment.data());
    reader.get(header.ddp_control, header.rdmap_control, header.stag);
    if (header.tagged()) {
        reader.get(header.offset);
        return header;
    }
    if (segment.size() < untagged_header_size) return std::nullopt;
    header.queue = Queue(reader.get<std::uint32_t>());
    reader.get(header.msn);
    header.offset = reader.get<std::uint32_t>();
    return header;
}

} // namespace dapple::ddp
