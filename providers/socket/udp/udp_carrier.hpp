#pragma once

#include "udapl/transport/datagram.hpp"

namespace dapple {

/// Datagrams in software: each is one UDP datagram.
class UdpCarrier final : public Carrier {
public:
    /// As InfiniBand's largest. IP fragments what the link cannot carry whole.
    static constexpr std::uint32_t mtu = 4096;

    UdpCarrier(const Settings& settings, const IaAddress& ia_address)
        : settings_(settings), ia_address_(ia_address) {}

    const char* name() const override { return "udp"; }
    std::unique_ptr<DatagramPort> open(PortUser& user, const PortShape& shape,
                                       DatagramAddress& own) override;
    std::unique_ptr<Destination> find(const os::Address& host,
                                      const DatagramAddress& peer) override;

private:
    const Settings& settings_;
    const IaAddress& ia_address_;
};

} // namespace dapple
