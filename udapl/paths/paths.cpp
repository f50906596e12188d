#include "udapl/paths/paths.hpp"

#include "udapl/os/beacon.hpp"
#include "udapl/os/network.hpp"
#include "udapl/paths/nearby.hpp"
#include "udapl/paths/notes.hpp"
#include "udapl/transport/ports.hpp"

namespace dapple {
namespace {

/// A port that the device finds free may be in use for TCP.
constexpr int tries_for_port_on_all_paths = 16;

} // namespace

/// A device's listener, and those of software on the same port.
class Paths::Listeners final : public Listener, public Disposable, ListenerUser {
public:
    Listeners(Paths& paths, ListenerUser& user) : paths_(paths), user_(user) {}

    void listen_on_device(const os::Address& address) {
        device_ = paths_.device_.listen(address, *this);
    }

    /// Unless it must `insist`, it does without a TCP port that is in use.
    void listen_in_software(const os::Address& address, bool insist) {
        const int error = add(address);
        if (error == 0) return raise_beacon(Door::same);
        if (error == EADDRINUSE && paths_.fabric_->is_tcp()) return listen_around_device(address);
        if (error == EADDRINUSE && insist) os::fail("listen", error);
        log::warn(
            "listening on the device alone, where hosts without one cannot connect: TCP at {}: {}",
            address.with_port(port()), os::describe(error));
    }

    std::uint16_t port() const override { return device_->port(); }

    void release() noexcept override {
        beacon_ = {};
        software_.clear();
        device_.reset();
        delete_later();
    }

private:
    /// Returns 0, or why the system refuses.
    int add(const os::Address& host) try {
        software_.push_back(paths_.software_.listen(host.with_port(port()), user_));
        return 0;
    } catch (const Error& error) {
        if (error.system_error() == 0) throw;
        return error.system_error();
    }

    /// The device holds the TCP port at its address, and serves TCP's callers there.
    void listen_around_device(const os::Address& address) {
        const os::Address& own = paths_.own_address();
        for (const os::Address& other :
             address.is_any() ? os::local_addresses() : std::vector<os::Address>()) {
            if (!other.is_link_local() && !other.same_host(own)) add(other);
        }
        // Callers may come to the twin from loopback.
        const bool welcome = paths_.settings_.allows(*os::Address::parse("127.0.0.1"));
        if (paths_.settings_.shm && welcome && add(twin_of(own)) == 0) raise_beacon(Door::twin);
    }

    void raise_beacon(Door door) {
        if (!paths_.settings_.shm) return;
        beacon_ = os::raise_beacon(beacon_name(paths_.own_address().with_port(port()), door));
    }

    /// From the device. Software keeps strangers out before it reads from them.
    void request_arrived(std::unique_ptr<ConnectionRequest> request) noexcept override {
        const os::Address& peer = request->route().remote;
        if (!paths_.settings_.allows(peer)) {
            return paths_.refusals_.report(peer, Refusals::not_allowed);
        }
        user_.request_arrived(std::move(request));
    }

    void listener_failed() noexcept override { user_.listener_failed(); }
    std::optional<DAT_CONN_QUAL> qualifier() const override { return user_.qualifier(); }

    Paths& paths_;
    ListenerUser& user_;
    Held<Listener> device_;
    std::vector<Held<Listener>> software_;
    os::Descriptor beacon_;
};

Paths::Paths(const Settings& settings, const Transports& transports)
    : settings_(settings),
      device_(*transports.list.front()),
      software_(*transports.list.back()),
      fabric_(transports.fabric) {}

Held<Listener> Paths::listen(const os::Address& address, ListenerUser& user) {
    // Software may serve more addresses than the device.
    const bool usual = address.same_host(device_.ia_address().bound);
    const os::Address& wider = usual ? software_.ia_address().bound : address;
    const bool any_port = address.port() == 0;

    const auto on_port = [&](std::uint16_t port, bool insist) -> Held<Listener> {
        if (!uses_device_directly()) return software_.listen(wider.with_port(port), user);
        Held<Listeners> all(new Listeners(*this, user));
        all->listen_on_device(address.with_port(port));
        if (uses_software()) all->listen_in_software(wider, insist);
        return all;
    };
    if (!any_port) return on_port(address.port(), false);
    return listen_on_free_port(settings_.ports, [&](std::uint16_t port) {
        for (int tries = port == 0 && fabric_ ? tries_for_port_on_all_paths : 1;; --tries) {
            try {
                return on_port(port, true);
            } catch (const Error& error) {
                if (error.system_error() != EADDRINUSE || tries == 1) throw;
            }
        }
    });
}

Circumstances Paths::towards(const os::Address& peer) const {
    if (!settings_.shm) note_miss(peer, Path::shm, "shm=off");
    if (!fabric_) note_miss(peer, Path::verbs, "this adapter has no device");
    return {.device = uses_device_directly(),
            .software = uses_software(),
            .fabric_is_tcp = fabric_ && fabric_->is_tcp()};
}

/// To an adapter with a device, loopback means its own address.
os::Address Paths::meant_by(const os::Address& peer) const {
    return fabric_ && peer.is_loopback() ? own_address().with_port(peer.port()) : peer;
}

std::optional<os::Address> Paths::find_nearby(const os::Address& peer) const {
    // Only a peer-to-peer start-up can move.
    const bool can_move = settings_.shm && settings_.mpa == MpaMode::peer_to_peer;
    const os::Address meant = meant_by(peer);
    if (!can_move || !uses_software() || meant.is_loopback()) return std::nullopt;

    const os::Address& source = software_.ia_address().bound;
    const auto is_open = [&](Door door, int family) {
        return (source.is_any() || source.family() == family) &&
               os::sees_beacon(beacon_name(meant, door));
    };
    if (uses_device_directly() && is_open(Door::same, meant.family())) return meant;
    if (is_open(Door::twin, AF_INET)) return twin_of(meant);
    return std::nullopt;
}

Route Paths::as_published(Route route, const os::Address* called) const noexcept {
    const os::Address listener = called ? meant_by(*called) : own_address();
    os::Address& passive = called ? route.remote : route.local;
    os::Address& active = called ? route.local : route.remote;
    if (listener.is_loopback() || !passive.same_host(twin_of(listener))) return route;
    passive = listener.with_port(passive.port());
    if (active.is_loopback()) active = own_address().with_port(active.port());
    return route;
}

} // namespace dapple
