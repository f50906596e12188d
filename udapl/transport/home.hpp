#pragma once

#include "udapl/os/address.hpp"

#include <optional>
#include <string>

namespace dapple {

/// Where an adapter is on the network.
struct Home {
    os::Address address;       ///< what peers are told
    os::Address bound_address; ///< the same, or the wildcard if the entry names none

    /// The address of the default route, listening on every address.
    static Home anywhere();
    /// The home that field 7 gives a software adapter, unless it names nothing on this host.
    static std::optional<Home> find(const std::string& device);
};

} // namespace dapple
