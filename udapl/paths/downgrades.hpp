#pragma once

#include "udapl/os/clock.hpp"
#include "udapl/os/log.hpp"
#include "udapl/transport/move.hpp"

#include <algorithm>
#include <vector>

namespace dapple {

constexpr const char* describe(Trouble trouble) {
    return trouble == Trouble::foreign_address
               ? "the peer's device is at another address than the one that was called; call the "
                 "address that its adapter publishes"
               : "the devices do not reach each other; check the fabric (rdma link, rping) and "
                 "'ulimit -l'";
}

/// The hosts that have a device, and that this one has failed to reach on its own.
class Downgrades {
public:
    void note_dead_fabric(const os::Address& peer) { host_of(peer).retry = Clock::now() + respite; }

    /// Whether another move would only cost the time of the last.
    bool is_futile(const os::Address& peer) const {
        return std::ranges::any_of(hosts_, [&](const Host& host) {
            return host.address.same_host(peer) && Clock::now() < host.retry;
        });
    }

    /// It warns once for each host.
    void report(const os::Address& peer, Trouble trouble) {
        if (std::exchange(host_of(peer).reported, true)) return;
        log::warn("using TCP to {}, though both hosts have a device: {}", peer.with_port(0),
                  describe(trouble));
    }

private:
    static constexpr Duration respite = 10s;

    struct Host {
        os::Address address;
        Time retry{};
        bool reported = false;
    };

    Host& host_of(const os::Address& peer) {
        const auto is_peer = [&](const Host& host) { return host.address.same_host(peer); };
        const auto found = std::ranges::find_if(hosts_, is_peer);
        return found != hosts_.end() ? *found : hosts_.emplace_back(Host{peer});
    }

    std::vector<Host> hosts_;
};

} // namespace dapple
