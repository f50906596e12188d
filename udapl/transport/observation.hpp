#pragma once

#include "udapl/os/clock.hpp"
#include "udapl/os/socket.hpp"

#include <cstdint>
#include <optional>

namespace dapple {

/// What only its channel knows of a connection, for `dapple stat`. A device tells none of it.
struct Observation {
    /// For how long, at least, a Send of the peer's has had no receive.
    std::optional<Duration> send_waiting;
    /// What is left of a message for which the way to the peer has no room.
    std::optional<std::size_t> blocked_bytes;
    std::optional<std::uint64_t> peer_writes; ///< that have arrived
    const os::Socket* tcp_socket = nullptr;
};

/// A wait of this length is probably a hang, and is worth a warning.
constexpr std::chrono::seconds suspicious_wait = 10s;

} // namespace dapple
