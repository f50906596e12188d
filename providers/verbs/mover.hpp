#pragma once

#include "providers/verbs/nic.hpp"
#include "udapl/transport/move.hpp"

namespace dapple::verbs {

/// Carries a converted socket on to a queue pair, since no device can adopt a socket. The responder
/// listens on a port of its device for the one request that holds the token from its offer.
class VerbsMover final : public Mover {
public:
    explicit VerbsMover(Nic& nic) : nic_(nic) {}

    MoveKind kind() const override { return MoveKind::verbs; }
    bool suits(const Route&, bool converted_socket) const override { return converted_socket; }
    Held<Move> offer(ChannelUser& user, MoveObserver& observer, const Route& route,
                     std::vector<std::byte>& offer) override;
    Held<Move> accept_offer(ChannelUser& user, MoveObserver& observer, const Route& route,
                            Bytes offer) override;

private:
    Nic& nic_;
};

} // namespace dapple::verbs
