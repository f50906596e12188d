#pragma once

#include "udapl/transport/move.hpp"

namespace dapple {

/// Standard iWARP over TCP, and shared memory between Dapple peers on one host.
/// `mover`, if any, is tried before shared memory and must outlive the transport.
std::unique_ptr<SocketTransport> make_software_transport(const TransportHost& host,
                                                         const Home& home, Mover* mover = nullptr);

} // namespace dapple
