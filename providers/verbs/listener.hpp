#pragma once

#include "providers/verbs/connection.hpp"

namespace dapple::verbs {

class CmRequest final : public ConnectionRequest, CmHandler {
public:
    CmRequest(Nic& nic, CmEvent& event);

    const Route& route() const override { return route_; }
    Bytes private_data() const override { return view(data_); }
    Held<Channel> accept(ChannelUser& user, Bytes private_data) override {
        return accept(user, nullptr, private_data);
    }
    Held<Connection> accept(ChannelUser& user, MoveObserver* observer, Bytes private_data) {
        return Connection::accept(nic_, user, observer, request_, private_data);
    }
    void reject(Bytes private_data) override;
    /// For one who answers it without a `Connection`.
    Owned<rdma_cm_id> take_id() { return std::move(request_.id); }

private:
    /// If the peer has given up, the answer will fail.
    void cm_event(CmEvent&) noexcept override {}

    Nic& nic_;
    PeerRequest request_;
    Route route_;
    PrivateData data_;
};

/// Its requests are all `CmRequest`s.
Held<Listener> listen(Nic& nic, const os::Address& address, ListenerUser& user);

} // namespace dapple::verbs
