#include "udapl/os/network.hpp"

#include "udapl/os/descriptor.hpp"
#include "udapl/os/error.hpp"

#include <ifaddrs.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <netdb.h>
#include <strings.h>
#include <unistd.h>
#include <algorithm>
#include <array>
#include <bit>
#include <cctype>
#include <climits>
#include <cstring>
#include <memory>
#include <tuple>

namespace dapple::os {
namespace {

/// IFF_LOWER_UP, whose header clashes with <net/if.h> in an old C library.
constexpr unsigned carrier_flag = 1U << 16;

/// One address of an interface that is up.
struct LocalAddress {
    std::string interface;
    unsigned flags;
    Address address;
    unsigned prefix_length;
};

/// In the kernel's order, which keeps an interface's addresses of one family together.
std::vector<LocalAddress> list_addresses() {
    ifaddrs* first = nullptr;
    check(getifaddrs(&first), "getifaddrs");
    const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owner(first, freeifaddrs);
    std::vector<LocalAddress> result;
    for (const ifaddrs* entry = first; entry; entry = entry->ifa_next) {
        const auto address = Address::from(entry->ifa_addr);
        if (!address || !(entry->ifa_flags & IFF_UP)) continue;
        const Address mask = Address::from(entry->ifa_netmask).value_or(Address());
        unsigned length = 0;
        for (const std::uint8_t byte : mask.host()) length += std::popcount(byte);
        result.push_back({entry->ifa_name, entry->ifa_flags, *address, length});
    }
    return result;
}

} // namespace

std::optional<Address> source_towards(const Address& destination) {
    struct {
        nlmsghdr header;
        rtmsg route;
        std::array<std::byte, 1024> attributes;
    } message{};
    const auto host = destination.host();
    auto* attribute = reinterpret_cast<rtattr*>(message.attributes.data());
    *attribute = {static_cast<unsigned short>(RTA_LENGTH(host.size())), RTA_DST};
    std::memcpy(RTA_DATA(attribute), host.data(), host.size());
    message.header.nlmsg_len = NLMSG_LENGTH(sizeof(rtmsg)) + attribute->rta_len;
    message.header.nlmsg_type = RTM_GETROUTE;
    message.header.nlmsg_flags = NLM_F_REQUEST;
    message.route.rtm_family = static_cast<unsigned char>(destination.family());
    message.route.rtm_dst_len = static_cast<unsigned char>(8 * host.size());

    // The kernel answers within the call that asks.
    const Descriptor kernel(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE), "socket");
    if (send(kernel.get(), &message, message.header.nlmsg_len, 0) < 0) return std::nullopt;
    ssize_t left = recv(kernel.get(), &message, sizeof message, MSG_DONTWAIT);
    if (message.header.nlmsg_type != RTM_NEWROUTE) return std::nullopt;
    left -= static_cast<ssize_t>(NLMSG_LENGTH(sizeof(rtmsg)));
    for (; RTA_OK(attribute, left); attribute = RTA_NEXT(attribute, left)) {
        if (attribute->rta_type != RTA_PREFSRC) continue;
        Address source = Address::any(destination.family());
        std::memcpy(source.host().data(), RTA_DATA(attribute), host.size());
        return source;
    }
    return std::nullopt;
}

