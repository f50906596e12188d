#include "providers/verbs/codec/offer.hpp"

#include <boost/endian/arithmetic.hpp>
#include <cstring>

namespace dapple::verbs {
namespace {

/// IPv6, or IPv4 mapped into it.
using HostBytes = std::array<std::byte, 16>;

struct OfferOnWire {
    Token token;
    HostBytes host;
    boost::endian::big_uint16_t port;
    std::uint8_t iwarp;
};
static_assert(sizeof(OfferOnWire) == 35);

HostBytes host_of(const os::Address& address) {
    HostBytes host{};
    if (address.family() == AF_INET6) {
        std::memcpy(host.data(), &reinterpret_cast<const sockaddr_in6*>(address.get())->sin6_addr,
                    host.size());
    } else {
        host[10] = host[11] = std::byte{0xff};
        std::memcpy(&host[12], &reinterpret_cast<const sockaddr_in*>(address.get())->sin_addr, 4);
    }
    return host;
}

os::Address address_in(const OfferOnWire& offer) {
    sockaddr_in6 address{.sin6_family = AF_INET6, .sin6_port = htons(offer.port)};
    std::memcpy(&address.sin6_addr, offer.host.data(), offer.host.size());
    return os::Address::from(reinterpret_cast<const sockaddr*>(&address)).value();
}

} // namespace

std::optional<Offer> Offer::decode(Bytes received) {
    OfferOnWire offer{};
    if (received.size() < sizeof offer) return std::nullopt;
    std::memcpy(&offer, received.data(), sizeof offer);
    return Offer{offer.token, address_in(offer), offer.iwarp != 0};
}

std::vector<std::byte> Offer::encode() const {
    const OfferOnWire offer{token, host_of(listener), listener.port(), iwarp};
    const Bytes bytes = bytes_of(offer);
    return {bytes.begin(), bytes.end()};
}

bool holds_token(Bytes private_data, const Token& token) {
    if (private_data.size() < token.size()) return false;
    std::byte difference{};
    for (std::size_t i = 0; i < token.size(); ++i) difference |= private_data[i] ^ token[i];
    return difference == std::byte{};
}

} // namespace dapple::verbs
