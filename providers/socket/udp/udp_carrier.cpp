#include "providers/socket/udp/udp_carrier.hpp"

#include "providers/socket/iwarp/link.hpp"
#include "udapl/os/random.hpp"
#include "udapl/os/udp.hpp"
#include "udapl/refusals.hpp"
#include "udapl/transport/ports.hpp"

#include <bit>
#include <boost/endian/arithmetic.hpp>
#include <unordered_map>

namespace dapple {
namespace {

constexpr std::uint32_t label_mark = 0xDA991E01;
constexpr std::uint32_t highest_number = 0xFFFFFF;

/// It precedes the payload, and names the endpoint that the datagram is for.
struct Label {
    boost::endian::big_uint32_t mark;
    boost::endian::big_uint32_t number;
    boost::endian::big_uint64_t key;
};

struct Packet {
    Label label;
    std::array<std::byte, UdpCarrier::mtu> payload;
};

RouteHeader route_header(const Gid& source, const Gid& destination, std::size_t size) {
    struct Fields {
        boost::endian::big_uint32_t version = 6U << 28;
        boost::endian::big_uint16_t length;
        std::uint8_t next_header = 0x1B; // InfiniBand's transport
        std::uint8_t hop_limit = 0;
        Gid source;
        Gid destination;
    };
    return std::bit_cast<RouteHeader>(Fields{
        .length = static_cast<std::uint16_t>(size), .source = source, .destination = destination});
}

struct UdpDestination final : Destination {
    os::Address address;
    Label label;
};

/// One socket, for all the endpoints that share a receive EVD, and so a worker.
class Mailbox final : public Poller, public Padded {
public:
    struct Addressee {
        std::uint64_t key;
        PortUser* user;
    };

    Mailbox(Strand& strand, const Settings& settings, const IaAddress& ia_address)
        : Poller(strand),
          socket(listen_on_free_port(
              settings.ports,
              [&](std::uint16_t port) { return os::UdpSocket(ia_address.bound.with_port(port)); })),
          settings_(settings),
          own_gid_(gid_of(ia_address.published)),
          watch_(strand, [this](os::Readiness) {
              if (poll() && claim_system_call()) activate();
          }) {
        watch_.start(socket.get(), os::readable);
    }

    /// It takes one datagram, so that a consumer that polls can post a receive before the next.
    bool poll() noexcept override {
        const auto datagram = socket.receive(mutable_bytes_of(packet_));
        if (!datagram) return false;
        if (datagram->lost > 0) anyone().dropped(Drop::overrun, datagram->lost);
        deliver(datagram->source, datagram->size);
        return true;
    }
    bool arm() noexcept override { return true; } // the watch never stops

    os::UdpSocket socket;
    std::unordered_map<std::uint32_t, Addressee> addressees; ///< by number; never empty

private:
    void deliver(const os::Address& source, std::size_t size) noexcept {
        if (!settings_.allows(source)) return refuse(source, Refusals::not_allowed);
        const Label& label = packet_.label;
        const bool labelled = size >= sizeof label && label.mark == label_mark;
        const auto found = labelled ? addressees.find(label.number) : addressees.end();
        if (found == addressees.end() || found->second.key != label.key) {
            return refuse(source, "its datagram is not for any endpoint that is here now");
        }
        PortUser& user = *found->second.user;
        if (size > sizeof packet_) return user.dropped(Drop::oversized, 1);
        const Bytes payload = Bytes(packet_.payload).first(size - sizeof label);
        user.arrived(route_header(gid_of(source), own_gid_, payload.size()), payload);
    }

    void refuse(const os::Address& source, const char* reason) noexcept {
        refusals_.report(source, reason);
        anyone().dropped(Drop::foreign, 1);
    }

    /// Who counts what cannot be laid at one endpoint's door.
    PortUser& anyone() const { return *addressees.begin()->second.user; }

    const Settings& settings_;
    Gid own_gid_;
    Watch watch_;
    Refusals refusals_;
    Packet packet_;
};

class UdpPort final : public DatagramPort {
public:
    UdpPort(std::shared_ptr<Mailbox> mailbox, PortUser& user, const DatagramAddress::Udp& own)
        : mailbox_(std::move(mailbox)), user_(user), number_(own.number) {
        mailbox_->addressees[number_] = {own.key, &user};
    }
    ~UdpPort() override { mailbox_->addressees.erase(number_); }

    bool send(const Destination& destination, const Work& datagram) noexcept override {
        const auto& peer = static_cast<const UdpDestination&>(destination);
        std::array<iovec, 1 + max_software_segments> pieces;
        std::size_t count = 0;
        pieces[count++] = {const_cast<Label*>(&peer.label), sizeof peer.label};
        for (const Segment& segment : datagram.segments) {
            pieces[count++] = {segment.data, segment.size};
        }
        const int error = mailbox_->socket.send(peer.address, std::span(pieces).first(count));
        if (error == EAGAIN) return false;
        if (error == 0) return true;
        if (std::exchange(last_error_, error) != error) {
            log::warn("dropped a datagram to {}: {}", peer.address, os::describe(error));
        }
        user_.dropped(Drop::unsent, 1);
        return true;
    }

private:
    std::shared_ptr<Mailbox> mailbox_;
    PortUser& user_;
    std::uint32_t number_;
    int last_error_ = 0;
};

} // namespace

std::unique_ptr<DatagramPort> UdpCarrier::open(PortUser& user, const PortShape& shape,
                                               DatagramAddress& own) {
    CompletionSink* evd = shape.receive_evd;
    auto mailbox = std::static_pointer_cast<Mailbox>(evd ? evd->mailbox.lock() : nullptr);
    if (!mailbox) {
        mailbox =
            std::make_shared<Mailbox>(evd ? evd->strand : shape.strand, settings_, ia_address_);
        if (evd) evd->mailbox = mailbox;
    }
    // Like queue pair numbers, these should differ among the processes of a host.
    std::uint32_t number = 0;
    while (number == 0 || mailbox->addressees.contains(number)) {
        number = os::random<std::uint32_t>() & highest_number;
    }
    own.udp = {mailbox->socket.port(), number, os::random<std::uint64_t>()};
    return std::make_unique<UdpPort>(std::move(mailbox), user, *own.udp);
}

std::unique_ptr<Destination> UdpCarrier::find(const os::Address& host,
                                              const DatagramAddress& peer) {
    if (!peer.udp) return nullptr;
    auto destination = std::make_unique<UdpDestination>();
    destination->number = peer.udp->number;
    destination->mtu = mtu;
    destination->address = host.with_port(peer.udp->port);
    destination->label = {label_mark, peer.udp->number, peer.udp->key};
    return destination;
}

} // namespace dapple
