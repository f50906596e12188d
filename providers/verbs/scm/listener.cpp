#include "providers/verbs/scm/listener.hpp"

#include "providers/verbs/scm/wiring.hpp"
#include "udapl/refusals.hpp"

#include <list>

namespace dapple::verbs::scm {
namespace {

/// A caller sends its request as soon as it has connected.
constexpr Duration request_time_limit = 10s;
/// Beyond this many that have not, or with no descriptor left, the oldest gives way to a new one
/// once it has had its chance.
constexpr std::size_t max_callers = 256;
constexpr Duration fair_chance = 200ms;
constexpr Duration accept_pause = 20ms;

constexpr const char* keyless = "its request for cm=socket cannot show that it holds the key";

class SocketListener final : public Listener, public Disposable {
public:
    SocketListener(Nic& nic, const os::Address& address, ListenerUser& user, Purpose purpose)
        : nic_(nic), user_(user), purpose_(purpose), socket_(address.family()) {
        const bool any = address.port() == 0;
        const std::uint16_t port = any ? 0 : tcp_port_of(user.qualifier().value_or(address.port()));
        socket_.set_option(SOL_SOCKET, SO_REUSEADDR, 1);
        socket_.set_option(IPPROTO_IPV6, IPV6_V6ONLY, 0);
        socket_.bind(address.with_port(port));
        socket_.listen();
        qualifier_ = any ? qualifier_at(socket_.local_address().port()) : address.port();
        watch_.start(socket_.get(), os::readable);
    }

    std::uint16_t port() const override { return qualifier_; }

    void release() noexcept override {
        callers_.clear();
        pause_.stop();
        watch_.stop();
        socket_.shut_down(SHUT_RDWR); // a forked child may not have closed its copy yet
        socket_ = {};
        delete_later();
    }

private:
    /// A connection whose request has not come yet.
    struct Caller final : LineUser {
        Caller(SocketListener& its_listener, os::Socket& socket)
            : listener(its_listener),
              route{Path::verbs, socket.local_address().with_port(listener.qualifier_),
                    socket.remote_address()},
              line(listener.nic_.strand, socket, *this),
              time_limit(listener.nic_.strand, [this] { line_ended(ETIMEDOUT); }) {
            time_limit.start(request_time_limit);
        }

        void record_arrived(const Record& record) noexcept override {
            if (record.kind != Record::Kind::request) return line_ended(EPROTO);
            SocketListener& owner = listener;
            Call call{line.take_socket(), route, record};
            owner.callers_.erase(place);
            owner.raise(std::move(call));
        }
        void line_ended(int /*error*/) noexcept override {
            log::info("dropping {}, which sent no request for cm=socket", route.remote);
            listener.callers_.erase(place);
        }

        SocketListener& listener;
        Route route;
        Line line;
        Timer time_limit;
        Time arrival = Clock::now();
        std::list<Caller>::iterator place;
    };

    void admit() noexcept try {
        if (callers_.size() >= max_callers) return make_room();
        os::Socket accepted = socket_.accept();
        if (!accepted) return;
        const os::Address peer = accepted.remote_address();
        if (!nic_.settings.allows(peer)) return refusals_.report(peer, Refusals::not_allowed);
        if (nic_.settings.keyed() && purpose_ != Purpose::move)
            return refusals_.report(peer, keyless);
        const auto place = callers_.emplace(callers_.end(), *this, accepted);
        place->place = place;
    } catch (const Error& error) {
        if (error.system_error() != ENOTCONN) make_room();
    } catch (const std::bad_alloc&) {
        make_room();
    }

    void make_room() noexcept {
        if (!callers_.empty() && Clock::now() - callers_.front().arrival > fair_chance)
            return callers_.pop_front();
        watch_.change(0);
        pause_.start(accept_pause);
    }

    void raise(Call call) noexcept try {
        const char* objection = objection_to(nic_, call.request.pair);
        auto request = std::make_unique<Request>(nic_, std::move(call));
        if (objection) return refusals_.report(request->route().remote, objection);
        user_.request_arrived(std::move(request));
    } catch (const std::bad_alloc&) {
        log::warn("refusing a connection for lack of memory");
    }

    Nic& nic_;
    ListenerUser& user_;
    Purpose purpose_;
    Refusals refusals_;
    os::Socket socket_;
    std::uint16_t qualifier_ = 0;
    Watch watch_{nic_.strand, [this](os::Readiness) { admit(); }};
    Timer pause_{nic_.strand, [this] { watch_.change(os::readable); }};
    std::list<Caller> callers_;
};

} // namespace

void Request::refuse(Record::Kind kind, Bytes private_data) noexcept {
    if (!call_.socket) return;
    // OFA's caller goes by the type of the pair in an answer, which is its own in a reject.
    send_last(call_.socket, {.kind = kind,
                             .version = std::min(current_version, call_.request.version),
                             .pair = call_.request.pair,
                             .sender = call_.route.local,
                             .private_data = {private_data.begin(), private_data.end()}});
}

Held<Listener> listen(Nic& nic, const os::Address& address, ListenerUser& user, Purpose purpose) {
    return Held<Listener>(new SocketListener(nic, address, user, purpose));
}

} // namespace dapple::verbs::scm
