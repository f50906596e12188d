#pragma once

#include "udapl/transport/move.hpp"

namespace dapple {

/// Adds standard iWARP over TCP, and shared memory between Dapple peers on one host. It issues the
/// contexts unless an earlier transport does. A device's `movers` are tried after shared memory.
void add_software(Transports& transports, const TransportHost& host, const IaAddress& ia_address,
                  const std::vector<Mover*>& movers = {});

} // namespace dapple
