#pragma once

#include "providers/verbs/connection.hpp"

namespace dapple::verbs {

class ManagedRequest final : public ConnectionRequest, ManagerClient {
public:
    ManagedRequest(Nic& nic, ManagerEvent& event);

    const Route& route() const override { return route_; }
    Bytes private_data() const override { return view(data_); }
    Held<Channel> accept(ChannelUser& user, Bytes private_data) override {
        return accept(user, nullptr, private_data);
    }
    Held<Connection> accept(ChannelUser& user, MoveObserver* observer, Bytes private_data) {
        return Connection::accept(nic_, user, observer, call_, private_data);
    }
    void reject(Bytes private_data) override;

private:
    /// If the peer has given up, the answer will fail.
    void manager_reported(ManagerEvent&) noexcept override {}

    Nic& nic_;
    Call call_;
    Route route_;
    PrivateData data_;
};

/// Its requests are all `ManagedRequest`s.
Held<Listener> listen(Nic& nic, const os::Address& address, ListenerUser& user);

} // namespace dapple::verbs
