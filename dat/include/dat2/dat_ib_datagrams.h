/* The IB extension's datagrams. Include <dat2/dat_ib_extensions.h> to get them. */
#ifndef _DAT_IB_DATAGRAMS_H_
#define _DAT_IB_DATAGRAMS_H_

#include <dat2/dat_ib_types.h>

/** Sends one datagram.
 *
 * @not_offered */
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
 * @not_offered */
static __inline__ DAT_RETURN dat_ib_ud_cm_free(DAT_EP_HANDLE ep, DAT_CONTEXT resolution) {
    return dat_extension_op(ep, DAT_IB_UD_CM_FREE_OP, resolution);
}

/** Frees a destination.
 *
 * @not_offered */
static __inline__ DAT_RETURN dat_ib_ud_ah_free(DAT_EP_HANDLE ep, DAT_IB_ADDR_HANDLE* destination) {
    return dat_extension_op(ep, DAT_IB_UD_AH_FREE_OP, destination);
}

#endif
