#pragma once

#include "providers/verbs/memory.hpp"
#include "providers/verbs/nic.hpp"
#include "udapl/transport/datagram.hpp"

namespace dapple::verbs {

/// Datagrams on InfiniBand and RoCE: each endpoint has a UD queue pair, with buffers of its own.
class PairCarrier final : public Carrier {
public:
    explicit PairCarrier(Nic& nic) : nic_(nic) {}

    const char* name() const override { return "verbs"; }
    std::unique_ptr<DatagramPort> open(PortUser& user, const PortShape& shape,
                                       DatagramAddress& own) override;
    std::unique_ptr<Destination> find(const os::Address& host,
                                      const DatagramAddress& peer) override;

private:
    void choose_gid();

    Nic& nic_;
    /// An address handle serves only the pairs of its own domain, so they all share this one.
    std::optional<ProtectionDomain> zone_;
    Gid gid_{};
    std::uint8_t gid_index_ = 0;
};

} // namespace dapple::verbs
