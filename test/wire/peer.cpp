#include "test/wire/peer.hpp"

#include <fmt/format.h>
#include <netinet/tcp.h>
#include <poll.h>

namespace dapple::test {
namespace {

constexpr std::size_t marker_interval = 512;

bool is_ready(const os::Socket& socket, short events, Duration time) {
    pollfd source{socket.get(), events};
    const Time deadline = Clock::now() + time;
    for (;;) {
        const timespec left = os::to_timespec(deadline - Clock::now());
        const int count = ppoll(&source, 1, &left, nullptr);
        if (count >= 0 || errno != EINTR) return count > 0;
    }
}

os::Address address_of(std::uint16_t port) {
    return os::Address::from(loopback(port).with_port().address()).value();
}

os::Socket connect_to(std::uint16_t port) {
    os::Socket socket(AF_INET);
    check(socket.connect(address_of(port)) == 0 && is_ready(socket, POLLOUT, patience() * 1us),
          "a TCP connection");
    return socket;
}

bool has_flag(Bytes frame, unsigned flag) {
    return (static_cast<unsigned>(frame[16]) & flag) != 0;
}

} // namespace

Data Message::ulpdu() const {
    Data bytes(header.size());
    ddp::encode(header, bytes.data());
    return std::move(bytes) + payload;
}

Data Message::fpdu(bool crc) const {
    const std::size_t size = header.size() + payload.size();
    Data bytes = Data(fpdu::length_size) + ulpdu();
    bytes.resize(fpdu::size_for(size));
    fpdu::Framer(crc, false).seal(bytes.data(), size);
    return bytes;
}

Message Message::unfinished() const {
    Message message = *this;
    message.header.set_last(false);
    return message;
}

Message tagged(Opcode opcode, std::uint32_t stag, std::uint64_t offset, Bytes payload) {
    Message message{Header::make_tagged(opcode, stag, offset), Data() + payload};
    message.header.set_last(true);
    return message;
}

Message untagged(Opcode opcode, Queue queue, std::uint32_t msn, Bytes payload) {
    Message message{Header::make_untagged(opcode, queue, msn), Data() + payload};
    message.header.set_last(true);
    return message;
}

Message send_message(std::uint32_t msn, Bytes payload, std::uint32_t offset) {
    Message message = untagged(Opcode::send, Queue::send, msn, payload);
    message.header.offset = offset;
    return message;
}

Message write_message(std::uint32_t stag, std::uint64_t offset, Bytes payload) {
    return tagged(Opcode::write, stag, offset, payload);
}

Message read_request(std::uint32_t msn, std::uint32_t stag, std::uint64_t offset,
                     std::uint32_t size) {
    const rdmap::ReadRequest request{0x51, 0x1000, size, stag, offset};
    return untagged(Opcode::read_request, Queue::request, msn, request.encode().bytes());
}

Message fetch_add(std::uint32_t msn, std::uint32_t stag, std::uint64_t offset,
                  std::uint64_t addend) {
    const rdmap::AtomicRequest request{rdmap::AtomicRequest::fetch_add, msn, stag, offset, addend};
    return untagged(Opcode::atomic_request, Queue::request, msn, request.encode().bytes());
}

Message control_message(const Control& control, Bytes payload) {
    return write_message(Control::stag, control.offset(), payload);
}

Message marked_rtr(const Control& hello) {
    return read_request(1, Control::stag, hello.offset(), 0);
}

void check_equal(const Header& actual, const Header& expected, const char* text, Where where) {
    check_equal(Message{actual}.ulpdu(), Message{expected}.ulpdu(), text, where);
    check(actual == expected, text, where);
}

Data request_frame(std::string_view digits) {
    return text("MPA ID Req Frame") + hex(digits);
}

Data reply_frame(std::string_view digits) {
    return text("MPA ID Rep Frame") + hex(digits);
}

Peer::Peer(os::Socket its_socket) : socket(std::move(its_socket)) {
    socket.set_option(IPPROTO_TCP, TCP_NODELAY, 1);
}

Peer::Peer(const Server& host) : Peer(connect_to(host.port)) {}

Data Peer::call(const Server& host, const Endpoint& endpoint, std::string_view request) {
    const Data frame = request_frame(request);
    write(frame);
    OK(endpoint.accept(host.next_request()));
    Data reply = read_frame();
    crc = has_flag(frame, 0x40) || has_flag(reply, 0x40);
    markers = has_flag(frame, 0x80);
    return reply;
}

Peer Peer::established(const Server& host, const Endpoint& endpoint, std::string_view request) {
    Peer peer(host);
    peer.call(host, endpoint, request);
    peer.send(write_message(0, 0));
    check(endpoint.next_connection_event() == DAT_CONNECTION_EVENT_ESTABLISHED, "ESTABLISHED");
    return peer;
}

void Peer::write(Bytes bytes) {
    check(push(bytes, patience() * 1us) == bytes.size(), "Dapple to take the bytes");
}

std::size_t Peer::push(Bytes bytes, Duration stall) {
    std::size_t sent = 0;
    while (sent < bytes.size()) {
        const os::Transfer transfer = socket.send(bytes.subspan(sent));
        sent += transfer.size;
        if (transfer.ended || (transfer.size == 0 && !is_ready(socket, POLLOUT, stall))) break;
    }
    return sent;
}

void Peer::reset() {
    socket.set_option(SOL_SOCKET, SO_LINGER, linger{.l_onoff = 1, .l_linger = 0});
    socket = {};
}

bool Peer::absorb(Duration time) {
    if (ended_ || !is_ready(socket, POLLIN, time)) return false;
    if (unread().empty()) input_.resize(taken_ = 0);
    std::array<std::byte, 64 * kib> space;
    const os::Transfer transfer = socket.receive(space);
    input_.insert(input_.end(), space.begin(), space.begin() + transfer.size);
    ended_ = transfer.ended;
    return transfer.size > 0;
}

Bytes Peer::read(std::size_t size) {
    while (unread().size() < size) check(absorb(patience() * 1us), "more bytes from Dapple");
    return Bytes(input_).subspan(std::exchange(taken_, taken_ + size), size);
}

Data Peer::read_frame() {
    Data frame = Data() + read(mpa::frame_header_size);
    const auto length = wire::Reader(&frame[18]).get<std::uint16_t>();
    return std::move(frame) + read(length);
}

bool Peer::has_message() const {
    return !markers && fpdu::parse(unread(), false).state == fpdu::Front::State::whole;
}

Message Peer::next() {
    Data covered; // by the CRC
    Data bare;    // without markers
    const std::size_t start = position_;
    const std::size_t length_field = start % marker_interval == 0 ? start + 4 : start;
    const auto take = [&](std::size_t size) {
        const Bytes bytes = read(size);
        covered += bytes;
        position_ += size;
        return bytes;
    };
    // It stops behind a marker that follows the last byte, since that one precedes the CRC.
    const auto take_up_to = [&](std::size_t size) {
        for (;;) {
            if (markers && position_ % marker_interval == 0) {
                const std::size_t pointer = position_ == start ? 0 : position_ - length_field;
                check(wire::Reader(take(4).data()).get<std::uint32_t>() == pointer,
                      "a marker that points at its FPDU");
            }
            if (bare.size() == size) return;
            const std::size_t run = markers ? marker_interval - position_ % marker_interval : size;
            bare += take(std::min(size - bare.size(), run));
        }
    };
    take_up_to(fpdu::length_size);
    const std::size_t length = wire::Reader(bare.data()).get<std::uint16_t>();
    take_up_to(fpdu::size_for(length) - fpdu::crc_size);
    const std::uint32_t sum = boost::endian::native_to_little(crc ? fpdu::crc32c(covered) : 0);
    check(std::ranges::equal(take(fpdu::crc_size), bytes_of(sum)), "a good CRC");

    const Bytes ulpdu = Bytes(bare).subspan(fpdu::length_size, length);
    const Header header = ddp::decode(ulpdu).value();
    return {header, Data() + ulpdu.subspan(header.size())};
}

Message Peer::terminate() {
    Message message = next();
    while (message.header.opcode() != Opcode::terminate) message = next();
    check(message.header == untagged(Opcode::terminate, Queue::terminate, 1).header,
          "a Terminate to be message 1 of queue 2");
    check(ends(), "the stream to end with the Terminate");
    return message;
}

bool Peer::ends() {
    return unread().empty() && !absorb(patience() * 1us) && ended_;
}

Responder::Responder() {
    socket_.bind(address_of(0));
    socket_.listen();
}

Peer Responder::accept() {
    check(is_ready(socket_, POLLIN, patience() * 1us), "Dapple to connect");
    return Peer(socket_.accept());
}

Peer Responder::answer(const Endpoint& endpoint, Bytes reply) {
    OK(endpoint.connect(loopback(port())));
    Peer peer = accept();
    peer.read_frame();
    peer.write(reply);
    return peer;
}

std::string RingPeer::socket_name(Bytes offer) {
    return fmt::format("dapple-{:02x}", fmt::join(offer.first(secret_size), ""));
}

os::Socket RingPeer::pass(Bytes offer, const os::Descriptor& segment) {
    os::Socket socket(AF_UNIX);
    socket.connect(socket_name(offer));
    socket.send(offer.subspan(secret_size, secret_size), segment);
    return socket;
}

Data RingPeer::propose(Peer& peer, const Server& host, const Endpoint& endpoint) {
    const Control hello{Kind::hello, 1};
    peer.call(host, endpoint, with_read_rtr);
    peer.send(marked_rtr(hello));
    check(peer.next().header == control_message(hello).header, "a hello that chooses the move");
    check(peer.next().header.opcode() == Opcode::read_response, "the answer to the RTR");
    Message offer = peer.next();
    check(offer.header == control_message({Kind::offer}).header, "an offer");
    return std::move(offer.payload);
}

RingPeer::RingPeer(Bytes offer) : socket(pass(offer, segment)) {}

bool RingPeer::send(const Message& message) {
    PlainOutbound outbound(message.header, message.payload);
    bool written = true;
    do {
        written = writer.write(outbound);
    } while (written && !outbound.finished());
    ring_doorbell();
    return written;
}

Fault RingPeer::fault() {
    for (;; reader.pop()) {
        check(eventually([&] { return reader.has_record(); }), "a record from Dapple");
        const auto [header, payload, offered] = reader.front().value();
        if (header.opcode() == Opcode::terminate) return rdmap::Terminate::decode(payload).fault;
    }
}

} // namespace dapple::test
