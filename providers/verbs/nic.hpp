#pragma once

#include "providers/verbs/cm_channel.hpp"
#include "providers/verbs/completions.hpp"
#include "providers/verbs/trials.hpp"
#include "providers/verbs/tuning.hpp"
#include "udapl/progress/sources.hpp"

namespace dapple::verbs {

class Connection;
class QueuePair;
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
    const Tuner tuner{settings, device};
    const std::uint32_t inline_size =
        Trials(*device.context())
            .most_inline(settings.max_inline, device.capabilities().max_segments);
    CmChannel cm{strand};
    CompletionChannel completion_channel{strand, device};
    /// For queue pairs that serve no EVD.
    std::shared_ptr<Completions> own_completions =
        std::make_shared<Completions>(completion_channel, strand);
    /// For queue pairs that reach no memory.
    Owned<ibv_pd> empty_pd = own(ibv_alloc_pd(device.context()), "ibv_alloc_pd");

    /// Reports every asynchronous event of the device that is waiting.
    std::function<void()> drain_events;
    /// For one who finds that rdma_cm has taken the adapter's address to another port.
    std::function<void()> check_address;
    /// Those on an SRQ, until IBV_EVENT_QP_LAST_WQE_REACHED says that they take no more from it.
    List<QueuePair, QueuePair> taking_from_srq;
    /// False from a wait for that event in vain until one comes.
    bool hears_last_wqe = !device.traits().quirks.omits_last_wqe_event;
    /// They stay here for a while after their release.
    List<Connection, Connection> connections;
    List<scm::Connection, scm::Connection> socket_connections; ///< until their release
    int close_notifiers = 0;
    /// How many released connections have yet to get their close notice across.
    int notices_under_way = 0;
};

} // namespace dapple::verbs
