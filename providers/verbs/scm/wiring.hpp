// Taking a reliable queue pair through its states with no connection manager to work out how.
#pragma once

#include "providers/verbs/queue_pair.hpp"
#include "providers/verbs/scm/record.hpp"

namespace dapple::verbs::scm {

/// What both ends must agree on.
struct Wiring {
    PairAddress peer;
    ibv_mtu mtu;
    ReadDepths depths;
};

PairAddress address_of(const Nic& nic, const QueuePair& pair);
/// The largest that this end may use.
ibv_mtu largest_mtu(const Nic& nic);
/// Why this device cannot connect to `peer`, or null.
const char* objection_to(const Nic& nic, const PairAddress& peer);

/// Makes it take receives.
void prepare(const Nic& nic, QueuePair& pair);
/// Then makes it ready to receive and to send.
void start(const Nic& nic, QueuePair& pair, const Wiring& wiring);
/// Both, for two pairs of one device.
void join(const Nic& nic, QueuePair& one, QueuePair& other);

} // namespace dapple::verbs::scm
