#pragma once

#include "providers/verbs/nic.hpp"
#include "udapl/transport/move.hpp"

namespace dapple::verbs::scm {

/// Carries a TCP connection on to a queue pair without rdma_cm. The responder listens on another
/// TCP port for the one request that holds the token from its offer. The initiator is ready only
/// once the fabric has carried an empty Write.
class SocketMover final : public Mover {
public:
    explicit SocketMover(Nic& nic) : nic_(nic) {}

    MoveKind kind() const override { return MoveKind::verbs_by_socket; }
    bool suits(const Route&, bool) const override { return true; }
    Held<Move> offer(ChannelUser& user, MoveObserver& observer, const Route& route,
                     std::vector<std::byte>& offer) override;
    Held<Move> accept_offer(ChannelUser& user, MoveObserver& observer, const Route& route,
                            Bytes offer) override;

private:
    Nic& nic_;
};

} // namespace dapple::verbs::scm
