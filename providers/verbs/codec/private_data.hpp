// What travels in rdma_cm's private data besides the consumer's bytes. There is no I/O here.
//
// InfiniBand and RoCE pad private data to a fixed size. A Dapple peer puts a mark at the end of the
// padding, where others do not look. iWARP has no padding, so there a mark goes only into the reply
// to an initiator that has made itself known by `marked_read_depth`.
#pragma once

#include "udapl/os/bytes.hpp"

#include <boost/container/static_vector.hpp>
#include <cstdint>
#include <optional>

namespace dapple::verbs {

/// As much as rdma_cm carries.
using PrivateData = boost::container::static_vector<std::byte, 255>;

/// The sizes to which InfiniBand pads.
enum class Field : std::size_t { unpadded = 0, request = 56, reject = 148, reply = 196 };

/// The incoming read depth by which Dapple on siw makes itself known. Any depth may be offered.
constexpr std::uint8_t marked_read_depth = 113;

/// On iWARP this leaves room for MPA's read depths and a mark.
constexpr int max_private_data(bool iwarp) {
    return iwarp ? 240 : static_cast<int>(Field::request);
}

/// InfiniBand's answers hold more than its requests. These leave room for a mark and a prefix.
constexpr int accept_data_room = static_cast<int>(Field::reply) - 8;
constexpr int reject_data_room = static_cast<int>(Field::reject) - 12;

struct MarkedData {
    Bytes data;
    /// Present if the peer is Dapple: the number of its `CloseNotifier`, or 0. On iWARP, 1 asks for
    /// a hello.
    std::optional<std::uint32_t> mark;
};

/// Leaves the mark out if the data does not leave room for it.
PrivateData encode(const MarkedData& marked, Field field);
MarkedData decode(Bytes received);

/// OFA's provider tells a consumer's reject from any other by four bytes in front of the data.
PrivateData with_reject_prefix(Bytes data);
std::optional<Bytes> without_reject_prefix(Bytes data);

inline Bytes view(const PrivateData& data) {
    return {data.data(), data.size()};
}

} // namespace dapple::verbs
