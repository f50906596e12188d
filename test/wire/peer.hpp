// The other end of the wire: a peer that sends what it is told to, right or wrong, and only over
// loopback. It uses Dapple's codec, which test/unit holds to the standards' vectors.
#pragma once

#include "providers/socket/codec/control.hpp"
#include "providers/socket/codec/fpdu.hpp"
#include "providers/socket/codec/mpa.hpp"
#include "providers/socket/shm/ring.hpp"
#include "test/wire/server.hpp"
#include "udapl/os/shared_memory.hpp"
#include "udapl/os/socket.hpp"

namespace dapple::test {

using ddp::Header;
using ddp::Opcode;
using ddp::Queue;
using rdmap::Fault;
using Kind = Control::Kind;

/// A DDP segment.
struct Message {
    Data ulpdu() const;
    Data fpdu(bool crc = true) const;
    /// The same, as a segment that others follow.
    Message unfinished() const;

    Header header;
    Data payload;
};

Message tagged(Opcode opcode, std::uint32_t stag, std::uint64_t offset, Bytes payload = {});
Message untagged(Opcode opcode, ddp::Queue queue, std::uint32_t msn, Bytes payload = {});
Message send_message(std::uint32_t msn, Bytes payload = {}, std::uint32_t offset = 0);
Message write_message(std::uint32_t stag, std::uint64_t offset, Bytes payload = {});
Message read_request(std::uint32_t msn, std::uint32_t stag, std::uint64_t offset,
                     std::uint32_t size);
Message fetch_add(std::uint32_t msn, std::uint32_t stag, std::uint64_t offset,
                  std::uint64_t addend);
Message control_message(const Control& control, Bytes payload = {});
/// The Read RTR that carries a Dapple initiator's `hello`.
Message marked_rtr(const Control& hello);

/// For CHECK_EQ.
void check_equal(const Header& actual, const Header& expected, const char* text, Where where);

/// Start-up frames, from the digits of what follows the key.
Data request_frame(std::string_view digits);
Data reply_frame(std::string_view digits);

constexpr std::string_view revision_1 = "40 01 0000";
constexpr std::string_view with_read_rtr = "50 02 0004 8004 4004";

class Peer {
public:
    explicit Peer(os::Socket socket);
    explicit Peer(const Server& host);

    /// Has `endpoint` accept `request`, and returns the Reply.
    Data call(const Server& host, const Endpoint& endpoint, std::string_view request);
    /// Connects as the plainest standard peer does, up to ESTABLISHED.
    static Peer established(const Server& host, const Endpoint& endpoint,
                            std::string_view request = revision_1);

    void write(Bytes bytes);
    void send(const Message& message) { write(message.fpdu(crc)); }
    /// Writes `bytes` until none has been taken for `stall`, and returns how many were.
    std::size_t push(Bytes bytes, Duration stall);
    void send_fin() { socket.shut_down(SHUT_WR); }
    void reset();

    Data read_frame();
    /// Checks the CRC and any markers.
    Message next();
    /// The Terminate that follows any other messages. The stream must end with it.
    Message terminate();
    Fault fault() { return rdmap::Terminate::decode(terminate().payload).fault; }

    /// Takes in what arrives within `time`, and says whether anything did.
    bool absorb(Duration time);
    bool has_message() const;
    bool has_ended() const { return ended_; }
    void discard() { taken_ = input_.size(); }
    /// Whether the stream ends with nothing more in it.
    bool ends();
    /// A short wait: it may miss a fault, but never invents one.
    bool stays_silent() { return unread().empty() && !absorb(50ms) && !ended_; }

    os::Socket socket;
    bool crc = true;
    bool markers = false; ///< in what it receives

private:
    Bytes unread() const { return Bytes(input_).subspan(taken_); }
    Bytes read(std::size_t size);

    Data input_;
    std::size_t taken_ = 0;
    std::size_t position_ = 0; // from the first FPDU on
    bool ended_ = false;
};

/// Where Dapple's initiator finds a `Peer`.
class Responder {
public:
    Responder();

    std::uint16_t port() const { return socket_.local_address().port(); }
    Peer accept();
    /// Has `endpoint` connect, and answers its Request with `reply`.
    Peer answer(const Endpoint& endpoint, Bytes reply);

private:
    os::Socket socket_{AF_INET};
};

/// The initiator's end of a move to shared memory.
struct RingPeer : Pinned {
    /// The start of an offer: the socket's name, then the token.
    static constexpr std::size_t secret_size = 16;
    static std::string socket_name(Bytes offer);
    /// Connects to the socket that `offer` names, and passes `segment` with the offer's token.
    static os::Socket pass(Bytes offer, const os::Descriptor& segment);
    /// Proposes the move, and returns the offer.
    static Data propose(Peer& peer, const Server& host, const Endpoint& endpoint);

    explicit RingPeer(Bytes offer);

    shm::Ring& outward() { return layout.rings[0]; }
    shm::Ring& inward() { return layout.rings[1]; }
    /// False if the ring has no room for all of it.
    bool send(const Message& message);
    void ring_doorbell() { socket.send(bytes_of(std::byte{})); }
    /// The fault of the Terminate that follows any other messages.
    Fault fault();

    os::Descriptor segment = os::SharedMemory::create_segment(sizeof(shm::Layout));
    os::SharedMemory memory{segment, sizeof(shm::Layout)};
    shm::Layout& layout = *reinterpret_cast<shm::Layout*>(memory.data());
    shm::RingWriter writer{layout.rings[0], layout.bulk[0]};
    shm::RingReader reader{layout.rings[1], layout.bulk[1]};
    os::Socket socket;
};

} // namespace dapple::test
