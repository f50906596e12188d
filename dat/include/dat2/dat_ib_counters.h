/* The IB extension's counters. Include <dat2/dat_ib_extensions.h> to get them. */
#ifndef _DAT_IB_COUNTERS_H_
#define _DAT_IB_COUNTERS_H_

#include <dat2/dat_ib_types.h>

/** Each list ends with its length, which as an index means every counter. _DATA counts bytes. */
typedef enum dat_ia_counters DAT_OPEN_ENUM {
    DCNT_IA_PZ_CREATE,
    DCNT_IA_PZ_FREE,
    DCNT_IA_LMR_CREATE,
    DCNT_IA_LMR_FREE,
    DCNT_IA_RMR_CREATE,
    DCNT_IA_RMR_FREE,
    DCNT_IA_PSP_CREATE,
    DCNT_IA_PSP_CREATE_ANY,
    DCNT_IA_PSP_FREE,
    DCNT_IA_RSP_CREATE,
    DCNT_IA_RSP_FREE,
    DCNT_IA_EVD_CREATE,
    DCNT_IA_EVD_FREE,
    DCNT_IA_EP_CREATE,
    DCNT_IA_EP_FREE,
    DCNT_IA_SRQ_CREATE,
    DCNT_IA_SRQ_FREE,
    DCNT_IA_SP_CR,
    DCNT_IA_SP_CR_ACCEPTED,
    DCNT_IA_SP_CR_REJECTED,
    DCNT_IA_MEM_ALLOC,
    DCNT_IA_MEM_ALLOC_DATA,
    DCNT_IA_MEM_FREE,
    DCNT_IA_ASYNC_ERROR,
    DCNT_IA_ASYNC_QP_ERROR,
    DCNT_IA_ASYNC_CQ_ERROR,
    DCNT_IA_CM_LISTEN,
    DCNT_IA_CM_REQ_TX,
    DCNT_IA_CM_REQ_RX,
    DCNT_IA_CM_REP_TX,
    DCNT_IA_CM_REP_RX,
    DCNT_IA_CM_RTU_TX,
    DCNT_IA_CM_RTU_RX,
    DCNT_IA_CM_USER_REJ_TX,
    DCNT_IA_CM_USER_REJ_RX,
    DCNT_IA_CM_ACTIVE_EST,
    DCNT_IA_CM_PASSIVE_EST,
    DCNT_IA_CM_AH_REQ_TX,
    DCNT_IA_CM_AH_REQ_RX,
    DCNT_IA_CM_AH_RESOLVED,
    DCNT_IA_CM_DREQ_TX,
    DCNT_IA_CM_DREQ_RX,
    DCNT_IA_CM_DREP_TX,
    DCNT_IA_CM_DREP_RX,
    DCNT_IA_CM_MRA_TX,
    DCNT_IA_CM_MRA_RX,
    DCNT_IA_CM_REQ_FULLQ_POLL,
    DCNT_IA_CM_ERR,
    DCNT_IA_CM_ERR_REQ_FULLQ,
    DCNT_IA_CM_ERR_REQ_DUP,
    DCNT_IA_CM_ERR_REQ_RETRY,
    DCNT_IA_CM_ERR_REP_DUP,
    DCNT_IA_CM_ERR_REP_RETRY,
    DCNT_IA_CM_ERR_RTU_DUP,
    DCNT_IA_CM_ERR_RTU_RETRY,
    DCNT_IA_CM_ERR_REFUSED,
    DCNT_IA_CM_ERR_RESET,
    DCNT_IA_CM_ERR_TIMEOUT,
    DCNT_IA_CM_ERR_REJ_TX,
    DCNT_IA_CM_ERR_REJ_RX,
    DCNT_IA_CM_ERR_DREQ_DUP,
    DCNT_IA_CM_ERR_DREQ_RETRY,
    DCNT_IA_CM_ERR_DREP_DUP,
    DCNT_IA_CM_ERR_DREP_RETRY,
    DCNT_IA_CM_ERR_MRA_DUP,
    DCNT_IA_CM_ERR_MRA_RETRY,
    DCNT_IA_CM_ERR_UNEXPECTED,
    DCNT_IA_LNK_ERR_RCV,
    DCNT_IA_LNK_ERR_RCV_REM_PHYS,
    DCNT_IA_LNK_ERR_RCV_CONSTRAINT,
    DCNT_IA_LNK_ERR_XMT_DISCARDS,
    DCNT_IA_LNK_ERR_XMT_CONTRAINT,
    DCNT_IA_LNK_ERR_INTEGRITY,
    DCNT_IA_LNK_ERR_EXC_BUF_OVERRUN,
    DCNT_IA_LNK_WARN_RCV_SW_RELAY,
    DCNT_IA_LNK_WARN_XMT_WAIT,
    DCNT_IA_DIAG_ERR_RQ_RAE,
    DCNT_IA_DIAG_ERR_RQ_OOS,
    DCNT_IA_DIAG_ERR_RQ_RIRE,
    DCNT_IA_DIAG_ERR_RQ_UDSDPRD,
    DCNT_IA_DIAG_ERR_SQ_RAE,
    DCNT_IA_DIAG_ERR_SQ_OOS,
    DCNT_IA_DIAG_ERR_SQ_RIRE,
    DCNT_IA_DIAG_ERR_SQ_RREE,
    DCNT_IA_DIAG_ERR_SQ_TREE,
    DCNT_IA_ALL_COUNTERS
} DAT_IA_COUNTERS;

