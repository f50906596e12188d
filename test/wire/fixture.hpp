// The fixture for peers that break the rules. Each test runs under resource limits, beside a
// well-behaved client of the same adapter and listener, and ends with as many descriptors as it
// began with.
#pragma once

#include "test/wire/peer.hpp"

#include <dirent.h>
#include <gtest/gtest.h>
#include <malloc.h>
#include <sys/resource.h>

extern "C" [[gnu::weak]] std::size_t __sanitizer_get_current_allocated_bytes();

namespace dapple::rig {

constexpr rlim_t descriptor_limit = 512;
constexpr rlim_t data_limit = 256 * mebibyte;
/// What a loaded machine may add to a time limit.
constexpr Duration slack = 7s;

inline const bool sanitized = __sanitizer_get_current_allocated_bytes != nullptr;

inline std::ptrdiff_t heap_in_use() {
    const auto heap = mallinfo2();
    return static_cast<std::ptrdiff_t>(sanitized ? __sanitizer_get_current_allocated_bytes()
                                                 : heap.uordblks + heap.hblkhd);
}

inline int open_descriptors() {
    const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir("/proc/self/fd"), closedir);
    insist(folder != nullptr, "a descriptor to be left");
    int count = 0;
    while (readdir(folder.get())) ++count;
    return count;
}

inline rlim_t set_limit(int resource, rlim_t wanted) {
    rlimit limit{};
    getrlimit(resource, &limit);
    limit.rlim_cur = std::min(wanted, limit.rlim_max);
    insist(setrlimit(resource, &limit) == 0, "the limit to be set");
    return limit.rlim_cur;
}

/// Two of Dapple's own endpoints, joined through the host's listener.
class Client {
public:
    explicit Client(const Host& host) : memory_(host, 8 * kibibyte), near_(host), far_(host) {
        near_.connect(host.port);
        far_.accept(host.next_request());
        insist(near_.next_change() == established && far_.next_change() == established,
               "a well-behaved client to connect");
    }

    void exchange() {
        const Data content = noise(4 * kibibyte, ++round_);
        memory_.fill(content);
        far_.post_receive(memory_.part(content.size(), content.size()));
        near_.post_send(memory_.part(0, content.size()));
        insist(near_.next_request().status == DAT_DTO_SUCCESS &&
                   far_.next_receive().status == DAT_DTO_SUCCESS &&
                   memory_.first(2 * content.size()) == content + content,
               "a well-behaved client to carry on");
    }

private:
    Memory memory_;
    Endpoint near_;
    Endpoint far_;
    unsigned round_ = 0;
};

struct Hostile : testing::Test {
    static void SetUpTestSuite() {
        set_limit(RLIMIT_NOFILE, descriptor_limit);
        if (!sanitized) set_limit(RLIMIT_DATA, data_limit); // a sanitizer's shadow counts as data
    }

    void TearDown() override {
        EXPECT_TRUE(eventually([&] { return extra_descriptors() == 0; })) << extra_descriptors();
        expect_service();
        EXPECT_TRUE(memory.guards_intact());
    }

    /// The client that was there before carries on, and a new one gets in.
    void expect_service() {
        client.exchange();
        Client(host).exchange();
    }

    int extra_descriptors() const { return open_descriptors() - descriptors_at_start; }

    void expect_heap_within(std::size_t bound) {
        const std::ptrdiff_t growth = heap_in_use() - heap_at_start;
        RecordProperty("heap_growth", std::to_string(growth));
        EXPECT_LE(growth, static_cast<std::ptrdiff_t>(bound));
    }

    /// On a connection of its own, which has one receive of 16 bytes.
    void expect_refused(const char* what, Bytes bytes, Fault fault) {
        SCOPED_TRACE(what);
        const Memory inbox(host, 16);
        const Endpoint endpoint(host);
        Peer peer = Peer::established(host, endpoint);
        endpoint.post_receive(inbox.all());
        peer.write(Data() + bytes + write_message(memory.key, 0, text("too late")).fpdu());
        EXPECT_EQ(peer.fault(), fault);
        EXPECT_EQ(endpoint.next_change(), broken);
        EXPECT_NE(endpoint.next_receive().status, DAT_DTO_SUCCESS);
        EXPECT_TRUE(inbox.guards_intact());
        EXPECT_TRUE(memory.untouched());
        client.exchange();
    }

    void expect_refused(const char* what, const Message& message, Fault fault) {
        expect_refused(what, message.fpdu(), fault);
    }

    std::unique_ptr<RingPeer> move_to_ring(const Endpoint& endpoint) {
        Peer peer(host);
        auto ring = std::make_unique<RingPeer>(RingPeer::propose(peer, host, endpoint));
        peer.send(control_message({Kind::ready}));
        insist(endpoint.next_change() == established && endpoint.path() == "shm", "a move");
        return ring;
    }

    Host host{"shm"};
    Memory memory{host, mebibyte};
    Client client{host};
    int descriptors_at_start = open_descriptors();
    std::ptrdiff_t heap_at_start = heap_in_use();
};

} // namespace dapple::rig
