// What two ends say over TCP to set up their queue pairs, in the form of OFA's libdaploscm. There
// is no I/O here.
#pragma once

#include "udapl/os/address.hpp"
#include "udapl/os/bytes.hpp"

#include <array>
#include <boost/container/static_vector.hpp>
#include <cstdint>
#include <optional>

namespace dapple::verbs::scm {

constexpr std::size_t max_private_data = 68;
constexpr std::size_t max_record_size = 150 + max_private_data;
constexpr std::uint16_t current_version = 9;

/// The TCP port of a connection qualifier. Where OFA's would need root, one from the top is used.
constexpr std::uint16_t tcp_port_of(std::uint64_t qualifier) {
    constexpr std::uint16_t privileged = 1024;
    const auto port = static_cast<std::uint16_t>(qualifier + 1000);
    return port < privileged ? static_cast<std::uint16_t>(port - privileged) : port;
}
/// The inverse, for a port that needs no root.
constexpr std::uint16_t qualifier_at(std::uint16_t tcp_port) {
    return static_cast<std::uint16_t>(tcp_port - 1000);
}

/// Where a queue pair is on the fabric.
struct PairAddress {
    /// The numbers are those of `ibv_qp_type`.
    enum class Type : std::uint8_t { reliable = 2, datagram = 4 };

    bool operator==(const PairAddress&) const = default;

    std::uint16_t lid = 0; ///< 0 on RoCE
    std::array<std::uint8_t, 16> gid{};
    std::uint32_t number = 0;
    Type type = Type::reliable;
};

struct Record {
    enum class Kind : std::uint16_t {
        request = 1,
        reply,
        consumer_reject,
        provider_reject,
        // These two are four bytes, and have none of the fields after `version`.
        ready,
        goodbye = 0xdead,
    };

    Kind kind;
    std::uint16_t version = current_version; ///< an answer has the request's, if that is older
    PairAddress pair;
    std::optional<std::uint8_t> read_depth; ///< how many Reads the sender takes; from version 7
    std::uint8_t mtu = 0;                   ///< an `ibv_mtu`
    os::Address sender;                     ///< its end of the socket; written, but not trusted
    bool from_dapple = true;                ///< so its every deliberate close comes with a goodbye
    boost::container::static_vector<std::byte, max_private_data> private_data;
};

using RecordBytes = boost::container::static_vector<std::byte, max_record_size>;

RecordBytes encode(const Record& record);

/// How many bytes to have before asking again, given the first of a record. It is complete when
/// that is `start.size()`. Nothing if they begin no record.
std::optional<std::size_t> record_size(Bytes start);
/// `bytes` is a complete record, by `record_size`.
Record decode(Bytes bytes);

} // namespace dapple::verbs::scm
