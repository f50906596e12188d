// Creating and modifying endpoints, and the table of endpoint states against calls.
#include <algorithm>

#include "test/harness/side.hpp"

namespace dapple::test {
namespace {

struct Ep : Side {
    DAT_RETURN create(const DAT_EP_ATTR& attributes) {
        DAT_EP_HANDLE made = nullptr;
        return dat_ep_create(ia, pz, ep.receives, ep.requests, ep.connections, &attributes, &made);
    }

    DAT_EP_PARAM param = ep.query();
};

SOLO_TEST(Ep, query_reports_what_was_created) {
    CHECK(param.ia_handle == ia && param.pz_handle == pz && param.srq_handle == nullptr);
    CHECK_EQ(param.ep_state, DAT_EP_STATE_UNCONNECTED);
    CHECK_EQ(param.recv_evd_handle, ep.receives);
    CHECK_EQ(param.request_evd_handle, ep.requests);
    CHECK_EQ(param.connect_evd_handle, ep.connections);
    CHECK_TEXT(host_of(param.local_ia_address_ptr), host_of(limits.ia_address_ptr));
    const DAT_COUNT segments = usual_attributes().max_recv_iov;
    CHECK(param.ep_attr.max_recv_dtos >= queue_depth && param.ep_attr.max_recv_iov >= segments);
    CHECK(param.ep_attr.max_request_dtos >= queue_depth &&
          param.ep_attr.max_request_iov >= segments);
}

PAIR_TEST(Ep, default_attributes_work_and_can_be_passed_back) {
    OK(dat_ep_create(ia, pz, ep.receives, ep.requests, ep.connections, nullptr, &ep.handle));
    OK(create(ep.query().ep_attr));
    establish(ep);
    expect_working(ep);
}

PAIR_TEST(Ep, an_ep_without_dto_evds_serves_rdma) {
    const DAT_EP_ATTR attributes = usual_attributes();
    if (passive) {
        OK(dat_ep_create(ia, pz, nullptr, nullptr, ep.connections, &attributes, &ep.handle));
    }
    const DAT_RMR_TRIPLET remote = from_passive(make_buffer(64).fill().remote());
    const Buffer sink = make_buffer(64);
    establish(ep);
    if (active) ep.read(sink, remote);
    if (active) CHECK(sink.holds());
}

SOLO_TEST(Ep, create_refuses_an_evd_that_lacks_the_flag) {
    DAT_EP_HANDLE made = nullptr;
    RETURNS(dat_ep_create(ia, pz, arrivals, nullptr, nullptr, nullptr, &made), DAT_INVALID_HANDLE);
    RETURNS(dat_ep_create(ia, pz, nullptr, arrivals, nullptr, nullptr, &made), DAT_INVALID_HANDLE);
    RETURNS(dat_ep_create(ia, pz, nullptr, nullptr, arrivals, nullptr, &made), DAT_INVALID_HANDLE);
}

SOLO_TEST(Ep, create_refuses_negative_counts) {
    for (const auto count : {&DAT_EP_ATTR::max_recv_dtos, &DAT_EP_ATTR::max_request_dtos,
                             &DAT_EP_ATTR::max_recv_iov, &DAT_EP_ATTR::max_request_iov,
                             &DAT_EP_ATTR::max_rdma_read_in, &DAT_EP_ATTR::max_rdma_read_out}) {
        DAT_EP_ATTR attributes = usual_attributes();
        attributes.*count = -1;
        RETURNS(create(attributes), DAT_INVALID_PARAMETER);
    }
}

SOLO_TEST(Ep, create_refuses_an_unknown_service_or_suppressed_receives) {
    DAT_EP_ATTR attributes = usual_attributes();
    attributes.service_type = static_cast<DAT_SERVICE_TYPE>(9);
    RETURNS(create(attributes), DAT_INVALID_PARAMETER, DAT_MODEL_NOT_SUPPORTED);
    attributes = usual_attributes();
    attributes.recv_completion_flags = DAT_COMPLETION_SUPPRESS_FLAG;
    RETURNS(create(attributes), DAT_INVALID_PARAMETER);
}

SOLO_TEST(Ep, modify_refuses_fields_that_never_change) {
    for (const DAT_EP_PARAM_MASK field :
         {DAT_EP_FIELD_IA_HANDLE, DAT_EP_FIELD_EP_STATE, DAT_EP_FIELD_LOCAL_IA_ADDRESS_PTR,
          DAT_EP_FIELD_LOCAL_PORT_QUAL, DAT_EP_FIELD_REMOTE_IA_ADDRESS_PTR,
          DAT_EP_FIELD_REMOTE_PORT_QUAL, DAT_EP_PARAM_MASK{1} << 40}) {
        RETURNS(dat_ep_modify(ep, field, &param), DAT_INVALID_PARAMETER);
    }
    RETURNS(dat_ep_modify(ep, DAT_EP_FIELD_PZ_HANDLE, nullptr), DAT_INVALID_PARAMETER);
}

SOLO_TEST(Ep, modify_changes_only_the_masked_fields) {
    const DAT_EP_ATTR before = param.ep_attr;
    param.pz_handle = nullptr;
    param.ep_attr = {.max_message_size = 1000, .max_recv_dtos = 100, .max_rdma_read_out = 2};
    OK(dat_ep_modify(
        ep, DAT_EP_FIELD_EP_ATTR_MAX_RECV_DTOS | DAT_EP_FIELD_EP_ATTR_MAX_RDMA_READ_OUT, &param));
    param = ep.query();
    CHECK(param.ep_attr.max_recv_dtos >= 100 && param.ep_attr.max_rdma_read_out == 2);
    CHECK_EQ(param.ep_attr.max_message_size, before.max_message_size);
    CHECK_EQ(param.ep_attr.max_request_dtos, before.max_request_dtos);
    CHECK_EQ(param.pz_handle, pz);
    for (int i = 0; i < 100; ++i) OK(ep.post_recv({}));
}

SOLO_TEST(Ep, a_refused_modify_changes_nothing) {
    param.pz_handle = make_pz();
    param.ep_attr.max_recv_dtos = -1;
    RETURNS(dat_ep_modify(ep, DAT_EP_FIELD_PZ_HANDLE | DAT_EP_FIELD_EP_ATTR_MAX_RECV_DTOS, &param),
            DAT_INVALID_PARAMETER);
    CHECK_EQ(ep.query().pz_handle, pz);
    OK(dat_pz_free(param.pz_handle));
}

PAIR_TEST(Ep, modify_moves_an_ep_to_another_zone_and_evds) {
    const Endpoint old = ep;
    DAT_PZ_HANDLE old_zone = pz;
    ep = with_evds({.handle = ep});
    param.pz_handle = pz = make_pz();
    param.recv_evd_handle = ep.receives;
    param.request_evd_handle = ep.requests;
    param.connect_evd_handle = ep.connections;
    OK(dat_ep_modify(ep, pz_and_evd_fields | DAT_EP_FIELD_EP_ATTR_ALL, &param));
    OK(dat_pz_free(old_zone));
    for (DAT_EVD_HANDLE evd : {old.receives, old.requests, old.connections}) OK(dat_evd_free(evd));
    establish(ep);
    expect_working(ep);
}

PAIR_TEST(Ep, a_receive_from_the_old_zone_fails_after_modify) {
    const Buffer buffer = make_buffer(64);
    param.pz_handle = make_pz();
    if (passive) OK(ep.post_recv(buffer));
    if (passive) OK(dat_ep_modify(ep, DAT_EP_FIELD_PZ_HANDLE, &param));
    establish(ep);
    if (active) OK(ep.post_send(buffer.fill()));
    if (passive) ep.expect_receive(0, DAT_DTO_ERR_LOCAL_PROTECTION);
    if (passive) CHECK(buffer.blank());
}

SOLO_TEST(Ep, receive_flags_change_only_before_a_receive_is_posted) {
    param.ep_attr.recv_completion_flags = DAT_COMPLETION_SOLICITED_WAIT_FLAG;
    OK(dat_ep_modify(ep, DAT_EP_FIELD_EP_ATTR_RECV_COMPLETION_FLAGS, &param));
    OK(ep.post_recv({}));
    param.ep_attr.recv_completion_flags = DAT_COMPLETION_EVD_THRESHOLD_FLAG;
    RETURNS(dat_ep_modify(ep, DAT_EP_FIELD_EP_ATTR_RECV_COMPLETION_FLAGS, &param),
            DAT_INVALID_STATE);
}

// A server frees what an endpoint's cookies point at when it dequeues the connection's end.
PAIR_TEST(Ep, a_post_made_before_the_end_is_dequeued_completes_ahead_of_it) {
    DAT_EVD_HANDLE all = make_evd(DAT_EVD_DTO_FLAG | DAT_EVD_CONNECTION_FLAG);
    ep = make_ep({.receives = all, .requests = all, .connections = all});
    OK(ep.post_recv({}, 1));
    establish(ep);
    if (active) OK(dat_ep_disconnect(ep, DAT_CLOSE_ABRUPT_FLAG));
    CHECK(eventually([&] { return ep.state() == DAT_EP_STATE_DISCONNECTED; }));
    OK(ep.post_send({}, 2));
    OK(ep.post_recv({}, 3));
    ep.expect_receive(1, DAT_DTO_ERR_FLUSHED);
    ep.expect_request(2, DAT_DTO_ERR_FLUSHED);
    OK(ep.post_send({}, 4));
    ep.expect_receive(3, DAT_DTO_ERR_FLUSHED);
    ep.expect_request(4, DAT_DTO_ERR_FLUSHED);
    ep.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
    OK(dat_ep_free(ep));
    CHECK(is_empty(all));
}

SOLO_TEST(Ep, get_status_tells_which_queues_are_idle) {
    DAT_BOOLEAN receives_idle = DAT_FALSE;
    DAT_BOOLEAN requests_idle = DAT_FALSE;
    OK(dat_ep_get_status(ep, nullptr, &receives_idle, &requests_idle));
    CHECK(receives_idle && requests_idle);
    OK(ep.post_recv({}));
    OK(dat_ep_get_status(ep, nullptr, &receives_idle, &requests_idle));
    CHECK(!receives_idle && requests_idle);
}

// The passive side holds the endpoint under test. The active side helps it into each state.
struct States : Side {
    static constexpr DAT_EP_STATE unconnected = DAT_EP_STATE_UNCONNECTED;
    static constexpr DAT_EP_STATE reserved = DAT_EP_STATE_RESERVED;
    static constexpr DAT_EP_STATE passive_pending = DAT_EP_STATE_PASSIVE_CONNECTION_PENDING;
    static constexpr DAT_EP_STATE tentative = DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING;
    static constexpr DAT_EP_STATE active_pending = DAT_EP_STATE_ACTIVE_CONNECTION_PENDING;
    static constexpr DAT_EP_STATE completion_pending = DAT_EP_STATE_COMPLETION_PENDING;
    static constexpr DAT_EP_STATE connected = DAT_EP_STATE_CONNECTED;
    static constexpr DAT_EP_STATE disconnect_pending = DAT_EP_STATE_DISCONNECT_PENDING;
    static constexpr DAT_EP_STATE disconnected = DAT_EP_STATE_DISCONNECTED;

