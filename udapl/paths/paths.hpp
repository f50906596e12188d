#pragma once

#include "udapl/paths/choice.hpp"
#include "udapl/refusals.hpp"
#include "udapl/settings.hpp"
#include "udapl/transport/transport.hpp"

namespace dapple {

/// The ways into and out of an adapter: its device, if it has one, and software.
class Paths {
public:
    Paths(const Settings& settings, const Transports& transports);

    /// Listens on every path. Port 0 asks for one that is free on all of them.
    Held<Listener> listen(const os::Address& address, ListenerUser& user);

    /// What is known before a connect's first step. It notes the paths that are ruled out.
    Circumstances towards(const os::Address& peer) const;
    /// The address to call if `peer` is a device's listener on this host that offers shared memory.
    std::optional<os::Address> find_nearby(const os::Address& peer) const;
    void ask_fabric(const os::Address& peer, Inquiry& inquiry) const {
        fabric_->ask(peer, inquiry);
    }
    Transport& device() const { return device_; }
    Transport& software() const { return software_; }

    /// The route with the addresses that programs know. `called` is null on the passive side.
    Route as_published(Route route, const os::Address* called = nullptr) const noexcept;

private:
    class Listeners;

    /// With a key every connection begins on TCP, where the peer can be authenticated.
    bool uses_device_directly() const { return fabric_ && !settings_.keyed(); }
    bool uses_software() const { return !uses_device_directly() || settings_.fallback; }
    const os::Address& own_address() const { return device_.ia_address().published; }
    os::Address meant_by(const os::Address& peer) const;

    const Settings& settings_;
    Transport& device_; // software, on an adapter with no device
    Transport& software_;
    Fabric* fabric_; // null with no device
    Refusals refusals_;
};

} // namespace dapple
