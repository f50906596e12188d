/* The IB extension: atomics, immediate data, datagrams, counters and collectives.
 *
 * Its operations complete with DAT_IB_DTO_EVENT, which has the usual DTO fields and a
 * DAT_IB_EXTENSION_EVENT_DATA in event_extension_data. */
#ifndef _DAT_IB_EXTENSIONS_H_
#define _DAT_IB_EXTENSIONS_H_

#include <dat2/dat_ib_collectives.h>
#include <dat2/dat_ib_counters.h>
#include <dat2/dat_ib_types.h>

/** Adds to an aligned 64-bit word of the peer's atomically, and puts its old value in `result`. */
static __inline__ DAT_RETURN dat_ib_post_fetch_and_add(DAT_EP_HANDLE ep, DAT_UINT64 addend,
                                                       const DAT_LMR_TRIPLET* result,
                                                       DAT_DTO_COOKIE cookie,
                                                       const DAT_RMR_TRIPLET* remote,
                                                       DAT_COMPLETION_FLAGS flags) {
    return dat_extension_op(ep, DAT_IB_FETCH_AND_ADD_OP, addend, result, cookie, remote, flags);
}

/** Atomically stores `swap` in an aligned 64-bit word of the peer's if it equals `compare`, and
 * puts its old value in `result`. */
static __inline__ DAT_RETURN dat_ib_post_cmp_and_swap(
    DAT_EP_HANDLE ep, DAT_UINT64 compare, DAT_UINT64 swap, const DAT_LMR_TRIPLET* result,
    DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET* remote, DAT_COMPLETION_FLAGS flags) {
    return dat_extension_op(ep, DAT_IB_CMP_AND_SWAP_OP, compare, swap, result, cookie, remote,
                            flags);
}

/** An RDMA Write that also completes one of the peer's receives, handing it `immediate`. */
static __inline__ DAT_RETURN dat_ib_post_rdma_write_immed(
    DAT_EP_HANDLE ep, DAT_COUNT count, const DAT_LMR_TRIPLET* segments, DAT_DTO_COOKIE cookie,
    const DAT_RMR_TRIPLET* remote, DAT_UINT32 immediate, DAT_COMPLETION_FLAGS flags) {
    return dat_extension_op(ep, DAT_IB_RDMA_WRITE_IMMED_OP, count, segments, cookie, remote,
                            immediate, flags);
}

/** Gives the attributes of a named adapter. The handle is good only for dat_ib_close_query. */
static __inline__ DAT_RETURN dat_ib_open_query(const char* name, DAT_IA_HANDLE* ia,
                                               DAT_IA_ATTR_MASK ia_mask, DAT_IA_ATTR* ia_attr,
                                               DAT_PROVIDER_ATTR_MASK provider_mask,
                                               DAT_PROVIDER_ATTR* provider_attr) {
    return dat_extension_op(DAT_HANDLE_NULL, DAT_IB_OPEN_QUERY_OP, name, ia, ia_mask, ia_attr,
                            provider_mask, provider_attr);
}

/** Releases what dat_ib_open_query gave. */
static __inline__ DAT_RETURN dat_ib_close_query(DAT_IA_HANDLE ia) {
    return dat_extension_op(ia, DAT_IB_CLOSE_QUERY_OP);
}

/* ---- Datagrams, which Dapple's providers do not offer ---- */

/** Sends one datagram. */
static __inline__ DAT_RETURN dat_ib_post_send_ud(DAT_EP_HANDLE ep, DAT_COUNT count,
                                                 const DAT_LMR_TRIPLET* segments,
                                                 DAT_IB_ADDR_HANDLE* destination,
                                                 DAT_DTO_COOKIE cookie,
                                                 DAT_COMPLETION_FLAGS flags) {
    return dat_extension_op(ep, DAT_IB_UD_SEND_OP, count, segments, destination, cookie, flags);
}

#define dat_ib_post_recv_ud dat_ep_post_recv

/** Frees the state that resolving a destination left behind. */
static __inline__ DAT_RETURN dat_ib_ud_cm_free(DAT_EP_HANDLE ep, DAT_CONTEXT resolution) {
    return dat_extension_op(ep, DAT_IB_UD_CM_FREE_OP, resolution);
}

/** Frees a destination. */
static __inline__ DAT_RETURN dat_ib_ud_ah_free(DAT_EP_HANDLE ep, DAT_IB_ADDR_HANDLE* destination) {
    return dat_extension_op(ep, DAT_IB_UD_AH_FREE_OP, destination);
}

/* ---- Names of results ---- */

/** Like dat_strerror's first string, but also knows DAT_IB_ERR. */
static __inline__ DAT_RETURN dat_strerror_extension(DAT_RETURN result, const char** message) {
    if (DAT_GET_TYPE(result) != DAT_IB_ERR) return dat_strerror(result, message, NULL);
    *message = "DAT_IB_ERR";
    return DAT_SUCCESS;
}

/** Names the status in an extension event. Success is a blank. */
static __inline__ DAT_RETURN dat_strerror_ext_status(DAT_IB_STATUS status, const char** message) {
    static const char* const names[] = {" ", "DAT_IB_OP_ERR", "DAT_IB_COLL_COMP_ERR"};
    const int known = (unsigned)status < sizeof names / sizeof *names;
    *message = known ? names[status] : "not an IB extension status";
    return known ? DAT_SUCCESS : DAT_INVALID_PARAMETER;
}

#endif