    using StateList = std::initializer_list<DAT_EP_STATE>;
    static constexpr StateList every_state = {unconnected, reserved,           passive_pending,
                                              tentative,   active_pending,     completion_pending,
                                              connected,   disconnect_pending, disconnected};

    // Makes `call` in every state. Where it is not legal it must be refused and change nothing.
    void legal_in(StateList legal, const std::function<DAT_RETURN()>& call,
                  std::initializer_list<DAT_RETURN_TYPE> refusals = {DAT_INVALID_STATE},
                  Where where = here()) {
        for (const DAT_EP_STATE state : every_state) {
            const bool frozen = state == completion_pending || state == disconnect_pending;
            if ((frozen && !can_freeze_peer()) || (state == tentative && !makes_endpoints()))
                continue;
            in_case("in DAT_EP_STATE " + std::to_string(state));
            enter(state);
            if (passive && std::count(legal.begin(), legal.end(), state) != 0) {
                check_return(call(), {DAT_SUCCESS}, "the call", where);
            } else if (passive) {
                check_return(call(), refusals, "the call", where);
                check_equal(ep.state(), state, "the state after the refusal", where);
            }
            if (passive && frozen) thaw_peer();
            meet();
        }
    }

    // Leaves a new `ep` in `state`. The two states that pass by themselves leave the peer frozen.
    void enter(DAT_EP_STATE state) {
        ep = make_ep();
        if (state == reserved || state == passive_pending) reserve(state == passive_pending);
        if (state == tentative) let_provider_make_ep();
        if (state == active_pending && passive) OK(ep.connect(unanswered));
        if (state == completion_pending) accept_from_frozen_peer();
        if (state == connected || state == disconnect_pending || state == disconnected) {
            establish(ep);
        }
        if (state == disconnect_pending && passive) {
            freeze_peer();
            OK(ep.post_read(buffer, remote));
            OK(dat_ep_disconnect(ep, DAT_CLOSE_GRACEFUL_FLAG));
        }
        if (state == disconnected && passive) {
            OK(dat_ep_disconnect(ep, DAT_CLOSE_ABRUPT_FLAG));
            ep.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
        }
        if (passive) CHECK_EQ(ep.state(), state);
    }

