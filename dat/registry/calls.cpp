// Every DAT call, as dat_x and pdat_x: one row for each, which says how it is answered.
#include <dat2/pdat.h>

#include "dat/parameters.hpp"
#include "dat/registry/adapters.hpp"
#include "dat/registry/extension_calls.hpp"
#include "dat/registry/names.hpp"
#include "dat/registry/operations.hpp"
#include "dat/registry/trace.hpp"
#include "dat/registry/translated.hpp"

namespace dapple::registry {
namespace {

// No frame here has a destructor or a handler while a provider runs, so that a thread which is
// cancelled in a wait unwinds straight through.

inline bool is_above(DAT_HANDLE handle, std::uintptr_t bound) {
    return reinterpret_cast<std::uintptr_t>(handle) > bound;
}

inline bool goes_direct(DAT_HANDLE handle) {
    return is_above(handle, direct_above.load(std::memory_order_relaxed));
}

/// Passes a call to the provider that its first argument points to.
template <auto slot, DAT_RETURN_SUBTYPE invalid, typename... Args>
[[gnu::always_inline]] inline DAT_RETURN redirect(DAT_HANDLE handle, Args... args) {
    const DAT_PROVIDER* provider = DAT_HANDLE_TO_PROVIDER(handle);
    if (!provider) [[unlikely]]
        return error(DAT_INVALID_HANDLE, invalid);
    return call_slot(provider->*slot, handle, args...);
}

template <auto slot, DAT_RETURN_SUBTYPE invalid, typename... Args>
DAT_RETURN on_object(DAT_HANDLE handle, Args... args) {
    if (!is_above(handle, highest_false_handle)) return error(DAT_INVALID_HANDLE, invalid);
    return redirect<slot, invalid>(handle, args...);
}

/// Other vendors' providers free a closed adapter's memory, so the registry's record decides.
template <auto slot, typename... Args>
DAT_RETURN on_adapter(DAT_IA_HANDLE ia, Args... args) {
    if (!is_open(ia)) return error(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_IA);
    return redirect<slot, DAT_INVALID_HANDLE_IA>(ia, args...);
}

template <auto function, typename... Args>
DAT_RETURN in_registry(Args... args) {
    return guarded([&] { return function(args...); });
}

/// Out of line, so that the direct path needs no stack frame.
template <const Signature& call, typename Answer, typename... Args>
[[gnu::noinline]] DAT_RETURN traced(Answer answer, Args... args) {
    if (!tracing()) return answer(args...);
    const WallTime began = WallTime::clock::now();
    const DAT_RETURN result = answer(args...);
    const std::array<Argument, sizeof...(args)> arguments{args...};
    trace({call, arguments, result, began});
    return result;
}

DAT_RETURN extension_op(DAT_HANDLE handle, DAT_EXTENDED_OP op, va_list args) {
    const DAT_EXTENDED_OP range = op & ~(DAT_OPEN_EXTENSION_BASE - 1);
    if (range == DAT_OPEN_EXTENSION_BASE) return in_registry<extension_open>(op, args);
    if (range == DAT_CLOSE_EXTENSION_BASE) return in_registry<extension_close>(handle, op, args);
    return on_object<&DAT_PROVIDER::handle_extendedop_func, DAT_INVALID_HANDLE1>(handle, op, args);
}

} // namespace
} // namespace dapple::registry

using namespace dapple::registry;

// The body of a function that is traced as dat_<name>, and answered by the template `answer`.
#define TRACED(name, answer, ...)                                \
    static constexpr Signature call{"dat_" #name, #__VA_ARGS__}; \
    return traced<call>([](auto... args) { return answer(args...); }, __VA_ARGS__)

#define SLOT(name) (&DAT_PROVIDER::name##_func)
#define ALIAS(name) extern "C" [[gnu::alias("pdat_" #name)]] decltype(pdat_##name) dat_##name;

#define IN_REGISTRY(name, function, ...)                                 \
    DAT_RETURN pdat_##name(DAPPLE_PARAMETERS(dat_##name, __VA_ARGS__)) { \
        TRACED(name, in_registry<function>, __VA_ARGS__);                \
    }                                                                    \
    ALIAS(name)

