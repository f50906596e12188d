#pragma once

#include "providers/verbs/completions.hpp"
#include "providers/verbs/manager.hpp"
#include "udapl/progress/engine.hpp"

namespace dapple::verbs {

/// A connection, as the transport sees it. It stays one for a while after its release.
class Tenant : public Listed<Tenant> {
public:
    virtual void device_lost() noexcept = 0;
    /// Cuts short the closing of a released connection.
    virtual void finish() noexcept = 0;

protected:
    ~Tenant() = default;
};

/// What the parts of the verbs transport share. It outlives them.
struct Nic : Pinned {
    Nic(const TransportHost& host, const Transport& owner, Device opened)
        : engine(host.engine),
          settings(host.settings),
          transport(owner),
          device(std::move(opened)) {}

    Engine& engine;
    const Settings& settings;
    const Transport& transport;
    Device device;
    Manager manager{engine};
    Completions completions{engine, device};
    /// For queue pairs that reach no memory.
    Owned<ibv_pd> empty_zone = own(ibv_alloc_pd(device.context()), "ibv_alloc_pd");

    /// Reports every asynchronous event of the device that is waiting.
    std::function<void()> drain_events;
    List<Tenant, Tenant> connections;
    /// How many released connections have yet to get their goodbye across.
    int goodbyes_under_way = 0;
};

} // namespace dapple::verbs
