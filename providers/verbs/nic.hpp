#pragma once

#include "providers/verbs/cm_channel.hpp"
#include "providers/verbs/completions.hpp"
#include "udapl/progress/sources.hpp"

namespace dapple::verbs {

class Connection;
namespace scm {
class Connection;
}

/// What the parts of the verbs transport share. It outlives them.
struct Nic : Pinned {
    Nic(const TransportHost& host, Device opened)
        : strand(host.strand), settings(host.settings), device(std::move(opened)) {}

    Strand& strand;
    const Settings& settings;
    Device device;
    CmChannel cm{strand};
    CompletionChannel completion_channel{strand, device};
    /// For queue pairs that serve no EVD.
    std::shared_ptr<Completions> own_completions =
        std::make_shared<Completions>(completion_channel, strand);
    /// For queue pairs that reach no memory.
    Owned<ibv_pd> empty_pd = own(ibv_alloc_pd(device.context()), "ibv_alloc_pd");

    /// Reports every asynchronous event of the device that is waiting.
    std::function<void()> drain_events;
    /// They stay here for a while after their release.
    List<Connection, Connection> connections;
    List<scm::Connection, scm::Connection> socket_connections; ///< until their release
    int close_notifiers = 0;
    /// How many released connections have yet to get their close notice across.
    int notices_under_way = 0;
};

} // namespace dapple::verbs
