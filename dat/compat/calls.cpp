// The calls of libdat.so.1. Each translates its arguments, calls its pdat_ namesake in libdat2 and
// translates the results. Handles pass unchanged, and nothing is stored.
#include <dat2/pdat.h>

#include <algorithm>

#include "dat/compat/translate.hpp"
#include "dat/parameters.hpp"
#include "dat/registry/translated.hpp"

// The C names are taken by 2.0's declarations, so the symbol is named directly.
#define EXPORT_AS(symbol, name, ...)          \
    DAT_RETURN name(__VA_ARGS__) asm(symbol); \
    DAT_RETURN name(__VA_ARGS__)
#define EXPORT(name, ...) EXPORT_AS("dat_" #name, name, __VA_ARGS__)

// A call that differs only in its result.
#define FORWARD(name, target, ...)                         \
    EXPORT(name, DAPPLE_PARAMETERS(target, __VA_ARGS__)) { \
        return result_down(target(__VA_ARGS__));           \
    }
#define SAME(name, ...) FORWARD(name, pdat_##name, __VA_ARGS__)

namespace dapple::v1 {
namespace {

DAT_RETURN refuse(DAT_UINT32 type, DAT_UINT32 subtype = DAT_NO_SUBTYPE) {
    return result_down(DAT_CLASS_ERROR | type | subtype);
}

/// An argument in its 2.0 form. Null stays null, for the provider to judge.
template <typename Old>
class In {
public:
    explicit In(const Old* old) {
        if (old) value_ = up(*old);
    }
    auto* get() const { return value_ ? &*value_ : nullptr; }

private:
    std::optional<decltype(up(std::declval<Old>()))> value_;
};

/// Runs `call` with a place for a result of type New, and translates that into `*old`.
template <typename New, typename Old, typename Call>
DAT_RETURN with_output(Old* old, const Call& call) {
    New value;
    const DAT_RETURN result = call(old ? &value : nullptr);
    if (result == DAT_SUCCESS && old) *old = down(value);
    return result_down(result);
}

/// A query may fill in more than its mask asks for, so every field is fetched and no mask needs
/// translating.
template <typename Mask, typename New, typename Old>
DAT_RETURN query(DAT_RETURN (*call)(DAT_HANDLE, Mask, New*), DAT_HANDLE handle,
                 std::type_identity_t<Mask> all, Old* old) {
    return with_output<New>(old, [&](New* param) {
        if (param) *param = {};
        return call(handle, all, param);
    });
}

template <auto call, typename... Rest>
DAT_RETURN post(DAT_HANDLE handle, DAT_COUNT count, const DAT_LMR_TRIPLET* segments, Rest... rest) {
    if (count > max_segments) return refuse(DAT_INVALID_PARAMETER, DAT_INVALID_ARG2);
    ::DAT_LMR_TRIPLET translated[max_segments];
    for (DAT_COUNT i = 0; segments && i < count; ++i) {
        const auto segment = up(segments[i]);
        if (!segment) return refuse(DAT_LENGTH_ERROR);
        translated[i] = *segment;
    }
    return result_down(call(handle, count, segments ? translated : nullptr, rest...));
}

/// Synchronises one segment at a time, and a long one in pieces.
DAT_RETURN sync(DAT_LMR_SYNC_RDMA_READ_FUNC call, DAT_IA_HANDLE ia, const DAT_LMR_TRIPLET* segments,
                DAT_VLEN count) {
    if (!segments || count == 0) return result_down(call(ia, nullptr, count));
    for (DAT_VLEN i = 0; i < count; ++i) {
        auto [context, pad, address, left] = segments[i];
        do {
            const auto length = static_cast<DAT_SEG_LENGTH>(std::min<DAT_VLEN>(left, UINT32_MAX));
            const ::DAT_LMR_TRIPLET piece{address, length, context};
            if (const DAT_RETURN refused = call(ia, &piece, 1)) return result_down(refused);
            address += length;
            left -= length;
        } while (left > 0);
    }
    return DAT_SUCCESS;
}

/// A 2.0 provider imports the registry's calls with no version, so in a 1.2 program it reaches
/// this library. A true 1.2 provider cannot be served.
DAT_RETURN for_provider(decltype(&pdat_registry_add_provider) call, const DAT_PROVIDER* provider,
                        const DAT_PROVIDER_INFO* info) {
    if (info && info->dapl_version_major < 2) return refuse(DAT_MODEL_NOT_SUPPORTED);
    return result_down(call(provider, info));
}

} // namespace

// ---- The registry ----

FORWARD(ia_openv, dapple_translated_ia_openv, name, async_qlen, async_evd, ia, major, minor,
        thread_safe)
FORWARD(registry_list_providers, dapple_translated_registry_list_providers, capacity, count, list)

EXPORT(registry_add_provider, const DAT_PROVIDER* provider, const DAT_PROVIDER_INFO* info) {
    return for_provider(pdat_registry_add_provider, provider, info);
}

EXPORT(registry_remove_provider, const DAT_PROVIDER* provider, const DAT_PROVIDER_INFO* info) {
    return for_provider(pdat_registry_remove_provider, provider, info);
}

EXPORT_AS("dats_get_ia_handle", get_ia_handle, DAT_IA_HANDLE handle, DAT_IA_HANDLE* other) {
    return result_down(dapple_translated_get_ia_handle(handle, other));
}

EXPORT(strerror, DAT_RETURN result, const char** type, const char** subtype) {
    return result_down(pdat_strerror(result_up(result), type, subtype));
}

// ---- Queries ----

EXPORT(ia_query, DAT_IA_HANDLE ia, DAT_EVD_HANDLE* async_evd, DAT_IA_ATTR_MASK ia_mask,
       DAT_IA_ATTR* ia_attr, DAT_PROVIDER_ATTR_MASK provider_mask,
       DAT_PROVIDER_ATTR* provider_attr) {
    if (ia_mask & ~all_ia_fields) return refuse(DAT_INVALID_PARAMETER, DAT_INVALID_ARG3);
    if (provider_mask & ~all_provider_fields)
        return refuse(DAT_INVALID_PARAMETER, DAT_INVALID_ARG5);
    ::DAT_IA_ATTR adapter{};
    ::DAT_PROVIDER_ATTR provider{};
    const DAT_RETURN result = pdat_ia_query(
        ia, async_evd, ia_mask ? DAT_IA_FIELD_ALL : 0, ia_attr ? &adapter : nullptr,
        provider_mask ? DAT_PROVIDER_FIELD_ALL : 0, provider_attr ? &provider : nullptr);
    if (result != DAT_SUCCESS) return result_down(result);
    if (ia_mask && ia_attr) *ia_attr = down(adapter);
    if (provider_mask && provider_attr) *provider_attr = down(provider);
    return DAT_SUCCESS;
}

EXPORT(ep_query, DAT_EP_HANDLE ep, DAT_EP_PARAM_MASK mask, DAT_EP_PARAM* param) {
    if (mask & ~all_ep_fields) return refuse(DAT_INVALID_PARAMETER, DAT_INVALID_ARG2);
    return query(pdat_ep_query, ep, DAT_EP_FIELD_ALL, param);
}

EXPORT(rmr_query, DAT_RMR_HANDLE rmr, DAT_RMR_PARAM_MASK mask, DAT_RMR_PARAM* param) {
    if (mask & ~DAT_RMR_FIELD_ALL) return refuse(DAT_INVALID_PARAMETER, DAT_INVALID_ARG2);
    return query(pdat_rmr_query, rmr, ::DAT_RMR_FIELD_ALL, param);
}

// Programs written for OFA's library may pass any mask to these two, because it ignores them.
EXPORT(lmr_query, DAT_LMR_HANDLE lmr, DAT_LMR_PARAM_MASK, DAT_LMR_PARAM* param) {
    return query(pdat_lmr_query, lmr, ::DAT_LMR_FIELD_ALL, param);
}

EXPORT(cno_query, DAT_CNO_HANDLE cno, DAT_CNO_PARAM_MASK, DAT_CNO_PARAM* param) {
    return query(pdat_cno_query, cno, ::DAT_CNO_FIELD_ALL, param);
}

EXPORT(srq_query, DAT_SRQ_HANDLE srq, DAT_SRQ_PARAM_MASK mask, DAT_SRQ_PARAM* param) {
    if (mask & ~DAT_SRQ_FIELD_ALL) return refuse(DAT_INVALID_PARAMETER, DAT_INVALID_ARG2);
    return query(pdat_srq_query, srq, DAT_SRQ_FIELD_ALL, param);
}

EXPORT(ep_get_status, DAT_EP_HANDLE ep, DAT_EP_STATE* state, DAT_BOOLEAN* recv_idle,
       DAT_BOOLEAN* request_idle) {
    return with_output<DAT_EP_STATE>(
        state, [&](auto* out) { return pdat_ep_get_status(ep, out, recv_idle, request_idle); });
}

// ---- Memory ----

EXPORT(lmr_create, DAT_IA_HANDLE ia, DAT_MEM_TYPE mem_type, DAT_REGION_DESCRIPTION region,
       DAT_VLEN length, DAT_PZ_HANDLE pz, DAT_MEM_PRIV_FLAGS privileges, DAT_LMR_HANDLE* lmr,
       DAT_LMR_CONTEXT* lmr_context, DAT_RMR_CONTEXT* rmr_context, DAT_VLEN* registered_size,
       DAT_VADDR* registered_address) {
    const DAT_RETURN result =
        pdat_lmr_create(ia, mem_type, region, length, pz, privileges, DAT_VA_TYPE_VA, lmr,
                        lmr_context, rmr_context, registered_size, registered_address);
    return result_down(without_parameters(result, {7}));
}

// Given no LMR handle, Dapple's providers find the LMR from the segment's context.
EXPORT(rmr_bind, DAT_RMR_HANDLE rmr, const DAT_LMR_TRIPLET* segment, DAT_MEM_PRIV_FLAGS privileges,
       DAT_EP_HANDLE ep, DAT_RMR_COOKIE cookie, DAT_COMPLETION_FLAGS flags,
       DAT_RMR_CONTEXT* rmr_context) {
    const auto translated = segment ? up(*segment) : std::nullopt;
    if (segment && !translated) return refuse(DAT_LENGTH_ERROR);
    const DAT_RETURN result =
        pdat_rmr_bind(rmr, DAT_HANDLE_NULL, translated ? &*translated : nullptr, privileges,
                      DAT_VA_TYPE_VA, ep, cookie, flags, rmr_context);
    return result_down(without_parameters(result, {2, 5}));
}

EXPORT(lmr_sync_rdma_read, DAT_IA_HANDLE ia, const DAT_LMR_TRIPLET* segments, DAT_VLEN count) {
    return sync(pdat_lmr_sync_rdma_read, ia, segments, count);
}

EXPORT(lmr_sync_rdma_write, DAT_IA_HANDLE ia, const DAT_LMR_TRIPLET* segments, DAT_VLEN count) {
    return sync(pdat_lmr_sync_rdma_write, ia, segments, count);
}

// ---- Events ----

EXPORT(evd_dequeue, DAT_EVD_HANDLE evd, DAT_EVENT* event) {
    return with_output<::DAT_EVENT>(event, [&](auto* out) { return pdat_evd_dequeue(evd, out); });
}

EXPORT(evd_wait, DAT_EVD_HANDLE evd, DAT_TIMEOUT timeout, DAT_COUNT threshold, DAT_EVENT* event,
       DAT_COUNT* remaining) {
    return with_output<::DAT_EVENT>(
        event, [&](auto* out) { return pdat_evd_wait(evd, timeout, threshold, out, remaining); });
}

EXPORT(evd_post_se, DAT_EVD_HANDLE evd, const DAT_EVENT* event) {
    return result_down(pdat_evd_post_se(evd, In(event).get()));
}

// ---- Endpoints ----

EXPORT(ep_create, DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE recv_evd,
       DAT_EVD_HANDLE request_evd, DAT_EVD_HANDLE connect_evd, const DAT_EP_ATTR* attr,
       DAT_EP_HANDLE* ep) {
    return result_down(
        pdat_ep_create(ia, pz, recv_evd, request_evd, connect_evd, In(attr).get(), ep));
}

EXPORT(ep_create_with_srq, DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE recv_evd,
       DAT_EVD_HANDLE request_evd, DAT_EVD_HANDLE connect_evd, DAT_SRQ_HANDLE srq,
       const DAT_EP_ATTR* attr, DAT_EP_HANDLE* ep) {
    return result_down(pdat_ep_create_with_srq(ia, pz, recv_evd, request_evd, connect_evd, srq,
                                               In(attr).get(), ep));
}

EXPORT(ep_modify, DAT_EP_HANDLE ep, DAT_EP_PARAM_MASK mask, const DAT_EP_PARAM* param) {
    if (mask & ~all_ep_fields) return refuse(DAT_INVALID_PARAMETER, DAT_INVALID_ARG2);
    return result_down(pdat_ep_modify(ep, ep_mask_up(mask), In(param).get()));
}

EXPORT(cr_reject, DAT_CR_HANDLE cr) {
    return result_down(pdat_cr_reject(cr, 0, nullptr));
}

// ---- Data transfer ----

EXPORT(ep_post_send, DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
       DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags) {
    return post<pdat_ep_post_send>(ep, count, segments, cookie, flags);
}

EXPORT(ep_post_recv, DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
       DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags) {
    return post<pdat_ep_post_recv>(ep, count, segments, cookie, flags);
}

EXPORT(ep_post_rdma_read, DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
       DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET* remote, DAT_COMPLETION_FLAGS flags) {
    return post<pdat_ep_post_rdma_read>(ep, count, segments, cookie, In(remote).get(), flags);
}

EXPORT(ep_post_rdma_write, DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
       DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET* remote, DAT_COMPLETION_FLAGS flags) {
    return post<pdat_ep_post_rdma_write>(ep, count, segments, cookie, In(remote).get(), flags);
}

EXPORT(srq_post_recv, DAT_SRQ_HANDLE srq, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
       DAT_DTO_COOKIE cookie) {
    return post<pdat_srq_post_recv>(srq, count, segments, cookie);
}

// ---- The rest ----

SAME(cno_create, ia, agent, cno)
SAME(cno_free, cno)
SAME(cno_modify_agent, cno, agent)
SAME(cno_wait, cno, timeout, evd)
SAME(cr_accept, cr, ep, private_data_size, private_data)
SAME(cr_handoff, cr, conn_qual)
SAME(cr_query, cr, mask, param)
SAME(ep_connect, ep, address, conn_qual, timeout, private_data_size, private_data, qos, flags)
SAME(ep_disconnect, ep, flags)
SAME(ep_dup_connect, ep, connected_ep, timeout, private_data_size, private_data, qos)
SAME(ep_free, ep)
SAME(ep_recv_query, ep, allocated, span)
SAME(ep_reset, ep)
SAME(ep_set_watermark, ep, soft, hard)
SAME(evd_clear_unwaitable, evd)
SAME(evd_create, ia, qlen, cno, flags, evd)
SAME(evd_disable, evd)
SAME(evd_enable, evd)
SAME(evd_free, evd)
SAME(evd_modify_cno, evd, cno)
SAME(evd_query, evd, mask, param)
SAME(evd_resize, evd, qlen)
SAME(evd_set_unwaitable, evd)
SAME(get_consumer_context, handle, context)
SAME(get_handle_type, handle, type)
SAME(ia_close, ia, flags)
SAME(lmr_free, lmr)
SAME(psp_create, ia, conn_qual, evd, flags, psp)
SAME(psp_create_any, ia, conn_qual, evd, flags, psp)
SAME(psp_free, psp)
SAME(psp_query, psp, mask, param)
SAME(pz_create, ia, pz)
SAME(pz_free, pz)
SAME(pz_query, pz, mask, param)
SAME(rmr_create, pz, rmr)
SAME(rmr_free, rmr)
SAME(rsp_create, ia, conn_qual, ep, evd, rsp)
SAME(rsp_free, rsp)
SAME(rsp_query, rsp, mask, param)
SAME(set_consumer_context, handle, context)
SAME(srq_create, ia, pz, attr, srq)
SAME(srq_free, srq)
SAME(srq_resize, srq, max_recv_dtos)
SAME(srq_set_lw, srq, low_watermark)

} // namespace dapple::v1
