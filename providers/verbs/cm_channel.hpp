#pragma once

#include "providers/verbs/codec/private_data.hpp"
#include "providers/verbs/handles.hpp"
#include "udapl/progress/sources.hpp"
#include "udapl/transport/transport.hpp"

namespace dapple::verbs {

constexpr int resolve_timeout_ms = 4000;
/// For a Send that finds no receive, this means no limit.
constexpr std::uint8_t most_retries = 7;

/// How many RDMA Reads a side may have outstanding.
struct ReadDepths {
    std::uint8_t in;
    std::uint8_t out;
};

/// A copy of an rdma_cm event, which has been acknowledged, so that its id may be destroyed.
struct CmEvent {
    rdma_cm_event_type type;
    rdma_cm_id* id;
    int status;
    PrivateData private_data;
    ReadDepths depths;        ///< the most that the peer allows this side
    Owned<rdma_cm_id> new_id; ///< the id of a new request
};

class CmHandler {
public:
    virtual void cm_event(CmEvent& event) noexcept = 0;

    /// Has the events of `id` come here.
    void claim(rdma_cm_id& id) noexcept { id.context = this; }

protected:
    ~CmHandler() = default;
};

/// The adapter's channel to rdma_cm, the connection manager.
class CmChannel : Pinned {
public:
    explicit CmChannel(Strand& strand);

    Owned<rdma_cm_id> create_id(CmHandler& client, rdma_port_space space = RDMA_PS_TCP);
    /// Takes `id` from another channel, with its events, and says whether it could.
    bool adopt(rdma_cm_id& id) noexcept;
    /// Reports every event that is waiting.
    void drain() noexcept;

private:
    Owned<rdma_event_channel> channel_;
    Watch watch_;
    Task draining_{[this] { drain(); }};
};

Route route_of(rdma_cm_id& id);

} // namespace dapple::verbs
