#include "providers/verbs/listener.hpp"

namespace dapple::verbs {
namespace {

/// Requests are taken as they come, and iWARP sets memory aside for each place.
constexpr int backlog = 256;
/// On iWARP, a port that rdma_cm finds free may be in use for TCP.
constexpr int tries_for_any_port = 16;

class CmListener final : public Listener, public Disposable, CmHandler {
public:
    CmListener(Nic& nic, os::Address address, ListenerUser& user) : nic_(nic), user_(user) {
        for (int tries = address.port() == 0 ? tries_for_any_port : 1; tries > 0; --tries) {
            id_ = nic.cm.create_id(*this);
            if (rdma_bind_addr(id_.get(), address.get()) == 0 &&
                rdma_listen(id_.get(), backlog) == 0) {
                return;
            }
            // The second is what rdma_cm says of a port that is taken on every address.
            if (errno != EADDRINUSE && errno != EADDRNOTAVAIL) os::fail("rdma_listen");
        }
        os::fail("rdma_listen", EADDRINUSE);
    }

    std::uint16_t port() const override { return ntohs(rdma_get_src_port(id_.get())); }

    void release() noexcept override {
        id_.reset();
        delete_later();
    }

private:
    void cm_event(CmEvent& event) noexcept override {
        if (event.type == RDMA_CM_EVENT_DEVICE_REMOVAL) return user_.listener_failed();
        if (!event.new_id) return;
        try {
            user_.request_arrived(std::make_unique<CmRequest>(nic_, event));
        } catch (const std::bad_alloc&) {
            log::warn("refusing a connection for lack of memory");
        }
    }

    Nic& nic_;
    ListenerUser& user_;
    Owned<rdma_cm_id> id_;
};

} // namespace

CmRequest::CmRequest(Nic& nic, CmEvent& event)
    : nic_(nic), request_{std::move(event.new_id), event.depths}, route_(route_of(*request_.id)) {
    claim(*request_.id);
    const Traits& traits = nic.device.traits();
    MarkedData marked{view(event.private_data)};
    if (!traits.iwarp) marked = decode(marked.data);
    if (traits.quirks.loses_data_at_start_and_end && event.depths.out == marked_read_depth)
        marked.mark = 0;
    request_.mark = marked.mark;
    data_.assign(marked.data.begin(), marked.data.end());
}

void CmRequest::reject(Bytes private_data) {
    PrivateData data = with_reject_prefix(private_data);
    if (!nic_.device.traits().iwarp) {
        data = encode({view(data), request_.mark}, Field::reject);
    } else if (!request_.mark) {
        // MPA has a bit for this, and a standard peer would take the prefix for data.
        data.assign(private_data.begin(), private_data.end());
    }
    // It fails only if the peer has gone.
    rdma_reject(request_.id.get(), data.data(), static_cast<std::uint8_t>(data.size()));
}

Held<Listener> listen(Nic& nic, const os::Address& address, ListenerUser& user) {
    return Held<Listener>(new CmListener(nic, address, user));
}

} // namespace dapple::verbs
