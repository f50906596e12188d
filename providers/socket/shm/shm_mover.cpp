// The responder listens on a Unix socket with a random abstract name, which only its own network
// namespace can reach. The initiator connects, and sends the offer's token and a new segment.
#include "providers/socket/shm/shm_mover.hpp"

#include "providers/socket/iwarp/stream.hpp"
#include "providers/socket/shm/shm_link.hpp"
#include "udapl/os/facilities.hpp"
#include "udapl/os/network.hpp"
#include "udapl/os/random.hpp"

#include <fmt/format.h>
#include <unistd.h>
#include <stdexcept>

namespace dapple::shm {
namespace {

using Secret = std::array<std::byte, 16>;

/// The start of an offer. The responder's view of the TCP connection follows, as text.
struct Offer {
    Secret name;
    Secret token; // the name shows in /proc/net/unix, but this travels only over the connection
};

std::string socket_name(const Offer& offer) {
    std::string name = "dapple-";
    for (const std::byte byte : offer.name)
        name += fmt::format("{:02x}", std::to_integer<int>(byte));
    return name;
}

std::string view_of(const os::Address& responder, const os::Address& initiator) {
    return fmt::format("{} {}", responder, initiator);
}

void insist(bool condition, const char* otherwise) {
    if (!condition) throw std::runtime_error(otherwise);
}

bool is_own_user(const os::Socket& socket) {
    const os::Credentials peer = socket.peer_credentials();
    return peer.uid == geteuid() && peer.gid == getegid() && peer.pid != 0;
}

void reserve_rings(const os::SharedMemory& memory) {
    insist(os::SharedMemory::reserve({memory.data(), offsetof(Layout, unused)}),
           "there is no memory for a shared segment");
}

/// What the initiator sends. With a descriptor, it is the token alone.
struct Handover {
    Secret token;
    int segment_number;
};

os::SharedMemory give_segment(os::Socket& socket, const Secret& token) {
    if (os::has(os::Facility::sealed_files)) {
        const os::Descriptor segment = os::SharedMemory::create_segment(sizeof(Layout));
        os::SharedMemory memory(segment, sizeof(Layout));
        reserve_rings(memory);
        insist(socket.send(token, segment).size == token.size(), "the segment cannot be passed");
        return memory;
    }
    insist(os::has(os::Facility::system_v_memory),
           "the kernel or a filter refuses both memfd_create and shmget");
    auto memory = os::SharedMemory::create_numbered(sizeof(Layout));
    reserve_rings(memory);
    const Handover handover{token, memory.number()};
    insist(socket.send(bytes_of(handover)).size == sizeof handover, "the segment cannot be passed");
    return memory;
}

/// Nothing while the initiator has yet to send.
std::optional<os::SharedMemory> receive_segment(os::Socket& socket, const Secret& token) {
    Handover handover{};
    os::Descriptor segment;
    const os::Transfer transfer = socket.receive(mutable_bytes_of(handover), segment);
    if (transfer.size == 0 && !transfer.ended) return std::nullopt;
    insist(handover.token == token && (segment || transfer.size == sizeof handover),
           "the peer passed no shared segment");
    auto memory = segment
                      ? os::SharedMemory(segment, sizeof(Layout))
                      : os::SharedMemory::attach_numbered(handover.segment_number, sizeof(Layout),
                                                          socket.peer_credentials().pid);
    reserve_rings(memory);
    return memory;
}

class ShmMove final : public Move, public Disposable {
public:
    ShmMove(Services& services, const os::Landmark& landmark, ChannelUser& user,
            MoveObserver& observer, ShmLink::Side side, const Offer& offer)
        : services_(services),
          landmark_(landmark),
          user_(user),
          observer_(observer),
          side_(side),
          token_(offer.token),
          socket_(AF_UNIX),
          watch_(services.strand, [this](os::Readiness) { on_ready(); }) {
        if (side == ShmLink::responder) {
            socket_.bind(socket_name(offer));
            socket_.listen();
            watch_.start(socket_.get(), os::readable);
            return;
        }
        try {
            socket_.connect(socket_name(offer));
        } catch (const Error& error) {
            insist(error.system_error() != ECONNREFUSED,
                   "the peer is in another network namespace");
            throw;
        }
        insist(is_own_user(socket_), "the peer is another user's, or in another container");
        memory_ = give_segment(socket_, token_);
        watch_.start(socket_.get(), os::writable); // at once, from a fresh stack
    }

