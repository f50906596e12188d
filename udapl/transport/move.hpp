// Taking a connection that began on TCP to a better path, before it is established.
//
// The responder makes an offer, and the initiator accepts it. Each side then tells the other over
// TCP whether its end is ready. If both are, both commit; otherwise they try the next
// move, or remain on TCP.
#pragma once

#include "udapl/transport/transport.hpp"

#include <vector>

namespace dapple {

/// The numbers are bit positions in the protocol between Dapple peers.
enum class MoveKind : std::uint8_t { shm = 0, verbs = 1, verbs_by_socket = 6 };

/// Why a move to a device fails although both hosts have one, where an operator can put that right.
enum class Trouble { none, dead_fabric, foreign_address };

constexpr std::size_t max_offer_size = 256;

class MoveObserver {
public:
    /// Reported once, and never before `offer` or `accept_offer` has returned. It may release the
    /// move.
    virtual void move_settled(bool ready) noexcept = 0;

protected:
    ~MoveObserver() = default;
};

/// One side's attempt. Until `commit` it completes nothing and tells the endpoint nothing, though
/// a peer that has committed may already be sending. The caller keeps the time-out.
class Move : Pinned {
public:
    /// Once ready: gives the endpoint its new channel (`moved`), then reports `established` with
    /// `private_data`, then whatever has happened since, an end of the connection included.
    /// `route` is that of the TCP connection. The move is released afterwards.
    virtual void commit(const Route& route, Bytes private_data) noexcept = 0;
    /// Without a commit this abandons the attempt, leaving posted receives as they were.
    virtual void release() noexcept = 0;
    /// What it would mean if this end did not become ready.
    virtual Trouble trouble() const { return Trouble::none; }

protected:
    ~Move() = default;
};

/// Throwing from `offer` or `accept_offer` declines the move.
class Mover {
public:
    virtual MoveKind kind() const = 0;
    virtual Path path() const { return kind() == MoveKind::shm ? Path::shm : Path::verbs; }
    /// Whether a move is worth trying for this connection. If not, it notes why.
    virtual bool suits(const Route& route, bool converted_socket) const = 0;

    /// Fills `offer` with at most `max_offer_size` bytes for the peer's `accept_offer`.
    virtual Held<Move> offer(ChannelUser& user, MoveObserver& observer, const Route& route,
                             std::vector<std::byte>& offer) = 0;
    /// `offer` is the peer's and may hold anything.
    virtual Held<Move> accept_offer(ChannelUser& user, MoveObserver& observer, const Route& route,
                                    Bytes offer) = 0;

protected:
    ~Mover() = default;
};

} // namespace dapple
