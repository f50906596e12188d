#include "providers/verbs/scm/mover.hpp"

#include "providers/verbs/codec/offer.hpp"
#include "providers/verbs/scm/listener.hpp"
#include "udapl/os/random.hpp"
#include "udapl/transport/ports.hpp"

#include <algorithm>
#include <boost/endian/arithmetic.hpp>

namespace dapple::verbs::scm {
namespace {

/// It names no host: the initiator calls the one that it is connected to.
struct SocketOffer {
    Token token;
    boost::endian::big_uint16_t tcp_port;
};
static_assert(sizeof(SocketOffer) == 18);

class SocketMove final : public Move, public Disposable, ListenerUser {
public:
    SocketMove(Nic& nic, ChannelUser& user, MoveObserver& observer)
        : nic_(nic), user_(user), observer_(observer) {}

    SocketOffer make_offer(const os::Address& local) {
        token_ = os::random<Token>();
        listener_ = listen_on_free_port(nic_.settings.ports, [&](std::uint16_t port) {
            const std::uint16_t qualifier = port == 0 ? 0 : qualifier_at(port);
            return listen(nic_, local.with_port(qualifier), *this, Purpose::move);
        });
        return {token_, tcp_port_of(listener_->port())};
    }

    void accept_offer(const SocketOffer& offer, const os::Address& remote) {
        connection_ = Connection::connect(
            nic_, user_, &observer_, remote.with_port(qualifier_at(offer.tcp_port)), offer.token);
    }

    Trouble trouble() const override { return connection_ ? Trouble::dead_fabric : Trouble::none; }

    void commit(const Route& route, Bytes private_data) noexcept override {
        Connection& connection = *connection_;
        connection.take_route(route);
        user_.moved(std::move(connection_));
        connection.commit(private_data);
    }

    void release() noexcept override {
        listener_.reset();
        connection_.reset();
        delete_later();
    }

private:
    void request_arrived(std::unique_ptr<ConnectionRequest> request) noexcept override {
        if (!holds_token(request->private_data(), token_)) {
            return log::warn("refusing {}, which lacks the token of a move",
                             request->route().remote);
        }
        listener_.reset();
        try {
            connection_ = static_cast<Request&>(*request).accept(user_, &observer_, {});
        } catch (const std::exception& error) {
            log::info("no queue pair to {}: {}", request->route().remote, error.what());
            observer_.move_settled(false);
        }
    }

    Nic& nic_;
    ChannelUser& user_;
    MoveObserver& observer_;
    Token token_{};
    Held<Listener> listener_;
    Held<Connection> connection_;
};

} // namespace

Held<Move> SocketMover::offer(ChannelUser& user, MoveObserver& observer, const Route& route,
                              std::vector<std::byte>& offer) {
    Held<SocketMove> move(new SocketMove(nic_, user, observer));
    const SocketOffer made = move->make_offer(route.local);
    offer.assign(bytes_of(made).begin(), bytes_of(made).end());
    return move;
}

Held<Move> SocketMover::accept_offer(ChannelUser& user, MoveObserver& observer, const Route& route,
                                     Bytes offer) {
    SocketOffer made{};
    require(offer.size() >= sizeof made, DAT_INVALID_PARAMETER);
    std::ranges::copy(offer.first(sizeof made), mutable_bytes_of(made).begin());
    Held<SocketMove> move(new SocketMove(nic_, user, observer));
    move->accept_offer(made, route.remote);
    return move;
}

} // namespace dapple::verbs::scm
