#include "udapl/os/address.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <netdb.h>
#include <array>
#include <charconv>
#include <cstring>
#include <string>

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

std::optional<Address> Address::parse(std::string_view text) {
    Address result = any(text.find(':') == std::string_view::npos ? AF_INET : AF_INET6);
    if (inet_pton(result.family(), std::string(text).c_str(), result.host().data()) != 1) return {};
    return result;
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

bool Address::is_link_local() const {
    if (family() == AF_INET6) return IN6_IS_ADDR_LINKLOCAL(&ipv6_.sin6_addr);
    return host()[0] == 169 && host()[1] == 254;
}

bool Address::same_host(const Address& other) const {
    if (family() != other.family()) return false;
    if (family() == AF_INET6) return IN6_ARE_ADDR_EQUAL(&ipv6_.sin6_addr, &other.ipv6_.sin6_addr);
    return ipv4_.sin_addr.s_addr == other.ipv4_.sin_addr.s_addr;
}

std::span<std::uint8_t> Address::host() {
    if (family() == AF_INET6) return ipv6_.sin6_addr.s6_addr;
    return {reinterpret_cast<std::uint8_t*>(&ipv4_.sin_addr), sizeof ipv4_.sin_addr};
}

std::span<const std::uint8_t> Address::host() const {
    return const_cast<Address*>(this)->host();
}

std::optional<Subnet> Subnet::parse(std::string_view text) {
    const std::size_t slash = text.find('/');
    if (slash == std::string_view::npos) return std::nullopt;
    const std::optional<Address> base = Address::parse(text.substr(0, slash));
    unsigned length = 0;
    const auto [end, error] = std::from_chars(text.begin() + slash + 1, text.end(), length);
    if (!base || error != std::errc() || end != text.end() || length > 8 * base->host().size()) {
        return std::nullopt;
    }
    return Subnet{*base, length};
}

bool Subnet::contains(const Address& address) const {
    if (address.family() != base.family()) return false;
    for (unsigned bit = 0; bit < prefix_length; ++bit) {
        if ((address.host()[bit / 8] ^ base.host()[bit / 8]) & (0x80 >> bit % 8)) return false;
    }
    return true;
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
