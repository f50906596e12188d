/* The IB extension's datagrams. Include <dat2/dat_ib_extensions.h> to get them. */
#ifndef _DAT_IB_DATAGRAMS_H_
#define _DAT_IB_DATAGRAMS_H_

#include <dat2/dat_ib_types.h>

/** Sends one datagram.
 *
 * A datagram endpoint has the service type DAT_IB_SERVICE_TYPE_UD, and needs the attribute
 * DAT_IB_ATTR_UD. On it, dat_ep_connect() and dat_cr_accept() only exchange addresses, with up to
 * 128 bytes of private data, and are repeated for each peer. Each ends in one event.
 * DAT_IB_UD_CONNECTION_EVENT_ESTABLISHED has the peer's address handle in `remote_ah`.
 *
 * The send completes with DAT_IB_DTO_EVENT once the datagram is copied, which does not mean that it
 * arrived. It fills one receive of the peer's, behind a route header of 40 bytes. If no receive is
 * posted, or that is too short, it is dropped and counted.
 *
 * @param ep A datagram endpoint. On any other, this operation is dat_iw_socket_connect().
 * @param count How many segments there are.
 * @param segments The bytes to send.
 * @param destination An address handle from any datagram endpoint of the adapter.
 * @param cookie Comes back in the completion.
 * @param flags As for dat_ep_post_send().
 * @states Any; a datagram endpoint stays UNCONNECTED.
 * @retval DAT_INVALID_PARAMETER `destination` is null, made up or freed.
 * @retval DAT_LENGTH_ERROR The datagram is longer than the MTU to that peer.
 * @retval DAT_INSUFFICIENT_RESOURCES The request queue is full.
 * @data_call
 * @see dat_ib_ud_ah_free(), dat_ib_ud_cm_free() */
static __inline__ DAT_RETURN dat_ib_post_send_ud(DAT_EP_HANDLE ep, DAT_COUNT count,
                                                 const DAT_LMR_TRIPLET* segments,
                                                 DAT_IB_ADDR_HANDLE* destination,
                                                 DAT_DTO_COOKIE cookie,
                                                 DAT_COMPLETION_FLAGS flags) {
    return dat_extension_op(ep, DAT_IB_UD_SEND_OP, count, segments, destination, cookie, flags);
}

#define dat_ib_post_recv_ud dat_ep_post_recv

/** Frees the state that resolving a destination left behind.
 *
 * That is the private data of one event. dat_ep_free() frees what is left.
 *
 * @param ep A datagram endpoint.
 * @param resolution The `context` in the event's extension data.
 * @retval DAT_INVALID_PARAMETER `resolution` is made up or freed.
 * @control_call
 * @see dat_ib_post_send_ud() */
static __inline__ DAT_RETURN dat_ib_ud_cm_free(DAT_EP_HANDLE ep, DAT_CONTEXT resolution) {
    return dat_extension_op(ep, DAT_IB_UD_CM_FREE_OP, resolution);
}

/** Frees a destination.
 *
 * It also goes with the endpoint whose event gave it.
 *
 * @param ep A datagram endpoint.
 * @param destination The `remote_ah` in an event's extension data, or a copy.
 * @retval DAT_INVALID_PARAMETER `destination` is null, made up or freed.
 * @control_call
 * @see dat_ib_post_send_ud() */
static __inline__ DAT_RETURN dat_ib_ud_ah_free(DAT_EP_HANDLE ep, DAT_IB_ADDR_HANDLE* destination) {
    return dat_extension_op(ep, DAT_IB_UD_AH_FREE_OP, destination);
}

#endif
