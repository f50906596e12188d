// What holds for every handle: its type, its context, and the answer to a bad one.
#include <map>
#include <vector>

#include "test/harness/side.hpp"

namespace dapple::test {
namespace {

using Objects = std::map<DAT_HANDLE_TYPE, DAT_HANDLE>;

// A function applied to a handle of some type, with other arguments that are at least well formed.
struct Call {
    DAT_HANDLE_TYPE type;
    const char* text;
    std::function<DAT_RETURN(DAT_HANDLE)> on;
};
#define CALL(type, call)                                                  \
    Call {                                                                \
        DAT_HANDLE_TYPE_##type, #call, [&](DAT_HANDLE h) { return call; } \
    }

struct Handles : Side {
    // One live object of each type that the adapter has. The CR comes from the adapter itself.
    Objects one_of_each(Side& owner) {
        const Endpoint reserved = owner.make_ep();
        Objects objects = {{DAT_HANDLE_TYPE_IA, owner.ia},
                           {DAT_HANDLE_TYPE_PZ, owner.make_pz()},
                           {DAT_HANDLE_TYPE_EP, owner.make_ep()},
                           {DAT_HANDLE_TYPE_EVD, owner.make_evd(DAT_EVD_SOFTWARE_FLAG)},
                           {DAT_HANDLE_TYPE_CNO, owner.make_cno()},
                           {DAT_HANDLE_TYPE_LMR, owner.make_buffer(64).lmr}};
        OK(owner.ep.connect(owner.listen()));
        objects[DAT_HANDLE_TYPE_PSP] = owner.psp;
        objects[DAT_HANDLE_TYPE_CR] = owner.next_arrival().cr_handle;
        OK(dat_rsp_create(owner.ia, vacant_target().qualifier, reserved, owner.arrivals,
                          &objects[DAT_HANDLE_TYPE_RSP]));
        if (has_rmrs()) objects[DAT_HANDLE_TYPE_RMR] = owner.make_rmr();
        if (has_srqs()) objects[DAT_HANDLE_TYPE_SRQ] = owner.make_srq();
        if (dat_csp_create != nullptr) {
            OK(dat_csp_create(owner.ia, &comm, vacant_target().with_port().address(),
                              owner.arrivals, &objects[DAT_HANDLE_TYPE_CSP]));
        }
        return objects;
    }

    std::vector<Call> frees() {
        std::vector<Call> calls = {CALL(CR, dat_cr_reject(h, 0, nullptr)),
                                   CALL(PSP, dat_psp_free(h)),
                                   CALL(RSP, dat_rsp_free(h)),
                                   CALL(EP, dat_ep_free(h)),
                                   CALL(SRQ, dat_srq_free(h)),
                                   CALL(RMR, dat_rmr_free(h)),
                                   CALL(LMR, dat_lmr_free(h)),
                                   CALL(EVD, dat_evd_free(h)),
                                   CALL(CNO, dat_cno_free(h)),
                                   CALL(PZ, dat_pz_free(h))};
        if (dat_csp_free != nullptr) calls.push_back(CALL(CSP, dat_csp_free(h)));
        return calls;
    }