    void commit(const Route& route, Bytes private_data) noexcept override {
        Held<Stream> stream;
        try {
            auto link =
                std::make_unique<ShmLink>(user_.strand(), user_.queues().lenders(), landmark_,
                                          std::move(socket_), std::move(memory_), side_);
            stream = Stream::make(services_, user_, std::move(link),
                                  {Path::shm, route.local, route.remote}, wanted_ord(user_));
        } catch (const std::exception& error) {
            log::error("connection to {}: {}", route.remote, error.what());
            return user_.ended(Ending::failed);
        }
        stream->resume();
        user_.moved(std::move(stream));
        user_.established(private_data);
    }

    void release() noexcept override {
        watch_.stop();
        socket_ = {};
        delete_later();
    }

private:
    void on_ready() noexcept {
        bool ready = true;
        try {
            if (side_ == ShmLink::responder && !take_segment()) return;
        } catch (const std::exception& error) {
            log::info("no shared segment: {}", error.what());
            ready = false;
        }
        watch_.stop();
        observer_.move_settled(ready);
    }

    /// False while the initiator has yet to connect or to send.
    bool take_segment() {
        if (!accepted_) {
            os::Socket caller = socket_.accept();
            if (!caller) return false;
            insist(is_own_user(caller), "the peer is another user's, or in another container");
            watch_.start(caller.get(), os::readable);
            socket_ = std::move(caller);
            accepted_ = true;
        }
        auto memory = receive_segment(socket_, token_);
        if (memory) memory_ = std::move(*memory);
        return memory.has_value();
    }

    Services& services_;
    const os::Landmark& landmark_;
    ChannelUser& user_;
    MoveObserver& observer_;
    ShmLink::Side side_;
    Secret token_;
    os::Socket socket_;
    bool accepted_ = false;
    os::SharedMemory memory_;
    Watch watch_;
};

} // namespace

bool ShmMover::suits(const Route& route, bool) const {
    if (route.within_host()) return true;
    const auto is_peer = [&](const os::Address& own) { return own.same_host(route.remote); };
    try {
        insist(std::ranges::any_of(os::local_addresses(), is_peer),
               "the peer is on another host or in another network namespace");
        return true;
    } catch (const std::exception& error) {
        note_miss(route.remote, Path::shm, error.what());
        return false;
    }
}

Held<Move> ShmMover::offer(ChannelUser& user, MoveObserver& observer, const Route& route,
                           std::vector<std::byte>& offer) {
    const auto secrets = os::random<Offer>();
    const std::string view = view_of(route.local, route.remote);
    for (const Bytes part : {bytes_of(secrets), std::as_bytes(std::span(view))}) {
        offer.insert(offer.end(), part.begin(), part.end());
    }
    return Held<Move>(
        new ShmMove(services_, landmark_, user, observer, ShmLink::responder, secrets));
}

Held<Move> ShmMover::accept_offer(ChannelUser& user, MoveObserver& observer, const Route& route,
                                  Bytes offer) {
    Offer secrets{};
    insist(offer.size() >= sizeof secrets, "the offer of shared memory is malformed");
    std::memcpy(&secrets, offer.data(), sizeof secrets);
    // Within one namespace, equal views mean that each socket is the other's peer.
    const std::string view = view_of(route.remote, route.local);
    insist(std::ranges::equal(offer.subspan(sizeof secrets), std::as_bytes(std::span(view))),
           "a relay or an address translation lies between the two ends");
    return Held<Move>(
        new ShmMove(services_, landmark_, user, observer, ShmLink::initiator, secrets));
}

} // namespace dapple::shm
