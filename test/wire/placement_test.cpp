// When a Write completes, with each kind of peer.
#include "test/wire/peer.hpp"

namespace dapple::test {
namespace {

constexpr std::uint32_t their_key = 7;

struct Writes : Fixture {
    /// A peer whose hello has `features`.
    Peer dapple_peer(const Endpoint& endpoint, std::uint32_t features) {
        Peer peer(host);
        peer.call(host, endpoint, revision_1);
        peer.send(control_message({Kind::hello, features}));
        CHECK_EQ(peer.next().header, control_message({Kind::hello, features}).header);
        CHECK_EQ(endpoint.next_connection_event(), established);
        return peer;
    }

    void post(const Endpoint& endpoint, DAT_VADDR address = 0,
              DAT_COMPLETION_FLAGS flags = DAT_COMPLETION_DEFAULT_FLAG) const {
        DAT_LMR_TRIPLET source = memory.slice(0, 4).local();
        const DAT_RMR_TRIPLET sink{address, 4, their_key};
        OK(dat_ep_post_rdma_write(endpoint, 1, &source, {}, &sink, flags));
    }

    static void expect_empty_read(Peer& peer, std::uint32_t msn) {
        const Message request = peer.next();
        CHECK_EQ(request.header, read_request(msn, 0, 0, 0).header);
        CHECK_EQ(rdmap::ReadRequest::decode(request.payload).size, 0U);
    }
    static Message acknowledgement(std::uint32_t value) {
        return control_message({Kind::acknowledgement, value});
    }
    Message asking_write() const {
        Message write = write_message(memory.rmr_context, 0, text("data"));
        write.header.request_ack();
        return write;
    }

