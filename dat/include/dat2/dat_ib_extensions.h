/* The IB extension: atomics, immediate data, datagrams, counters and collectives.
 *
 * Its operations complete with DAT_IB_DTO_EVENT, which has the usual DTO fields and a
 * DAT_IB_EXTENSION_EVENT_DATA in event_extension_data. */
#ifndef _DAT_IB_EXTENSIONS_H_
#define _DAT_IB_EXTENSIONS_H_

#include <dat2/dat_ib_collectives.h>
#include <dat2/dat_ib_counters.h>
#include <dat2/dat_ib_datagrams.h>
#include <dat2/dat_ib_types.h>

/** Adds to a 64-bit word of the peer's atomically, and fetches its old value.
 *
 * The peer makes no call and gets no event. The operation is a request, as dat_ep_post_send()
 * describes, and counts against the depth of Reads. When it completes, it is done, and every
 * earlier Write is placed. If the peer refuses the key, the range or the right, it completes with
 * DAT_DTO_ERR_REMOTE_ACCESS, and the connection breaks.
 *
 * Its event is DAT_IB_DTO_EVENT, with the usual fields of a completion. `event_extension_data`
 * holds a DAT_IB_EXTENSION_EVENT_DATA of type DAT_IB_FETCH_AND_ADD. Numbers are in the host's byte
 * order.
 *
 * @param ep The endpoint. An IA or an SSP cannot be refused here; see dat_extension_op().
 * @param addend What to add. The sum wraps around.
 * @param result At least 8 bytes of registered memory with the right of local write, for the old
 *   value.
 * @param cookie Comes back in the event.
 * @param remote The word. It must be aligned to 8 bytes, and lent with
 *   DAT_IB_MEM_PRIV_REMOTE_ATOMIC. The length is not used.
 * @param flags As for dat_ep_post_send().
 * @states As for dat_ep_post_send().
 * @retval DAT_MODEL_NOT_SUPPORTED The connection's path has no atomics.
 * @retval DAT_INVALID_PARAMETER A triplet is null, the word is not aligned, `result` is not within
 *   its LMR, or a flag is not valid.
 * @retval DAT_LENGTH_ERROR `result` is shorter than 8 bytes.
 * @retval DAT_INVALID_STATE,DAT_INSUFFICIENT_RESOURCES,DAT_PRIVILEGES_VIOLATION As for
 *   dat_ep_post_rdma_read().
 * @retval DAT_PROTECTION_VIOLATION The same.
 * @data_call
 * @paths Software has atomics. A device has them if dat_ia_query() lists DAT_IB_ATTR_FETCH_AND_ADD.
 * @sample{add}
 * @see dat_ib_post_cmp_and_swap() */
static __inline__ DAT_RETURN dat_ib_post_fetch_and_add(DAT_EP_HANDLE ep, DAT_UINT64 addend,
                                                       const DAT_LMR_TRIPLET* result,
                                                       DAT_DTO_COOKIE cookie,
                                                       const DAT_RMR_TRIPLET* remote,
                                                       DAT_COMPLETION_FLAGS flags) {
    return dat_extension_op(ep, DAT_IB_FETCH_AND_ADD_OP, addend, result, cookie, remote, flags);
}

/** Replaces a 64-bit word of the peer's atomically, if it has a given value.
 *
 * The word was replaced if its old value, in `result`, equals `compare`. A miss completes with
 * success too. The event's type is DAT_IB_CMP_AND_SWAP, and all else is as for
 * dat_ib_post_fetch_and_add().
 *
 * @param ep The endpoint.
 * @param compare The value that the word must have.
 * @param swap Its new value.
 * @param result At least 8 bytes of registered memory with the right of local write, for the old
 *   value.
 * @param cookie Comes back in the event.
 * @param remote The word. It must be aligned to 8 bytes, and lent with
 *   DAT_IB_MEM_PRIV_REMOTE_ATOMIC.
 * @param flags As for dat_ep_post_send().
 * @states As for dat_ep_post_send().
 * @retval DAT_MODEL_NOT_SUPPORTED,DAT_INVALID_PARAMETER,DAT_LENGTH_ERROR As for
 *   dat_ib_post_fetch_and_add().
 * @retval DAT_INVALID_STATE,DAT_INSUFFICIENT_RESOURCES The same.
 * @retval DAT_PRIVILEGES_VIOLATION,DAT_PROTECTION_VIOLATION The same.
 * @data_call
 * @paths Software has atomics. A device has them if dat_ia_query() lists
 *   DAT_IB_ATTR_CMP_AND_SWAP. */
static __inline__ DAT_RETURN dat_ib_post_cmp_and_swap(
    DAT_EP_HANDLE ep, DAT_UINT64 compare, DAT_UINT64 swap, const DAT_LMR_TRIPLET* result,
    DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET* remote, DAT_COMPLETION_FLAGS flags) {
    return dat_extension_op(ep, DAT_IB_CMP_AND_SWAP_OP, compare, swap, result, cookie, remote,
                            flags);
}

