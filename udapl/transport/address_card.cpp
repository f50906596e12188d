#include "udapl/transport/address_card.hpp"

#include <boost/endian/arithmetic.hpp>
#include <cstring>

namespace dapple {
namespace {

constexpr std::array<std::uint8_t, 16> card_tag{0xDA, 0x99, 0x1E, 0x01, 'D', 'a', 'p', 'p',
                                                'l',  'e',  ' ',  'U',  'D', ' ', 'A', 'H'};

/// A port or a pair of 0 means that the carrier is absent.
struct WireCard {
    std::array<std::uint8_t, 16> tag;
    Card::Kind kind;
    boost::endian::big_uint16_t udp_port;
    boost::endian::big_uint24_t udp_number;
    boost::endian::big_uint64_t udp_key;
    boost::endian::big_uint24_t pair;
    boost::endian::big_uint32_t pair_key;
    boost::endian::big_uint16_t lid;
    Gid gid;
    boost::endian::big_uint16_t mtu;
    std::uint8_t private_data_size; // a device may pad what it carries
};
static_assert(sizeof(WireCard) == 58);

} // namespace

std::optional<Card> Card::decode(Kind kind, Bytes bytes) {
    WireCard wire;
    if (bytes.size() < sizeof wire) return std::nullopt;
    std::memcpy(&wire, bytes.data(), sizeof wire);
    const Bytes rest = bytes.subspan(sizeof wire);
    if (wire.tag != card_tag || wire.kind != kind || wire.private_data_size > rest.size()) {
        return std::nullopt;
    }
    Card card{.private_data = rest.first(wire.private_data_size)};
    if (wire.udp_port != 0) card.address.udp = {wire.udp_port, wire.udp_number, wire.udp_key};
    if (wire.pair != 0) {
        card.address.device = {wire.pair, wire.pair_key, wire.lid, wire.gid, wire.mtu};
    }
    return card;
}

std::vector<std::byte> Card::encode(Kind kind) const {
    const auto udp = address.udp.value_or(DatagramAddress::Udp{});
    const auto device = address.device.value_or(DatagramAddress::Device{});
    const WireCard wire{.tag = card_tag,
                        .kind = kind,
                        .udp_port = udp.port,
                        .udp_number = udp.number,
                        .udp_key = udp.key,
                        .pair = device.pair,
                        .pair_key = device.key,
                        .lid = device.lid,
                        .gid = device.gid,
                        .mtu = device.mtu,
                        .private_data_size = static_cast<std::uint8_t>(private_data.size())};
    std::vector<std::byte> bytes(sizeof wire + private_data.size());
    std::ranges::copy(private_data, std::ranges::copy(bytes_of(wire), bytes.begin()).out);
    return bytes;
}

bool AddressRequest::recognise(std::unique_ptr<ConnectionRequest>& request) {
    if (dynamic_cast<AddressRequest*>(request.get())) return true; // it has been handed off
    const auto card = Card::decode(Card::Kind::question, request->private_data());
    if (card) request = std::make_unique<AddressRequest>(request, *card);
    return card.has_value();
}

} // namespace dapple