    Server host{"tcp"};
    ScopedBuffer memory{host, kib};
    ScopedEndpoint ep{host};
};

SOLO_TEST(Writes, one_empty_read_covers_all_before_it_for_a_standard_or_older_peer) {
    for (const bool older : {false, true}) {
        const ScopedEndpoint endpoint(host);
        Peer peer = older ? dapple_peer(endpoint, 0)
                          : Peer::established(host, endpoint, "50 02 0004 0004 0004");
        post(endpoint);
        CHECK(!peer.next().header.requests_ack());
        expect_empty_read(peer, 1);
        for (int more = 0; more < 2; ++more) {
            post(endpoint);
            CHECK_EQ(peer.next().header.opcode(), Opcode::write);
        }
        CHECK(peer.stays_silent());
        CHECK(!take_event(endpoint.requests));

        peer.send(tagged(Opcode::read_response, 1, 0));
        CHECK_EQ(endpoint.next_request().status, DAT_DTO_SUCCESS);
        expect_empty_read(peer, 2);
        CHECK(!take_event(endpoint.requests));
        peer.send(tagged(Opcode::read_response, 2, 0));
        CHECK_EQ(endpoint.next_request().status, DAT_DTO_SUCCESS);
        CHECK_EQ(endpoint.next_request().status, DAT_DTO_SUCCESS);
    }
}

SOLO_TEST(Writes, a_peer_that_has_agreed_to_no_reads_is_sent_none) {
    for (const std::string_view request : {revision_1, std::string_view("50 02 0004 0000 0004")}) {
        const ScopedEndpoint endpoint(host);
        Peer peer = Peer::established(host, endpoint, request);
        post(endpoint);
        CHECK_EQ(endpoint.next_request().status, DAT_DTO_SUCCESS);
        CHECK_EQ(peer.next().header.opcode(), Opcode::write);
        CHECK(peer.stays_silent());
    }
}

SOLO_TEST(Writes, complete_towards_a_responder_of_revision_1_that_never_speaks) {
    Responder responder;
    const Peer peer = responder.answer(ep, reply_frame(revision_1));
    CHECK_EQ(ep.next_connection_event(), established);
    post(ep);
    CHECK_EQ(ep.next_request().status, DAT_DTO_SUCCESS);
}

SOLO_TEST(Writes, complete_behind_a_send_that_an_older_peer_holds_up) {
    const Peer peer = dapple_peer(ep, 0);
    OK(ep.post_send(memory.slice(0, 4)));
    post(ep);
    CHECK_EQ(ep.next_request().operation, DAT_DTO_SEND);
    CHECK_EQ(ep.next_request().status, DAT_DTO_SUCCESS);
}

SOLO_TEST(Writes, with_write_completion_sent_nothing_is_asked) {
    const Setting sent("DAPPLE_WRITE_COMPLETION", "sent");
    const Server hasty("tcp-nocrc");
    const ScopedBuffer source(hasty, 4);
    const ScopedEndpoint endpoint(hasty);
    Peer peer = Peer::established(hasty, endpoint, "50 02 0004 0004 0004");
    DAT_LMR_TRIPLET all = source.local();
    const DAT_RMR_TRIPLET sink{0, 4, their_key};
    OK(dat_ep_post_rdma_write(endpoint, 1, &all, {}, &sink, DAT_COMPLETION_DEFAULT_FLAG));
    CHECK_EQ(endpoint.next_request().status, DAT_DTO_SUCCESS);
    CHECK(!peer.next().header.requests_ack());
    CHECK(peer.stays_silent());
}

SOLO_TEST(Writes, only_a_signalled_one_asks_and_only_a_true_count_completes_it) {
    Peer peer = dapple_peer(ep, Control::acknowledges_writes);
    post(ep, 0, DAT_COMPLETION_SUPPRESS_FLAG);
    post(ep);
    CHECK(!peer.next().header.requests_ack());
    CHECK(peer.next().header.requests_ack());
    peer.send(acknowledgement(1));
    peer.send(acknowledgement(3));
    CHECK(peer.stays_silent());
    CHECK(!take_event(ep.requests));
    peer.send(acknowledgement(2));
    CHECK_EQ(ep.next_request().status, DAT_DTO_SUCCESS);
}

SOLO_TEST(Writes, a_batch_of_input_gets_one_acknowledgement_and_only_on_request) {
    Peer peer = dapple_peer(ep, Control::acknowledges_writes);
    peer.send(write_message(memory.rmr_context, 0, text("data")));
    CHECK(peer.stays_silent());
    peer.write(asking_write().fpdu() + write_message(0, 0).fpdu() + asking_write().fpdu());
    CHECK_EQ(peer.next().header, acknowledgement(3).header);
    CHECK(peer.stays_silent());
}

SOLO_TEST(Writes, an_acknowledgement_that_waits_for_a_post_in_vain_leaves_alone) {
    Peer peer = dapple_peer(ep, Control::acknowledges_writes);
    OK(ep.post_send({}));
    peer.next();
    peer.send(asking_write());
    CHECK_EQ(peer.next().header, acknowledgement(1).header);
}

SOLO_TEST(Writes, a_goodbye_completes_what_it_counts_and_flushes_the_rest) {
    Peer peer = dapple_peer(ep, Control::acknowledges_writes);
    post(ep);
    post(ep);
    peer.send(control_message({Kind::goodbye, 1}));
    CHECK_EQ(ep.next_request().status, DAT_DTO_SUCCESS);
    CHECK_EQ(ep.next_request().status, DAT_DTO_ERR_FLUSHED);
    CHECK_EQ(ep.next_connection_event(), disconnected);
}

SOLO_TEST(Writes, a_terminate_fails_the_one_that_it_quotes) {
    Peer peer = dapple_peer(ep, 0);
    post(ep, 0);
    post(ep, 100);
    const rdmap::Terminate refusal{Fault::tagged_bounds, write_message(their_key, 100).header, 4};
    peer.send(untagged(Opcode::terminate, Queue::terminate, 1, refusal.encode().bytes()));
    CHECK_EQ(ep.next_request().status, DAT_DTO_ERR_FLUSHED);
    CHECK_EQ(ep.next_request().status, DAT_DTO_ERR_REMOTE_ACCESS);
    CHECK_EQ(ep.next_connection_event(), broken);
}

} // namespace
} // namespace dapple::test