/** Copies local memory into the peer's, and tells the peer.
 *
 * It is dat_ep_post_rdma_write(), but also uses up the peer's oldest Receive, whose memory it
 * leaves alone. That completes after the data is in place, with the length written. With no Receive
 * posted, the news fares as a Send would.
 *
 * On both sides the event is DAT_IB_DTO_EVENT, with a DAT_IB_EXTENSION_EVENT_DATA in
 * `event_extension_data`. Here its type is DAT_IB_RDMA_WRITE_IMMED. At the peer it is
 * DAT_IB_RDMA_WRITE_IMMED_DATA, and `val.immed.data` is `immediate`.
 *
 * @param ep The endpoint. An IA or an SSP cannot be refused here; see dat_extension_op().
 * @param count The number of segments, from 0 to `max_iov_segments_per_dto`.
 * @param segments Registered memory of the endpoint's zone.
 * @param cookie Comes back in the event.
 * @param remote Memory that the peer has lent with the right of remote write.
 * @param immediate A value for the peer's event.
 * @param flags As for dat_ep_post_send().
 * @states As for dat_ep_post_send().
 * @retval DAT_MODEL_NOT_SUPPORTED The connection's path has no immediate data.
 * @retval DAT_LENGTH_ERROR As for dat_ep_post_rdma_write().
 * @retval DAT_INVALID_STATE,DAT_INSUFFICIENT_RESOURCES,DAT_INVALID_PARAMETER As for
 *   dat_ep_post_send().
 * @retval DAT_PRIVILEGES_VIOLATION,DAT_PROTECTION_VIOLATION The same.
 * @data_call
 * @paths Software has it, and there the completion does not mean that the peer's Receive has
 *   been used yet. A device has it if dat_ia_query() lists DAT_IB_ATTR_IMMED_DATA. */
static __inline__ DAT_RETURN dat_ib_post_rdma_write_immed(
    DAT_EP_HANDLE ep, DAT_COUNT count, const DAT_LMR_TRIPLET* segments, DAT_DTO_COOKIE cookie,
    const DAT_RMR_TRIPLET* remote, DAT_UINT32 immediate, DAT_COMPLETION_FLAGS flags) {
    return dat_extension_op(ep, DAT_IB_RDMA_WRITE_IMMED_OP, count, segments, cookie, remote,
                            immediate, flags);
}

/** Gives the attributes of an adapter by its name.
 *
 * It opens the adapter, with no asynchronous EVD, and calls dat_ia_query(). What the results point
 * to lasts until dat_ib_close_query().
 *
 * @param name A name from dat.conf(5).
 * @param[out] ia A handle for dat_ib_close_query().
 * @param ia_mask DAT_IA_FIELD_ALL, or some of its bits.
 * @param[out] ia_attr The address and the limits. May be null if `ia_mask` is 0.
 * @param provider_mask DAT_PROVIDER_FIELD_ALL, or some of its bits.
 * @param[out] provider_attr The abilities. May be null if `provider_mask` is 0.
 * @retval DAT_INVALID_PARAMETER The name or `ia` is null, or dat_ia_query() refuses the rest.
 * @retval DAT_PROVIDER_NOT_FOUND,DAT_INVALID_ADDRESS,DAT_INSUFFICIENT_RESOURCES As for
 *   dat_ia_open().
 * @control_call */
static __inline__ DAT_RETURN dat_ib_open_query(const char* name, DAT_IA_HANDLE* ia,
                                               DAT_IA_ATTR_MASK ia_mask, DAT_IA_ATTR* ia_attr,
                                               DAT_PROVIDER_ATTR_MASK provider_mask,
                                               DAT_PROVIDER_ATTR* provider_attr) {
    return dat_extension_op(DAT_HANDLE_NULL, DAT_IB_OPEN_QUERY_OP, name, ia, ia_mask, ia_attr,
                            provider_mask, provider_attr);
}

/** Releases an adapter that was opened for a query.
 *
 * It is an abrupt dat_ia_close().
 *
 * @param ia The handle from dat_ib_open_query().
 * @control_call */
static __inline__ DAT_RETURN dat_ib_close_query(DAT_IA_HANDLE ia) {
    return dat_extension_op(ia, DAT_IB_CLOSE_QUERY_OP);
}

/* ---- Names of results ---- */

/** Gives the name of a result's type, the IB extension's included.
 *
 * It is dat_strerror() without the subtype, and also knows DAT_IB_ERR.
 *
 * @param result What a call returned.
 * @param[out] message A static string. Must not be null.
 * @retval DAT_INVALID_PARAMETER The type has no name.
 * @registry_call
 * @see dat_strerror_ext_status() */
static __inline__ DAT_RETURN dat_strerror_extension(DAT_RETURN result, const char** message) {
    if (DAT_GET_TYPE(result) != DAT_IB_ERR) return dat_strerror(result, message, NULL);
    *message = "DAT_IB_ERR";
    return DAT_SUCCESS;
}

/** Gives the name of the status in an event of the IB extension.
 *
 * @param status The field of that name in a DAT_IB_EXTENSION_EVENT_DATA.
 * @param[out] message A static string, which for success is one blank. Must not be null.
 * @retval DAT_INVALID_PARAMETER The status has no name. This comes without the bit DAT_CLASS_ERROR.
 * @registry_call
 * @see dat_strerror_extension() */
static __inline__ DAT_RETURN dat_strerror_ext_status(DAT_IB_STATUS status, const char** message) {
    static const char* const names[] = {" ", "DAT_IB_OP_ERR", "DAT_IB_COLL_COMP_ERR"};
    const int known = (unsigned)status < sizeof names / sizeof *names;
    *message = known ? names[status] : "not an IB extension status";
    return known ? DAT_SUCCESS : DAT_INVALID_PARAMETER;
}

#endif