    std::vector<Call> queries() {
#define QUERY(TYPE, function)                                          \
    CALL(TYPE, function(h, static_cast<DAT_##TYPE##_PARAM_MASK>(mask), \
                        static_cast<DAT_##TYPE##_PARAM*>(answer)))
        std::vector<Call> calls = {QUERY(CR, dat_cr_query),   QUERY(PSP, dat_psp_query),
                                   QUERY(RSP, dat_rsp_query), QUERY(EP, dat_ep_query),
                                   QUERY(SRQ, dat_srq_query), QUERY(RMR, dat_rmr_query),
                                   QUERY(LMR, dat_lmr_query), QUERY(EVD, dat_evd_query),
                                   QUERY(CNO, dat_cno_query), QUERY(PZ, dat_pz_query)};
        if (dat_csp_query != nullptr) calls.push_back(QUERY(CSP, dat_csp_query));
        return calls;
    }

    std::vector<Call> creators() {
        std::vector<Call> calls = {
            CALL(IA, dat_pz_create(h, result)),
            CALL(IA, dat_cno_create(h, {}, result)),
            CALL(IA, dat_evd_create(h, 1, nullptr, DAT_EVD_CR_FLAG, result)),
            CALL(IA, dat_ep_create(h, pz, nullptr, nullptr, nullptr, nullptr, result)),
            CALL(IA, dat_psp_create(h, target.qualifier, arrivals, DAT_PSP_CONSUMER_FLAG, result)),
            CALL(IA, dat_psp_create_any(h, &qualifier, arrivals, DAT_PSP_CONSUMER_FLAG, result)),
            CALL(IA, dat_rsp_create(h, target.qualifier, spare, arrivals, result)),
            CALL(IA, dat_lmr_create(h, DAT_MEM_TYPE_VIRTUAL, {buffer.data}, buffer.size, pz,
                                    local_rights, DAT_VA_TYPE_VA, result, &key, &key, nullptr,
                                    nullptr))};
        if (has_rmrs()) calls.push_back(CALL(PZ, dat_rmr_create(h, result)));
        if (has_srqs()) calls.push_back(CALL(IA, dat_srq_create(h, pz, &srq_attr, result)));
        return calls;
    }

    std::vector<Call> other_calls() {
        return {CALL(IA, dat_ia_query(h, &out, 0, nullptr, 0, nullptr)),
                CALL(IA, dat_ia_close(h, DAT_CLOSE_GRACEFUL_FLAG)),
                CALL(IA, dat_ep_create_with_srq(h, pz, spare.receives, nullptr, nullptr, nullptr,
                                                &ep_param.ep_attr, &out)),
                CALL(IA, dat_lmr_sync_rdma_read(h, &local, 1)),
                CALL(IA, dat_lmr_sync_rdma_write(h, &local, 1)),
                CALL(CNO, dat_cno_modify_agent(h, {})),
                CALL(CNO, dat_cno_wait(h, 0, &out)),
                CALL(CR, dat_cr_accept(h, spare, 0, nullptr)),
                CALL(CR, dat_cr_handoff(h, target.qualifier)),
                CALL(EVD, dat_evd_modify_cno(h, nullptr)),
                CALL(EVD, dat_evd_enable(h)),
                CALL(EVD, dat_evd_disable(h)),
                CALL(EVD, dat_evd_set_unwaitable(h)),
                CALL(EVD, dat_evd_clear_unwaitable(h)),
                CALL(EVD, dat_evd_resize(h, 8)),
                CALL(EVD, dat_evd_post_se(h, &event)),
                CALL(EVD, dat_evd_dequeue(h, &event)),
                CALL(EVD, dat_evd_wait(h, 0, 1, &event, &count)),
                CALL(EP, dat_ep_modify(h, DAT_EP_FIELD_PZ_HANDLE, &ep_param)),
                CALL(EP, Endpoint{h}.connect(target)),
                CALL(EP, dat_ep_dup_connect(h, spare, patience(), 0, nullptr, DAT_QOS_BEST_EFFORT)),
                CALL(EP, dat_ep_disconnect(h, DAT_CLOSE_ABRUPT_FLAG)),
                CALL(EP, Endpoint{h}.post_recv(buffer)),
                CALL(EP, Endpoint{h}.post_send(buffer)),
                CALL(EP, Endpoint{h}.post_read(buffer, remote)),
                CALL(EP, Endpoint{h}.post_write(buffer, remote)),
                CALL(EP, dat_ep_get_status(h, &ep_param.ep_state, nullptr, nullptr)),
                CALL(EP, dat_ep_reset(h)),
                CALL(EP, dat_ep_recv_query(h, &count, &count)),
                CALL(EP, dat_ep_set_watermark(h, 1, 1)),
                CALL(RMR, dat_rmr_bind(h, buffer.lmr, &local, DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA,
                                       spare, {}, no_flags, &key)),
                CALL(SRQ, dat_srq_post_recv(h, 1, &local, {})),
                CALL(SRQ, dat_srq_resize(h, 8)),
                CALL(SRQ, dat_srq_set_lw(h, 1))};
    }

    std::vector<Call> calls_missing_from_ofa() {
        if (dat_csp_create == nullptr) return {};
        return {
            CALL(IA, dat_cno_fd_create(h, &count, &out)),
            CALL(IA, dat_csp_create(h, &comm, target.with_port().address(), arrivals, &out)),
            CALL(CNO, dat_cno_trigger(h, &out)),
            CALL(PZ, dat_rmr_create_for_ep(h, &out)),
            CALL(EP,
                 dat_ep_common_connect(h, target.with_port().address(), patience(), 0, nullptr)),
            CALL(EP, dat_ep_post_rdma_read_to_rmr(h, &remote, {}, &remote, no_flags)),
            CALL(EP, dat_ep_post_send_with_invalidate(h, 1, &local, {}, no_flags, DAT_FALSE, 0))};
    }

    // Every function must refuse the handle that `bad` picks for the type that it expects.
    void expect_refused(const std::function<DAT_HANDLE(DAT_HANDLE_TYPE)>& bad) {
        for (const auto& calls :
             {frees(), queries(), creators(), other_calls(), calls_missing_from_ofa()}) {
            for (const Call& call : calls) {
                in_case(call.text);
                RETURNS(call.on(bad(call.type)), DAT_INVALID_HANDLE);
            }
        }
    }

    static void expect_of_each(const std::vector<Call>& calls, const Objects& objects,
                               DAT_RETURN_TYPE outcome) {
        for (const Call& call : calls) {
            in_case(call.text);
            if (objects.contains(call.type)) RETURNS(call.on(objects.at(call.type)), outcome);
        }
    }

    Endpoint spare = make_ep();
    Buffer buffer = make_buffer(64);
    Target target = vacant_target();
    DAT_LMR_TRIPLET local = buffer.local();
    DAT_RMR_TRIPLET remote = buffer.remote();
    DAT_COMM comm{limits.ia_address_ptr->sa_family, SOCK_STREAM, IPPROTO_TCP};
    DAT_EP_PARAM ep_param = spare.query(); // Also the largest result of any query.
    DAT_SRQ_ATTR srq_attr{4, 1, DAT_SRQ_LW_DEFAULT};
    DAT_EVENT event{DAT_SOFTWARE_EVENT};
    DAT_HANDLE out = nullptr;
    DAT_CONN_QUAL qualifier = 0;
    DAT_COUNT count = 0;
    DAT_UINT32 key = 0;

    // What the queries ask for, and where they and the creators store their results.
    unsigned mask = 1;
    void* answer = &ep_param;
    DAT_HANDLE* result = &out;
};

SOLO_TEST(Handles, each_reports_its_type) {
    for (const auto& [type, handle] : one_of_each(*this)) {
        DAT_HANDLE_TYPE reported = DAT_HANDLE_TYPE_EXTENSION_BASE;
        OK(dat_get_handle_type(handle, &reported));
        CHECK_EQ(reported, type);
    }
    RETURNS(dat_get_handle_type(pz, nullptr), DAT_INVALID_PARAMETER);
}

SOLO_TEST(Handles, each_keeps_a_consumer_context_of_its_own) {
    const Objects objects = one_of_each(*this);
    const Cookie wide = 0xFEDC'BA98'0000'0000;
    DAT_CONTEXT context = cookie_of(1);
    for (const auto& [type, handle] : objects) {
        OK(dat_get_consumer_context(handle, &context));
        CHECK_EQ(context.as_ptr, nullptr);
        OK(dat_set_consumer_context(handle, cookie_of(7)));
        OK(dat_set_consumer_context(handle, cookie_of(wide + type)));
    }
    for (const auto& [type, handle] : objects) {
        OK(dat_get_consumer_context(handle, &context));
        CHECK_EQ(context.as_64, wide + type);
    }
    RETURNS(dat_get_consumer_context(pz, nullptr), DAT_INVALID_PARAMETER);
}

SOLO_TEST(Handles, every_function_refuses_a_null_handle) {
    expect_refused([](DAT_HANDLE_TYPE) { return nullptr; });
    DAT_CONTEXT context{};
    DAT_HANDLE_TYPE type{};
    RETURNS(dat_set_consumer_context(nullptr, context), DAT_INVALID_HANDLE);
    RETURNS(dat_get_consumer_context(nullptr, &context), DAT_INVALID_HANDLE);
    RETURNS(dat_get_handle_type(nullptr, &type), DAT_INVALID_HANDLE);
}

SOLO_TEST(Handles, every_function_refuses_each_other_type_of_handle) {
    for (const auto& object : one_of_each(*this)) {
        expect_refused([&](DAT_HANDLE_TYPE wanted) {
            return wanted == object.first ? nullptr : object.second;
        });
    }
}

SOLO_TEST(Handles, every_function_refuses_a_freed_handle) {
    Objects objects = one_of_each(*this);
    expect_of_each(frees(), objects, DAT_SUCCESS);
    objects.erase(DAT_HANDLE_TYPE_IA);
    for (const auto& [type, handle] : objects) {
        RETURNS(dat_set_consumer_context(handle, {}), DAT_INVALID_HANDLE);
    }
    expect_refused([&](DAT_HANDLE_TYPE type) { return objects[type]; });
}

SOLO_TEST(Handles, abrupt_close_frees_every_object_of_the_adapter) {
    Side other;
    Objects objects = one_of_each(other);
    OK(dat_ia_close(other.ia, DAT_CLOSE_ABRUPT_FLAG));
    expect_refused([&](DAT_HANDLE_TYPE type) { return objects[type]; });
}

SOLO_TEST(Handles, stale_handles_are_refused_after_the_last_close) {
    Objects objects = one_of_each(*this);
    OK(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG));
    ia = nullptr;
    expect_refused([&](DAT_HANDLE_TYPE type) { return objects[type]; });
}

SOLO_TEST(Handles, a_freed_handle_is_not_reused_at_once) {
    DAT_PZ_HANDLE freed = make_pz();
    OK(dat_pz_free(freed));
    CHECK(make_pz() != freed);
    RETURNS(dat_pz_free(freed), DAT_INVALID_HANDLE);
}

SOLO_TEST(Handles, a_reused_handle_starts_with_no_context) {
    for (int i = 0; i < 5000; ++i) {
        DAT_CNO_HANDLE cno = make_cno();
        DAT_CONTEXT context = cookie_of(1);
        OK(dat_get_consumer_context(cno, &context));
        CHECK_EQ(context.as_ptr, nullptr);
        OK(dat_set_consumer_context(cno, cookie_of(1)));
        OK(dat_cno_free(cno));
    }
}

SOLO_TEST(Handles, handles_in_later_arguments_are_checked_too) {
    DAT_HANDLE wrong = buffer.lmr;
    RETURNS(dat_evd_create(ia, 1, wrong, DAT_EVD_CR_FLAG, &out), DAT_INVALID_HANDLE);
    RETURNS(dat_evd_modify_cno(arrivals, wrong), DAT_INVALID_HANDLE);
    RETURNS(dat_ep_create(ia, wrong, nullptr, nullptr, nullptr, nullptr, &out), DAT_INVALID_HANDLE);
    RETURNS(dat_ep_create(ia, pz, wrong, nullptr, nullptr, nullptr, &out), DAT_INVALID_HANDLE);
    RETURNS(dat_ep_create(ia, pz, nullptr, wrong, nullptr, nullptr, &out), DAT_INVALID_HANDLE);
    RETURNS(dat_ep_create(ia, pz, nullptr, nullptr, wrong, nullptr, &out), DAT_INVALID_HANDLE);
    RETURNS(dat_ep_dup_connect(ep, wrong, patience(), 0, nullptr, DAT_QOS_BEST_EFFORT),
            DAT_INVALID_HANDLE);
    RETURNS(dat_psp_create(ia, target.qualifier, wrong, DAT_PSP_CONSUMER_FLAG, &out),
            DAT_INVALID_HANDLE);
    RETURNS(dat_rsp_create(ia, target.qualifier, wrong, arrivals, &out), DAT_INVALID_HANDLE);
    RETURNS(dat_rsp_create(ia, target.qualifier, ep, wrong, &out), DAT_INVALID_HANDLE);
    RETURNS(create_lmr(buffer, DAT_MEM_TYPE_VIRTUAL, {buffer.data}, local_rights, DAT_VA_TYPE_VA,
                       arrivals),
            DAT_INVALID_HANDLE);
    RETURNS(create_lmr(buffer, DAT_MEM_TYPE_LMR, {.for_lmr_handle = pz}), DAT_INVALID_HANDLE);
}

SOLO_TEST(Handles, a_pz_or_cno_serves_only_its_own_adapter) {
    const Adapter other;
    RETURNS(dat_ep_create(ia, other.pz, nullptr, nullptr, nullptr, nullptr, &out),
            DAT_INVALID_HANDLE, DAT_INVALID_PARAMETER);
    RETURNS(dat_evd_create(ia, 1, other.make_cno(), DAT_EVD_CR_FLAG, &out), DAT_INVALID_HANDLE,
            DAT_INVALID_PARAMETER);
    OK(dat_ia_close(other.ia, DAT_CLOSE_ABRUPT_FLAG));
}

SOLO_TEST(Handles, every_query_refuses_a_null_result) {
    answer = nullptr;
    expect_of_each(queries(), one_of_each(*this), DAT_INVALID_PARAMETER);
}

SOLO_TEST(Handles, every_query_refuses_unknown_mask_bits) {
    mask = 1U << 31;
    expect_of_each(queries(), one_of_each(*this), DAT_INVALID_PARAMETER);
}

SOLO_TEST(Handles, every_create_refuses_a_null_result) {
    result = nullptr;
    expect_of_each(creators(), {{DAT_HANDLE_TYPE_IA, ia}, {DAT_HANDLE_TYPE_PZ, pz}},
                   DAT_INVALID_PARAMETER);
}

SOLO_TEST(Handles, errors_carry_the_error_class_bit) {
    CHECK((dat_pz_free(nullptr) & DAT_CLASS_ERROR) != 0);
    CHECK((dat_pz_free(pz) & DAT_CLASS_ERROR) != 0);
    CHECK((dat_pz_query(pz, DAT_PZ_FIELD_ALL, nullptr) & DAT_CLASS_ERROR) != 0);
}

} // namespace
} // namespace dapple::test
