#pragma once

#include "providers/verbs/scm/connection.hpp"

namespace dapple::verbs::scm {

class Request final : public ConnectionRequest {
public:
    Request(Nic& nic, Call call) : nic_(nic), call_(std::move(call)) {}
    ~Request() override { refuse(Record::Kind::provider_reject, {}); }

    const Route& route() const override { return call_.route; }
    Bytes private_data() const override {
        return {call_.request.private_data.data(), call_.request.private_data.size()};
    }
    Held<Channel> accept(ChannelUser& user, Bytes private_data) override {
        return accept(user, nullptr, private_data);
    }
    Held<Connection> accept(ChannelUser& user, MoveObserver* observer, Bytes private_data) {
        return Connection::accept(nic_, user, observer, call_, private_data);
    }
    void reject(Bytes private_data) override {
        refuse(Record::Kind::consumer_reject, private_data);
    }

private:
    void refuse(Record::Kind kind, Bytes private_data) noexcept;

    Nic& nic_;
    Call call_;
};

enum class Purpose {
    service_point, ///< with a key, it refuses everyone
    move,          ///< its user checks a token
};

/// Listens on the TCP port of the qualifier in `address`, or on any for 0. Its requests are all
/// `Request`s, and its `port` is a qualifier.
Held<Listener> listen(Nic& nic, const os::Address& address, ListenerUser& user,
                      Purpose purpose = Purpose::service_point);

} // namespace dapple::verbs::scm
