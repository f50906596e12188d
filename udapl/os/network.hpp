// This host's own addresses.
#pragma once

#include "udapl/os/address.hpp"

#include <optional>
#include <string>

namespace dapple::os {

/// The address of an interface, IPv4 for preference.
std::optional<Address> interface_address(const std::string& name);

/// The local address that an interface name, a numeric address or a host name stands for.
std::optional<Address> local_address(const std::string& name);

/// The IPv4 address of the interface that has the default route, or else loopback.
Address default_address();

} // namespace dapple::os
