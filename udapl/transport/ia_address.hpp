#pragma once

#include "udapl/os/address.hpp"

#include <optional>
#include <string>
#include <vector>

namespace dapple {

/// A candidate in field 7: an interface, a subnet, an address, a host name or a verbs device.
struct Place {
    std::string name;
    int port = 0; ///< of a verbs device; 0 for any
};

/// As in "ib0 or 10.1.0.0/16".
std::string names_of(const std::vector<Place>& places);

/// Where an adapter is on the network.
struct IaAddress {
    os::Address published; ///< what peers are told
    os::Address bound;     ///< the same, or the wildcard if the entry names none

    /// The host's default address, listening on every address.
    static IaAddress anywhere();
    /// The same, with a warning that none of `places` can be used for that reason.
    static IaAddress instead_of(const std::vector<Place>& places, const std::string& reason);
    /// The addresses that this host has at `place`, best first.
    static std::vector<IaAddress> at(const Place& place);
    /// That of a software adapter: at the first of `places` that this host has, if any.
    static std::optional<IaAddress> find(const std::vector<Place>& places);
};

} // namespace dapple
