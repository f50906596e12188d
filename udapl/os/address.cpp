#include "udapl/os/address.hpp"

#include <fmt/format.h>
#include <netdb.h>
#include <array>
#include <cstring>

namespace dapple::os {

std::optional<Address> Address::from(const sockaddr* address) {
    if (!address) return std::nullopt;
    Address result;
    // Programs keep addresses in byte arrays of any alignment.
    const void* bytes = address;
    std::memcpy(&result.generic_, bytes, sizeof(sockaddr));
    if (result.family() == AF_INET) return result;
    if (result.family() != AF_INET6) return std::nullopt;

    std::memcpy(&result.ipv6_, bytes, sizeof(sockaddr_in6));
    if (!IN6_IS_ADDR_V4MAPPED(&result.ipv6_.sin6_addr)) return result;
    Address mapped;
    mapped.ipv4_.sin_addr.s_addr = result.ipv6_.sin6_addr.s6_addr32[3];
    return mapped.with_port(result.port());
}

Address Address::any(int family) {
    Address result;
    result.generic_.sa_family = static_cast<sa_family_t>(family);
    return result;
}

Address Address::with_port(std::uint16_t port) const {
    Address result = *this;
    result.ipv4_.sin_port = htons(port);
    return result;
}

bool Address::is_loopback() const {
    if (family() == AF_INET6) return IN6_IS_ADDR_LOOPBACK(&ipv6_.sin6_addr);
    return ntohl(ipv4_.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

bool Address::same_host(const Address& other) const {
    if (family() != other.family()) return false;
    if (family() == AF_INET6) return IN6_ARE_ADDR_EQUAL(&ipv6_.sin6_addr, &other.ipv6_.sin6_addr);
    return ipv4_.sin_addr.s_addr == other.ipv4_.sin_addr.s_addr;
}

} // namespace dapple::os

fmt::format_context::iterator fmt::formatter<dapple::os::Address>::format(
    const dapple::os::Address& address, format_context& context) const {
    std::array<char, NI_MAXHOST> text{};
    getnameinfo(address.get(), address.size(), text.data(), text.size(), nullptr, 0,
                NI_NUMERICHOST);
    const char* host = text.data();
    if (address.port() == 0) return fmt::format_to(context.out(), "{}", host);
    if (address.family() == AF_INET)
        return fmt::format_to(context.out(), "{}:{}", host, address.port());
    return fmt::format_to(context.out(), "[{}]:{}", host, address.port());
}
