// How a caller finds a listener on its own host that can move to shared memory. Calling its TCP
// port on the off chance will not do: beside a device's port, that may be any program's.
#pragma once

#include "udapl/os/address.hpp"

#include <fmt/format.h>
#include <algorithm>
#include <string>

namespace dapple {

/// An iWARP device may hold the TCP port at its own address. Software then listens at the address's
/// twin on loopback: 127.(128 | b).c.d for a.b.c.d, and likewise from the end of an IPv6 address.
inline os::Address twin_of(const os::Address& address) {
    os::Address twin = os::Address().with_port(address.port());
    std::ranges::copy(address.host().last<4>(), twin.host().begin());
    twin.host()[0] = 127;
    twin.host()[1] |= 128;
    return twin;
}

/// Where software listens beside a device.
enum class Door { same, twin };

/// The beacon that says so of the device's listener at `address`.
inline std::string beacon_name(const os::Address& address, Door door) {
    return fmt::format("dapple-{}-{}", door == Door::twin ? "twin" : "at", address);
}

} // namespace dapple
