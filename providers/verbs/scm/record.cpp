#include "providers/verbs/scm/record.hpp"

#include <algorithm>
#include <boost/endian/arithmetic.hpp>
#include <cstring>

namespace dapple::verbs::scm {
namespace {

using boost::endian::big_uint16_t;
using boost::endian::big_uint32_t;
using Kind = Record::Kind;

// The first versions that have each thing.
constexpr std::uint16_t oldest_version = 6;
constexpr std::uint16_t with_read_depth = 7;
constexpr std::uint16_t with_short_header = 8;
constexpr std::uint16_t with_mtu = 9;

constexpr std::uint8_t mtu_256 = 1, mtu_2048 = 4, mtu_4096 = 5;
constexpr std::uint32_t dapple_mark = 0xDA991E01;

struct Opening {
    big_uint16_t version;
    big_uint16_t kind;
};

/// What is unused here belongs to libdaploucm, which sends the same record in datagrams.
struct Header {
    Opening opening;
    std::byte unused_ports[12];
    big_uint16_t private_size;
    std::byte unused_identifiers[10];
    std::uint8_t read_depth;
    std::byte unused_counts[3];
    std::uint8_t mtu;
    std::byte padding[3];

    std::byte unused_family[2];
    big_uint16_t lid;
    big_uint32_t pair;
    std::array<std::uint8_t, 16> gid;
    std::byte unused_service[3];
    PairAddress::Type type;

    std::byte sender[sizeof(sockaddr_in6)]; // as getsockname leaves it
    big_uint32_t mark;                      // OFA has zeros here, in room for an alternate path
    std::byte unused_alternates[52];
};
static_assert(sizeof(Header) == 148 && offsetof(Header, lid) == 38 && offsetof(Header, mark) == 92);

constexpr std::size_t header_size(std::uint16_t version) {
    return sizeof(Header) + (version < with_short_header ? 2 : 0);
}
static_assert(header_size(oldest_version) + max_private_data == max_record_size);

constexpr bool is_brief(Kind kind) {
    return kind == Kind::ready || kind == Kind::goodbye;
}

/// What `bytes` lacks is zero.
Header header_in(Bytes bytes) {
    Header header{};
    std::ranges::copy(bytes.first(std::min(bytes.size(), sizeof header)),
                      mutable_bytes_of(header).begin());
    return header;
}

} // namespace

RecordBytes encode(const Record& record) {
    Header header{.opening = {record.kind == Kind::goodbye ? std::uint16_t{0} : record.version,
                              static_cast<std::uint16_t>(record.kind)},
                  .private_size = static_cast<std::uint16_t>(record.private_data.size()),
                  .read_depth = record.read_depth.value_or(0),
                  .mtu = record.mtu,
                  .lid = record.pair.lid,
                  .pair = record.pair.number,
                  .gid = record.pair.gid,
                  .type = record.pair.type,
                  .mark = record.from_dapple ? dapple_mark : 0};
    std::memcpy(header.sender, record.sender.get(), record.sender.size());

    RecordBytes bytes(bytes_of(header).begin(), bytes_of(header).end());
    bytes.resize(is_brief(record.kind) ? sizeof(Opening) : header_size(record.version));
    bytes.insert(bytes.end(), record.private_data.begin(), record.private_data.end());
    return bytes;
}

std::optional<std::size_t> record_size(Bytes start) {
    if (start.size() < sizeof(Opening)) return sizeof(Opening);
    const Header header = header_in(start);
    const std::uint16_t version = header.opening.version;
    const auto kind = static_cast<Kind>(header.opening.kind.value());
    const bool known = kind == Kind::goodbye ? version == 0
                                             : version >= oldest_version && kind >= Kind::request &&
                                                   kind <= Kind::ready;
    if (!known) return std::nullopt;
    if (is_brief(kind)) return sizeof(Opening);
    if (start.size() < sizeof header) return sizeof header;
    if (header.private_size > max_private_data) return std::nullopt;
    return header_size(version) + header.private_size;
}

Record decode(Bytes bytes) {
    const Header header = header_in(bytes);
    const std::uint16_t version = header.opening.version;
    const Bytes private_data = bytes.last(header.private_size);
    return {
        .kind = static_cast<Kind>(header.opening.kind.value()),
        .version = version,
        .pair = {header.lid, header.gid, header.pair, header.type},
        .read_depth = version < with_read_depth ? std::nullopt : std::optional(header.read_depth),
        .mtu = version < with_mtu ? mtu_2048 : std::clamp(header.mtu, mtu_256, mtu_4096),
        .from_dapple = header.mark == dapple_mark,
        .private_data = {private_data.begin(), private_data.end()}};
}

} // namespace dapple::verbs::scm
