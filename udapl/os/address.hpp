#pragma once

#include <fmt/core.h>
#include <netinet/in.h>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace dapple::os {

/// An IPv4 or IPv6 socket address. It starts as 0.0.0.0, port 0.
class Address {
public:
    Address() { ipv4_.sin_family = AF_INET; }

    /// Reads no more than the family needs. An IPv4-mapped address becomes IPv4; other families
    /// and null give nothing.
    static std::optional<Address> from(const sockaddr* address);
    /// Reads a numeric address with no port or zone.
    static std::optional<Address> parse(std::string_view text);
    /// The address that stands for every local one.
    static Address any(int family);

    int family() const { return generic_.sa_family; }
    std::uint16_t port() const { return ntohs(ipv4_.sin_port); }
    Address with_port(std::uint16_t port) const;
    bool is_any() const { return same_host(any(family())); }
    bool is_loopback() const;
    /// In 169.254.0.0/16 or fe80::/10: what an interface gives itself when nobody configures it.
    bool is_link_local() const;
    bool is_routable() const { return !is_loopback() && !is_link_local(); }
    bool same_host(const Address& other) const;
    bool operator==(const Address& other) const {
        return same_host(other) && port() == other.port();
    }

    /// The 4 or 16 bytes that name the host, in network order.
    std::span<const std::uint8_t> host() const;
    std::span<std::uint8_t> host();

    const sockaddr* get() const { return &generic_; }
    sockaddr* get() { return &generic_; }
    socklen_t size() const { return family() == AF_INET ? sizeof ipv4_ : sizeof ipv6_; }

private:
    union {
        sockaddr generic_;
        sockaddr_in ipv4_; // its port lies where the IPv6 one does
        sockaddr_in6 ipv6_{};
    };
};

/// The addresses of one family that share their first `prefix_length` bits with `base`.
struct Subnet {
    /// Reads `192.0.2.0/24` or `2001:db8::/32`. Bits beyond the prefix are ignored.
    static std::optional<Subnet> parse(std::string_view text);
    bool contains(const Address& address) const;

    Address base;
    unsigned prefix_length;
};

} // namespace dapple::os

/// Writes `192.0.2.1:7` or `[::1]:7`, leaving out port 0.
template <>
struct fmt::formatter<dapple::os::Address> {
    constexpr auto parse(format_parse_context& context) { return context.begin(); }
    format_context::iterator format(const dapple::os::Address& address,
                                    format_context& context) const;
};