namespace {

/// Only a default route should lead to an address that is reserved for documentation.
std::optional<Address> default_source(int family) {
    return source_towards(*Address::parse(family == AF_INET ? "198.51.100.77" : "2001:db8:f77::1"));
}

/// Another address of the same subnet, in its other half.
Address neighbour_of(const LocalAddress& local) {
    Address neighbour = local.address;
    const unsigned bit = local.prefix_length;
    if (bit < 8 * neighbour.host().size()) neighbour.host()[bit / 8] ^= 0x80 >> bit % 8;
    return neighbour;
}

/// Says whether `source` is among `addresses`, and moves it to their front.
bool put_first(std::span<LocalAddress> addresses, const std::optional<Address>& source) {
    if (!source) return false;
    const auto found = std::ranges::find(addresses, *source, &LocalAddress::address);
    if (found == addresses.end()) return false;
    std::rotate(addresses.begin(), found, found + 1);
    return true;
}

/// The addresses that `wanted` accepts, best first.
std::vector<LocalAddress> ranked(auto wanted) {
    std::vector<LocalAddress> all = list_addresses();
    std::erase_if(all, [&](const LocalAddress& local) { return !wanted(local); });
    // Old programs have room only for IPv4. Several hosts may share an address that is on `lo`.
    std::ranges::stable_sort(all, {}, [](const LocalAddress& local) {
        return std::tuple(!(local.flags & carrier_flag), local.address.family() != AF_INET,
                          local.flags & IFF_LOOPBACK);
    });
    for (auto first = all.begin(); first != all.end();) {
        const int family = first->address.family();
        const auto last = std::find_if(first, all.end(), [&](const LocalAddress& other) {
            return other.interface != first->interface || other.address.family() != family;
        });
        const std::span siblings(first, last);
        if (siblings.size() > 1 && !first->address.is_loopback() &&
            !put_first(siblings, default_source(family))) {
            put_first(siblings, source_towards(neighbour_of(*first)));
        }
        first = last;
    }
    return all;
}

std::vector<LocalAddress> ranked_routable() {
    return ranked([](const LocalAddress& local) { return local.address.is_routable(); });
}

std::vector<Address> addresses_of(const std::vector<LocalAddress>& locals) {
    std::vector<Address> result(locals.size());
    std::ranges::transform(locals, result.begin(), &LocalAddress::address);
    return result;
}

std::string own_name() {
    std::array<char, HOST_NAME_MAX + 1> name{};
    gethostname(name.data(), name.size() - 1);
    return name.data();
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
    return name == own_name() || in_hosts_file(name);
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

std::vector<Address> addresses_of_host(const std::string& name) {
    const std::vector<Address> resolved = resolve(name);
    std::vector<Address> result = addresses_of(ranked([&](const LocalAddress& local) {
        return !local.address.is_loopback() &&
               std::ranges::find(resolved, local.address) != resolved.end();
    }));
    if (!result.empty()) return result;
    for (const Address& own : local_addresses()) {
        // All of 127/8 is local, though the interface lists one address.
        std::ranges::copy_if(resolved, std::back_inserter(result), [&](const Address& address) {
            return address.is_loopback() && own.is_loopback() && address.family() == own.family();
        });
    }
    return result;
}

} // namespace

std::vector<Address> local_addresses() {
    return addresses_of(list_addresses());
}

std::vector<Address> routable_addresses() {
    return addresses_of(ranked_routable());
}

std::vector<Address> addresses_at(const std::string& name) {
    if (const auto subnet = Subnet::parse(name)) {
        return addresses_of(ranked([&](const LocalAddress& local) {
            return subnet->contains(local.address) &&
                   (local.address.is_routable() || !subnet->base.is_routable());
        }));
    }
    const auto on_interface = ranked([&](const LocalAddress& local) {
        return local.interface == name && !local.address.is_link_local();
    });
    return on_interface.empty() ? addresses_of_host(name) : addresses_of(on_interface);
}

Address default_address() {
    std::vector<LocalAddress> routable = ranked_routable();
    if (routable.empty()) return *Address::parse("127.0.0.1");
    put_first(routable, default_source(routable.front().address.family()));
    return routable.front().address;
}

bool has_carrier(const Address& address) {
    return std::ranges::none_of(list_addresses(), [&](const LocalAddress& local) {
        return local.address.same_host(address) && !(local.flags & carrier_flag);
    });
}

bool is_own_name(const std::string& name) {
    const auto label = [](const std::string& full) { return full.substr(0, full.find('.')); };
    const std::string own = label(own_name());
    return own != "localhost" && !Address::parse(name) &&
           strcasecmp(label(name).c_str(), own.c_str()) == 0;
}

} // namespace dapple::os
