// Peers that break the rules. Each test runs under resource limits, beside a well-behaved client of
// the same adapter and listener, and ends with as many descriptors as it began with.
#include "test/hostile/peer.hpp"

#include <dirent.h>
#include <gtest/gtest.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

extern "C" [[gnu::weak]] std::size_t __sanitizer_get_current_allocated_bytes();

namespace dapple::rig {
namespace {

using ddp::Queue;
using Kind = Note::Kind;

constexpr rlim_t descriptor_limit = 512;
constexpr rlim_t data_limit = 256 * mebibyte;
/// `peer_timeout` and `linger`, in the tests that wait for them.
constexpr Duration short_time_limit = 2s;
/// What a loaded machine may add to a time limit.
constexpr Duration slack = 7s;

const bool sanitized = __sanitizer_get_current_allocated_bytes != nullptr;

std::ptrdiff_t heap_in_use() {
    const auto heap = mallinfo2();
    return static_cast<std::ptrdiff_t>(sanitized ? __sanitizer_get_current_allocated_bytes()
                                                 : heap.uordblks + heap.hblkhd);
}

int open_descriptors() {
    const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir("/proc/self/fd"), closedir);
    insist(folder != nullptr, "a descriptor to be left");
    int count = 0;
    while (readdir(folder.get())) ++count;
    return count;
}

rlim_t set_limit(int resource, rlim_t wanted) {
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

/// Connections that say nothing, held by a process whose descriptors do not count against ours.
class SilentCrowd : Pinned {
public:
    SilentCrowd(const Host& host, rlim_t count) {
        std::array<int, 2> line{};
        insist(socketpair(AF_UNIX, SOCK_STREAM, 0, line.data()) == 0, "a socket pair");
        const os::Address address = loopback(host.port);
        process_ = os::check(fork(), "fork");
        char made = 1;
        if (process_ == 0) {
            close(line[0]);
            set_limit(RLIMIT_NOFILE, RLIM_INFINITY);
            for (; count > 0 && made; --count) {
                const int silent = socket(AF_INET, SOCK_STREAM, 0);
                if (connect(silent, address.get(), address.size()) != 0) made = 0;
            }
            ::send(line[1], &made, 1, 0);
            _exit(static_cast<int>(recv(line[1], &made, 1, 0)));
        }
        close(line[1]);
        line_ = os::Descriptor(line[0], "socketpair");
        insist(recv(line_.get(), &made, 1, 0) == 1 && made, "every silent connection to be made");
    }
    ~SilentCrowd() {
        line_ = {};
        waitpid(process_, nullptr, 0);
    }

private:
    pid_t process_;
    os::Descriptor line_;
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
        peer.send(note_message({Kind::ready}));
        insist(endpoint.next_change() == established && endpoint.path() == "shm", "a move");
        return ring;
    }

    Host host{"shm"};
    Memory memory{host, mebibyte};
    Client client{host};
    int descriptors_at_start = open_descriptors();
    std::ptrdiff_t heap_at_start = heap_in_use();
};

struct ShortTimeLimits {
    Variable peer_timeout{"DAPPLE_PEER_TIMEOUT", "2"};
    Variable linger{"DAPPLE_LINGER", "2"};
};

struct HostileAndSlow : ShortTimeLimits, Hostile {
    void expect_time_limit_met() const {
        EXPECT_GE(Clock::now() - start, short_time_limit);
        EXPECT_LE(Clock::now() - start, short_time_limit + slack);
    }

