#include "udapl/transport/ia_address.hpp"

#include "udapl/os/log.hpp"
#include "udapl/os/network.hpp"

#include <fmt/format.h>
#include <algorithm>
#include <atomic>

namespace dapple {
namespace {

/// Programs open an adapter many times over.
void warn_unless_repeated(const std::string& message) {
    static std::atomic<std::size_t> last;
    const std::size_t hash = std::hash<std::string>()(message);
    if (last.exchange(hash) != hash) log::warn("{}", message);
}

} // namespace

std::string names_of(const std::vector<Place>& places) {
    std::string names;
    for (const Place& place : places) names += (names.empty() ? "" : " or ") + place.name;
    return names;
}

IaAddress IaAddress::anywhere() {
    const os::Address address = os::default_address();
    if (address.is_loopback()) {
        log::info("no interface is up with a routable address, so no other host can connect");
    }
    // An IPv6 listener takes IPv4 too, but the kernel may have IPv6 switched off.
    const bool ipv6 = std::ranges::count(os::local_addresses(), AF_INET6, &os::Address::family) > 0;
    return {address, os::Address::any(ipv6 ? AF_INET6 : AF_INET)};
}

IaAddress IaAddress::instead_of(const std::vector<Place>& places, const std::string& reason) {
    const IaAddress ia_address = anywhere();
    warn_unless_repeated(fmt::format("{} is not usable ({}); falling back to TCP on {}",
                                     names_of(places), reason, ia_address.published));
    return ia_address;
}

std::vector<IaAddress> IaAddress::at(const Place& place) {
    std::vector<IaAddress> found_addresses;
    for (const os::Address& address : os::addresses_at(place.name)) {
        found_addresses.push_back({address, address});
    }
    if (found_addresses.empty() || !found_addresses[0].published.is_loopback() ||
        !os::is_own_name(place.name)) {
        return found_addresses;
    }
    // Debian's installer maps the host's name to 127.0.1.1, which would send each peer to itself.
    const IaAddress instead = anywhere();
    if (instead.published.is_loopback()) return found_addresses;
    warn_unless_repeated(fmt::format(
        "{} resolves to {}, which other hosts cannot reach; publishing {} and listening "
        "on every address. Name an interface or a subnet instead, or correct /etc/hosts",
        place.name, found_addresses[0].published, instead.published));
    return {instead};
}

std::optional<IaAddress> IaAddress::find(const std::vector<Place>& places) {
    if (places.empty()) return anywhere();
    std::optional<IaAddress> unplugged; // it still serves a job within this host
    for (const Place& place : places) {
        const std::vector<IaAddress> found_addresses = at(place);
        if (found_addresses.empty()) continue;
        if (os::has_carrier(found_addresses[0].published)) return found_addresses[0];
        if (!unplugged) unplugged = found_addresses[0];
    }
    if (unplugged) {
        warn_unless_repeated(
            fmt::format("the interface of {} has no carrier, so no other host can connect",
                        unplugged->published));
    }
    return unplugged;
}

} // namespace dapple
