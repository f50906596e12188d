// The fixture for peers that break the rules. Each test runs under resource limits, beside a
// well-behaved client of the same adapter and listener, and ends with as many descriptors as it
// began with.
#pragma once

#include "test/wire/peer.hpp"

#include <malloc.h>
#include <sys/resource.h>

extern "C" [[gnu::weak]] std::size_t __sanitizer_get_current_allocated_bytes();

namespace dapple::test {

constexpr rlim_t descriptor_limit = 512;
constexpr rlim_t data_limit = 256 * mib;
/// What a loaded machine may add to a time limit.
constexpr Duration slack = 7s;

inline const bool sanitized = __sanitizer_get_current_allocated_bytes != nullptr;

inline std::ptrdiff_t heap_in_use() {
    const auto heap = mallinfo2();
    return static_cast<std::ptrdiff_t>(sanitized ? __sanitizer_get_current_allocated_bytes()
                                                 : heap.uordblks + heap.hblkhd);
}

/// Two of Dapple's own endpoints, joined through the host's listener.
class Client {
public:
    explicit Client(const Server& host) : memory_(host, 8 * kib), near_(host), far_(host) {
        OK(near_.connect(loopback(host.port)));
        OK(far_.accept(host.next_request()));
        check(near_.next_connection_event() == established &&
                  far_.next_connection_event() == established,
              "a well-behaved client to connect");
    }

    void exchange() {
        const Data content = noise(4 * kib, ++round_);
        memory_.store(content);
        OK(far_.post_recv(memory_.slice(content.size(), content.size())));
        OK(near_.post_send(memory_.slice(0, content.size())));
        check(near_.next_request().status == DAT_DTO_SUCCESS &&
                  far_.next_receive().status == DAT_DTO_SUCCESS &&
                  memory_.first(2 * content.size()) == content + content,
              "a well-behaved client to carry on");
    }

private:
    ScopedBuffer memory_;
    ScopedEndpoint near_;
    ScopedEndpoint far_;
    unsigned round_ = 0;
};

struct Limited {
    Limited() {
        set_limit(RLIMIT_NOFILE, descriptor_limit);
        if (!sanitized) set_limit(RLIMIT_DATA, data_limit); // a sanitizer's shadow counts as data
    }
};

struct Hostile : Limited {
    void finish() {
        CHECK(eventually([&] { return extra_descriptors() == 0; }));
        expect_service();
        CHECK(memory.guards_intact());
    }

    /// The client that was there before carries on, and a new one gets in.
    void expect_service() {
        client.exchange();
        Client(host).exchange();
    }

    int extra_descriptors() const { return count_descriptors() - descriptors_at_start; }

    void expect_heap_within(std::size_t bound) {
        const std::ptrdiff_t growth = heap_in_use() - heap_at_start;
        print_figure("the heap grew by {} bytes", growth);
        CHECK(growth <= static_cast<std::ptrdiff_t>(bound));
    }

    /// On a connection of its own, which has one receive of 16 bytes.
    void expect_refused(const char* what, Bytes bytes, Fault fault) {
        in_case(what);
        const ScopedBuffer inbox(host, 16);
        const ScopedEndpoint endpoint(host);
        Peer peer = Peer::established(host, endpoint);
        OK(endpoint.post_recv(inbox));
        peer.write(Data() + bytes + write_message(memory.rmr_context, 0, text("too late")).fpdu());
        CHECK_EQ(peer.fault(), fault);
        CHECK_EQ(endpoint.next_connection_event(), broken);
        CHECK(endpoint.next_receive().status != DAT_DTO_SUCCESS);
        CHECK(inbox.guards_intact());
        CHECK(memory.untouched());
        client.exchange();
    }

    void expect_refused(const char* what, const Message& message, Fault fault) {
        expect_refused(what, message.fpdu(), fault);
    }

    std::unique_ptr<RingPeer> move_to_ring(const Endpoint& endpoint) {
        Peer peer(host);
        auto ring = std::make_unique<RingPeer>(RingPeer::propose(peer, host, endpoint));
        peer.send(control_message({Kind::ready}));
        check(endpoint.next_connection_event() == established && endpoint.path() == "shm",
              "a move");
        return ring;
    }

    Server host{"shm"};
    ScopedBuffer memory{host, mib};
    Client client{host};
    int descriptors_at_start = count_descriptors();
    std::ptrdiff_t heap_at_start = heap_in_use();
};

} // namespace dapple::test
