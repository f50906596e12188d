// Public, reserved and common service points, and the requests that reach them.
#include "test/harness/side.hpp"

namespace dapple::test {
namespace {

struct ServicePoint : Side {
    // Gives the passive side an RSP for `reserved`, which may be null.
    Target reserve(DAT_EP_HANDLE reserved) {
        const Target target = passive ? vacant_target() : Target{};
        if (passive) OK(dat_rsp_create(ia, target.qualifier, reserved, arrivals, &rsp));
        return from_passive(target);
    }

    DAT_RETURN create_csp(Target target) {
        NEED_FUNCTION(dat_csp_create);
        return dat_csp_create(ia, &comm, target.with_port().address(), arrivals, &csp);
    }

    void expect_refused(const Target& target) const {
        const Endpoint caller = make_ep();
        OK(caller.connect(target));
        caller.expect(DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
    }

    DAT_RSP_HANDLE rsp = nullptr;
    DAT_CSP_HANDLE csp = nullptr;
    DAT_COMM comm{limits.ia_address_ptr->sa_family, SOCK_STREAM, IPPROTO_TCP};
};

SOLO_TEST(ServicePoint, psp_query_reports_what_was_created) {
    const Target target = listen();
    DAT_PSP_PARAM param{};
    OK(dat_psp_query(psp, DAT_PSP_FIELD_ALL, &param));
    CHECK(param.ia_handle == ia && param.evd_handle == arrivals);
    CHECK(param.conn_qual == target.qualifier && param.psp_flags == DAT_PSP_CONSUMER_FLAG);
}

SOLO_TEST(ServicePoint, create_refuses_bad_flags_and_an_evd_without_the_cr_flag) {
    const DAT_CONN_QUAL qualifier = vacant_target().qualifier;
    RETURNS(dat_psp_create(ia, qualifier, arrivals, static_cast<DAT_PSP_FLAGS>(8), &psp),
            DAT_INVALID_PARAMETER);
    RETURNS(dat_psp_create(ia, qualifier, ep.receives, DAT_PSP_CONSUMER_FLAG, &psp),
            DAT_INVALID_HANDLE);
    RETURNS(dat_rsp_create(ia, qualifier, ep, ep.receives, &rsp), DAT_INVALID_HANDLE);
    RETURNS(dat_psp_create_any(ia, nullptr, arrivals, DAT_PSP_CONSUMER_FLAG, &psp),
            DAT_INVALID_PARAMETER);
}

PAIR_TEST(ServicePoint, a_qualifier_in_use_is_refused_to_every_process) {
    need(!between_hosts(), "a second process on this host");
    const DAT_CONN_QUAL taken = from_passive(listen()).qualifier;
    RETURNS(dat_psp_create(ia, taken, arrivals, DAT_PSP_CONSUMER_FLAG, &psp), DAT_CONN_QUAL_IN_USE);
    RETURNS(dat_rsp_create(ia, taken, ep, arrivals, &rsp), DAT_CONN_QUAL_IN_USE);
    CHECK_EQ(ep.state(), DAT_EP_STATE_UNCONNECTED);
}

PAIR_TEST(ServicePoint, a_qualifier_is_free_again_while_its_connections_live) {
    need(in_software(), "a way to listen on a port that a connection still uses");
    const Arrival arrival = request(ep);
    complete(ep, arrival.cr_handle);
    if (passive) OK(dat_psp_free(psp));
    if (passive) OK(dat_psp_create(ia, arrival.conn_qual, arrivals, DAT_PSP_CONSUMER_FLAG, &psp));
    expect_working(ep);
}

PAIR_TEST(ServicePoint, create_any_picks_distinct_unprivileged_qualifiers_that_work) {
    DAT_CONN_QUAL first = 0;
    DAT_CONN_QUAL second = 0;
    OK(dat_psp_create_any(ia, &first, arrivals, DAT_PSP_CONSUMER_FLAG, &psp));
    OK(dat_psp_create_any(ia, &second, arrivals, DAT_PSP_CONSUMER_FLAG, &psp));
    CHECK(first >= 1024 && second >= 1024 && first != second);
    const Target target = from_passive(target_at(limits.ia_address_ptr, second));
    if (active) OK(ep.connect(target));
    if (passive) CHECK_EQ(next_arrival().conn_qual, second);
}

PAIR_TEST(ServicePoint, a_psp_gives_one_event_per_request) {
    const Target target = from_passive(listen());
    for (int i = 0; i < 3; ++i) {
        ep = make_ep();
        if (active) OK(ep.connect(target));
        const Arrival arrival = passive ? next_arrival() : Arrival{};
        if (passive) {
            CHECK(arrival.sp_handle.psp_handle == psp && arrival.conn_qual == target.qualifier);
            CHECK_TEXT(host_of(arrival.local_ia_address_ptr), host_of(limits.ia_address_ptr));
            CHECK_EQ(arrival.truncate_flag, DAT_FALSE);
            CHECK_EQ(query(arrival.cr_handle).local_ep_handle, nullptr);
        }
        complete(ep, arrival.cr_handle);
    }
    CHECK(is_empty(arrivals));
}

PAIR_TEST(ServicePoint, the_length_of_the_evd_is_the_backlog) {
    arrivals = make_evd(DAT_EVD_CR_FLAG, 2);
    DAT_EVD_PARAM param{};
    OK(dat_evd_query(arrivals, DAT_EVD_FIELD_EVD_QLEN, &param));
    const Target target = from_passive(listen());
    if (active) {
        const Endpoint shared{.connections = ep.connections};
        for (DAT_COUNT i = 0; i <= param.evd_qlen; ++i) OK(make_ep(shared).connect(target));
        expect_event(ep.connections, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
        CHECK(stays_empty(ep.connections));
    }
    meet();
    for (DAT_COUNT i = 0; passive && i < param.evd_qlen; ++i) next_arrival();
    CHECK(is_empty(arrivals));
}

PAIR_TEST(ServicePoint, freeing_a_psp_refuses_new_requests_and_keeps_delivered_ones) {
    const Arrival arrival = request(ep);
    if (passive) OK(dat_psp_free(psp));
    const Target gone = from_passive(target_at(limits.ia_address_ptr, arrival.conn_qual));
    if (active) expect_refused(gone);
    meet();
    complete(ep, arrival.cr_handle);
    expect_working(ep);
}

PAIR_TEST(ServicePoint, freeing_the_evd_refuses_the_requests_that_are_queued_on_it) {
    DAT_CNO_HANDLE cno = make_cno();
    OK(dat_evd_modify_cno(arrivals, cno));
    const Target target = from_passive(listen());
    if (active) return expect_refused(target);
    OK(dat_cno_wait(cno, patience(), &arrivals));
    OK(dat_psp_free(psp));
    OK(dat_evd_free(arrivals));
}

PAIR_TEST(ServicePoint, a_provider_made_ep_starts_bare_and_works_once_modified) {
    const Target target = from_passive(listen(DAT_PSP_PROVIDER_FLAG));
    if (active) OK(ep.connect(target));
    if (passive) {
        DAT_CR_HANDLE cr = next_arrival().cr_handle;
        const DAT_EP_PARAM bare = Endpoint{query(cr).local_ep_handle}.query();
        CHECK_EQ(bare.ep_state, DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING);
        CHECK(!bare.pz_handle && !bare.recv_evd_handle && !bare.connect_evd_handle);
        RETURNS(ep.accept(cr), DAT_INVALID_HANDLE, DAT_INVALID_PARAMETER);
        RETURNS(dat_cr_accept(cr, nullptr, 0, nullptr), DAT_INVALID_STATE, DAT_INVALID_HANDLE,
                DAT_INVALID_PARAMETER);
        ep = adopt_endpoint(cr);
        OK(dat_cr_accept(cr, nullptr, 0, nullptr));
    }
    complete(ep, nullptr);
    expect_working(ep);
    meet();
    OK(dat_ep_free(ep));
}

PAIR_TEST(ServicePoint, a_reject_takes_a_provider_made_ep_back) {
    const Target target = from_passive(listen(DAT_PSP_PROVIDER_FLAG));
    if (active) {
        OK(ep.connect(target));
        ep.expect(DAT_CONNECTION_EVENT_PEER_REJECTED);
        return;
    }
    DAT_CR_HANDLE cr = next_arrival().cr_handle;
    const Endpoint made = adopt_endpoint(cr);
    OK(dat_cr_reject(cr, 0, nullptr));
    RETURNS(dat_ep_free(made), DAT_INVALID_HANDLE);
    OK(dat_evd_free(made.connections));
}

SOLO_TEST(ServicePoint, an_rsp_reserves_its_ep_until_freed) {
    const DAT_CONN_QUAL qualifier = vacant_target().qualifier;
    OK(dat_rsp_create(ia, qualifier, ep, arrivals, &rsp));
    CHECK_EQ(ep.state(), DAT_EP_STATE_RESERVED);
    DAT_RSP_PARAM param{};
    OK(dat_rsp_query(rsp, DAT_RSP_FIELD_ALL, &param));
    CHECK(param.ia_handle == ia && param.conn_qual == qualifier);
    CHECK(param.evd_handle == arrivals && param.ep_handle == ep);
    OK(dat_rsp_free(rsp));
    CHECK_EQ(ep.state(), DAT_EP_STATE_UNCONNECTED);
}

PAIR_TEST(ServicePoint, an_rsp_yields_one_request_for_its_ep_and_can_then_be_freed) {
    const Target target = reserve(ep);
    if (active) OK(ep.connect(target));
    const Arrival arrival = passive ? next_arrival() : Arrival{};
    meet();
    if (active) expect_refused(target);
    meet();
    if (passive) {
        CHECK_EQ(arrival.sp_handle.rsp_handle, rsp);
        CHECK_EQ(query(arrival.cr_handle).local_ep_handle, ep.handle);
        RETURNS(make_ep().accept(arrival.cr_handle), DAT_INVALID_HANDLE, DAT_INVALID_PARAMETER);
        OK(dat_rsp_free(rsp));
        CHECK_EQ(ep.state(), DAT_EP_STATE_PASSIVE_CONNECTION_PENDING);
        OK(dat_cr_accept(arrival.cr_handle, nullptr, 0, nullptr));
    }
    complete(ep, nullptr);
    expect_working(ep);
}

PAIR_TEST(ServicePoint, a_reject_returns_an_rsps_ep_to_unconnected) {
    const Target target = reserve(ep);
    if (active) OK(ep.connect(target));
    if (active) ep.expect(DAT_CONNECTION_EVENT_PEER_REJECTED);
    if (passive) OK(dat_cr_reject(next_arrival().cr_handle, 0, nullptr));
    if (passive) CHECK_EQ(ep.state(), DAT_EP_STATE_UNCONNECTED);
}

PAIR_TEST(ServicePoint, an_rsp_without_an_ep_gets_a_provider_made_one) {
    need(makes_endpoints(), "provider-made endpoints");
    const Target target = reserve(nullptr);
    if (active) OK(ep.connect(target));
    if (passive) {
        DAT_CR_HANDLE cr = next_arrival().cr_handle;
        ep = adopt_endpoint(cr);
        OK(dat_cr_accept(cr, nullptr, 0, nullptr));
    }
    complete(ep, nullptr);
    expect_working(ep);
}

SOLO_TEST(ServicePoint, csp_query_reports_what_was_created) {
    Target target = vacant_target().with_port();
    OK(create_csp(target));
    DAT_CSP_PARAM param{};
    OK(dat_csp_query(csp, DAT_CSP_FIELD_ALL, &param));
    CHECK(param.ia_handle == ia && param.evd_handle == arrivals);
    CHECK(param.comm->domain == comm.domain && param.comm->type == comm.type);
    CHECK_TEXT(host_of(param.address_ptr), host_of(target.address()));
    CHECK_EQ(port_of(param.address_ptr), target.qualifier);
}

SOLO_TEST(ServicePoint, a_csp_refuses_a_port_in_use_and_other_protocols) {
    RETURNS(create_csp(listen()), DAT_PORT_IN_USE, DAT_CONN_QUAL_IN_USE);
    Target target = vacant_target().with_port();
    RETURNS(dat_csp_create(ia, nullptr, target.address(), arrivals, &csp), DAT_INVALID_PARAMETER);
    RETURNS(dat_csp_create(ia, &comm, nullptr, arrivals, &csp), DAT_INVALID_PARAMETER);
    comm = {comm.domain, SOCK_DGRAM, IPPROTO_UDP};
    RETURNS(create_csp(target), DAT_COMM_NOT_SUPPORTED);
}

PAIR_TEST(ServicePoint, common_connect_reaches_a_csp_by_its_port) {
    NEED_FUNCTION(dat_ep_common_connect);
    Target target = from_passive(vacant_target().with_port());
    if (passive) OK(create_csp(target));
    meet();
    char greeting[] = "hello";
    if (active) OK(dat_ep_common_connect(ep, target.address(), patience(), 5, greeting));
    const Arrival arrival = passive ? next_arrival() : Arrival{};
    if (passive) {
        CHECK(arrival.sp_handle.csp_handle == csp && arrival.conn_qual == target.qualifier);
        const DAT_CR_PARAM param = query(arrival.cr_handle);
        expect_private_data(param.private_data, param.private_data_size, greeting);
        OK(dat_csp_free(csp));
    }
    complete(ep, arrival.cr_handle);
    expect_working(ep);
}

PAIR_TEST(ServicePoint, handoff_raises_a_fresh_request_at_the_other_service_point) {
    const Arrival first = request(ep, "for the other one");
    Arrival second{};
    if (passive) {
        RETURNS(dat_cr_handoff(first.cr_handle, vacant_target().qualifier), DAT_INVALID_PARAMETER);
        arrivals = make_evd(DAT_EVD_CR_FLAG);
        const Target other = listen();
        OK(dat_cr_handoff(first.cr_handle, other.qualifier));
        RETURNS(dat_cr_reject(first.cr_handle, 0, nullptr), DAT_INVALID_HANDLE);
        second = next_arrival();
        CHECK(second.sp_handle.psp_handle == psp && second.conn_qual == other.qualifier);
        const DAT_CR_PARAM param = query(second.cr_handle);
        expect_private_data(param.private_data, param.private_data_size, "for the other one");
    }
    complete(ep, second.cr_handle);
    expect_working(ep);
}

PAIR_TEST(ServicePoint, handoff_releases_the_ep_of_an_rsp) {
    const Target target = reserve(ep);
    if (active) OK(ep.connect(target));
    if (passive) {
        OK(dat_cr_handoff(next_arrival().cr_handle, listen().qualifier));
        CHECK_EQ(ep.state(), DAT_EP_STATE_UNCONNECTED);
    }
    complete(ep, passive ? next_arrival().cr_handle : nullptr);
}

} // namespace
} // namespace dapple::test
