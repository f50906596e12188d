#include "providers/verbs/mover.hpp"

#include "providers/verbs/codec/offer.hpp"
#include "providers/verbs/listener.hpp"
#include "udapl/os/network.hpp"
#include "udapl/os/random.hpp"
#include "udapl/transport/ports.hpp"

#include <algorithm>
#include <stdexcept>

namespace dapple::verbs {
namespace {

/// The responder listens before it offers, so a refusal is most often chance: a local port that TCP
/// has taken, or a pair's number that the peer still connects with an old one.
constexpr int most_calls = 8;

/// Whether two addresses are known to be one host's.
bool share_host(const os::Address& first, const os::Address& second) {
    if (first.same_host(second)) return true;
    const std::vector<os::Address> locals = os::local_addresses();
    const auto is_local = [&](const os::Address& address) {
        const auto is_it = [&](const os::Address& local) { return local.same_host(address); };
        return address.is_loopback() || std::ranges::any_of(locals, is_it);
    };
    return is_local(first) && is_local(second);
}

class VerbsMove final : public Move, public Disposable, ListenerUser, MoveObserver {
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

    /// A responder must not be able to aim this host's device at a third.
    void accept_offer(const Offer& offer, const Route& route, Fabric& fabric) {
        token_ = offer.token;
        target_ = offer.listener;
        if (share_host(target_, route.remote)) {
            trouble_ = Trouble::dead_fabric;
            fabric.ask(target_, inquiry_);
        } else {
            trouble_ = Trouble::foreign_address;
            inquiry_.reach = Reach::no;
        }
        inquiry_.news.defer();
    }

    Trouble trouble() const override { return trouble_; }

    void commit(const Route& route, Bytes private_data) noexcept override {
        Connection& connection = *connection_;
        connection.take_route(route);
        user_.moved(std::move(connection_));
        connection.commit(private_data);
    }

    void release() noexcept override {
        inquiry_.withdraw();
        listener_.reset();
        connection_.reset();
        delete_later();
    }

private:
    void call_once_reached() noexcept {
        if (inquiry_.reach == Reach::awaited || inquiry_.reach == Reach::overdue) return;
        inquiry_.withdraw();
        if (inquiry_.reach == Reach::no) return observer_.move_settled(false);
        try {
            ++calls_;
            connection_ = Connection::connect(nic_, user_, this, target_, token_);
        } catch (const std::exception& error) {
            give_up(target_, error.what());
        }
    }

    /// From the initiator's connection.
    void move_settled(bool ready) noexcept override {
        if (!connection_->was_refused()) return observer_.move_settled(ready);
        if (calls_ == most_calls) return give_up(target_, "its port refuses every request");
        connection_.reset();
        inquiry_.news.defer();
    }

    void give_up(const os::Address& peer, const char* why) noexcept {
        log::info("no queue pair to {}: {}", peer, why);
        observer_.move_settled(false);
    }

    void request_arrived(std::unique_ptr<ConnectionRequest> request) noexcept override {
        if (!holds_token(request->private_data(), token_)) {
            return log::warn("refusing {}, which lacks the token of a move",
                             request->route().remote);
        }
        listener_.reset();
        try {
            connection_ = static_cast<CmRequest&>(*request).accept(user_, &observer_, {});
        } catch (const std::exception& error) {
            give_up(request->route().remote, error.what());
        }
    }

    void listener_failed() noexcept override { observer_.move_settled(false); }

    Nic& nic_;
    ChannelUser& user_;
    MoveObserver& observer_;
    Token token_{};
    os::Address target_;
    Inquiry inquiry_{[this] { call_once_reached(); }};
    Trouble trouble_ = Trouble::none;
    int calls_ = 0;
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

Held<Move> VerbsMover::accept_offer(ChannelUser& user, MoveObserver& observer, const Route& route,
                                    Bytes offer) {
    const std::optional<Offer> made = Offer::decode(offer);
    if (!made) throw std::runtime_error("the offer is malformed");
    if (made->iwarp != nic_.device.traits().iwarp) {
        throw std::runtime_error("one device is iWARP, and the other InfiniBand or RoCE");
    }
    Held<VerbsMove> move(new VerbsMove(nic_, user, observer));
    move->accept_offer(*made, route, prober_);
    return move;
}

} // namespace dapple::verbs
