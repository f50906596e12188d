#include "udapl/transport/home.hpp"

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

Home Home::anywhere() {
    const os::Address address = os::default_address();
    if (address.is_loopback()) {
        log::info("no interface is up with a routable address, so no other host can connect");
    }
    // An IPv6 listener takes IPv4 too, but the kernel may have IPv6 switched off.
    const bool ipv6 = std::ranges::count(os::local_addresses(), AF_INET6, &os::Address::family) > 0;
    return {address, os::Address::any(ipv6 ? AF_INET6 : AF_INET)};
}

Home Home::instead_of(const std::vector<Place>& places, const std::string& reason) {
    const Home home = anywhere();
    warn_unless_repeated(fmt::format("{} is not usable ({}); falling back to TCP on {}",
                                     names_of(places), reason, home.address));
    return home;
}

std::vector<Home> Home::at(const Place& place) {
    std::vector<Home> homes;
    for (const os::Address& address : os::addresses_at(place.name)) {
        homes.push_back({address, address});
    }
    if (homes.empty() || !homes[0].address.is_loopback() || !os::is_own_name(place.name)) {
        return homes;
    }
    // Debian's installer maps the host's name to 127.0.1.1, which would send each peer to itself.
    const Home instead = anywhere();
    if (instead.address.is_loopback()) return homes;
    warn_unless_repeated(fmt::format(
        "{} resolves to {}, which other hosts cannot reach; publishing {} and listening "
        "on every address. Name an interface or a subnet instead, or correct /etc/hosts",
        place.name, homes[0].address, instead.address));
    return {instead};
}

std::optional<Home> Home::find(const std::vector<Place>& places) {
    if (places.empty()) return anywhere();
    std::optional<Home> unplugged; // it still serves a job within this host
    for (const Place& place : places) {
        const std::vector<Home> homes = at(place);
        if (homes.empty()) continue;
        if (os::has_carrier(homes[0].address)) return homes[0];
        if (!unplugged) unplugged = homes[0];
    }
    if (unplugged) {
        warn_unless_repeated(
            fmt::format("the interface of {} has no carrier, so no other host can connect",
                        unplugged->address));
    }
    return unplugged;
}

} // namespace dapple
