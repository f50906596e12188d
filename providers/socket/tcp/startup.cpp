#include "providers/socket/tcp/startup.hpp"

#include "providers/socket/tcp/tcp_link.hpp"

namespace dapple {
namespace {

Terms::Rtr chosen_rtr(const mpa::Enhancement& reply) {
    if (reply.read_rtr) return Terms::Rtr::read;
    if (reply.write_rtr) return Terms::Rtr::write;
    return reply.send_rtr ? Terms::Rtr::send : Terms::Rtr::none;
}

/// What an initiator cannot accept in an enhanced Reply (RFC 6581 §9).
std::optional<rdmap::Fault> objection_to(const mpa::Enhancement& reply) {
    if (reply.ord != mpa::unnegotiated && reply.ord > software_ird) {
        return rdmap::Fault::insufficient_ird;
    }
    if (reply.peer_to_peer && !reply.read_rtr && !reply.write_rtr) {
        return rdmap::Fault::no_matching_rtr;
    }
    return std::nullopt;
}

} // namespace

Held<Channel> make_stream(Services& services, ChannelUser& user, TcpSocket& socket,
                          const Route& route, const mpa::Frame& request, const mpa::Frame& reply,
                          Bytes reply_to_send) {
    const bool initiator = reply_to_send.empty();
    const mpa::Frame& peers = initiator ? reply : request;
    Terms terms{.role = initiator ? Terms::Role::initiator : Terms::Role::responder,
                .converted_socket = socket.converted()};
    std::uint16_t ord = wanted_ord(user);
    if (request.enhancement && reply.enhancement) {
        const std::uint16_t ird = peers.enhancement->ird;
        ord = std::clamp<std::uint16_t>(ird, 1, ord);
        terms.rtr = chosen_rtr(*reply.enhancement);
        // Linux's siw fails an empty Read that finds it sending. It asks for neither of these.
        const bool surely_not_siw =
            terms.rtr == Terms::Rtr::read || (!initiator && request.crc) || route.encrypted;
        terms.peer_serves_reads = surely_not_siw && ird != 0 && ird != mpa::unnegotiated;
        if (initiator) terms.objection = objection_to(*reply.enhancement);
    }
    const TcpLink::Framing framing{.crc = request.crc || reply.crc, .markers = peers.markers};
    auto owned_link = std::make_unique<TcpLink>(services, user.strand(), socket, framing);
    TcpLink& link = *owned_link;
    Held<Stream> stream = Stream::make(services, user, std::move(owned_link), route, ord);
    stream->greet(terms, initiator ? reply.private_data : Bytes());
    link.take_over(socket, route, reply_to_send);
    return stream;
}

FrameExchange::FrameExchange(Services& services, TcpSocket& socket, std::vector<std::byte> output,
                             mpa::FrameType expected, std::function<void(Outcome)> done,
                             std::size_t key)
    : services_(services),
      socket_(socket),
      stage_(services.keyring ? Stage::before_tls : Stage::frames),
      key_(key),
      output_(std::move(output)),
      expected_(expected),
      done_(std::move(done)),
      watch_(services.strand, [this](os::Readiness) { on_ready(); }) {
    input_.reserve(mpa::frame_header_size + mpa::max_private_data);
    const bool handshake_first = stage_ == Stage::before_tls && is_initiator();
    watch_.start(socket_.get(), handshake_first ? os::writable : os::readable);
    // Nothing can fail any more, so from here on the program's socket may be touched.
    socket_.claim();
    if (!handshake_first) send();
}

const char* FrameExchange::explain(Outcome outcome) const {
    if (outcome == Outcome::keyless) return "it has no key, and this adapter needs one";
    if (outcome == Outcome::wrong_key) return "it holds a different key";
    if (outcome == Outcome::closed) {
        return error_ != 0 ? os::describe(error_)
                           : "the peer closed the connection during start-up";
    }
    if (socket_.came_with_input()) {
        return "a byte was left unread in the socket; read all plain data before converting it";
    }
    if (socket_.converted()) {
        return "plain data came in place of an MPA frame; either it was still unread at the "
               "conversion, or the peer has not converted its end, or only one end has a key";
    }
    return stage_ == Stage::frames ? "the peer does not speak iWARP"
                                   : "it did not prove in a TLS handshake that it holds the key";
}

void FrameExchange::on_ready() noexcept {
    std::optional<Outcome> outcome;
    try {
        outcome = advance();
    } catch (const std::bad_alloc&) {
        error_ = ENOMEM;
        outcome = Outcome::closed;
    }
    if (!outcome) return;
    watch_.stop();
    std::exchange(done_, nullptr)(*outcome);
}

std::optional<FrameExchange::Outcome> FrameExchange::advance() {
    if (stage_ == Stage::before_tls && is_initiator()) {
        // After a round trip the peer delays its ACK, and with that pending no keep-alive is sent.
        if (!socket_.converted()) socket_.limit_retransmission(services_.settings.peer_timeout);
        begin_handshake(services_.keyring->initiate(key_));
    }
    if (stage_ == Stage::handshake) return shake_hands();
    send();
    if (error_ != 0) return Outcome::closed;
    if (!sent_all()) return std::nullopt;
    const std::optional<Outcome> outcome = receive();
    if (outcome != Outcome::frame || stage_ == Stage::frames) return outcome;
    if (!tls::begins_hello(input_)) return Outcome::keyless;
    begin_handshake(services_.keyring->respond());
    return shake_hands();
}

void FrameExchange::begin_handshake(std::unique_ptr<tls::Session> session) {
    socket_.encrypt(
        std::make_unique<tls::TlsStream>(std::move(session), services_.buffers, input_));
    input_.clear();
    stage_ = Stage::handshake;
}

std::optional<FrameExchange::Outcome> FrameExchange::shake_hands() {
    switch (socket_.tls()->shake_hands(socket_)) {
    case tls::Status::done: stage_ = Stage::frames; return advance();
    case tls::Status::starved:
        watch_.change(socket_.holds_output() ? os::writable : os::readable);
        return std::nullopt;
    case tls::Status::closed: error_ = socket_.tls()->error(); return Outcome::closed;
    case tls::Status::wrong_key: return Outcome::wrong_key;
    case tls::Status::failed: break;
    }
    return Outcome::malformed;
}

void FrameExchange::send() noexcept {
    const auto finished = [this] { return sent_all() && !socket_.holds_output(); };
    if (!finished() && error_ == 0) {
        const os::Transfer transfer = socket_.send(Bytes(output_).subspan(sent_));
        sent_ += transfer.size;
        error_ = transfer.error;
    }
    watch_.change(finished() ? os::readable : os::writable);
}

/// Before TLS, the frame may also be a ClientHello.
std::optional<FrameExchange::Outcome> FrameExchange::receive() {
    for (;;) {
        const std::size_t have = input_.size();
        const bool hello = stage_ == Stage::before_tls && tls::begins_hello(input_);
        const auto size = hello ? tls::hello_size(input_) : mpa::frame_size(expected_, input_);
        if (!size) return Outcome::malformed;
        if (*size == have) return Outcome::frame;
        input_.resize(*size);
        const os::Transfer transfer = socket_.receive(MutableBytes(input_).subspan(have));
        input_.resize(have + transfer.size);
        error_ = transfer.error;
        if (transfer.ended) return Outcome::closed;
        if (transfer.size == 0) return std::nullopt;
    }
}

} // namespace dapple