    void reserve(bool requested) {
        const Target target = from_passive(passive ? vacant_target() : Target{});
        DAT_RSP_HANDLE rsp = nullptr;
        if (passive) OK(dat_rsp_create(ia, target.qualifier, ep, arrivals, &rsp));
        meet();
        if (requested && active) OK(ep.connect(target));
        if (requested && passive) next_arrival();
    }

    void let_provider_make_ep() {
        const Target target = from_passive(passive ? listen(DAT_PSP_PROVIDER_FLAG) : Target{});
        if (active) OK(ep.connect(target));
        if (passive) ep = adopt_endpoint(next_arrival().cr_handle);
    }

    void accept_from_frozen_peer() {
        const Arrival arrival = request(ep);
        if (active) return;
        freeze_peer();
        OK(ep.accept(arrival.cr_handle));
    }

    DAT_RETURN modify(DAT_EP_PARAM_MASK fields) const {
        const DAT_EP_PARAM param = ep.query();
        return dat_ep_modify(ep, fields, &param);
    }

    // Passes `result` on, once a call that succeeded is seen to have led to `state`.
    DAT_RETURN leads_to(DAT_EP_STATE state, DAT_RETURN result) const {
        if (result == DAT_SUCCESS) CHECK(eventually([&] { return ep.state() == state; }));
        return result;
    }

