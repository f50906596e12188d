/* The iWARP extension: turns a connected TCP socket into an RDMA connection.
 *
 * One end calls dat_iw_ssp_create, which sends a last plain message. The other reads exactly that
 * message and calls dat_iw_socket_connect. From there, events are those of any connection.
 *
 * Both calls work on a duplicate of the descriptor. Before either, read every plain byte that the
 * peer has sent, and take the descriptor out of any epoll set: while the duplicate lasts, closing
 * yours does not, and the set goes on reporting the socket. Afterwards you may close your
 * descriptor, but must not otherwise use it, or convert the socket again. */
#ifndef _DAT_IW_EXTENSIONS_H_
#define _DAT_IW_EXTENSIONS_H_

#include <dat2/udat.h>

/* Provider-specific attributes in dat_ia_query that announce the extension. */
#define DAT_EXTENSION_ATTR "DAT_EXTENSION_INTERFACE"
#define DAT_EXTENSION_ATTR_VERSION "DAT_EXTENSION_VERSION"
#define DAT_EXTENSION_ATTR_VERSION_VALUE "2.0.1"
#define DAT_IW_ATTR_SSP "DAT_IW_ATTR_SSP"

typedef DAT_HANDLE DAT_IW_SSP_HANDLE; /* socket service point */
typedef int DAT_IW_SOCKET;

typedef enum dat_handle_iw_ext_type DAT_OPEN_ENUM {
    DAT_IW_HANDLE_TYPE_SSP = DAT_HANDLE_TYPE_EXTENSION_BASE
} DAT_HANDLE_IW_EXT_TYPE;

/* An SSP is operational until its one request arrives or its socket fails. */
typedef enum dat_iw_ssp_state DAT_OPEN_ENUM {
    DAT_IW_SSP_STATE_OPERATIONAL,
    DAT_IW_SSP_STATE_NON_OPERATIONAL
} DAT_IW_SSP_STATE;

typedef struct dat_iw_ssp_param {
    DAT_IA_HANDLE ia_handle;
    DAT_IW_SOCKET socket_id; /* the number that the program passed */
    DAT_EVD_HANDLE evd_handle;
    DAT_EP_HANDLE ep_handle;
    DAT_IW_SSP_STATE ssp_state;
} DAT_IW_SSP_PARAM;

typedef enum dat_iw_ssp_param_mask DAT_OPEN_ENUM {
    DAT_IW_SSP_FIELD_IA_HANDLE = 0x01,
    DAT_IW_SSP_FIELD_SOCKET_ID = 0x02,
    DAT_IW_SSP_FIELD_EVD_HANDLE = 0x04,
    DAT_IW_SSP_FIELD_EP_HANDLE = 0x08,
    DAT_IW_SSP_FIELD_SSP_STATE = 0x10,
    DAT_IW_SSP_FIELD_ALL = 0x1F
} DAT_IW_SSP_PARAM_MASK;
DAT_FLAGS(DAT_IW_SSP_PARAM_MASK)

/* The IB extension uses the same numbers. The handle tells them apart. */
typedef enum dat_iw_op DAT_OPEN_ENUM {
    DAT_IW_SSP_CREATE_OP,
    DAT_IW_SSP_FREE_OP,
    DAT_IW_SSP_QUERY_OP,
    DAT_IW_SOCKET_CONNECT_OP
} DAT_IW_OP;

/* On an endpoint, a provider would take an SSP's operation for an IB post, and read arguments that
 * were never passed. So only the calls below can refuse one. */
static __inline__ int dapple_is_endpoint(DAT_HANDLE handle) {
    DAT_HANDLE_TYPE type = DAT_HANDLE_TYPE_IA;
    return dat_get_handle_type(handle, &type) == DAT_SUCCESS && type == DAT_HANDLE_TYPE_EP;
}

/** Takes the passive side: reserves `ep`, sends `final_message` as plain bytes and awaits the
 * peer's request, which arrives on `evd`. If none comes within the setting peer_timeout, `ep` is
 * broken. */
static __inline__ DAT_RETURN dat_iw_ssp_create(DAT_IA_HANDLE ia, DAT_IW_SOCKET socket_id,
                                               DAT_EP_HANDLE ep, DAT_EVD_HANDLE evd,
                                               const void* final_message,
                                               DAT_COUNT final_message_size,
                                               DAT_IW_SSP_HANDLE* ssp) {
    if (dapple_is_endpoint(ia)) return DAT_CLASS_ERROR | DAT_INVALID_HANDLE | DAT_INVALID_HANDLE_IA;
    return dat_extension_op(ia, DAT_IW_SSP_CREATE_OP, ia, socket_id, ep, evd, final_message,
                            final_message_size, ssp);
}

/** Frees an SSP. If it was still operational, its endpoint is unconnected again. */
static __inline__ DAT_RETURN dat_iw_ssp_free(DAT_IW_SSP_HANDLE ssp) {
    if (dapple_is_endpoint(ssp)) return DAT_CLASS_ERROR | DAT_INVALID_HANDLE | DAT_INVALID_HANDLE1;
    return dat_extension_op(ssp, DAT_IW_SSP_FREE_OP);
}

/** Describes an SSP, spent or not. `mask` is DAT_IW_SSP_FIELD_* values, OR-ed together. */
static __inline__ DAT_RETURN dat_iw_ssp_query(DAT_IW_SSP_HANDLE ssp, DAT_UINT32 mask,
                                              DAT_IW_SSP_PARAM* param) {
    if (dapple_is_endpoint(ssp)) return DAT_CLASS_ERROR | DAT_INVALID_HANDLE | DAT_INVALID_HANDLE1;
    return dat_extension_op(ssp, DAT_IW_SSP_QUERY_OP, mask, param);
}

/** Takes the active side: like dat_ep_connect, but over the given socket. After a reject the
 * socket is the program's again. */
static __inline__ DAT_RETURN dat_iw_socket_connect(DAT_EP_HANDLE ep, DAT_IW_SOCKET socket_id,
                                                   DAT_TIMEOUT timeout, DAT_COUNT private_data_size,
                                                   const void* private_data) {
    return dat_extension_op(ep, DAT_IW_SOCKET_CONNECT_OP, socket_id, timeout, private_data_size,
                            private_data);
}

#endif
