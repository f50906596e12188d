#include "udapl/transport/home.hpp"

#include "udapl/os/network.hpp"

namespace dapple {

Home Home::anywhere() {
    const os::Address address = os::default_address();
    return {address, os::Address::any(address.family())};
}

std::optional<Home> Home::find(const std::string& device) {
    if (device.empty()) return anywhere();
    const auto address = os::local_address(device);
    if (!address) return std::nullopt;
    return Home{*address, *address};
}

} // namespace dapple
