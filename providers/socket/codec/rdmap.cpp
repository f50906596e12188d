#include "providers/socket/codec/rdmap.hpp"

#include <algorithm>

namespace dapple::rdmap {
namespace {

constexpr std::uint16_t has_segment_length = 0x8000;
constexpr std::uint16_t has_ddp_header = 0x4000;
constexpr std::uint16_t has_rdmap_header = 0x2000;

template <class... Fields>
Body body_of(Fields... fields) {
    Body body{.size = (sizeof fields + ...)};
    wire::Writer(body.data.data()).put(fields...);
    return body;
}

} // namespace

const char* describe(Fault fault) {
    switch (fault) {
    case Fault::local_catastrophe: return "a local failure";
    case Fault::source_invalid_stag:
    case Fault::tagged_invalid_stag: return "an unknown key, or one without the right";
    case Fault::source_bounds:
    case Fault::tagged_bounds:
    case Fault::source_wrap:
    case Fault::tagged_wrap: return "an access outside the region";
    case Fault::source_rights: return "a key without the right";
    case Fault::source_other_stream:
    case Fault::tagged_other_stream: return "a key of another zone or connection";
    case Fault::cannot_invalidate: return "a key that cannot be invalidated";
    case Fault::unexpected_opcode: return "an unexpected or unsupported operation";
    case Fault::no_buffer: return "a message with no receive or read slot";
    case Fault::too_long: return "a message longer than its receive";
    case Fault::crc: return "a bad checksum";
    case Fault::insufficient_ird:
    case Fault::no_matching_rtr: return "incompatible MPA parameters";
    default: return "a protocol error";
    }
}

ReadRequest ReadRequest::decode(Bytes body) {
    ReadRequest r{};
    wire::Reader(body.data())
        .get(r.sink_stag, r.sink_offset, r.size, r.source_stag, r.source_offset);
    return r;
}

Body ReadRequest::encode() const {
    return body_of(sink_stag, sink_offset, size, source_stag, source_offset);
}

AtomicRequest AtomicRequest::decode(Bytes body) {
    AtomicRequest r{};
    wire::Reader(body.data())
        .get(r.code, r.id, r.stag, r.offset, r.operand, r.operand_mask, r.comparand,
             r.comparand_mask);
    r.code &= 0x0F;
    return r;
}

Body AtomicRequest::encode() const {
    return body_of(code, id, stag, offset, operand, operand_mask, comparand, comparand_mask);
}

std::uint64_t AtomicRequest::apply(std::uint64_t value) const {
    if (code == fetch_add) {
        // A masked bit is added without its carry.
        const std::uint64_t sum = (value & ~operand_mask) + (operand & ~operand_mask);
        return sum ^ ((value ^ operand) & operand_mask);
    }
    if ((value ^ comparand) & comparand_mask) return value;
    return (value & ~operand_mask) | (operand & operand_mask);
}

AtomicResponse AtomicResponse::decode(Bytes body) {
    AtomicResponse response{};
    wire::Reader(body.data()).get(response.id, response.original);
    return response;
}

Body AtomicResponse::encode() const {
    return body_of(id, original);
}

Immediate Immediate::decode(Bytes body) {
    return {wire::Reader(body.data()).get<std::uint32_t>()};
}

Body Immediate::encode() const {
    return body_of(value, std::uint32_t{0});
}

Terminate Terminate::decode(Bytes body) {
    constexpr std::size_t header_offset = 6;
    if (body.size() < sizeof(Fault)) return {Fault::unspecified};
    wire::Reader reader(body.data());
    Terminate result{Fault(reader.get<std::uint16_t>())};
    if (body.size() > header_offset && (reader.get<std::uint16_t>() & has_ddp_header)) {
        result.header = ddp::decode(body.subspan(header_offset));
    }
    return result;
}

Body Terminate::encode() const {
    const auto code = static_cast<std::uint16_t>(fault);
    if (!header) return body_of(code, std::uint16_t{0});

    const std::uint16_t flags =
        has_segment_length | has_ddp_header | (read_request ? has_rdmap_header : 0);
    Body body = body_of(code, flags, static_cast<std::uint16_t>(header->size() + payload_size));
    std::byte* end = ddp::encode(*header, &body.data[body.size]);
    if (read_request) {
        const Body request = read_request->encode();
        end = std::ranges::copy(request.bytes(), end).out;
    }
    body.size = end - body.data.data();
    return body;
}

} // namespace dapple::rdmap
