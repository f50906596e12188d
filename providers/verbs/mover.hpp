#pragma once

#include "providers/verbs/probe.hpp"
#include "udapl/transport/move.hpp"

namespace dapple::verbs {

/// Carries a connection that began on TCP on to a queue pair. The responder listens on a port of
/// its device for the one request that holds the token from its offer.
class VerbsMover final : public Mover {
public:
    explicit VerbsMover(Nic& nic) : nic_(nic), prober_(nic) {}

    /// The moves share what it learns with the connects.
    Fabric& fabric() { return prober_; }

    MoveKind kind() const override { return MoveKind::verbs; }
    bool suits(const Route&, bool) const override { return true; }
    Held<Move> offer(ChannelUser& user, MoveObserver& observer, const Route& route,
                     std::vector<std::byte>& offer) override;
    Held<Move> accept_offer(ChannelUser& user, MoveObserver& observer, const Route& route,
                            Bytes offer) override;

private:
    Nic& nic_;
    Prober prober_;
};

} // namespace dapple::verbs
