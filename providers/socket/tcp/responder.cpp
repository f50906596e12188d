#include "providers/socket/tcp/responder.hpp"

#include "providers/socket/tcp/startup.hpp"
#include "udapl/os/tcp.hpp"

#include <list>

namespace dapple {
namespace {

using Outcome = FrameExchange::Outcome;

/// How long, at most, a new connection may take over its Request.
constexpr Duration request_time_limit = 10s;
/// Beyond this many connections without a Request, or with no descriptor left, the oldest gives way
/// to a new one once it has had its chance.
constexpr std::size_t max_newcomers = 256;
constexpr Duration fair_chance = 200ms;
/// A handshake takes a round trip more. Its ClientHello is answered only if it was made with the
/// key, but that may be a replay.
constexpr std::size_t max_keyed_newcomers = 512;
constexpr Duration chance_once_answered = 1s;
constexpr Duration accept_pause = 20ms;
constexpr int max_accepts_per_turn = 16;

class TcpRequest final : public ConnectionRequest {
public:
    TcpRequest(Services& services, TcpSocket socket, std::vector<std::byte> frame)
        : services_(services),
          socket_(std::move(socket)),
          route_{Path::tcp, socket_.local_address(), socket_.remote_address(),
                 socket_.tls() != nullptr},
          frame_(std::move(frame)),
          request_(mpa::decode(mpa::FrameType::request, frame_)) {}

    ~TcpRequest() override { refuse({}); }

    /// In the provider's name.
    void refuse(Bytes cause) noexcept {
        if (!socket_ || !request_.enhancement) return;
        try {
            mpa::Frame reply = rejection(cause);
            reply.enhancement = provider_refusal;
            socket_.send(mpa::encode(reply));
        } catch (const std::bad_alloc&) {
            // The close alone refuses too, after one more try by the peer.
        }
        socket_.close();
    }

    const Route& route() const override { return route_; }
    Bytes private_data() const override { return request_.private_data; }
    bool on_converted_socket() const override { return socket_.converted(); }

    Held<Channel> accept(ChannelUser& user, Bytes private_data) override {
        const mpa::Frame reply = acceptance(wanted_ord(user), private_data);
        const std::vector<std::byte> bytes = mpa::encode(reply);
        return make_stream(services_, user, socket_, route_, request_, reply, bytes);
    }

    void reject(Bytes private_data) override {
        // The peer has read all that we sent, so a frame this short has room.
        const std::vector<std::byte> bytes = mpa::encode(rejection(private_data));
        if (socket_.send(bytes).size == bytes.size()) socket_.give_back();
        socket_.close();
    }

private:
    /// A responder answers in kind (RFC 6581 §9).
    mpa::Frame acceptance(std::uint16_t ord, Bytes private_data) const {
        mpa::Frame reply{.type = mpa::FrameType::reply,
                         .revision = request_.revision,
                         .crc = request_.crc || wants_crc(services_.settings),
                         .private_data = private_data};
        if (const auto& asked = request_.enhancement) {
            // A Read comes first: it is the RTR that carries a Dapple initiator's mark.
            const bool send_only = asked->send_rtr && !asked->write_rtr && !asked->read_rtr;
            reply.enhancement = {
                .ird = asked->ord == mpa::unnegotiated ? mpa::unnegotiated : software_ird,
                .ord =
                    asked->ird == mpa::unnegotiated ? mpa::unnegotiated : std::min(ord, asked->ird),
                .peer_to_peer = asked->peer_to_peer,
                .send_rtr = send_only,
                .write_rtr = asked->peer_to_peer && !asked->read_rtr && !send_only,
                .read_rtr = asked->read_rtr};
        }
        return reply;
    }

    mpa::Frame rejection(Bytes private_data) const {
        mpa::Frame reply = acceptance(software_ird, private_data);
        reply.reject = true;
        return reply;
    }

    Services& services_;
    TcpSocket socket_;
    Route route_;
    std::vector<std::byte> frame_;
    mpa::Frame request_; // points into frame_
};

/// Null if the peer has gone, or memory has.
std::unique_ptr<TcpRequest> make_request(Services& services, TcpSocket& socket,
                                         FrameExchange& exchange) noexcept try {
    return std::make_unique<TcpRequest>(services, std::move(socket), exchange.take_frame());
} catch (const std::exception& error) {
    log::warn("dropping a connection request: {}", error.what());
    return nullptr;
}

void refuse_keyless(Services& services, TcpSocket& socket, FrameExchange& exchange) noexcept {
    if (const auto request = make_request(services, socket, exchange)) request->refuse(key_needed);
}

class PortListener final : public Listener, public Disposable {
public:
    PortListener(Services& services, const os::Address& address, ListenerUser& user)
        : services_(services),
          user_(user),
          socket_(os::tcp::make_socket(address.family(), services.multipath)),
          watch_(services.strand, [this](os::Readiness) { accept_some(); }),
          pause_(services.strand, [this] { watch_.change(os::readable); }) {
        socket_.set_option(SOL_SOCKET, SO_REUSEADDR, 1);
        socket_.set_option(IPPROTO_IPV6, IPV6_V6ONLY, 0); // "every address" includes IPv4
        socket_.bind(address);
        socket_.listen();
        port_ = socket_.local_address().port();
        watch_.start(socket_.get(), os::readable);
    }

    std::uint16_t port() const override { return port_; }

