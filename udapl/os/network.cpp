#include "udapl/os/network.hpp"

#include "udapl/os/error.hpp"

#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <strings.h>
#include <unistd.h>
#include <array>
#include <cctype>
#include <climits>
#include <cstdio>
#include <memory>
#include <vector>

namespace dapple::os {
namespace {

struct Interface {
    std::string name;
    Address address;
};

/// The addresses of the interfaces that are up, IPv4 first.
std::vector<Interface> interfaces() {
    ifaddrs* first = nullptr;
    check(getifaddrs(&first), "getifaddrs");
    const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owner(first, freeifaddrs);
    std::vector<Interface> result;
    for (const int family : {AF_INET, AF_INET6}) {
        for (const ifaddrs* entry = first; entry; entry = entry->ifa_next) {
            const auto address = Address::from(entry->ifa_addr);
            if (address && address->family() == family && (entry->ifa_flags & IFF_UP)) {
                result.push_back({entry->ifa_name, *address});
            }
        }
    }
    return result;
}

std::optional<Address> interface_address(const std::string& name) {
    for (const Interface& interface : interfaces()) {
        if (interface.name == name) return interface.address;
    }
    return std::nullopt;
}

bool in_hosts_file(const std::string& name) {
    const auto matches = [&](const char* known) { return strcasecmp(known, name.c_str()) == 0; };
    hostent entry{};
    hostent* found = nullptr;
    std::array<char, 4096> storage;
    int error = 0;
    bool listed = false;
    sethostent(0);
    while (!listed && gethostent_r(&entry, storage.data(), storage.size(), &found, &error) == 0) {
        listed = matches(entry.h_name);
        for (char** alias = entry.h_aliases; *alias; ++alias) listed |= matches(*alias);
    }
    endhostent();
    return listed;
}

/// Most names that match no interface are absent devices (`ib0`, `mlx4_0`, `eth2.100`), and
/// probing those must not wait for a name server.
bool is_host_name(const std::string& name) {
    if (const auto dot = name.rfind('.'); dot != std::string::npos) {
        return std::isalpha(static_cast<unsigned char>(name[dot + 1])) != 0;
    }
    std::array<char, HOST_NAME_MAX + 1> own{};
    return (gethostname(own.data(), own.size()) == 0 && name == own.data()) || in_hosts_file(name);
}

std::vector<Address> resolve(const std::string& name) {
    const addrinfo hints{.ai_flags = is_host_name(name) ? 0 : AI_NUMERICHOST,
                         .ai_socktype = SOCK_STREAM};
    addrinfo* first = nullptr;
    const int status = getaddrinfo(name.c_str(), nullptr, &hints, &first);
    if (status == EAI_MEMORY) fail("getaddrinfo", ENOMEM);
    if (status != 0) return {};
    const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(first, freeaddrinfo);
    std::vector<Address> result;
    for (const addrinfo* entry = first; entry; entry = entry->ai_next) {
        if (const auto address = Address::from(entry->ai_addr)) result.push_back(*address);
    }
    return result;
}

std::optional<std::string> default_route_interface() {
    const std::unique_ptr<FILE, int (*)(FILE*)> routes(fopen("/proc/net/route", "re"), fclose);
    if (!routes && errno != ENOENT && errno != EACCES) fail("/proc/net/route");
    std::array<char, 256> line;
    while (routes && fgets(line.data(), line.size(), routes.get())) {
        std::array<char, IF_NAMESIZE> name;
        unsigned mask = 0;
        const int fields =
            sscanf(line.data(), "%15s %*x %*x %*x %*d %*d %*d %x", name.data(), &mask);
        if (fields == 2 && mask == 0) return name.data();
    }
    return std::nullopt;
}

} // namespace

std::vector<Address> local_addresses() {
    std::vector<Address> result;
    for (const Interface& interface : interfaces()) result.push_back(interface.address);
    return result;
}

std::optional<Address> local_address(const std::string& name) {
    if (const auto address = interface_address(name)) return address;
    const std::vector<Address> candidates = resolve(name);
    for (const Interface& interface : interfaces()) {
        for (const Address& candidate : candidates) {
            if (candidate.same_host(interface.address)) return interface.address;
            // All of 127/8 is local, though the interface lists one address.
            if (candidate.is_loopback() && interface.address.is_loopback() &&
                candidate.family() == interface.address.family()) {
                return candidate;
            }
        }
    }
    return std::nullopt;
}

Address default_address() {
    if (const auto name = default_route_interface()) {
        if (const auto address = interface_address(*name)) return *address;
    }
    const sockaddr_in loopback{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    return *Address::from(reinterpret_cast<const sockaddr*>(&loopback));
}

} // namespace dapple::os