#define FOR_DAT_1_2(name, function, ...)                                              \
    DAT_RETURN dapple_translated_##name(DAPPLE_PARAMETERS(dat_##name, __VA_ARGS__)) { \
        TRACED(name, in_registry<function>, __VA_ARGS__);                             \
    }

#define ON_ADAPTER(name, ...)                                            \
    DAT_RETURN pdat_##name(DAPPLE_PARAMETERS(dat_##name, __VA_ARGS__)) { \
        TRACED(name, on_adapter<SLOT(name)>, __VA_ARGS__);               \
    }                                                                    \
    ALIAS(name)

#define ON_OBJECT(name, invalid, ...)                                    \
    DAT_RETURN pdat_##name(DAPPLE_PARAMETERS(dat_##name, __VA_ARGS__)) { \
        if (goes_direct(DAT_FIRST_ARGUMENT(__VA_ARGS__, 0))) [[likely]]  \
            return redirect<SLOT(name), invalid>(__VA_ARGS__);           \
        TRACED(name, (on_object<SLOT(name), invalid>), __VA_ARGS__);     \
    }                                                                    \
    ALIAS(name)

IN_REGISTRY(registry_list_providers, list_providers, capacity, count, list)
IN_REGISTRY(ia_openv, ia_openv, name, async_qlen, async_evd, ia, major, minor, thread_safe)
IN_REGISTRY(ia_close, ia_close, ia, flags)
IN_REGISTRY(strerror, result_names, result, type, subtype)
IN_REGISTRY(registry_add_provider, add_provider, provider, info)
IN_REGISTRY(registry_remove_provider, remove_provider, provider, info)
IN_REGISTRY(registry_providers_related, providers_related, first, second, relationship)

FOR_DAT_1_2(ia_openv, ia_openv_translated, name, async_qlen, async_evd, ia, major, minor,
            thread_safe)
FOR_DAT_1_2(registry_list_providers, list_providers_translated, capacity, count, list)

ON_ADAPTER(ia_query, ia, async_evd, ia_mask, ia_attr, provider_mask, provider_attr)
ON_ADAPTER(pz_create, ia, pz)
ON_ADAPTER(lmr_create, ia, mem_type, region, length, pz, privileges, va_type, lmr, lmr_context,
           rmr_context, registered_size, registered_address)
ON_ADAPTER(lmr_sync_rdma_read, ia, segments, count)
ON_ADAPTER(lmr_sync_rdma_write, ia, segments, count)
ON_ADAPTER(evd_create, ia, qlen, cno, flags, evd)
ON_ADAPTER(cno_create, ia, agent, cno)
ON_ADAPTER(ep_create, ia, pz, recv_evd, request_evd, connect_evd, attr, ep)
ON_ADAPTER(ep_create_with_srq, ia, pz, recv_evd, request_evd, connect_evd, srq, attr, ep)
ON_ADAPTER(srq_create, ia, pz, attr, srq)
ON_ADAPTER(psp_create, ia, conn_qual, evd, flags, psp)
ON_ADAPTER(psp_create_any, ia, conn_qual, evd, flags, psp)
ON_ADAPTER(rsp_create, ia, conn_qual, ep, evd, rsp)
ON_ADAPTER(csp_create, ia, comm, address, evd, csp)
ON_ADAPTER(cno_fd_create, ia, fd, cno)

