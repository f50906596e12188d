#pragma once

#include "providers/verbs/completions.hpp"
#include "providers/verbs/manager.hpp"
#include "udapl/progress/sources.hpp"

namespace dapple::verbs {

/// A connection, as the transport sees it. It stays one for a while after its release.
class Tenant : public Listed<Tenant> {
public:
    virtual ~Tenant() = default;

    virtual void device_lost() noexcept = 0;
    /// Cuts short the closing of a released connection.
    virtual void finish() noexcept = 0;
};

/// What the parts of the verbs transport share. It outlives them.
struct Nic : Pinned {
    Nic(const TransportHost& host, Device opened)
        : strand(host.strand), settings(host.settings), device(std::move(opened)) {}

    Strand& strand;
    const Settings& settings;
    Device device;
    Manager manager{strand};
    CompletionChannel completion_channel{strand, device};
    /// For queue pairs that serve no EVD.
    std::shared_ptr<Completions> own_completions =
        std::make_shared<Completions>(completion_channel, strand);
    /// For queue pairs that reach no memory.
    Owned<ibv_pd> empty_zone = own(ibv_alloc_pd(device.context()), "ibv_alloc_pd");

    /// Reports every asynchronous event of the device that is waiting.
    std::function<void()> drain_events;
    List<Tenant, Tenant> connections;
    /// How many released connections have yet to get their goodbye across.
    int goodbyes_under_way = 0;
};

} // namespace dapple::verbs
