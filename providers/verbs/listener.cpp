#include "providers/verbs/listener.hpp"

namespace dapple::verbs {
namespace {

/// The most that Linux allows by default. Beyond it, iWARP rejects a request.
constexpr int backlog = 1024;
/// On iWARP, a port that rdma_cm finds free may be in use for TCP.
constexpr int tries_for_any_port = 16;

class CmListener final : public Listener, public Disposable, CmHandler {
public:
    CmListener(Nic& nic, os::Address address, ListenerUser& user) : nic_(nic), user_(user) {
        for (int tries = address.port() == 0 ? tries_for_any_port : 1; tries > 0; --tries) {
            id_ = nic.cm.create_id(*this);
            nic.tuner.apply(*id_);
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
        if (!nic_.device.carries(*event.new_id)) {
            log::warn("refusing a request that has come through another port than this adapter's");
            return nic_.check_address();
        }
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
    const Traits& traits = nic_.device.traits();
    if (!traits.iwarp) {
        data = encode({view(data), request_.mark}, Field::reject);
    } else if (!request_.mark && (traits.quirks.swaps_refusals || !private_data.empty())) {
        // MPA has a bit for this, and a standard peer would take the prefix for data. But hardware
        // also sets that bit, with no data, for a request that is dropped.
        data.assign(private_data.begin(), private_data.end());
    }
    // It fails only if the peer has gone.
    rdma_reject(request_.id.get(), data.data(), static_cast<std::uint8_t>(data.size()));
}

Held<Listener> listen(Nic& nic, const os::Address& address, ListenerUser& user) {
    return Held<Listener>(new CmListener(nic, address, user));
}

} // namespace dapple::verbs
