// Remote memory regions: binding, scope, revocation, and the two transfers that name one.
#include "test/harness/side.hpp"

namespace dapple::test {
namespace {

struct Rmr : DatLengths, Side {
    Rmr() { establish(ep); }

    DAT_RETURN post_bind(const Buffer& range, DAT_MEM_PRIV_FLAGS rights = DAT_MEM_PRIV_ALL_FLAG,
                         DAT_VA_TYPE addressing = DAT_VA_TYPE_VA,
                         DAT_COMPLETION_FLAGS flags = no_flags) {
        const DAT_LMR_TRIPLET triplet = range.local();
        return dat_rmr_bind(rmr, range.lmr, &triplet, rights, addressing, ep, cookie_of(77), flags,
                            &context);
    }

    void expect_bind(DAT_DTO_COMPLETION_STATUS status = DAT_DTO_SUCCESS, Where where = here()) {
        const auto completion = expect_event(ep.requests, DAT_RMR_BIND_COMPLETION_EVENT, where)
                                    .event_data.rmr_completion_event_data;
        CHECK(completion.rmr_handle == rmr && completion.user_cookie.as_64 == 77);
        CHECK_EQ(completion.status, status);
    }

    // Both sides bind. The result is the passive side's range, for the active side to use.
    DAT_RMR_TRIPLET offer(const Buffer& range, DAT_MEM_PRIV_FLAGS rights = DAT_MEM_PRIV_ALL_FLAG,
                          DAT_VA_TYPE addressing = DAT_VA_TYPE_VA) {
        OK(post_bind(range, rights, addressing));
        expect_bind();
        const DAT_VADDR start = addressing == DAT_VA_TYPE_ZB ? 0 : as_number(range.data);
        return from_passive(DAT_RMR_TRIPLET{start, range.local().segment_length, context});
    }

    DAT_RMR_PARAM param() const {
        DAT_RMR_PARAM result{};
        OK(dat_rmr_query(rmr, DAT_RMR_FIELD_ALL, &result));
        return result;
    }

    void use_endpoint_scope() {
        NEED_FUNCTION(dat_rmr_create_for_ep);
        need(provider.rmr_scope_supported != DAT_RMR_SCOPE_PZ, "RMRs of endpoint scope");
        OK(dat_rmr_create_for_ep(pz, &rmr));
    }

    void expect_writable(DAT_RMR_TRIPLET remote, const Buffer& range, const Endpoint& through) {
        if (active) through.write(make_buffer(range.size).fill(), remote);
        settle(through);
        if (passive) CHECK(range.holds());
    }

    void expect_write_refused(DAT_RMR_TRIPLET remote, const Endpoint& through) {
        meet();
        if (active) OK(through.post_write(make_buffer(remote.segment_length).fill(), remote));
        expect_broken(through);
        CHECK(region.blank());
    }

    // The passive side posts a receive into `inbox`; the active side sends to it.
    void send_invalidating(DAT_RMR_CONTEXT victim, DAT_BOOLEAN invalidate = DAT_TRUE) {
        NEED_FUNCTION(dat_ep_post_send_with_invalidate);
        need(provider.rmr_scope_supported != DAT_RMR_SCOPE_PZ, "RMRs that a peer can invalidate");
        if (passive) OK(ep.post_recv(inbox));
        meet();
        if (passive) return;
        DAT_LMR_TRIPLET source = inbox.fill().local();
        OK(dat_ep_post_send_with_invalidate(ep, 1, &source, {}, no_flags, invalidate, victim));
    }