ON_OBJECT(cno_free, DAT_INVALID_HANDLE_CNO, cno)
ON_OBJECT(cno_modify_agent, DAT_INVALID_HANDLE_CNO, cno, agent)
ON_OBJECT(cno_query, DAT_INVALID_HANDLE_CNO, cno, mask, param)
ON_OBJECT(cno_trigger, DAT_INVALID_HANDLE_CNO, cno, evd)
ON_OBJECT(cno_wait, DAT_INVALID_HANDLE_CNO, cno, timeout, evd)
ON_OBJECT(cr_accept, DAT_INVALID_HANDLE_CR, cr, ep, private_data_size, private_data)
ON_OBJECT(cr_handoff, DAT_INVALID_HANDLE_CR, cr, conn_qual)
ON_OBJECT(cr_query, DAT_INVALID_HANDLE_CR, cr, mask, param)
ON_OBJECT(cr_reject, DAT_INVALID_HANDLE_CR, cr, private_data_size, private_data)
ON_OBJECT(csp_free, DAT_INVALID_HANDLE_CSP, csp)
ON_OBJECT(csp_query, DAT_INVALID_HANDLE_CSP, csp, mask, param)
ON_OBJECT(ep_common_connect, DAT_INVALID_HANDLE_EP, ep, address, timeout, private_data_size,
          private_data)
ON_OBJECT(ep_connect, DAT_INVALID_HANDLE_EP, ep, address, conn_qual, timeout, private_data_size,
          private_data, qos, flags)
ON_OBJECT(ep_disconnect, DAT_INVALID_HANDLE_EP, ep, flags)
ON_OBJECT(ep_dup_connect, DAT_INVALID_HANDLE_EP, ep, connected_ep, timeout, private_data_size,
          private_data, qos)
ON_OBJECT(ep_free, DAT_INVALID_HANDLE_EP, ep)
ON_OBJECT(ep_get_status, DAT_INVALID_HANDLE_EP, ep, state, recv_idle, request_idle)
ON_OBJECT(ep_modify, DAT_INVALID_HANDLE_EP, ep, mask, param)
ON_OBJECT(ep_post_rdma_read, DAT_INVALID_HANDLE_EP, ep, count, segments, cookie, remote, flags)
ON_OBJECT(ep_post_rdma_read_to_rmr, DAT_INVALID_HANDLE_EP, ep, local, cookie, remote, flags)
ON_OBJECT(ep_post_rdma_write, DAT_INVALID_HANDLE_EP, ep, count, segments, cookie, remote, flags)
ON_OBJECT(ep_post_recv, DAT_INVALID_HANDLE_EP, ep, count, segments, cookie, flags)
ON_OBJECT(ep_post_send, DAT_INVALID_HANDLE_EP, ep, count, segments, cookie, flags)
ON_OBJECT(ep_post_send_with_invalidate, DAT_INVALID_HANDLE_EP, ep, count, segments, cookie, flags,
          invalidate, rmr_context)
ON_OBJECT(ep_query, DAT_INVALID_HANDLE_EP, ep, mask, param)
ON_OBJECT(ep_recv_query, DAT_INVALID_HANDLE_EP, ep, allocated, span)
ON_OBJECT(ep_reset, DAT_INVALID_HANDLE_EP, ep)
ON_OBJECT(ep_set_watermark, DAT_INVALID_HANDLE_EP, ep, soft, hard)
ON_OBJECT(evd_clear_unwaitable, DAT_INVALID_HANDLE1, evd)
ON_OBJECT(evd_dequeue, DAT_INVALID_HANDLE1, evd, event)
ON_OBJECT(evd_disable, DAT_INVALID_HANDLE1, evd)
ON_OBJECT(evd_enable, DAT_INVALID_HANDLE1, evd)
ON_OBJECT(evd_free, DAT_INVALID_HANDLE1, evd)
ON_OBJECT(evd_modify_cno, DAT_INVALID_HANDLE1, evd, cno)
ON_OBJECT(evd_post_se, DAT_INVALID_HANDLE1, evd, event)
ON_OBJECT(evd_query, DAT_INVALID_HANDLE1, evd, mask, param)
ON_OBJECT(evd_resize, DAT_INVALID_HANDLE1, evd, qlen)
ON_OBJECT(evd_set_unwaitable, DAT_INVALID_HANDLE1, evd)
ON_OBJECT(evd_wait, DAT_INVALID_HANDLE1, evd, timeout, threshold, event, remaining)
ON_OBJECT(get_consumer_context, DAT_INVALID_HANDLE1, handle, context)
ON_OBJECT(get_handle_type, DAT_INVALID_HANDLE1, handle, type)
ON_OBJECT(lmr_free, DAT_INVALID_HANDLE_LMR, lmr)
ON_OBJECT(lmr_query, DAT_INVALID_HANDLE_LMR, lmr, mask, param)
ON_OBJECT(psp_free, DAT_INVALID_HANDLE_PSP, psp)
ON_OBJECT(psp_query, DAT_INVALID_HANDLE_PSP, psp, mask, param)
ON_OBJECT(pz_free, DAT_INVALID_HANDLE_PZ, pz)
ON_OBJECT(pz_query, DAT_INVALID_HANDLE_PZ, pz, mask, param)
ON_OBJECT(rmr_bind, DAT_INVALID_HANDLE_RMR, rmr, lmr, segment, privileges, va_type, ep, cookie,
          flags, rmr_context)
