// Peers that send garbage, reach for memory that is not theirs, or scribble on a ring.
#include "test/wire/fixture.hpp"

#include <sys/mman.h>

namespace dapple::test {
namespace {

SOLO_TEST(Hostile, garbage_for_a_request_is_dropped_without_an_answer_or_an_event) {
    for (const Data& garbage :
         {text("G"), text("GET / HTTP/1.1\r\n\r\n"), noise(4096), reply_frame(revision_1),
          request_frame("40 00 0000"), request_frame("40 03 0000"), request_frame("40 01 0201"),
          request_frame("50 02 0003 000000")}) {
        Peer peer(host);
        const Time start = Clock::now();
        peer.write(garbage);
        CHECK(peer.ends());
        CHECK(Clock::now() - start <= slack); // and so not by the Request's time limit
        CHECK(!take_event(host.arrivals));
    }
}

SOLO_TEST(Hostile, garbage_for_a_reply_fails_the_attempt) {
    Responder responder;
    for (const Data& garbage : {text("HTTP/1.1 400"), request_frame(revision_1),
                                reply_frame("40 03 0000"), reply_frame("40 01 ffff")}) {
        const ScopedEndpoint endpoint(host);
        const Peer peer = responder.answer(endpoint, garbage);
        CHECK_EQ(endpoint.next_connection_event(), DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
    }
}

SOLO_TEST(Hostile, garbage_in_the_stream_gets_its_terminate_code) {
    const auto with_control = [](Message message, std::uint8_t ddp, std::uint8_t rdmap) {
        message.header.ddp_control = ddp;
        message.header.rdmap_control = rdmap;
        return message;
    };
    const Message send = send_message(1, text("data"));
    const Message write = write_message(memory.rmr_context, 0, text("data"));
    Data flipped = write.fpdu();
    flipped[17] ^= std::byte{1};
    Data stub = hex("0002 4143 00000000");
    fpdu::Framer(true, false).seal(stub.data(), 2);
    Message strange_atomic = fetch_add(1, memory.rmr_context, 0, 1);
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
    expect_refused("an answer to no Read",
                   tagged(Opcode::read_response, memory.rmr_context, 0, noise(4)),
                   Fault::tagged_invalid_stag);
    expect_refused("an answer to no atomic",
                   untagged(Opcode::atomic_response, Queue::atomic_response, 1, noise(12)),
                   Fault::no_buffer);
    expect_refused("an unknown atomic", strange_atomic, Fault::unexpected_opcode);
    expect_refused("a misaligned atomic", fetch_add(1, memory.rmr_context, 4, 1),
                   Fault::stream_catastrophe);
}

SOLO_TEST(Hostile, a_terminate_quotes_the_offender) {
    const ScopedEndpoint endpoint(host);
    Peer peer = Peer::established(host, endpoint);
    const Message read = read_request(1, memory.rmr_context, mib, 1);
    peer.send(read);
    CHECK_EQ(peer.terminate().payload, hex("0101 e000 002e") + read.ulpdu());
}

SOLO_TEST(Hostile, a_wrong_answer_to_a_read_is_not_placed) {
    const std::pair<Message, Fault> answers[] = {
        {tagged(Opcode::read_response, memory.rmr_context, 0, noise(8)),
         Fault::tagged_invalid_stag},
        {tagged(Opcode::read_response, 1, 0, noise(9)), Fault::tagged_bounds},
        {tagged(Opcode::read_response, 1, 0, noise(7)), Fault::tagged_bounds},
        {tagged(Opcode::read_response, 1, ~0ULL, noise(8)), Fault::tagged_bounds}};
    for (const auto& [answer, fault] : answers) {
        const ScopedEndpoint endpoint(host);
        Peer peer = Peer::established(host, endpoint);
        OK(endpoint.post_read(memory.slice(0, 8), {0, 8, 7}));
        peer.send(answer);
        CHECK_EQ(peer.fault(), fault);
        CHECK_EQ(endpoint.next_request().status, DAT_DTO_ERR_BAD_RESPONSE);
        CHECK(memory.untouched());
    }
}

SOLO_TEST(Hostile, a_key_opens_only_what_it_was_issued_for) {
    const auto expect_closed = [&](const char* what, std::uint32_t key, Fault write, Fault read) {
        expect_refused(what, write_message(key, 0, text("data")), write);
        expect_refused(what, read_request(1, key, 0, 4), read);
        expect_refused(what, fetch_add(1, key, 0, 1), read);
    };
    const auto expect_unknown = [&](const char* what, std::uint32_t key) {
        expect_closed(what, key, Fault::tagged_invalid_stag, Fault::source_invalid_stag);
    };
    for (const std::uint32_t guess :
         {0U, 1U, ~0U, memory.rmr_context + 1, memory.rmr_context - 1, memory.rmr_context + 0x100,
          memory.rmr_context ^ 0x80000000, Control::stag}) {
        expect_unknown("a guess", guess);
    }
    ScopedBuffer freed(host, 64);
    freed.revoke();
    expect_unknown("a freed region", freed.rmr_context);
    const ScopedBuffer local(host, 64, DAT_MEM_PRIV_LOCAL_WRITE_FLAG);
    expect_unknown("a local key", local.lmr_context);

    const ScopedBuffer foreign(host, 64, every_right, host.make_pz());
    expect_closed("another zone", foreign.rmr_context, Fault::tagged_other_stream,
                  Fault::source_other_stream);
    const ScopedBuffer windowed(host, 64);
    ScopedEndpoint owner(host);
    const Peer owners_peer = Peer::established(host, owner);
    const std::uint32_t rebound = owner.bind(windowed);
    const std::uint32_t window = owner.bind(windowed);
    expect_unknown("a window's old key", rebound);
    expect_closed("another connection", window, Fault::tagged_other_stream,
                  Fault::source_other_stream);

    const ScopedBuffer readable(host, 64, DAT_MEM_PRIV_REMOTE_READ_FLAG);
    const ScopedBuffer writable(host, 64, DAT_MEM_PRIV_FLAGS(DAT_MEM_PRIV_WRITE_FLAG));
    expect_refused("read-only", write_message(readable.rmr_context, 0, text("data")),
                   Fault::tagged_invalid_stag);
    expect_refused("read-only", fetch_add(1, readable.rmr_context, 0, 1), Fault::source_rights);
    expect_refused("write-only", read_request(1, writable.rmr_context, 0, 4), Fault::source_rights);

    for (const std::uint32_t key : {memory.rmr_context, window, 1U}) {
        Message invalidate = untagged(Opcode::send_invalidate, Queue::send, 1);
        invalidate.header.stag = key;
        expect_refused("an invalidation", invalidate, Fault::cannot_invalidate);
    }
    for (const ScopedBuffer* region :
         {&std::as_const(freed), &local, &foreign, &windowed, &readable}) {
        CHECK(region->untouched());
    }
}

SOLO_TEST(Hostile, a_key_that_is_revoked_in_mid_message_stops_it) {
    {
        ScopedBuffer source(host, 64 * mib);
        const ScopedEndpoint endpoint(host);
        Peer peer = Peer::established(host, endpoint);
        peer.send(read_request(1, source.rmr_context, 0, 64 * mib));
        peer.next();
        source.revoke();
        CHECK_EQ(peer.fault(), Fault::source_invalid_stag);
    }
    // Without CRCs a long payload is read straight into its place.
    const Server direct("tcp-nocrc");
    ScopedBuffer sink(direct, 60'000);
    const ScopedEndpoint endpoint(direct);
    Peer peer = Peer::established(direct, endpoint, "00 01 0000");
    const Data write = write_message(sink.rmr_context, 0, noise(60'000)).fpdu(false);
    peer.write(Bytes(write).first(1000));
    CHECK(eventually([&] { return !take_event(endpoint.connections) && peer.stays_silent(); }));
    sink.revoke();
    peer.write(Bytes(write).subspan(1000));
    CHECK_EQ(peer.fault(), Fault::tagged_invalid_stag);
    CHECK(sink.untouched_from(1000));
}

SOLO_TEST(Hostile, offsets_outside_a_region_or_that_wrap_are_refused) {
    const Data eight = noise(8);
    for (const DAT_VA_TYPE addressing : {DAT_VA_TYPE_VA, DAT_VA_TYPE_ZB}) {
        const ScopedBuffer region(host, 64, every_right, nullptr, addressing);
        const auto expect = [&](const char* what, std::uint64_t offset, Fault write, Fault read) {
            expect_refused(what, write_message(region.rmr_context, offset, eight), write);
            expect_refused(what, read_request(1, region.rmr_context, offset, 8), read);
            expect_refused(what, fetch_add(1, region.rmr_context, offset, 1), read);
        };
        for (const std::uint64_t offset : {57ULL, 64ULL, 1ULL << 32, 1ULL << 63, -16ULL}) {
            expect("outside", region.address() + offset, Fault::tagged_bounds,
                   Fault::source_bounds);
        }
        expect("wrapping", -4ULL, Fault::tagged_wrap, Fault::source_wrap);
        expect_refused("4 GiB", read_request(1, region.rmr_context, region.address() + 1, ~0U),
                       Fault::source_bounds);
        CHECK(region.untouched());
    }
    expect_refused("a wrapping MO", send_message(1, eight, -4U), Fault::invalid_offset);
}

SOLO_TEST(Hostile, a_scribbled_ring_is_terminated) {
    const Data header = write_message(memory.rmr_context, 0).ulpdu();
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
        in_case(what);
        const ScopedEndpoint endpoint(host);
        const auto ring = move_to_ring(endpoint);
        std::byte* record = ring->outward().lines.data();
        std::ranges::copy(body, record + 8);
        const Data stamp = Data() + bytes_of(0x80000000U) + bytes_of(size) + bytes_of(bulk);
        publish(record, stamp);
        ring->ring_doorbell();
        CHECK_EQ(ring->fault(), Fault::ddp_catastrophe);
        CHECK_EQ(endpoint.next_connection_event(), broken);
        CHECK(memory.untouched());
    }

    const ScopedEndpoint endpoint(host);
    const auto ring = move_to_ring(endpoint);
    ring->inward().lines_read = 1000; // of which none was written
    OK(endpoint.post_send(memory));
    CHECK_EQ(ring->fault(), Fault::ddp_catastrophe);
    CHECK_EQ(endpoint.next_connection_event(), broken);
}

SOLO_TEST(Hostile, a_segment_full_of_noise_harms_nobody_else) {
    for (unsigned seed = 0; seed < 8; ++seed) {
        const ScopedEndpoint endpoint(host);
        const auto ring = move_to_ring(endpoint);
        std::ranges::copy(noise(sizeof ring->layout.rings, seed), ring->memory.data());
        ring->ring_doorbell();
        client.exchange();
        OK(endpoint.post_send(memory));
        CHECK_EQ(endpoint.next_connection_event(), broken);
        CHECK_EQ(endpoint.next_request().status, DAT_DTO_ERR_FLUSHED);
    }
    CHECK(memory.untouched());
}

SOLO_TEST(Hostile, a_bad_segment_or_token_keeps_the_connection_on_tcp) {
    const os::Descriptor unsealed(memfd_create("unsealed", MFD_CLOEXEC), "memfd_create");
    CHECK_EQ(ftruncate(unsealed.get(), sizeof(shm::Layout)), 0);
    const os::Descriptor small = os::SharedMemory::create_segment(4096);
    const os::Descriptor sound = os::SharedMemory::create_segment(sizeof(shm::Layout));
    for (const os::Descriptor* segment : {&unsealed, &small, &sound}) {
        const ScopedEndpoint endpoint(host);
        Peer peer(host);
        Data offer = RingPeer::propose(peer, host, endpoint);
        if (segment == &sound) offer[RingPeer::secret_size] ^= std::byte{1};
        const os::Socket socket = RingPeer::pass(offer, *segment);
        CHECK_EQ(peer.next().header, control_message({Kind::decline}).header);
        CHECK_EQ(endpoint.next_connection_event(), established);
        CHECK_TEXT(endpoint.path(), "tcp");
    }
}

SOLO_TEST(Hostile, data_in_the_middle_of_a_move_is_terminated) {
    const ScopedEndpoint endpoint(host);
    Peer peer(host);
    RingPeer::propose(peer, host, endpoint);
    peer.send(write_message(memory.rmr_context, 0, text("early")));
    CHECK_EQ(peer.fault(), Fault::unexpected_opcode);
    CHECK_EQ(endpoint.next_connection_event(), DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR);
    CHECK(memory.untouched());
}

} // namespace
} // namespace dapple::test