    Time start = Clock::now();
};

TEST_F(Hostile, garbage_for_a_request_is_dropped_without_an_answer_or_an_event) {
    for (const Data& garbage :
         {text("G"), text("GET / HTTP/1.1\r\n\r\n"), noise(4096), reply_frame(revision_1),
          request_frame("40 00 0000"), request_frame("40 03 0000"), request_frame("40 01 0201"),
          request_frame("50 02 0003 000000")}) {
        Peer peer(host);
        const Time start = Clock::now();
        peer.write(garbage);
        EXPECT_TRUE(peer.ends());
        EXPECT_LE(Clock::now() - start, slack); // and so not by the Request's time limit
        EXPECT_FALSE(host.has_request());
    }
}

TEST_F(Hostile, garbage_for_a_reply_fails_the_attempt) {
    Responder responder;
    for (const Data& garbage : {text("HTTP/1.1 400"), request_frame(revision_1),
                                reply_frame("40 03 0000"), reply_frame("40 01 ffff")}) {
        const Endpoint endpoint(host);
        const Peer peer = responder.answer(endpoint, garbage);
        EXPECT_EQ(endpoint.next_change(), DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
    }
}

TEST_F(Hostile, garbage_in_the_stream_gets_its_terminate_code) {
    const auto with_control = [](Message message, std::uint8_t ddp, std::uint8_t rdmap) {
        message.header.ddp_control = ddp;
        message.header.rdmap_control = rdmap;
        return message;
    };
    const Message send = send_message(1, text("data"));
    const Message write = write_message(memory.key, 0, text("data"));
    Data flipped = write.fpdu();
    flipped[17] ^= std::byte{1};
    Data stub = hex("0002 4143 00000000");
    fpdu::Framer(true, false).seal(stub.data(), 2);
    Message strange_atomic = fetch_add(1, memory.key, 0, 1);
    strange_atomic.payload[3] = std::byte{1};

    expect_refused("noise", noise(70'000), Fault::crc);
    expect_refused("a flipped bit", flipped, Fault::crc);
    expect_refused("half a header", stub, Fault::ddp_catastrophe);
    expect_refused("tagged DDP 2", with_control(write, 0xC2, 0x40), Fault::tagged_version);
    expect_refused("untagged DDP 0", with_control(send, 0x40, 0x43), Fault::untagged_version);
    expect_refused("RDMAP 2", with_control(send, 0x41, 0x83), Fault::rdmap_version);
    expect_refused("opcode 15", with_control(send, 0x41, 0x4F), Fault::unexpected_opcode);
    expect_refused("a tagged Send", with_control(write, 0xC1, 0x43), Fault::unexpected_opcode);
    expect_refused("queue 4", untagged(Opcode::send, Queue{4}, 1), Fault::invalid_queue);
    expect_refused("a Send on queue 1", untagged(Opcode::send, Queue::request, 1),
                   Fault::unexpected_opcode);
    expect_refused("MSN 2 first", send_message(2), Fault::invalid_msn);
    expect_refused("a gap", send_message(1, text("data"), 4), Fault::invalid_offset);
    expect_refused("a long Send", send_message(1, noise(17)), Fault::too_long);
    expect_refused("a short Read Request",
                   untagged(Opcode::read_request, Queue::request, 1, noise(27)),
                   Fault::stream_catastrophe);
    expect_refused("long immediate data", untagged(Opcode::immediate, Queue::send, 1, noise(9)),
                   Fault::too_long);
    expect_refused("an answer to no Read", tagged(Opcode::read_response, memory.key, 0, noise(4)),
                   Fault::tagged_invalid_stag);
    expect_refused("an answer to no atomic",
                   untagged(Opcode::atomic_response, Queue::atomic_response, 1, noise(12)),
                   Fault::no_buffer);
    expect_refused("an unknown atomic", strange_atomic, Fault::unexpected_opcode);
    expect_refused("a misaligned atomic", fetch_add(1, memory.key, 4, 1),
                   Fault::stream_catastrophe);
}

TEST_F(Hostile, a_terminate_quotes_the_offender) {
    const Endpoint endpoint(host);
    Peer peer = Peer::established(host, endpoint);
    const Message read = read_request(1, memory.key, mebibyte, 1);
    peer.send(read);
    EXPECT_EQ(peer.terminate().payload, hex("0101 e000 002e") + read.ulpdu());
}

TEST_F(Hostile, a_wrong_answer_to_a_read_is_not_placed) {
    const std::pair<Message, Fault> answers[] = {
        {tagged(Opcode::read_response, memory.key, 0, noise(8)), Fault::tagged_invalid_stag},
        {tagged(Opcode::read_response, 1, 0, noise(9)), Fault::tagged_bounds},
        {tagged(Opcode::read_response, 1, 0, noise(7)), Fault::tagged_bounds},
        {tagged(Opcode::read_response, 1, ~0ULL, noise(8)), Fault::tagged_bounds}};
    for (const auto& [answer, fault] : answers) {
        const Endpoint endpoint(host);
        Peer peer = Peer::established(host, endpoint);
        endpoint.post_read(memory.part(0, 8), 7);
        peer.send(answer);
        EXPECT_EQ(peer.fault(), fault);
        EXPECT_EQ(endpoint.next_request().status, DAT_DTO_ERR_BAD_RESPONSE);
        EXPECT_TRUE(memory.untouched());
    }
}

TEST_F(HostileAndSlow, half_a_handshake_is_dropped_after_peer_timeout) {
    const Data request = request_frame("50 02 0008 8004 4004 00000000");
    std::vector<Peer> peers;
    for (std::size_t size = 0; size < request.size(); ++size) {
        peers.emplace_back(host).write(Bytes(request).first(size));
    }
    expect_service();
    for (Peer& peer : peers) EXPECT_TRUE(peer.ends());
    expect_time_limit_met();
    EXPECT_FALSE(host.has_request());
}

TEST_F(HostileAndSlow, a_missing_rtr_or_verdict_fails_the_accept_after_peer_timeout) {
    const Endpoint without_rtr(host);
    const Endpoint without_verdict(host);
    Peer first(host);
    Peer second(host);
    first.call(host, without_rtr, with_read_rtr);
    RingPeer::propose(second, host, without_verdict);
    expect_service();
    EXPECT_EQ(without_rtr.next_change(), DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR);
    EXPECT_EQ(without_verdict.next_change(), DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR);
    expect_time_limit_met();
}

TEST_F(Hostile, two_thousand_silent_connections_hold_at_most_256_descriptors) {
    constexpr rlim_t count = 2000;
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    if (limit.rlim_max < count + descriptor_limit) GTEST_SKIP() << "needs 2512 descriptors";

    const SilentCrowd crowd(host, count);
    int most = 0;
    const auto held = [&] { return most = std::max(most, extra_descriptors() - 1); }; // its line
    ASSERT_TRUE(eventually([&] { return held() >= 250; }));
    client.exchange();
    // This one stands behind the whole crowd.
    Peer latecomer(host);
    latecomer.write(request_frame(revision_1));
    check(dat_cr_reject(host.next_request(), 0, nullptr));
    latecomer.reset();
    EXPECT_LE(held(), 256);
    expect_heap_within(mebibyte);
    expect_service();
}

TEST_F(Hostile, requests_beyond_the_backlog_are_refused) {
    std::vector<Peer> peers;
    for (int i = 0; i < 100; ++i) peers.emplace_back(host).write(request_frame(with_read_rtr));
    const auto is_refused = [](Peer& peer) { return peer.absorb(0s) || peer.has_ended(); };
    ASSERT_TRUE(eventually([&] {
        std::erase_if(peers, is_refused);
        return peers.size() <= Host::backlog;
    }));
    client.exchange();
    EXPECT_TRUE(eventually([&] { return extra_descriptors() == 2 * Host::backlog; }));
    for (int i = 0; i < Host::backlog; ++i) check(dat_cr_reject(host.next_request(), 0, nullptr));
}

TEST_F(Hostile, more_than_128_reads_are_terminated) {
    const Memory large(host, 64 * mebibyte); // more than the sockets hold
    const Endpoint endpoint(host);
    Peer peer = Peer::established(host, endpoint);
    heap_at_start = heap_in_use();
    for (std::uint32_t msn = 1; msn <= 128; ++msn) {
        peer.send(read_request(msn, large.key, 0, 64 * mebibyte));
    }
    endpoint.post_receive({});
    peer.send(send_message(1));
    EXPECT_EQ(endpoint.next_receive().status, DAT_DTO_SUCCESS);
    expect_heap_within(mebibyte);
    expect_service();

    peer.send(read_request(129, large.key, 0, 1));
    EXPECT_EQ(endpoint.next_change(), broken);
    EXPECT_EQ(peer.fault(), Fault::no_buffer);
}

struct HostileSends : Hostile, testing::WithParamInterface<std::size_t> {};
INSTANTIATE_TEST_SUITE_P(HostileSizes, HostileSends, testing::Values(0, 1000, 60'000));

TEST_P(HostileSends, with_no_receive_are_held_back_and_not_lost) {
    const Endpoint endpoint(host);
    Peer peer = Peer::established(host, endpoint);
    peer.socket.set_option(SOL_SOCKET, SO_SNDBUF, 64 * 1024);
    const Data content = noise(GetParam());
    std::uint32_t count = 0;
    for (std::size_t total = 0;;) {
        Data batch;
        while (batch.size() < 32 * kibibyte) {
            batch = std::move(batch) + send_message(++count, content).fpdu();
        }
        if (peer.push(batch, 300ms) < batch.size()) break;
        ASSERT_LT(total += batch.size(), data_limit) << "nothing holds the peer back";
    }
    expect_heap_within(6 * mebibyte);
    expect_service();

    for (std::uint32_t i = 0; i < std::min(count / 2, 5000U); ++i) {
        endpoint.post_receive(memory.all());
        const Completion receive = endpoint.next_receive();
        ASSERT_EQ(receive.status, DAT_DTO_SUCCESS);
        ASSERT_EQ(memory.first(receive.transfered_length), content);
    }
    peer.reset();
    EXPECT_EQ(endpoint.next_change(), broken);
}

TEST_F(Hostile, endless_sends_through_a_ring_are_held_back) {
    const Endpoint endpoint(host);
    const auto ring = move_to_ring(endpoint);
    const Data content = noise(1000);
    std::uint32_t msn = 1;
    for (Time last = Clock::now(); Clock::now() - last < 300ms; client.exchange()) {
        for (; ring->send(send_message(msn, content)); last = Clock::now()) {
            ASSERT_LT(++msn * content.size(), data_limit) << "nothing holds the peer back";
        }
    }
    expect_heap_within(6 * mebibyte);
    ring->socket = {};
    EXPECT_EQ(endpoint.next_change(), broken);
}

TEST_F(HostileAndSlow, a_peer_that_never_reads_holds_one_buffer_and_only_for_linger) {
    const Endpoint endpoint(host);
    const Peer peer = Peer::established(host, endpoint);
    for (int i = 0; i < Endpoint::depth; ++i) endpoint.post_send(memory.all());
    expect_heap_within(mebibyte);
    expect_service();

    start = Clock::now();
    check(dat_ep_disconnect(endpoint.handle, DAT_CLOSE_ABRUPT_FLAG));
    int flushed = 0;
    for (int i = 0; i < Endpoint::depth; ++i) {
        flushed += endpoint.next_request().status == DAT_DTO_ERR_FLUSHED;
    }
    EXPECT_GT(flushed, Endpoint::depth / 2);
    EXPECT_TRUE(eventually([&] { return extra_descriptors() == 1; })); // the peer's own
    expect_time_limit_met();
}

TEST_F(HostileAndSlow, a_peer_that_talks_on_after_a_terminate_is_cut_off_after_linger) {
    const Endpoint endpoint(host);
    Peer peer = Peer::established(host, endpoint);
    const Data garbage = noise(70'000);
    EXPECT_TRUE(eventually([&] {
        client.exchange();
        return peer.push(garbage, patience) < garbage.size();
    }));
    expect_time_limit_met();
    expect_heap_within(mebibyte);
}

TEST_F(Hostile, a_key_opens_only_what_it_was_issued_for) {
    const auto expect_closed = [&](const char* what, std::uint32_t key, Fault write, Fault read) {
        expect_refused(what, write_message(key, 0, text("data")), write);
        expect_refused(what, read_request(1, key, 0, 4), read);
        expect_refused(what, fetch_add(1, key, 0, 1), read);
    };
    const auto expect_unknown = [&](const char* what, std::uint32_t key) {
        expect_closed(what, key, Fault::tagged_invalid_stag, Fault::source_invalid_stag);
    };
    for (const std::uint32_t guess : {0U, 1U, ~0U, memory.key + 1, memory.key - 1,
                                      memory.key + 0x100, memory.key ^ 0x80000000, Note::stag}) {
        expect_unknown("a guess", guess);
    }
    Memory freed(host, 64);
    freed.revoke();
    expect_unknown("a freed region", freed.key);
    const Memory local(host, 64, DAT_MEM_PRIV_LOCAL_WRITE_FLAG);
    expect_unknown("a local key", local.all().lmr_context);

    const Memory foreign(host, 64, every_right, host.make_zone());
    expect_closed("another zone", foreign.key, Fault::tagged_other_stream,
                  Fault::source_other_stream);
    const Memory windowed(host, 64);
    Endpoint owner(host);
    const Peer owners_peer = Peer::established(host, owner);
    const std::uint32_t rebound = owner.bind(windowed);
    const std::uint32_t window = owner.bind(windowed);
    expect_unknown("a window's old key", rebound);
    expect_closed("another connection", window, Fault::tagged_other_stream,
                  Fault::source_other_stream);

    const Memory readable(host, 64, DAT_MEM_PRIV_REMOTE_READ_FLAG);
    const Memory writable(host, 64, DAT_MEM_PRIV_FLAGS(DAT_MEM_PRIV_WRITE_FLAG));
    expect_refused("read-only", write_message(readable.key, 0, text("data")),
                   Fault::tagged_invalid_stag);
    expect_refused("read-only", fetch_add(1, readable.key, 0, 1), Fault::source_rights);
    expect_refused("write-only", read_request(1, writable.key, 0, 4), Fault::source_rights);

    for (const std::uint32_t key : {memory.key, window, 1U}) {
        Message invalidate = untagged(Opcode::send_invalidate, Queue::send, 1);
        invalidate.header.stag = key;
        expect_refused("an invalidation", invalidate, Fault::cannot_invalidate);
    }
    for (const Memory* region : {&std::as_const(freed), &local, &foreign, &windowed, &readable}) {
        EXPECT_TRUE(region->untouched());
    }
}

TEST_F(Hostile, a_key_that_is_revoked_in_mid_message_stops_it) {
    {
        Memory source(host, 64 * mebibyte);
        const Endpoint endpoint(host);
        Peer peer = Peer::established(host, endpoint);
        peer.send(read_request(1, source.key, 0, 64 * mebibyte));
        peer.next();
        source.revoke();
        EXPECT_EQ(peer.fault(), Fault::source_invalid_stag);
    }
    // Without CRCs a long payload is read straight into its place.
    const Host direct("tcp-nocrc");
    Memory sink(direct, 60'000);
    const Endpoint endpoint(direct);
    Peer peer = Peer::established(direct, endpoint, "00 01 0000");
    const Data write = write_message(sink.key, 0, noise(60'000)).fpdu(false);
    peer.write(Bytes(write).first(1000));
    ASSERT_TRUE(eventually([&] { return !take_event(endpoint.changes) && peer.stays_silent(); }));
    sink.revoke();
    peer.write(Bytes(write).subspan(1000));
    EXPECT_EQ(peer.fault(), Fault::tagged_invalid_stag);
    EXPECT_TRUE(sink.guards_intact());
}

TEST_F(Hostile, offsets_outside_a_region_or_that_wrap_are_refused) {
    const Data eight = noise(8);
    for (const DAT_VA_TYPE addressing : {DAT_VA_TYPE_VA, DAT_VA_TYPE_ZB}) {
        const Memory region(host, 64, every_right, nullptr, addressing);
        const auto expect = [&](const char* what, std::uint64_t offset, Fault write, Fault read) {
            expect_refused(what, write_message(region.key, offset, eight), write);
            expect_refused(what, read_request(1, region.key, offset, 8), read);
            expect_refused(what, fetch_add(1, region.key, offset, 1), read);
        };
        for (const std::uint64_t offset : {57ULL, 64ULL, 1ULL << 32, 1ULL << 63, -16ULL}) {
            expect("outside", region.address + offset, Fault::tagged_bounds, Fault::source_bounds);
        }
        expect("wrapping", -4ULL, Fault::tagged_wrap, Fault::source_wrap);
        expect_refused("4 GiB", read_request(1, region.key, region.address + 1, ~0U),
                       Fault::source_bounds);
        EXPECT_TRUE(region.untouched());
    }
    expect_refused("a wrapping MO", send_message(1, eight, -4U), Fault::invalid_offset);
}

TEST_F(Hostile, a_scribbled_ring_is_terminated) {
    const Data header = write_message(memory.key, 0).ulpdu();
    const auto bulk_piece = [&](std::uint64_t position, std::uint64_t size) {
        return header + bytes_of(position) + bytes_of(size);
    };
    const std::tuple<const char*, Data, std::uint16_t, std::uint16_t> records[] = {
        {"too long", header, 0xFFFF, 0},
        {"too short", header, 13, 0},
        {"no bulk piece", header, 14, 1},
        {"a huge bulk piece", bulk_piece(0, ~0ULL), 30, 1},
        {"a bulk piece over the end", bulk_piece(shm::bulk_size - 64, 65), 30, 1},
    };
    for (const auto& [what, body, size, bulk] : records) {
        SCOPED_TRACE(what);
        const Endpoint endpoint(host);
        const auto ring = move_to_ring(endpoint);
        std::byte* record = ring->outward().lines.data();
        std::ranges::copy(body, record + 8);
        const Data stamp = Data() + bytes_of(0x80000000U) + bytes_of(size) + bytes_of(bulk);
        publish(record, stamp);
        ring->ring_doorbell();
        EXPECT_EQ(ring->fault(), Fault::ddp_catastrophe);
        EXPECT_EQ(endpoint.next_change(), broken);
        EXPECT_TRUE(memory.untouched());
    }

    const Endpoint endpoint(host);
    const auto ring = move_to_ring(endpoint);
    ring->inward().lines_read = 1000; // of which none was written
    endpoint.post_send(memory.all());
    EXPECT_EQ(ring->fault(), Fault::ddp_catastrophe);
    EXPECT_EQ(endpoint.next_change(), broken);
}

TEST_F(Hostile, a_segment_full_of_noise_harms_nobody_else) {
    for (unsigned seed = 0; seed < 8; ++seed) {
        const Endpoint endpoint(host);
        const auto ring = move_to_ring(endpoint);
        std::ranges::copy(noise(sizeof ring->layout.rings, seed), ring->memory.data());
        ring->ring_doorbell();
        client.exchange();
        endpoint.post_send(memory.all());
        EXPECT_EQ(endpoint.next_change(), broken);
        EXPECT_EQ(endpoint.next_request().status, DAT_DTO_ERR_FLUSHED);
    }
    EXPECT_TRUE(memory.untouched());
}

TEST_F(Hostile, a_bad_segment_or_token_keeps_the_connection_on_tcp) {
    const os::Descriptor unsealed(memfd_create("unsealed", MFD_CLOEXEC), "memfd_create");
    ASSERT_EQ(ftruncate(unsealed.get(), sizeof(shm::Layout)), 0);
    const os::Descriptor small = os::SharedMemory::create_segment(4096);
    const os::Descriptor sound = os::SharedMemory::create_segment(sizeof(shm::Layout));
    for (const os::Descriptor* segment : {&unsealed, &small, &sound}) {
        const Endpoint endpoint(host);
        Peer peer(host);
        Data offer = RingPeer::propose(peer, host, endpoint);
        if (segment == &sound) offer[RingPeer::secret_size] ^= std::byte{1};
        const os::Socket socket = RingPeer::pass(offer, *segment);
        EXPECT_EQ(peer.next().header, note_message({Kind::stay}).header);
        EXPECT_EQ(endpoint.next_change(), established);
        EXPECT_EQ(endpoint.path(), "tcp");
    }
}

TEST_F(Hostile, data_in_the_middle_of_a_move_is_terminated) {
    const Endpoint endpoint(host);
    Peer peer(host);
    RingPeer::propose(peer, host, endpoint);
    peer.send(write_message(memory.key, 0, text("early")));
    EXPECT_EQ(peer.fault(), Fault::unexpected_opcode);
    EXPECT_EQ(endpoint.next_change(), DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR);
    EXPECT_TRUE(memory.untouched());
}

} // namespace
} // namespace dapple::rig
