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
        const bool surely_not_siw = terms.rtr == Terms::Rtr::read || (!initiator && request.crc);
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

FrameExchange::FrameExchange(Strand& strand, TcpSocket& socket, std::vector<std::byte> output,
                             mpa::FrameType expected, std::function<void(Outcome)> done)
    : socket_(socket),
      output_(std::move(output)),
      expected_(expected),
      done_(std::move(done)),
      watch_(strand, [this](os::Readiness) { on_ready(); }) {
    input_.reserve(mpa::frame_header_size + mpa::max_private_data);
    watch_.start(socket_.get(), os::readable);
    // Nothing can fail any more, so from here on the program's socket may be touched.
    socket_.claim();
    send();
}

const char* FrameExchange::explain(Outcome outcome) const {
    if (outcome == Outcome::closed) {
        return error_ != 0 ? os::describe(error_)
                           : "the peer closed the connection during start-up";
    }
    if (!socket_.converted()) return "the peer does not speak iWARP";
    if (socket_.came_with_input()) {
        return "a byte was left unread in the socket; read all plain data before converting it";
    }
    return "plain data came in place of an MPA frame; either it was still unread at the "
           "conversion, or the peer has not converted its end";
}

void FrameExchange::send() noexcept {
    if (sent_all() || error_ != 0) return;
    const os::Transfer transfer = socket_.send(Bytes(output_).subspan(sent_));
    sent_ += transfer.size;
    error_ = transfer.error;
    watch_.change(sent_all() ? os::readable : os::writable);
}

void FrameExchange::on_ready() noexcept {
    send();
    std::optional<Outcome> outcome;
    if (error_ != 0) {
        outcome = Outcome::closed;
    } else if (sent_all()) {
        outcome = receive();
    }
    if (!outcome) return;
    watch_.stop();
    std::exchange(done_, nullptr)(*outcome);
}

std::optional<FrameExchange::Outcome> FrameExchange::receive() noexcept {
    for (;;) {
        const std::size_t have = input_.size();
        const auto size = mpa::frame_size(expected_, input_);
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