ON_OBJECT(rmr_create, DAT_INVALID_HANDLE_PZ, pz, rmr)
ON_OBJECT(rmr_create_for_ep, DAT_INVALID_HANDLE_PZ, pz, rmr)
ON_OBJECT(rmr_free, DAT_INVALID_HANDLE_RMR, rmr)
ON_OBJECT(rmr_query, DAT_INVALID_HANDLE_RMR, rmr, mask, param)
ON_OBJECT(rsp_free, DAT_INVALID_HANDLE_RSP, rsp)
ON_OBJECT(rsp_query, DAT_INVALID_HANDLE_RSP, rsp, mask, param)
ON_OBJECT(set_consumer_context, DAT_INVALID_HANDLE1, handle, context)
ON_OBJECT(srq_free, DAT_INVALID_HANDLE_SRQ, srq)
ON_OBJECT(srq_post_recv, DAT_INVALID_HANDLE_SRQ, srq, count, segments, cookie)
ON_OBJECT(srq_query, DAT_INVALID_HANDLE_SRQ, srq, mask, param)
ON_OBJECT(srq_resize, DAT_INVALID_HANDLE_SRQ, srq, max_recv_dtos)
ON_OBJECT(srq_set_lw, DAT_INVALID_HANDLE_SRQ, srq, low_watermark)

DAT_RETURN pdat_extension_opv(DAT_HANDLE handle, DAT_EXTENDED_OP op, va_list args) {
    if (goes_direct(handle) || !tracing()) return extension_op(handle, op, args);
    const ExtensionCall call(handle, op, args);
    const WallTime began = WallTime::clock::now();
    const DAT_RETURN result = extension_op(handle, op, args);
    trace({call.signature, call.arguments(), result, began});
    return result;
}

DAT_RETURN pdat_extension_op(DAT_HANDLE handle, DAT_EXTENDED_OP op, ...) {
    va_list args;
    va_start(args, op);
    const DAT_RETURN result = pdat_extension_opv(handle, op, args);
    va_end(args);
    return result;
}
ALIAS(extension_op)

/// OFA's providers call this to turn their pointer into the program's handle, or the reverse. Here
/// the two are the same.
extern "C" DAT_RETURN dats_get_ia_handle(DAT_IA_HANDLE handle, DAT_IA_HANDLE* other) {
    if (!other) return error(DAT_INVALID_PARAMETER, DAT_INVALID_ARG2);
    if (!is_open(handle)) return error(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_IA);
    *other = handle;
    return DAT_SUCCESS;
}
extern "C" [[gnu::alias(
    "dats_get_ia_handle")]] decltype(dats_get_ia_handle) dapple_translated_get_ia_handle;