typedef enum dat_ep_counters DAT_OPEN_ENUM {
    DCNT_EP_CONNECT,
    DCNT_EP_DISCONNECT,
    DCNT_EP_POST_SEND,
    DCNT_EP_POST_SEND_DATA,
    DCNT_EP_POST_SEND_UD,
    DCNT_EP_POST_SEND_UD_DATA,
    DCNT_EP_POST_RECV,
    DCNT_EP_POST_RECV_DATA,
    DCNT_EP_POST_WRITE,
    DCNT_EP_POST_WRITE_DATA,
    DCNT_EP_POST_WRITE_IMM,
    DCNT_EP_POST_WRITE_IMM_DATA,
    DCNT_EP_POST_READ,
    DCNT_EP_POST_READ_DATA,
    DCNT_EP_POST_CMP_SWAP,
    DCNT_EP_POST_FETCH_ADD,
    DCNT_EP_RECV,
    DCNT_EP_RECV_DATA,
    DCNT_EP_RECV_UD,
    DCNT_EP_RECV_UD_DATA,
    DCNT_EP_RECV_IMM,
    DCNT_EP_RECV_IMM_DATA,
    DCNT_EP_RECV_RDMA_IMM,
    DCNT_EP_RECV_RDMA_IMM_DATA,
    DCNT_EP_ALL_COUNTERS
} DAT_EP_COUNTERS;

typedef enum dat_evd_counters DAT_OPEN_ENUM {
    DCNT_EVD_WAIT,
    DCNT_EVD_WAIT_BLOCKED,
    DCNT_EVD_WAIT_NOTIFY,
    DCNT_EVD_DEQUEUE,
    DCNT_EVD_DEQUEUE_FOUND,
    DCNT_EVD_DEQUEUE_NOT_FOUND,
    DCNT_EVD_DEQUEUE_POLL,
    DCNT_EVD_DEQUEUE_POLL_FOUND,
    DCNT_EVD_CONN_CALLBACK,
    DCNT_EVD_DTO_CALLBACK,
    DCNT_EVD_ALL_COUNTERS
} DAT_EVD_COUNTERS;

/** Groups of adapter counters: connection management, link and diagnostics. */
typedef enum dat_ia_counter_type DAT_OPEN_ENUM {
    DCNT_IA_CM,
    DCNT_IA_LNK,
    DCNT_IA_DIAG
} DAT_IA_COUNTER_TYPE;

/** Reads the counters of an IA, an endpoint or an EVD.
 *
 * Counting never stops. A name that ends in `_DATA` counts bytes. The counters that describe OFA's
 * internals or the link stay 0.
 *
 * @param handle The object.
 * @param counter One of DAT_IA_COUNTERS, DAT_EP_COUNTERS or DAT_EVD_COUNTERS, to suit it. The last
 *   of each, such as DCNT_EP_ALL_COUNTERS, means all the others, and is their number.
 * @param[out] values Room for one value, or for all.
 * @param reset If it is not 0, the counters that were read start again from 0.
 * @retval DAT_INVALID_PARAMETER `counter` is out of range, or `values` is null.
 * @control_call
 * @ofa Debian's build of OFA's providers has no counters.
 * @sample{count}
 * @see dat_ib_print_counters() */
static __inline__ DAT_RETURN dat_ib_query_counters(DAT_HANDLE handle, int counter,
                                                   DAT_UINT64* values, int reset) {
    return dat_extension_op(handle, DAT_IB_QUERY_COUNTERS_OP, counter, values, reset);
}

/** Prints the counters of an IA, an endpoint or an EVD.
 *
 * Each goes to standard error, as a line such as "dapple: DCNT_EP_POST_SEND = 3". Asked for all, it
 * leaves out those that are 0.
 *
 * @param handle The object.
 * @param counter As for dat_ib_query_counters().
 * @param reset If it is not 0, the counters start again from 0.
 * @retval DAT_INVALID_PARAMETER `counter` is out of range.
 * @control_call */
static __inline__ DAT_RETURN dat_ib_print_counters(DAT_HANDLE handle, int counter, int reset) {
    return dat_extension_op(handle, DAT_IB_PRINT_COUNTERS_OP, counter, reset);
}

/** Starts a group of an IA's counters.
 *
 * Dapple always counts, so the call only checks its handle.
 *
 * @param handle An IA.
 * @param type The group. It is not used.
 * @control_call
 * @see dat_ib_query_counters(), dat_ib_stop_counter() */
static __inline__ DAT_RETURN dat_ib_start_counter(DAT_HANDLE handle, DAT_IA_COUNTER_TYPE type) {
    return dat_extension_op(handle, DAT_IB_START_COUNTERS_OP, type);
}

/** Stops a group of an IA's counters.
 *
 * Dapple always counts, so the call only checks its handle.
 *
 * @param handle An IA.
 * @param type The group. It is not used.
 * @control_call
 * @see dat_ib_query_counters(), dat_ib_start_counter() */
static __inline__ DAT_RETURN dat_ib_stop_counter(DAT_HANDLE handle, DAT_IA_COUNTER_TYPE type) {
    return dat_extension_op(handle, DAT_IB_STOP_COUNTERS_OP, type);
}

#define dat_query_counters dat_ib_query_counters
#define dat_print_counters dat_ib_print_counters

#endif
