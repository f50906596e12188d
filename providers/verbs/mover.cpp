#include "providers/verbs/mover.hpp"

#include "providers/verbs/listener.hpp"
#include "udapl/os/random.hpp"

#include <boost/endian/arithmetic.hpp>
#include <cstring>

namespace dapple::verbs {
namespace {

using Token = std::array<std::byte, 16>;

struct Offer {
    Token token;
    std::array<std::byte, 16> host; ///< IPv6, or IPv4 mapped into it
    boost::endian::big_uint16_t port;
    std::uint8_t iwarp; ///< 1 or 0; the two families of devices cannot reach each other
};
static_assert(sizeof(Offer) == 35 && sizeof(Offer) <= max_offer_size);

std::array<std::byte, 16> host_of(const os::Address& address) {
    std::array<std::byte, 16> host{};
    if (address.family() == AF_INET6) {
        std::memcpy(host.data(), &reinterpret_cast<const sockaddr_in6*>(address.get())->sin6_addr,
                    host.size());
    } else {
        host[10] = host[11] = std::byte{0xff};
        std::memcpy(&host[12], &reinterpret_cast<const sockaddr_in*>(address.get())->sin_addr, 4);
    }
    return host;
}

os::Address address_in(const Offer& offer) {
    sockaddr_in6 address{.sin6_family = AF_INET6, .sin6_port = htons(offer.port)};
    std::memcpy(&address.sin6_addr, offer.host.data(), offer.host.size());
    return os::Address::from(reinterpret_cast<const sockaddr*>(&address)).value();
}

/// It takes the same time however much of a guess is right. What follows the token is padding.
bool holds(Bytes data, const Token& token) {
    if (data.size() < token.size()) return false;
    std::byte difference{};
    for (std::size_t i = 0; i < token.size(); ++i) difference |= data[i] ^ token[i];
    return difference == std::byte{};
}

class PairMove final : public Move, public Retirable, ListenerUser {
public:
    PairMove(Nic& nic, ChannelUser& user, MoveObserver& observer)
        : nic_(nic), user_(user), observer_(observer) {}

    Offer make_offer() {
        const os::Address& home = nic_.device.home().address;
        token_ = os::random<Token>();
        listener_ = listen(nic_, home, *this);
        return {token_, host_of(home), listener_->port(), nic_.device.traits().iwarp};
    }

    void follow(const Offer& offer) {
        connection_ = Connection::connect(nic_, user_, &observer_, address_in(offer), offer.token);
    }

    void commit(const Route& route, Bytes private_data) noexcept override {
        Connection& connection = *connection_;
        connection.take_route(route);
        user_.moved(std::move(connection_));
        connection.commit(private_data);
    }

    void release() noexcept override {
        listener_.reset();
        connection_.reset();
        nic_.engine.lock().retire(*this);
    }

private:
    void request_arrived(std::unique_ptr<Request> request) noexcept override {
        if (!holds(request->private_data(), token_)) {
            return log::warn("refusing {}, which lacks the token of a converted socket",
                             request->route().remote);
        }
        listener_.reset();
        try {
            connection_ = static_cast<ManagedRequest&>(*request).accept(user_, &observer_, {});
        } catch (const std::exception&) {
            observer_.move_settled(false);
        }
    }

    void listener_failed() noexcept override { observer_.move_settled(false); }

    Nic& nic_;
    ChannelUser& user_;
    MoveObserver& observer_;
    Token token_{};
    Held<Listener> listener_;
    Held<Connection> connection_;
};

} // namespace

Held<Move> PairMover::offer(ChannelUser& user, MoveObserver& observer, const Route&,
                            std::vector<std::byte>& offer) {
    Held<PairMove> move(new PairMove(nic_, user, observer));
    const Offer made = move->make_offer();
    offer.assign(bytes_of(made).begin(), bytes_of(made).end());
    return move;
}

Held<Move> PairMover::follow(ChannelUser& user, MoveObserver& observer, const Route&, Bytes offer) {
    Offer made{};
    require(offer.size() >= sizeof made, DAT_INVALID_PARAMETER);
    std::memcpy(&made, offer.data(), sizeof made);
    require((made.iwarp != 0) == nic_.device.traits().iwarp, DAT_INVALID_ADDRESS);
    Held<PairMove> move(new PairMove(nic_, user, observer));
    move->follow(made);
    return move;
}

} // namespace dapple::verbs
