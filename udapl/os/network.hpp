// This host's own addresses. Only interfaces that are up count.
//
// "Best first" means: interfaces with a carrier, then IPv4, then the order of the interfaces; and
// of one interface's addresses, the one that the kernel sends from.
#pragma once

#include "udapl/os/address.hpp"

#include <string>
#include <vector>

namespace dapple::os {

std::vector<Address> local_addresses();

/// Those that are neither loopback nor link-local, best first.
std::vector<Address> routable_addresses();

/// Those that an interface, a subnet, an address or a host name stands for, best first.
/// A link-local address counts only where it is asked for by number or by a host name.
std::vector<Address> addresses_at(const std::string& name);

/// The source address of the default route, or else the best routable one, or else loopback.
Address default_address();

/// The address that the routes choose for sending to `destination`. Nothing is sent.
std::optional<Address> source_towards(const Address& destination);

/// Whether the interface with this local address has a live link.
bool has_carrier(const Address& address);

/// Whether `name` is this host's own name, with or without a domain, and not just "localhost".
bool is_own_name(const std::string& name);

} // namespace dapple::os
