#include "providers/verbs/listener.hpp"

namespace dapple::verbs {
namespace {

/// Requests are taken as they come, and iWARP sets memory aside for each place.
constexpr int backlog = 256;
/// On iWARP, a port that rdma_cm finds free may be in use for TCP.
constexpr int tries_for_any_port = 16;

class ManagedListener final : public Listener, public Disposable, ManagerClient {
public:
    ManagedListener(Nic& nic, os::Address address, ListenerUser& user) : nic_(nic), user_(user) {
        for (int tries = address.port() == 0 ? tries_for_any_port : 1; tries > 0; --tries) {
            id_ = nic.manager.create_id(*this);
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
    void manager_reported(ManagerEvent& event) noexcept override {
        if (event.type == RDMA_CM_EVENT_DEVICE_REMOVAL) return user_.listener_failed();
        if (!event.born) return;
        try {
            user_.request_arrived(std::make_unique<ManagedRequest>(nic_, event));
        } catch (const std::bad_alloc&) {
            log::warn("refusing a connection for lack of memory");
        }
    }

    Nic& nic_;
    ListenerUser& user_;
    Owned<rdma_cm_id> id_;
};

} // namespace

ManagedRequest::ManagedRequest(Nic& nic, ManagerEvent& event)
    : nic_(nic), call_{std::move(event.born), event.depths}, route_(route_of(*call_.id)) {
    claim(*call_.id);
    const Traits& traits = nic.device.traits();
    Greeting greeting{view(event.private_data)};
    if (!traits.iwarp) greeting = decode(greeting.data);
    if (traits.soft_iwarp && event.depths.out == marked_read_depth) greeting.mark = 0;
    call_.mark = greeting.mark;
    data_.assign(greeting.data.begin(), greeting.data.end());
}

void ManagedRequest::reject(Bytes private_data) {
    PrivateData data = with_reject_prefix(private_data);
    if (!nic_.device.traits().iwarp) {
        data = encode({view(data), call_.mark}, Field::reject);
    } else if (!call_.mark) {
        // MPA has a bit for this, and a standard peer would take the prefix for data.
        data.assign(private_data.begin(), private_data.end());
    }
    // It fails only if the peer has gone.
    rdma_reject(call_.id.get(), data.data(), static_cast<std::uint8_t>(data.size()));
}

Held<Listener> listen(Nic& nic, const os::Address& address, ListenerUser& user) {
    return Held<Listener>(new ManagedListener(nic, address, user));
}

} // namespace dapple::verbs
