/* The iWARP extension: turns a connected TCP socket into an RDMA connection.
 *
 * One end calls dat_iw_ssp_create, which sends a last plain message. The other reads exactly that
 * message and calls dat_iw_socket_connect. From there, events are those of any connection. */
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

/** An SSP is operational until its one request arrives or its socket fails. */
typedef enum dat_iw_ssp_state DAT_OPEN_ENUM {
    DAT_IW_SSP_STATE_OPERATIONAL,
    DAT_IW_SSP_STATE_NON_OPERATIONAL
} DAT_IW_SSP_STATE;

typedef struct dat_iw_ssp_param {
    DAT_IA_HANDLE ia_handle;
    DAT_IW_SOCKET socket_id; /**< the number that the program passed */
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

/** The IB extension uses the same numbers. The handle tells them apart. */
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

/** Waits for an RDMA connection on a connected TCP socket.
 *
 * A socket service point (SSP) is the passive side of a conversion, which either end of the socket
 * may take. It sends the final message as plain bytes, without blocking the caller. The peer reads
 * exactly that message, and calls dat_iw_socket_connect().
 *
 * The peer's request arrives on `evd` as a DAT_CONNECTION_REQUEST_EVENT, whose qualifier is the
 * socket's local port. Answer it with dat_cr_accept(), passing `ep` or null, or with
 * dat_cr_reject(). An SSP takes one request, and must be freed afterwards.
 *
 * If the socket fails, carries anything but a request, or stays silent for the setting
 * `peer_timeout`, `ep` gets DAT_CONNECTION_EVENT_BROKEN, and a warning gives the cause. So read
 * every plain byte first, and no more: beware of a line's end, and of stdio's read-ahead.
 *
 * The provider works on a duplicate of the descriptor. Once the call returns, the program may close
 * its own, and must do nothing else with it. Take it out of any epoll set before the call: epoll
 * watches the socket and not the number, so after a bare close(2) the set goes on reporting it, and
 * EPOLL_CTL_DEL can no longer name it. The same goes for O_ASYNC and for pending io_uring requests.
 *
 * After an error from this call, or once dat_cr_reject() returns, the socket is the program's
 * again, with its options as they were and no byte lost or added. After a failure, or the end of
 * the RDMA connection, it is shut down.
 *
 * @param ia The IA.
 * @param socket_id A connected TCP socket: IPv4 or IPv6, blocking or not.
 * @param ep The endpoint that will take the connection. It must have a zone.
 * @param evd An EVD with DAT_EVD_CR_FLAG.
 * @param final_message The last plain bytes for the peer. They are copied. May be null if there are
 *   none.
 * @param final_message_size Their number.
 * @param[out] ssp The new SSP.
 * @states UNCONNECTED, which becomes RESERVED, and PASSIVE_CONNECTION_PENDING when the request
 *   arrives.
 * @retval DAT_INVALID_HANDLE The EVD lacks that flag.
 * @retval DAT_INVALID_PARAMETER The descriptor is no connected TCP socket, or this provider is
 *   converting that socket already; the message is not valid; or `ssp` is null.
 * @retval DAT_INVALID_STATE The endpoint is not UNCONNECTED, or has no zone.
 * @retval DAT_INSUFFICIENT_RESOURCES The process is out of descriptors.
 * @control_call
 * @paths See dat_iw_socket_connect().
 * @ofa OFA's providers lack the iWARP extension.
 * @sample{convert}
 * @see dat_iw_ssp_query(), dat_iw_ssp_free() */
static __inline__ DAT_RETURN dat_iw_ssp_create(DAT_IA_HANDLE ia, DAT_IW_SOCKET socket_id,
                                               DAT_EP_HANDLE ep, DAT_EVD_HANDLE evd,
                                               const void* final_message,
                                               DAT_COUNT final_message_size,
                                               DAT_IW_SSP_HANDLE* ssp) {
    if (dapple_is_endpoint(ia)) return DAT_CLASS_ERROR | DAT_INVALID_HANDLE | DAT_INVALID_HANDLE_IA;
    return dat_extension_op(ia, DAT_IW_SSP_CREATE_OP, ia, socket_id, ep, evd, final_message,
                            final_message_size, ssp);
}

/** Frees a socket service point.
 *
 * If its request has arrived, neither that nor the connection is affected. If its socket has
 * failed, its endpoint stays DISCONNECTED until dat_ep_reset().
 *
 * Otherwise its endpoint is UNCONNECTED again. The socket is then the program's again, provided
 * that the final message has been wholly sent and no byte of a request has been read. If not, it is
 * shut down.
 *
 * @param ssp The SSP.
 * @control_call
 * @see dat_iw_ssp_create() */
static __inline__ DAT_RETURN dat_iw_ssp_free(DAT_IW_SSP_HANDLE ssp) {
    if (dapple_is_endpoint(ssp)) return DAT_CLASS_ERROR | DAT_INVALID_HANDLE | DAT_INVALID_HANDLE1;
    return dat_extension_op(ssp, DAT_IW_SSP_FREE_OP);
}

/** Describes a socket service point.
 *
 * @param ssp The SSP, spent or not.
 * @param mask DAT_IW_SSP_FIELD_ALL, or some of its fields. All are filled in regardless.
 * @param[out] param The description.
 * @retval DAT_INVALID_PARAMETER The mask has an unknown bit, or `param` is null.
 * @control_call
 * @see dat_iw_ssp_create() */
static __inline__ DAT_RETURN dat_iw_ssp_query(DAT_IW_SSP_HANDLE ssp, DAT_UINT32 mask,
                                              DAT_IW_SSP_PARAM* param) {
    if (dapple_is_endpoint(ssp)) return DAT_CLASS_ERROR | DAT_INVALID_HANDLE | DAT_INVALID_HANDLE1;
    return dat_extension_op(ssp, DAT_IW_SSP_QUERY_OP, mask, param);
}

/** Turns a connected TCP socket into an RDMA connection.
 *
 * This is the active side. The other end calls dat_iw_ssp_create(). First read its final message
 * from the socket: all of it, and nothing more.
 *
 * The events are those of dat_ep_connect(). There is only one attempt, so a peer that knows only
 * MPA revision 1 needs the setting `mpa=1`.
 *
 * The provider works on a duplicate of the descriptor, under the rules of dat_iw_ssp_create():
 * above all, take it out of any epoll set first. After an error from this call, or once
 * DAT_CONNECTION_EVENT_PEER_REJECTED is dequeued, the socket is the program's again, with no byte
 * lost or added. After a time-out, a failure or the end of the RDMA connection, it is shut down.
 *
 * @param ep The endpoint. It must have a zone.
 * @param socket_id A connected TCP socket: IPv4 or IPv6, blocking or not.
 * @param timeout Microseconds above 0, or DAT_TIMEOUT_INFINITE.
 * @param private_data_size From 0 to `max_private_data_size`.
 * @param private_data Bytes for the peer's dat_cr_query(). May be null if there are none.
 * @states As for dat_ep_connect().
 * @retval DAT_INVALID_PARAMETER The descriptor is no connected TCP socket, or this provider is
 *   converting that socket already; `timeout` is 0; or the private data is not valid.
 * @retval DAT_INVALID_STATE The endpoint is not UNCONNECTED, or has no zone.
 * @retval DAT_MODEL_NOT_SUPPORTED It is a datagram endpoint.
 * @retval DAT_INSUFFICIENT_RESOURCES The process is out of descriptors.
 * @control_call
 * @paths No device can adopt a socket, so a conversion starts in software. Before ESTABLISHED, two
 *   Dapple peers move to their devices if those reach each other, or within one host to shared
 *   memory. dat_ep_query() names the path.
 * @ofa OFA's providers lack the iWARP extension.
 * @sample{convert} */
static __inline__ DAT_RETURN dat_iw_socket_connect(DAT_EP_HANDLE ep, DAT_IW_SOCKET socket_id,
                                                   DAT_TIMEOUT timeout, DAT_COUNT private_data_size,
                                                   const void* private_data) {
    /* On a datagram endpoint, a provider would take these arguments for a send's. */
    DAT_EP_PARAM param;
    param.ep_attr.service_type = DAT_SERVICE_TYPE_RC;
    dat_ep_query(ep, DAT_EP_FIELD_EP_ATTR_SERVICE_TYPE, &param);
    if (param.ep_attr.service_type == DAT_SERVICE_TYPE_EXTENSION_BASE) {
        return DAT_CLASS_ERROR | DAT_MODEL_NOT_SUPPORTED;
    }
    return dat_extension_op(ep, DAT_IW_SOCKET_CONNECT_OP, socket_id, timeout, private_data_size,
                            private_data);
}

#endif