    void release() noexcept override {
        watch_.stop();
        pause_.stop();
        // A forked child may not have closed its copy yet.
        socket_.shut_down(SHUT_RDWR);
        socket_ = {};
        newcomers_.clear();
        delete_later();
    }

private:
    /// A connection whose Request has not come yet.
    struct Newcomer {
        Newcomer(PortListener& listener, os::Socket accepted, const os::Address& its_peer)
            : socket(std::move(accepted)),
              peer(its_peer),
              exchange(listener.services_, socket, {}, mpa::FrameType::request,
                       [&listener, this](Outcome outcome) { listener.settle(*this, outcome); }),
              time_limit(listener.services_.strand,
                         [&listener, this] { listener.settle(*this, Outcome::closed); }) {
            time_limit.start(
                std::min<Duration>(request_time_limit, listener.services_.settings.peer_timeout));
        }

        bool has_had_its_chance(Time now) const {
            return now - arrival > (exchange.sent_any() ? chance_once_answered : fair_chance);
        }

        TcpSocket socket;
        os::Address peer;
        FrameExchange exchange;
        Timer time_limit;
        Time arrival = Clock::now();
        std::list<Newcomer>::iterator place;
    };

    void accept_some() noexcept {
        const std::size_t most = services_.keyring ? max_keyed_newcomers : max_newcomers;
        for (int turn = 0; turn < max_accepts_per_turn; ++turn) {
            if (newcomers_.size() >= most) return make_room();
            try {
                os::Address peer;
                os::Socket accepted = socket_.accept(&peer);
                if (!accepted) return;
                if (!services_.settings.allows(peer)) {
                    services_.refusals.report(peer, Refusals::not_allowed);
                    continue;
                }
                const auto place =
                    newcomers_.emplace(newcomers_.end(), *this, std::move(accepted), peer);
                place->place = place;
            } catch (const std::exception&) {
                return make_room();
            }
        }
    }

    void make_room() noexcept {
        const auto oldest = std::ranges::find_if(
            newcomers_,
            [now = Clock::now()](const Newcomer& each) { return each.has_had_its_chance(now); });
        if (oldest != newcomers_.end()) {
            newcomers_.erase(oldest);
            return;
        }
        watch_.change(0);
        pause_.start(accept_pause);
    }

    void settle(Newcomer& newcomer, Outcome outcome) noexcept {
        std::unique_ptr<ConnectionRequest> request;
        if (outcome == Outcome::frame) {
            request = make_request(services_, newcomer.socket, newcomer.exchange);
        } else if (services_.keyring && outcome != Outcome::closed) {
            services_.refusals.report(newcomer.peer, newcomer.exchange.explain(outcome));
            if (outcome == Outcome::keyless)
                refuse_keyless(services_, newcomer.socket, newcomer.exchange);
        } else {
            log::info("port {}: dropping a connection that sent no MPA Request", port_);
        }
        newcomers_.erase(newcomer.place);
        if (request) user_.request_arrived(std::move(request));
    }

    Services& services_;
    ListenerUser& user_;
    os::Socket socket_;
    std::uint16_t port_ = 0;
    Watch watch_;
    Timer pause_;
    std::list<Newcomer> newcomers_;
};

class SocketListener final : public Listener, public Disposable {
public:
    SocketListener(Services& services, TcpSocket socket, Bytes final_message, ListenerUser& user)
        : services_(services),
          user_(user),
          socket_(std::move(socket)),
          port_(socket_.local_address().port()),
          peer_(socket_.remote_address()),
          time_limit_(services.strand, [this] { time_out(); }),
          exchange_(std::in_place, services, socket_,
                    std::vector(final_message.begin(), final_message.end()),
                    mpa::FrameType::request, [this](Outcome outcome) { settle(outcome); }) {
        start_clock();
    }

    std::uint16_t port() const override { return port_; }

    /// The socket is the program's again if its stream is where the program would expect.
    void release() noexcept override {
        const bool untouched = !settled_ && exchange_->sent_all() && !exchange_->received_any();
        time_limit_.stop();
        exchange_.reset();
        if (untouched) socket_.give_back();
        socket_.close();
        delete_later();
    }

private:
    void start_clock() noexcept {
        sent_before_ = exchange_->sent();
        time_limit_.start(services_.settings.peer_timeout);
    }

    /// A peer that is still taking in a long final message is not silent.
    void time_out() noexcept {
        if (exchange_->sent() > sent_before_) return start_clock();
        give_up("the peer sent no MPA Request within peer_timeout");
    }

    void settle(Outcome outcome) noexcept {
        if (outcome == Outcome::keyless) refuse_keyless(services_, socket_, *exchange_);
        if (outcome != Outcome::frame) return give_up(exchange_->explain(outcome));
        settled_ = true;
        auto request = make_request(services_, socket_, *exchange_);
        if (request) return user_.request_arrived(std::move(request));
        user_.listener_failed();
    }

    void give_up(const char* cause) noexcept {
        settled_ = true;
        log::warn("cannot convert the socket to {}: {}", peer_, cause);
        user_.listener_failed();
    }

    Services& services_;
    ListenerUser& user_;
    TcpSocket socket_;
    std::uint16_t port_;
    os::Address peer_;
    Timer time_limit_;
    std::size_t sent_before_ = 0; // when the clock was started
    std::optional<FrameExchange> exchange_;
    bool settled_ = false;
};

} // namespace

Held<Listener> listen_on_port(Services& services, const os::Address& address, ListenerUser& user) {
    return Held<Listener>(new PortListener(services, address, user));
}

Held<Listener> listen_on_socket(Services& services, TcpSocket socket, Bytes final_message,
                                ListenerUser& user) {
    if (const os::Address peer = socket.remote_address(); !services.settings.allows(peer)) {
        services.refusals.report(peer, Refusals::not_allowed);
        fail(DAT_PRIVILEGES_VIOLATION);
    }
    return Held<Listener>(new SocketListener(services, std::move(socket), final_message, user));
}

} // namespace dapple