    DAT_RMR_HANDLE rmr = make_rmr();
    DAT_RMR_CONTEXT context = 0;
    Buffer region = make_buffer(1024, local_rights);
    Buffer window = region.slice(256, 512);
    Buffer inbox = make_buffer(40);
};

PAIR_TEST(Rmr, query_reports_the_binding) {
    CHECK(param().ia_handle == ia && param().pz_handle == pz);
    CHECK_EQ(param().rmr_scope, DAT_RMR_SCOPE_PZ);
    CHECK_EQ(param().lmr_triplet.segment_length, 0);
    offer(window, DAT_MEM_PRIV_REMOTE_READ_FLAG);
    CHECK_EQ(param().lmr_triplet.virtual_address, window.data);
    CHECK_EQ(param().lmr_triplet.segment_length, window.size);
    CHECK_EQ(param().lmr_triplet.lmr_context, window.lmr_context);
    CHECK_EQ(param().mem_priv, DAT_MEM_PRIV_REMOTE_READ_FLAG);
    CHECK_EQ(param().rmr_context, context);
}

PAIR_TEST(Rmr, a_bound_range_can_be_written_and_read) {
    const DAT_RMR_TRIPLET remote = offer(window);
    expect_writable(remote, window, ep);
    const Buffer sink = make_buffer(window.size);
    if (active) ep.read(sink, remote);
    CHECK((active ? sink : window).holds());
}

PAIR_TEST(Rmr, the_context_can_be_sent_before_the_bind_completes) {
    if (active) OK(ep.post_recv(inbox));
    meet();
    auto& advertised = *reinterpret_cast<DAT_RMR_TRIPLET*>(inbox.data);
    if (passive) {
        OK(post_bind(window.fill()));
        advertised = {as_number(window.data), 512, context};
        OK(ep.post_send(inbox));
        expect_bind();
        ep.expect_request();
    } else {
        ep.expect_receive();
        const Buffer sink = make_buffer(window.size);
        ep.read(sink, advertised);
        CHECK(sink.holds());
    }
}

PAIR_TEST(Rmr, a_bind_completes_in_order_among_other_requests) {
    const DAT_RMR_TRIPLET remote = exchange(inbox.remote());
    const Buffer sink = make_buffer(80);
    OK(ep.post_read(sink.slice(0, 40), remote, 1));
    OK(post_bind(window));
    OK(post_bind(window, DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, DAT_COMPLETION_SUPPRESS_FLAG));
    OK(ep.post_read(sink.slice(40, 40), remote, 2));
    ep.expect_request(1);
    expect_bind();
    ep.expect_request(2);
}

PAIR_TEST(Rmr, access_beyond_the_bound_range_is_refused) {
    DAT_RMR_TRIPLET remote = offer(window);
    ++remote.virtual_address;
    expect_write_refused(remote, ep);
}

PAIR_TEST(Rmr, access_beyond_the_bound_rights_is_refused) {
    expect_write_refused(offer(window, DAT_MEM_PRIV_REMOTE_READ_FLAG), ep);
}

PAIR_TEST(Rmr, a_rebind_gives_a_new_context_that_works) {
    const DAT_RMR_TRIPLET old = offer(window);
    const Buffer other = make_buffer(100, local_rights);
    const DAT_RMR_TRIPLET remote = offer(other);
    CHECK(remote.rmr_context != old.rmr_context);
    OK(dat_lmr_free(region.lmr));
    expect_writable(remote, other, ep);
}

PAIR_TEST(Rmr, a_rebind_revokes_the_old_context) {
    const DAT_RMR_TRIPLET old = offer(window);
    offer(window);
    expect_write_refused(old, ep);
}

PAIR_TEST(Rmr, a_bind_of_length_zero_unbinds) {
    const DAT_RMR_TRIPLET old = offer(window);
    offer(window.slice(0, 0));
    CHECK_EQ(param().lmr_triplet.segment_length, 0);
    expect_write_refused(old, ep);
    OK(dat_lmr_free(region.lmr));
}

PAIR_TEST(Rmr, free_revokes_the_context) {
    const DAT_RMR_TRIPLET old = offer(window);
    OK(dat_rmr_free(rmr));
    expect_write_refused(old, ep);
}

PAIR_TEST(Rmr, a_bound_rmr_holds_its_lmr) {
    offer(window);
    RETURNS(dat_lmr_free(region.lmr), DAT_INVALID_STATE);
    OK(dat_rmr_free(rmr));
    OK(dat_lmr_free(region.lmr));
}

PAIR_TEST(Rmr, an_rmr_holds_its_pz) {
    DAT_PZ_HANDLE zone = make_pz();
    OK(dat_rmr_create(zone, &rmr));
    RETURNS(dat_pz_free(zone), DAT_INVALID_STATE);
    OK(dat_rmr_free(rmr));
    OK(dat_pz_free(zone));
}

PAIR_TEST(Rmr, bind_checks_range_zone_and_rights) {
    RETURNS(post_bind(region.slice(1, region.size)), DAT_INVALID_PARAMETER);
    RETURNS(post_bind(window, static_cast<DAT_MEM_PRIV_FLAGS>(0x4000)), DAT_INVALID_PARAMETER);
    RETURNS(post_bind(make_buffer(64, local_rights, make_pz())), DAT_PROTECTION_VIOLATION);
    RETURNS(post_bind(make_buffer(64, DAT_MEM_PRIV_LOCAL_READ_FLAG)), DAT_PRIVILEGES_VIOLATION);
    RETURNS(dat_rmr_bind(rmr, region.lmr, nullptr, DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, ep, {},
                         no_flags, &context),
            DAT_INVALID_PARAMETER);
    OK(dat_rmr_create(make_pz(), &rmr));
    RETURNS(post_bind(window), DAT_PROTECTION_VIOLATION);
    CHECK(is_empty(ep.requests));
}

PAIR_TEST(Rmr, a_bind_after_a_disconnect_is_flushed) {
    OK(dat_ep_disconnect(ep, DAT_CLOSE_ABRUPT_FLAG));
    ep.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
    OK(post_bind(window));
    expect_bind(DAT_RMR_BIND_FAILURE);
    OK(dat_lmr_free(region.lmr));
}

PAIR_TEST(Rmr, zone_scope_serves_every_endpoint_of_the_zone) {
    need(provider.rmr_scope_supported != DAT_RMR_SCOPE_EP, "RMRs of zone scope");
    const Endpoint other = make_ep();
    establish(other);
    expect_writable(offer(window), window, other);
}

PAIR_TEST(Rmr, endpoint_scope_serves_only_the_endpoint_of_the_latest_bind) {
    use_endpoint_scope();
    CHECK_EQ(param().rmr_scope, DAT_RMR_SCOPE_EP);
    offer(window);
    const Endpoint earlier = ep;
    ep = make_ep();
    establish(ep);
    const DAT_RMR_TRIPLET remote = offer(window);
    expect_write_refused(remote, earlier);
    meet();
    expect_writable(remote, window, ep);
}

PAIR_TEST(Rmr, a_zero_based_binding_is_addressed_from_zero) {
    need(limits.zb_supported == DAT_TRUE, "zero-based addressing");
    const DAT_RMR_TRIPLET remote = offer(window, DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_ZB);
    CHECK_EQ(param().va_type, DAT_VA_TYPE_ZB);
    expect_writable({12, 500, remote.rmr_context}, window.slice(12, 500), ep);
    CHECK(region.slice(0, 256 + 12).blank());
}

PAIR_TEST(Rmr, send_with_invalidate_delivers_and_unbinds) {
    use_endpoint_scope();
    const DAT_RMR_TRIPLET remote = offer(window);
    send_invalidating(remote.rmr_context);
    if (active) CHECK_EQ(ep.expect_request().operation, DAT_DTO_SEND);
    if (passive) {
        const Completion received = ep.expect_receive();
        CHECK_EQ(received.operation, DAT_DTO_RECEIVE_WITH_INVALIDATE);
        CHECK_EQ(received.rmr_context, remote.rmr_context);
        CHECK(inbox.holds());
        CHECK_EQ(param().lmr_triplet.segment_length, 0);
    }
    expect_write_refused(remote, ep);
    if (passive) OK(dat_lmr_free(region.lmr));
}

PAIR_TEST(Rmr, send_with_a_false_invalidate_flag_is_a_plain_send) {
    use_endpoint_scope();
    const DAT_RMR_TRIPLET remote = offer(window);
    send_invalidating(remote.rmr_context, DAT_FALSE);
    if (active) ep.expect_request();
    if (passive) CHECK_EQ(ep.expect_receive().operation, DAT_DTO_RECEIVE);
    expect_writable(remote, window, ep);
}

PAIR_TEST(Rmr, a_peer_cannot_invalidate_a_context_that_other_connections_share) {
    need(provider.rmr_scope_supported != DAT_RMR_SCOPE_EP, "RMRs of zone scope");
    const Endpoint other = make_ep();
    establish(other);
    const DAT_RMR_TRIPLET remote = offer(window);
    send_invalidating(remote.rmr_context);
    expect_broken(ep);
    expect_writable(remote, window, other);
}

PAIR_TEST(Rmr, read_to_rmr_fills_the_local_binding) {
    NEED_FUNCTION(dat_ep_post_rdma_read_to_rmr);
    const DAT_RMR_TRIPLET source = exchange(make_buffer(500).fill().remote());
    // The verbs name a Read's sink by its region, so that is what needs the right.
    if (provider.rdma_write_for_rdma_read_req) window = make_buffer(window.size);
    offer(window);
    DAT_RMR_TRIPLET sink{as_number(window.data) + 12, 499, context};
    RETURNS(dat_ep_post_rdma_read_to_rmr(ep, &sink, {}, &source, no_flags), DAT_LENGTH_ERROR);
    sink.segment_length = 501;
    RETURNS(dat_ep_post_rdma_read_to_rmr(ep, &sink, {}, &source, no_flags), DAT_INVALID_PARAMETER);
    RETURNS(dat_ep_post_rdma_read_to_rmr(ep, nullptr, {}, &source, no_flags),
            DAT_INVALID_PARAMETER);
    sink.segment_length = 500;
    OK(dat_ep_post_rdma_read_to_rmr(ep, &sink, cookie_of(5), &source, no_flags));
    CHECK_EQ(ep.expect_request(5).transfered_length, 500);
    CHECK(window.slice(12, 500).holds() && window.slice(0, 12).blank());
    OK(dat_rmr_free(rmr));
    RETURNS(dat_ep_post_rdma_read_to_rmr(ep, &sink, {}, &source, no_flags),
            DAT_PRIVILEGES_VIOLATION);
}

} // namespace
} // namespace dapple::test
