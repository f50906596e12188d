#include "providers/socket/tcp/initiator.hpp"

#include "udapl/os/tcp.hpp"

namespace dapple {
namespace {

constexpr const char* no_tls =
    "the peer closed the connection at the TLS handshake: it has no key, or its allow= leaves this "
    "host out";
constexpr const char* no_mpa =
    "the peer closed the connection during start-up: it does not speak iWARP, it needs a key, or "
    "its allow= leaves this host out";

bool is_unreachable(int error) {
    return error == EHOSTUNREACH || error == EHOSTDOWN || error == ENETUNREACH ||
           error == ENETDOWN || error == ETIMEDOUT;
}

} // namespace

Initiator::Initiator(Services& services, ChannelUser& user, const os::Address& peer,
                     Bytes private_data)
    : services_(services), user_(user) {
    route_.remote = peer;
    prepare_request(private_data);
    connect();
}

Initiator::Initiator(Services& services, ChannelUser& user, TcpSocket socket, Bytes private_data)
    : services_(services),
      user_(user),
      route_{Path::tcp, socket.local_address(), socket.remote_address()},
      socket_(std::move(socket)),
      reached_peer_(true) {
    prepare_request(private_data);
    send_request();
}

void Initiator::release() noexcept {
    exchange_.reset();
    socket_.close();
    delete_later();
}

void Initiator::prepare_request(Bytes private_data) {
    private_data_.assign(private_data.begin(), private_data.end());
    request_.private_data = private_data_;
    request_.crc = wants_crc(services_.settings);
    if (services_.settings.mpa == MpaMode::revision_1) return;
    const bool peer_to_peer = services_.settings.mpa == MpaMode::peer_to_peer;
    request_.revision = 2;
    request_.enhancement = {.ird = software_ird,
                            .ord = wanted_ord(user_),
                            .peer_to_peer = peer_to_peer,
                            .write_rtr = peer_to_peer,
                            .read_rtr = peer_to_peer};
}

void Initiator::connect() {
    const os::Address& source = services_.transport.ia_address().bound;
    require(source.is_any() || source.family() == route_.remote.family(), DAT_INVALID_ADDRESS,
            DAT_INVALID_ADDRESS_UNSUPPORTED);
    exchange_.reset();
    socket_.close();
    socket_ = TcpSocket(os::tcp::make_socket(route_.remote.family(), services_.multipath));
    // Qualifiers lie among the ephemeral ports, and this one must not block a later listen.
    socket_.set_option(SOL_SOCKET, SO_REUSEADDR, 1);
    // The peer's host may die while its consumer thinks, and the time-out may be infinite.
    socket_.keep_alive(services_.settings.peer_timeout);
    if (!source.is_any()) os::tcp::bind_without_port(socket_, source);
    connect_error_ = socket_.connect(route_.remote);
    route_.local = socket_.local_address();
    send_request();
}

void Initiator::send_request() {
    exchange_.emplace(
        services_, socket_, mpa::encode(request_), mpa::FrameType::reply,
        [this](FrameExchange::Outcome outcome) { exchanged(outcome); }, key_);
}

void Initiator::exchanged(FrameExchange::Outcome outcome) noexcept try {
    // With nobody on a local port, TCP may pick that port for us and connect us to ourselves.
    if (route_.local == route_.remote) return user_.ended(Ending::nobody_listens);
    if (outcome == FrameExchange::Outcome::closed) return closed_without_reply();
    if (outcome == FrameExchange::Outcome::wrong_key) return key_refused();
    if (outcome != FrameExchange::Outcome::frame) {
        return give_up(Ending::failed, exchange_->explain(outcome));
    }
    route_.encrypted = socket_.tls() != nullptr;
    const std::vector<std::byte> frame = exchange_->take_frame();
    take_reply(mpa::decode(mpa::FrameType::reply, frame));
} catch (const std::exception& error) {
    give_up(Ending::failed, error.what());
}

void Initiator::closed_without_reply() {
    const char* cause = exchange_->explain(FrameExchange::Outcome::closed);
    const bool hello_unanswered = services_.keyring && !exchange_->received_any();
    if (socket_.converted()) return give_up(Ending::failed, hello_unanswered ? no_tls : cause);
    if (!exchange_->sent_any()) {
        const int error = connect_error_ != 0 ? connect_error_ : exchange_->error();
        if (error == ECONNREFUSED) return user_.ended(Ending::nobody_listens);
        if (error == EINVAL)
            return give_up(Ending::unreachable, "no route from the adapter's address");
        return give_up(is_unreachable(error) ? Ending::unreachable : Ending::failed,
                       os::describe(error));
    }
    if (is_unreachable(exchange_->error())) return give_up(Ending::unreachable, cause);
    if (exchange_->received_any()) return give_up(Ending::failed, cause);
    reached_peer_ = true;
    if (hello_unanswered) {
        // A crowded listener may have given our place to another.
        return std::exchange(hello_repeated_, true) ? give_up(Ending::failed, no_tls) : connect();
    }
    if (request_.revision == 1) return give_up(Ending::failed, no_mpa);
    // That is how a responder that knows only revision 1 answers (RFC 6581 §10).
    log::info("{} closed the connection; trying MPA revision 1", route_.remote);
    request_.revision = 1;
    request_.enhancement.reset();
    connect();
}

void Initiator::key_refused() {
    if (socket_.converted() || ++key_ == services_.keyring->size()) {
        return give_up(Ending::failed, exchange_->explain(FrameExchange::Outcome::wrong_key));
    }
    reached_peer_ = true;
    connect();
}

void Initiator::take_reply(const mpa::Frame& reply) {
    if (reply.reject && reply.enhancement == provider_refusal) {
        if (std::ranges::equal(reply.private_data, key_needed)) {
            return give_up(Ending::failed, "it needs a key, and this adapter has no key_file");
        }
        return give_up(Ending::failed,
                       "the peer's provider refused it: its backlog is full, it lacks resources, "
                       "or its program closed without answering");
    }
    if (reply.reject) {
        socket_.give_back();
        return user_.ended(Ending::rejected, reply.private_data);
    }
    user_.moved(make_stream(services_, user_, socket_, route_, request_, reply));
}

void Initiator::give_up(Ending ending, const char* cause) noexcept {
    log::warn("no connection to {}: {}", route_.remote, cause);
    user_.ended(ending);
}

} // namespace dapple
