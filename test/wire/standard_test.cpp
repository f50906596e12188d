// Peers that keep to the standards or to docs/protocol.md, in the ways that Dapple itself does not.
#include "test/wire/peer.hpp"

namespace dapple::test {
namespace {

/// It asks for no CRC, so that each peer decides.
struct Standard : Fixture {
    /// The next message, without the empty Writes that an initiator sends to a silent peer.
    static Message next_of_substance(Peer& peer) {
        Message message = peer.next();
        while (message.header == write_message(0, 0).header) message = peer.next();
        return message;
    }

    void expect_traffic(Peer& peer, const Endpoint& endpoint, std::uint32_t peers_msn = 1) {
        OK(endpoint.post_recv(memory));
        peer.send(send_message(peers_msn, text("ping")));
        CHECK_EQ(endpoint.next_receive().transfered_length, 4U);
        OK(endpoint.post_send(memory.slice(0, 4)));
        CHECK_EQ(next_of_substance(peer).ulpdu(), send_message(1, text("ping")).ulpdu());
    }

    const Message hello = control_message({Kind::hello, Control::acknowledges_writes});
    Server host{"tcp-nocrc"};
    ScopedBuffer memory{host, 128 * kib};
    ScopedEndpoint ep{host};
    Responder responder;
};

SOLO_TEST(Standard, the_responder_answers_in_kind) {
    const std::pair<const char*, const char*> exchanges[] = {
        {"00 01 0000", "00 01 0000"},
        {"40 01 0000", "40 01 0000"},
        {"c0 01 0000", "40 01 0000"}, // it sends markers, and asks for none
        {"2f 01 0000", "00 01 0000"}, // R and the reserved bits are ignored
        {"00 02 0000", "00 02 0000"},
        {"10 02 0004 0001 0001", "10 02 0004 0080 0001"},
        {"10 02 0004 0040 0100", "10 02 0004 0080 0004"},
        {"10 02 0004 3fff 3fff", "10 02 0004 3fff 3fff"},
        {"10 02 0004 4004 c004", "10 02 0004 0080 0004"}, // RTRs count only in peer-to-peer mode
        {"50 02 0004 c001 c001", "50 02 0004 8080 4001"},
        {"50 02 0004 c001 8001", "50 02 0004 8080 8001"},
        {"50 02 0004 c001 0001", "50 02 0004 c080 0001"},
        {"50 02 0004 8001 0001", "50 02 0004 8080 8001"},
    };
    for (const auto& [request, reply] : exchanges) {
        in_case(request);
        const ScopedEndpoint endpoint(host);
        CHECK_EQ(Peer(host).call(host, endpoint, request), reply_frame(reply));
    }
}

SOLO_TEST(Standard, crc_is_asked_for_by_default) {
    const Server usual("tcp");
    const ScopedEndpoint endpoint(usual);
    CHECK_EQ(Peer(usual).call(usual, endpoint, "00 01 0000"), reply_frame("40 01 0000"));
}

SOLO_TEST(Standard, both_revisions_carry_traffic) {
    for (const char* request : {"00 01 0000", "40 01 0000", "00 02 0000", "10 02 0004 0001 0001"}) {
        const ScopedEndpoint endpoint(host);
        Peer peer = Peer::established(host, endpoint, request);
        expect_traffic(peer, endpoint);
    }
}

SOLO_TEST(Standard, each_rtr_establishes_and_is_hidden) {
    const std::pair<const char*, Message> kinds[] = {
        {"50 02 0004 c001 0001", send_message(1)},
        {"50 02 0004 8001 8001", write_message(1, 0)},
        {"50 02 0004 8001 4001", read_request(1, 1, 0, 0)},
    };
    for (const auto& [request, rtr] : kinds) {
        in_case(request);
        const ScopedEndpoint endpoint(host);
        Peer peer(host);
        peer.call(host, endpoint, request);
        CHECK(peer.stays_silent());
        CHECK_EQ(endpoint.state(), DAT_EP_STATE_COMPLETION_PENDING);
        peer.send(rtr);
        CHECK_EQ(endpoint.next_connection_event(), established);
        if (rtr.header.opcode() == Opcode::read_request) {
            CHECK_EQ(peer.next().ulpdu(), tagged(Opcode::read_response, 0x51, 0x1000).ulpdu());
        }
        expect_traffic(peer, endpoint, rtr.header.opcode() == Opcode::send ? 2 : 1);
    }
}

SOLO_TEST(Standard, the_responder_holds_its_requests_until_the_first_fpdu) {
    Peer peer(host);
    peer.call(host, ep, revision_1);
    CHECK_EQ(ep.next_connection_event(), established);
    OK(ep.post_send(memory.slice(0, 4)));
    const Data first = write_message(0, 0).fpdu();
    peer.write(Bytes(first).first(first.size() - 1));
    CHECK(peer.stays_silent());
    CHECK(!take_event(ep.requests));
    peer.write(Bytes(first).last(1));
    CHECK_EQ(peer.next().header, send_message(1).header);
    CHECK_EQ(ep.next_request().status, DAT_DTO_SUCCESS);
}

SOLO_TEST(Standard, the_initiator_offers_what_its_setting_says) {
    const std::pair<const char*, const char*> offers[] = {{"p2p", "50 02 0006 8080 c004 6869"},
                                                          {"2", "50 02 0006 0080 0004 6869"},
                                                          {"1", "40 01 0002 6869"}};
    for (const auto& [setting, request] : offers) {
        const Setting mpa("DAPPLE_MPA", setting);
        const Server other("tcp");
        const ScopedEndpoint endpoint(other);
        Responder listener;
        OK(endpoint.connect(loopback(listener.port()), "hi"));
        Peer peer = listener.accept();
        CHECK_EQ(peer.read_frame(), request_frame(request));
        CHECK(peer.stays_silent());
    }
}

SOLO_TEST(Standard, the_initiator_falls_back_to_revision_1_once) {
    for (const bool answered : {true, false}) {
        const ScopedEndpoint endpoint(host);
        OK(endpoint.connect(loopback(responder.port()), "hi"));
        responder.accept().read_frame();
        Peer peer = responder.accept();
        CHECK_EQ(peer.read_frame(), request_frame("00 01 0002 6869"));
        if (answered) {
            peer.write(reply_frame(revision_1));
            CHECK_EQ(endpoint.next_connection_event(), established);
            CHECK_EQ(peer.next().ulpdu(), hello.ulpdu());
            expect_traffic(peer, endpoint);
        } else {
            peer.send_fin();
            CHECK_EQ(endpoint.next_connection_event(), DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
        }
    }
}

SOLO_TEST(Standard, without_a_read_rtr_the_initiator_begins_with_an_empty_write) {
    for (const char* reply : {"50 02 0004 8004 8004", "50 02 0004 0004 0004", "40 01 0000"}) {
        const ScopedEndpoint endpoint(host);
        Peer peer = responder.answer(endpoint, reply_frame(reply));
        CHECK_EQ(peer.next().ulpdu(), hex("c140 4441504c da991e 01 01 010000"));
        CHECK_EQ(endpoint.next_connection_event(), established);
        expect_traffic(peer, endpoint);
    }
}

SOLO_TEST(Standard, the_initiator_nudges_a_responder_that_is_slow_to_answer_its_rtr) {
    Peer peer = responder.answer(ep, reply_frame(with_read_rtr));
    CHECK_EQ(peer.next().payload,
             hex("00000001 0000000000000000 00000000 4441504c da991e 01 01 010000"));
    CHECK_EQ(peer.next().ulpdu(), write_message(0, 0).ulpdu());
    CHECK_EQ(ep.state(), DAT_EP_STATE_ACTIVE_CONNECTION_PENDING);
    peer.send(tagged(Opcode::read_response, 1, 0));
    CHECK_EQ(ep.next_connection_event(), established);
    expect_traffic(peer, ep);
}

SOLO_TEST(Standard, a_read_that_waits_for_the_slot_of_the_rtr_leaves_when_that_is_answered) {
    Peer peer = responder.answer(ep, reply_frame("50 02 0004 8001 4001"));
    peer.next();
    peer.send(control_message({Kind::hello}));
    CHECK_EQ(ep.next_connection_event(), established);
    OK(ep.post_read(memory.slice(0, 4), {0, 4, 7}));
    peer.send(tagged(Opcode::read_response, 1, 0));
    CHECK_EQ(next_of_substance(peer).header, read_request(2, 7, 0, 4).header);
}

SOLO_TEST(Standard, the_initiator_terminates_on_terms_that_it_cannot_meet) {
    const std::pair<const char*, Fault> replies[] = {
        {"50 02 0004 8004 4081", Fault::insufficient_ird},
        {"50 02 0004 c004 0004", Fault::no_matching_rtr}};
    for (const auto& [reply, fault] : replies) {
        const ScopedEndpoint endpoint(host);
        CHECK_EQ(responder.answer(endpoint, reply_frame(reply)).fault(), fault);
        CHECK_EQ(endpoint.next_connection_event(), DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
    }
}

SOLO_TEST(Standard, reads_keep_within_the_ird_of_the_peer) {
    Peer peer = Peer::established(host, ep, "50 02 0004 0002 0002");
    for (int i = 0; i < 3; ++i) OK(ep.post_read(memory.slice(0, 4), {0, 4, 7}));
    const auto first = rdmap::ReadRequest::decode(peer.next().payload);
    peer.next();
    CHECK(peer.stays_silent());
    peer.send(tagged(Opcode::read_response, first.sink_stag, first.sink_offset, text("data")));
    CHECK_EQ(peer.next().header.msn, 3U);
    CHECK_EQ(ep.next_request().status, DAT_DTO_SUCCESS);
    CHECK_EQ(memory.first(4), text("data"));
}

SOLO_TEST(Standard, a_rejection_is_told_from_a_refusal) {
    constexpr std::string_view refusal = "70 02 0004 0000 3ffe";
    Peer rejected(host);
    rejected.write(request_frame(with_read_rtr));
    OK(dat_cr_reject(host.next_request(), 2, text("no").data()));
    CHECK_EQ(rejected.read_frame(), reply_frame("70 02 0006 8080 4004 6e6f"));
    CHECK(rejected.ends());

    std::optional<Server> closing(std::in_place, "tcp");
    Peer refused(*closing);
    refused.write(request_frame(with_read_rtr));
    closing->next_request();
    closing.reset();
    CHECK_EQ(refused.read_frame(), reply_frame(refusal));

    responder.answer(ep, reply_frame("60 01 0000"));
    CHECK_EQ(ep.next_connection_event(), DAT_CONNECTION_EVENT_PEER_REJECTED);
    OK(dat_ep_reset(ep.handle));
    responder.answer(ep, reply_frame(refusal));
    CHECK_EQ(ep.next_connection_event(), DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
}

SOLO_TEST(Standard, markers_are_sent_on_demand_in_either_role) {
    const Data content = noise(100'000);
    memory.store(content);
    // These sizes put markers at every place in an FPDU, and between two.
    const auto expect_marked = [&](Peer& peer, const Endpoint& endpoint) {
        for (std::size_t size = 0; size < content.size(); size += size < 1100 ? 1 : 40'000) {
            OK(endpoint.post_send(memory.slice(0, size)));
            Data received;
            for (bool last = false; !last;) {
                const Message segment = next_of_substance(peer);
                received += segment.payload;
                last = segment.header.last();
            }
            CHECK_EQ(received, memory.first(size));
            endpoint.next_request();
        }
    };
    for (const char* request : {"c0 01 0000", "80 01 0000"}) {
        const ScopedEndpoint endpoint(host);
        Peer peer = Peer::established(host, endpoint, request);
        expect_marked(peer, endpoint);
    }
    Peer peer = responder.answer(ep, reply_frame("c0 01 0000"));
    peer.markers = true;
    CHECK_EQ(peer.next().header, hello.header);
    CHECK_EQ(ep.next_connection_event(), established);
    expect_marked(peer, ep);
}

SOLO_TEST(Standard, any_16_bit_length_is_received) {
    for (const char* request : {"00 01 0000", "40 01 0000"}) {
        const ScopedEndpoint endpoint(host);
        Peer peer = Peer::established(host, endpoint, request);
        const Data content = noise(0xFFFF - ddp::untagged_header_size, request[0]);
        OK(endpoint.post_recv(memory));
        peer.send(send_message(1, content));
        CHECK_EQ(memory.first(endpoint.next_receive().transfered_length), content);
    }
}

SOLO_TEST(Standard, immediate_data_and_atomics_follow_rfc_7306) {
    Peer peer = Peer::established(host, ep);
    const DAT_LMR_TRIPLET local = memory.slice(0, 8).local();
    const DAT_RMR_TRIPLET remote{0x20, 8, 7};
    OK(dat_ib_post_rdma_write_immed(ep, 1, &local, {}, &remote, 0x01020304, {}));
    CHECK_EQ(peer.next().header, write_message(7, 0x20).header);
    CHECK_EQ(peer.next().ulpdu(),
             hex("4148 00000000 00000000 00000001 00000000 01020304 00000000"));
    OK(dat_ib_post_fetch_and_add(ep, 5, &local, {}, &remote, {}));
    CHECK_EQ(peer.next().ulpdu(),
             hex("414a 00000000 00000001 00000001 00000000 00000000 00000001 00000007"
                 "0000000000000020 0000000000000005 0000000000000000 0000000000000000"
                 "ffffffffffffffff"));

    memory.store(bytes_of(std::uint64_t{0x1122}));
    peer.send(fetch_add(1, memory.rmr_context, 0, 1));
    CHECK_EQ(peer.next().ulpdu(),
             hex("414b 00000000 00000003 00000001 00000000 00000001 0000000000001122"));
    CHECK_EQ(ep.state(), DAT_EP_STATE_CONNECTED);
    CHECK_EQ(memory.first(8), Data() + bytes_of(std::uint64_t{0x1123}));
}

SOLO_TEST(Standard, a_fin_between_messages_is_a_disconnect_and_one_inside_is_a_failure) {
    const Message whole = send_message(1, text("whole"));
    const Data start = whole.unfinished().fpdu();
    const Data empty_write = write_message(0, 0).fpdu();
    const Data write_start = write_message(memory.rmr_context, 0, text("x")).unfinished().fpdu();
    const std::tuple<const char*, Data, DAT_EVENT_NUMBER> endings[] = {
        {"after nothing", {}, disconnected},
        {"after a Send", whole.fpdu(), disconnected},
        {"in a length", hex("00"), broken},
        {"in an FPDU", Data(start.begin(), start.end() - 1), broken},
        {"between segments", start, broken},
        {"in a Send that a Write interrupted", start + empty_write, broken},
        {"in a Write that a Send interrupted", write_start + whole.fpdu(), broken},
    };
    for (const auto& [where, bytes, event] : endings) {
        in_case(where);
        const ScopedEndpoint endpoint(host);
        Peer peer = Peer::established(host, endpoint);
        OK(endpoint.post_recv(memory));
        peer.write(bytes);
        peer.send_fin();
        CHECK_EQ(endpoint.next_connection_event(), event);
        CHECK(take_event(endpoint.receives));
    }
}

SOLO_TEST(Standard, a_reset_is_a_failure) {
    Peer::established(host, ep).reset();
    CHECK_EQ(ep.next_connection_event(), broken);
}

SOLO_TEST(Standard, a_terminate_fails_the_read_that_it_is_about) {
    Peer peer = Peer::established(host, ep);
    OK(ep.post_read(memory.slice(0, 4), {0, 4, 7}));
    peer.send(untagged(Opcode::terminate, Queue::terminate, 1, hex("0100 0000")));
    CHECK_EQ(ep.next_request().status, DAT_DTO_ERR_REMOTE_ACCESS);
    CHECK_EQ(ep.next_connection_event(), broken);
}

SOLO_TEST(Standard, a_disconnect_is_an_empty_write_and_a_fin) {
    Peer peer = Peer::established(host, ep);
    expect_traffic(peer, ep);
    OK(dat_ep_disconnect(ep.handle, DAT_CLOSE_GRACEFUL_FLAG));
    CHECK_EQ(peer.next().ulpdu(), hex("c140 4441504c da991e 01 05 000000"));
    CHECK(peer.ends());
}

SOLO_TEST(Standard, a_peer_that_said_hello_must_say_goodbye) {
    for (const bool polite : {true, false}) {
        const ScopedEndpoint endpoint(host);
        Peer peer(host);
        peer.call(host, endpoint, revision_1);
        peer.send(control_message({Kind::hello}));
        CHECK_EQ(peer.next().header, control_message({Kind::hello}).header);
        CHECK_EQ(endpoint.next_connection_event(), established);
        if (polite) peer.send(control_message({Kind::goodbye}));
        peer.send_fin();
        CHECK_EQ(endpoint.next_connection_event(), polite ? disconnected : broken);
    }
}

SOLO_TEST(Standard, a_later_version_with_unknown_moves_and_control_messages_is_served) {
    const Server sharing("shm");
    const ScopedEndpoint endpoint(sharing);
    Peer peer(sharing);
    peer.call(sharing, endpoint, with_read_rtr);
    peer.send(marked_rtr({Kind::hello, 0xFFFFF0, 9}));
    CHECK_EQ(peer.next().header, hello.header);
    CHECK_EQ(endpoint.next_connection_event(), established);
    OK(endpoint.post_recv({}));
    peer.send(control_message({Kind{200}, 0, 9}));
    peer.send(send_message(1));
    CHECK_EQ(endpoint.next_receive().status, DAT_DTO_SUCCESS);
    CHECK_TEXT(endpoint.path(), "tcp");
}

} // namespace
} // namespace dapple::test
