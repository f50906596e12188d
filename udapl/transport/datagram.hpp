// What a transport adds for the IB extension's datagram endpoints: a `Carrier`, which moves
// datagrams by copying them. It never sees the consumer's queues, so one endpoint can use several
// at once. The rules are those of transport.hpp.
#pragma once

#include "udapl/transport/transport.hpp"

#include <algorithm>
#include <array>
#include <optional>

namespace dapple {

/// InfiniBand's global identifier of a port.
using Gid = std::array<std::uint8_t, 16>;

/// As on RoCE: the IPv6 address, or the IPv4-mapped one.
inline Gid gid_of(const os::Address& address) {
    Gid gid{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xFF, 0xFF};
    std::ranges::copy_backward(address.host(), gid.end());
    return gid;
}

/// How to reach one datagram endpoint, on each carrier that it has. The keys are random, and tell a
/// peer's datagram from a foreign one.
struct DatagramAddress {
    /// The host is the one that the address came from.
    struct Udp {
        std::uint16_t port;
        std::uint32_t number; ///< endpoints may share a port
        std::uint64_t key;
    };
    struct Device {
        std::uint32_t pair;
        std::uint32_t key; ///< the Q_Key
        std::uint16_t lid; ///< 0 on RoCE
        Gid gid;
        std::uint16_t mtu; ///< in bytes
    };

    std::optional<Udp> udp;
    std::optional<Device> device;
};

/// InfiniBand's global route header, which fills the start of every receive.
using RouteHeader = std::array<std::byte, 40>;

/// A carrier's way to one endpoint. Every port of that carrier may use it.
class Destination : Pinned {
public:
    virtual ~Destination() = default;

    std::uint32_t number = 0; ///< the queue pair's, or what stands for it
    std::uint32_t mtu = 0;    ///< the longest datagram that both ends take
};

/// Why a datagram was dropped.
enum class Drop { no_receive, oversized, foreign, overrun, unsent };

/// The endpoint, as its ports see it. Both calls are on the data path.
class PortUser {
public:
    virtual void arrived(const RouteHeader& header, Bytes payload) noexcept = 0;
    virtual void dropped(Drop why, std::uint32_t count) noexcept = 0;

protected:
    ~PortUser() = default;
};

/// What a port needs to know about its endpoint.
struct PortShape {
    Strand& strand;              ///< it holds only its own lock
    CompletionSink* receive_evd; ///< may be null
    DAT_COUNT receives;          ///< the most that can be posted at once
    DAT_COUNT sends;
};

/// One endpoint's place on one carrier.
class DatagramPort : public Padded, Pinned {
public:
    virtual ~DatagramPort() = default;

    /// Data path. Copies a datagram that fits `destination`. False if there is no room yet.
    virtual bool send(const Destination& destination, const Work& datagram) noexcept = 0;
};

class Carrier {
public:
    /// The value of `DAPPLE_CARRIER`.
    virtual const char* name() const = 0;
    /// Also fills in the carrier's part of `own`.
    virtual std::unique_ptr<DatagramPort> open(PortUser& user, const PortShape& shape,
                                               DatagramAddress& own) = 0;
    /// Null if this carrier does not lead to `peer`, which is at `host`.
    virtual std::unique_ptr<Destination> find(const os::Address& host,
                                              const DatagramAddress& peer) = 0;

protected:
    ~Carrier() = default;
};

} // namespace dapple
