#include "providers/verbs/cm_channel.hpp"

#include "udapl/os/log.hpp"

namespace dapple::verbs {

CmChannel::CmChannel(Strand& strand) : watch_(strand, [this](os::Readiness) { drain(); }) {}

Owned<rdma_cm_id> CmChannel::create_id(CmHandler& client, rdma_port_space space) {
    if (!channel_) { // with cm=socket, the host need not have rdma_cm at all
        auto channel = own(rdma_create_event_channel(), "rdma_create_event_channel");
        watch_.start(event_source(channel->fd), os::readable);
        channel_ = std::move(channel);
    }
    rdma_cm_id* id = nullptr;
    os::check(rdma_create_id(channel_.get(), &id, &client, space), "rdma_create_id");
    return Owned<rdma_cm_id>(id);
}

bool CmChannel::adopt(rdma_cm_id& id) noexcept {
    draining_.defer(); // events that come along wake nobody
    return rdma_migrate_id(&id, channel_.get()) == 0;
}

void CmChannel::drain() noexcept {
    rdma_cm_event* original = nullptr;
    while (rdma_get_cm_event(channel_.get(), &original) == 0) {
        const rdma_conn_param& peer = original->param.conn;
        CmEvent event{.type = original->event,
                      .id = original->id,
                      .status = original->status,
                      .depths = {peer.responder_resources, peer.initiator_depth}};
        if (const auto* data = static_cast<const std::byte*>(peer.private_data)) {
            event.private_data.assign(data, data + peer.private_data_len);
        }
        const bool request = event.type == RDMA_CM_EVENT_CONNECT_REQUEST;
        if (request) event.new_id.reset(original->id);
        void* client = (request ? original->listen_id : original->id)->context;
        rdma_ack_cm_event(original);

        log::debug("{}, status {}", rdma_event_str(event.type), event.status);
        static_cast<CmHandler*>(client)->cm_event(event);
    }
}

Route route_of(rdma_cm_id& id) {
    return {Path::verbs, os::Address::from(rdma_get_local_addr(&id)).value_or(os::Address()),
            os::Address::from(rdma_get_peer_addr(&id)).value_or(os::Address())};
}

} // namespace dapple::verbs
