// This host's own addresses.
#pragma once

#include "udapl/os/address.hpp"

#include <optional>
#include <string>
#include <vector>

namespace dapple::os {

/// The addresses of the interfaces that are up, IPv4 first.
std::vector<Address> local_addresses();

/// The local address that an interface name, a numeric address or a host name stands for.
std::optional<Address> local_address(const std::string& name);

/// The IPv4 address of the interface that has the default route, or else loopback.
Address default_address();

} // namespace dapple::os
