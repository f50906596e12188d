#include "providers/verbs/mover.hpp"

#include "providers/verbs/codec/offer.hpp"
#include "providers/verbs/listener.hpp"
#include "udapl/os/random.hpp"
#include "udapl/transport/ports.hpp"

namespace dapple::verbs {
namespace {

class VerbsMove final : public Move, public Disposable, ListenerUser {
public:
    VerbsMove(Nic& nic, ChannelUser& user, MoveObserver& observer)
        : nic_(nic), user_(user), observer_(observer) {}

    Offer make_offer() {
        const os::Address& ia_address = nic_.device.ia_address().published;
        token_ = os::random<Token>();
        listener_ = listen_on_free_port(nic_.settings.ports, [&](std::uint16_t port) {
            return listen(nic_, ia_address.with_port(port), *this);
        });
        return {token_, ia_address.with_port(listener_->port()), nic_.device.traits().iwarp};
    }

    void accept_offer(const Offer& offer) {
        connection_ = Connection::connect(nic_, user_, &observer_, offer.listener, offer.token);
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
        delete_later();
    }

private:
    void request_arrived(std::unique_ptr<ConnectionRequest> request) noexcept override {
        if (!holds_token(request->private_data(), token_)) {
            return log::warn("refusing {}, which lacks the token of a converted socket",
                             request->route().remote);
        }
        listener_.reset();
        try {
            connection_ = static_cast<CmRequest&>(*request).accept(user_, &observer_, {});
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

Held<Move> VerbsMover::offer(ChannelUser& user, MoveObserver& observer, const Route&,
                             std::vector<std::byte>& offer) {
    Held<VerbsMove> move(new VerbsMove(nic_, user, observer));
    offer = move->make_offer().encode();
    return move;
}

Held<Move> VerbsMover::accept_offer(ChannelUser& user, MoveObserver& observer, const Route&,
                                    Bytes offer) {
    const std::optional<Offer> made = Offer::decode(offer);
    require(made.has_value(), DAT_INVALID_PARAMETER);
    require(made->iwarp == nic_.device.traits().iwarp, DAT_INVALID_ADDRESS);
    Held<VerbsMove> move(new VerbsMove(nic_, user, observer));
    move->accept_offer(*made);
    return move;
}

} // namespace dapple::verbs
