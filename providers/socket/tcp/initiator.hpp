#pragma once

#include "providers/socket/tcp/startup.hpp"

namespace dapple {

/// The active side until the Reply, when a `Stream` takes its place.
class Initiator final : public Channel, public Disposable {
public:
    /// Connects to `peer`.
    Initiator(Services& services, ChannelUser& user, const os::Address& peer, Bytes private_data);
    /// Uses the program's socket.
    Initiator(Services& services, ChannelUser& user, TcpSocket socket, Bytes private_data);

    void release() noexcept override;
    bool reached_peer() const override {
        return reached_peer_ || (exchange_ && exchange_->sent_any());
    }
    const Route& route() const override { return route_; }
    const Capabilities& capabilities() const override { return services_.transport.capabilities(); }

private:
    void prepare_request(Bytes private_data);
    void connect();
    void send_request();
    void exchanged(FrameExchange::Outcome outcome) noexcept;
    void closed_without_reply();
    void key_refused();
    void take_reply(const mpa::Frame& reply);
    void give_up(Ending ending, const char* cause) noexcept;

    Services& services_;
    ChannelUser& user_;
    Route route_{Path::tcp};
    std::vector<std::byte> private_data_;
    mpa::Frame request_{mpa::FrameType::request};
    TcpSocket socket_;
    std::optional<FrameExchange> exchange_;
    int connect_error_ = 0;
    bool reached_peer_ = false;
    std::size_t key_ = 0; // the one on offer
    bool hello_repeated_ = false;
};

} // namespace dapple
