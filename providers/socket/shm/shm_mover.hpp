#pragma once

#include "providers/socket/services.hpp"
#include "udapl/os/cross_memory.hpp"

namespace dapple::shm {

/// Moves a connection between two processes of one user on one host into shared memory.
class ShmMover final : public Mover {
public:
    explicit ShmMover(Services& services) : services_(services) {}

    MoveKind kind() const override { return MoveKind::shm; }
    bool suits(const Route& route, bool converted_socket) const override;
    Held<Move> offer(ChannelUser& user, MoveObserver& observer, const Route& route,
                     std::vector<std::byte>& offer) override;
    Held<Move> accept_offer(ChannelUser& user, MoveObserver& observer, const Route& route,
                            Bytes offer) override;

private:
    Services& services_;
    os::Landmark landmark_;
};

} // namespace dapple::shm