    Buffer buffer = make_buffer(64);
    DAT_RMR_TRIPLET remote = exchange(make_buffer(64).remote());
    Target unanswered = exchange(listen());
};

PAIR_TEST(States, connect_needs_unconnected) {
    legal_in({unconnected}, [&] { return leads_to(active_pending, ep.connect(unanswered)); });
}

PAIR_TEST(States, common_connect_needs_unconnected) {
    NEED_FUNCTION(dat_ep_common_connect);
    legal_in({unconnected}, [&] {
        return leads_to(active_pending, dat_ep_common_connect(ep, unanswered.with_port().address(),
                                                              DAT_TIMEOUT_INFINITE, 0, nullptr));
    });
}

PAIR_TEST(States, dup_connect_needs_unconnected) {
    const Endpoint model = ep;
    if (passive) OK(model.connect(unanswered));
    complete(model, active ? next_arrival().cr_handle : nullptr);
    legal_in({unconnected}, [&] {
        return leads_to(active_pending, dat_ep_dup_connect(ep, model, DAT_TIMEOUT_INFINITE, 0,
                                                           nullptr, DAT_QOS_BEST_EFFORT));
    });
}

PAIR_TEST(States, rsp_create_needs_unconnected) {
    legal_in({unconnected}, [&] {
        DAT_RSP_HANDLE rsp = nullptr;
        return leads_to(reserved,
                        dat_rsp_create(ia, vacant_target().qualifier, ep, arrivals, &rsp));
    });
}

PAIR_TEST(States, accept_needs_unconnected) {
    DAT_CR_HANDLE first = request(make_ep()).cr_handle;
    DAT_CR_HANDLE second = request(make_ep()).cr_handle;
    legal_in({unconnected}, [&] { return ep.accept(ep.state() == unconnected ? first : second); },
             {DAT_INVALID_STATE, DAT_INVALID_HANDLE, DAT_INVALID_PARAMETER});
}

PAIR_TEST(States, post_recv_is_always_legal) {
    legal_in(every_state, [&] { return ep.post_recv(buffer); });
}

PAIR_TEST(States, post_send_needs_connected_or_disconnected) {
    legal_in({connected, disconnected}, [&] { return ep.post_send(buffer); });
}

PAIR_TEST(States, post_write_needs_connected_or_disconnected) {
    legal_in({connected, disconnected}, [&] { return ep.post_write(buffer, remote); });
}

PAIR_TEST(States, post_read_needs_connected_or_disconnected) {
    legal_in({connected, disconnected}, [&] { return ep.post_read(buffer, remote); });
}

PAIR_TEST(States, rmr_bind_needs_connected_or_disconnected) {
    legal_in({connected, disconnected}, [&] {
        const DAT_LMR_TRIPLET range = buffer.local();
        DAT_RMR_CONTEXT context = 0;
        return dat_rmr_bind(make_rmr(), buffer.lmr, &range, DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA,
                            ep, {}, no_flags, &context);
    });
}

PAIR_TEST(States, abrupt_disconnect_needs_a_connection_or_an_attempt) {
    legal_in({active_pending, completion_pending, connected, disconnect_pending, disconnected},
             [&] { return leads_to(disconnected, dat_ep_disconnect(ep, DAT_CLOSE_ABRUPT_FLAG)); });
}

PAIR_TEST(States, graceful_disconnect_differs_only_in_leaving_disconnect_pending_alone) {
    legal_in({active_pending, completion_pending, connected, disconnect_pending, disconnected},
             [&] {
                 const DAT_EP_STATE after =
                     ep.state() == disconnect_pending ? disconnect_pending : disconnected;
                 return leads_to(after, dat_ep_disconnect(ep, DAT_CLOSE_GRACEFUL_FLAG));
             });
}

PAIR_TEST(States, reset_needs_disconnected_or_unconnected) {
    legal_in({unconnected, disconnected}, [&] { return leads_to(unconnected, dat_ep_reset(ep)); });
}

PAIR_TEST(States, modifying_the_pz_needs_unconnected_or_tentative) {
    legal_in({unconnected, tentative}, [&] { return modify(DAT_EP_FIELD_PZ_HANDLE); });
}

PAIR_TEST(States, modifying_evds_needs_a_state_before_connect_or_accept) {
    legal_in({unconnected, reserved, passive_pending, tentative},
             [&] { return modify(DAT_EP_FIELD_RECV_EVD_HANDLE); });
}

PAIR_TEST(States, modifying_depths_needs_a_state_before_connect_or_accept) {
    legal_in({unconnected, reserved, passive_pending, tentative},
             [&] { return modify(DAT_EP_FIELD_EP_ATTR_MAX_REQUEST_DTOS); });
}

PAIR_TEST(States, modifying_provider_attributes_needs_unconnected) {
    legal_in({unconnected}, [&] {
        return modify(DAT_EP_FIELD_EP_ATTR_NUM_PROVIDER_ATTR |
                      DAT_EP_FIELD_EP_ATTR_PROVIDER_SPECIFIC_ATTR);
    });
}

PAIR_TEST(States, query_and_get_status_are_always_legal_and_agree) {
    legal_in(every_state, [&] { return leads_to(ep.query().ep_state, DAT_SUCCESS); });
}

PAIR_TEST(States, set_watermark_is_always_legal) {
    need(provider.srq_watermarks_supported != 0, "watermarks");
    legal_in(every_state, [&] { return dat_ep_set_watermark(ep, 100, 200); });
}

PAIR_TEST(States, free_is_refused_while_a_service_point_or_request_holds_the_ep) {
    legal_in({unconnected, active_pending, completion_pending, connected, disconnect_pending,
              disconnected},
             [&] { return dat_ep_free(ep); });
}

PAIR_TEST(States, completion_pending_lasts_until_the_peer_confirms) {
    need_freezable_peer();
    enter(completion_pending);
    if (passive) CHECK(stays_empty(ep.connections));
    if (passive) thaw_peer();
    ep.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
    CHECK_EQ(ep.state(), connected);
}

PAIR_TEST(States, disconnect_pending_lasts_until_the_requests_finish) {
    need_freezable_peer();
    enter(disconnect_pending);
    if (passive) CHECK(stays_empty(ep.connections));
    if (passive) thaw_peer();
    if (passive) ep.expect_request();
    ep.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
}

} // namespace
} // namespace dapple::test
