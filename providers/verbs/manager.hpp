#pragma once

#include "providers/verbs/codec/greeting.hpp"
#include "providers/verbs/handles.hpp"
#include "udapl/progress/sources.hpp"
#include "udapl/transport/transport.hpp"

namespace dapple::verbs {

/// How many RDMA Reads a side may have outstanding.
struct ReadDepths {
    std::uint8_t in;
    std::uint8_t out;
};

/// A copy of an rdma_cm event, which has been acknowledged, so that its id may be destroyed.
struct ManagerEvent {
    rdma_cm_event_type type;
    int status;
    PrivateData private_data;
    ReadDepths depths;      ///< the most that the peer allows this side
    Owned<rdma_cm_id> born; ///< the id of a new request
};

class ManagerClient {
public:
    virtual void manager_reported(ManagerEvent& event) noexcept = 0;

    /// Has the events of `id` come here.
    void claim(rdma_cm_id& id) noexcept { id.context = this; }

protected:
    ~ManagerClient() = default;
};

/// The adapter's channel to rdma_cm, the connection manager.
class Manager : Pinned {
public:
    explicit Manager(Strand& strand);

    Owned<rdma_cm_id> create_id(ManagerClient& client, rdma_port_space space = RDMA_PS_TCP);
    /// Reports every event that is waiting.
    void drain() noexcept;

private:
    Owned<rdma_event_channel> channel_;
    Watch watch_;
};

Route route_of(rdma_cm_id& id);

} // namespace dapple::verbs
