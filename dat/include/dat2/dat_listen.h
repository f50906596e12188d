/* Service points, and the connection requests that arrive at them. Include <dat2/udat.h> to get
 * them. */
#ifndef _DAT_LISTEN_H_
#define _DAT_LISTEN_H_

#include <dat2/dat_arguments.h>

DAT_BEGIN_DECLS

/** Listens for connection requests.
 *
 * A public service point (PSP) listens on the adapter's address, or on all the host's if its entry
 * in dat.conf names none. Each request arrives as a DAT_CONNECTION_REQUEST_EVENT, with the full
 * qualifier. Answer it with dat_cr_accept() or dat_cr_reject().
 *
 * The EVD's length is the backlog. While it is full, requests are refused, and it reports an
 * overflow.
 *
 * @param ia The IA.
 * @param conn_qual The qualifier. dat_ep_connect() says which port that is.
 * @param evd An EVD with DAT_EVD_CR_FLAG. It may belong to another IA of the adapter.
 * @param flags DAT_PSP_CONSUMER_FLAG if the program brings an endpoint to each request. With
 *   DAT_PSP_PROVIDER_FLAG each comes with a new one, which has no zone and no EVDs until
 *   dat_ep_modify().
 * @param[out] psp The new PSP.
 * @retval DAT_INVALID_HANDLE The EVD lacks that flag.
 * @retval DAT_INVALID_PARAMETER `flags` is neither, or `psp` is null.
 * @retval DAT_CONN_QUAL_IN_USE Something has the port already.
 * @retval DAT_CONN_QUAL_UNAVAILABLE The process may not bind the port.
 * @retval DAT_INSUFFICIENT_RESOURCES The process is out of descriptors.
 * @control_call
 * @see dat_psp_create_any(), dat_rsp_create(), dat_csp_create(), dat_psp_free() */
DAT_RETURN dat_psp_create(DAT_IA_HANDLE ia, DAT_CONN_QUAL conn_qual, DAT_EVD_HANDLE evd,
                          DAT_PSP_FLAGS flags, DAT_PSP_HANDLE* psp);

/** Listens on a free qualifier.
 *
 * It is dat_psp_create() on a port that the system picks, or one in the range of the setting
 * `ports`. The program must tell its peers which.
 *
 * @param ia The IA.
 * @param[out] conn_qual The qualifier, which is the port.
 * @param evd An EVD with DAT_EVD_CR_FLAG.
 * @param flags As for dat_psp_create().
 * @param[out] psp The new PSP.
 * @retval DAT_INVALID_HANDLE The EVD lacks that flag.
 * @retval DAT_INVALID_PARAMETER `flags` is not valid, or a pointer is null.
 * @retval DAT_CONN_QUAL_UNAVAILABLE No port is free.
 * @retval DAT_INSUFFICIENT_RESOURCES The process is out of descriptors.
 * @control_call
 * @ofa OFA's providers count up from 1024.
 * @sample{listen} */
DAT_RETURN dat_psp_create_any(DAT_IA_HANDLE ia, DAT_CONN_QUAL* conn_qual, DAT_EVD_HANDLE evd,
                              DAT_PSP_FLAGS flags, DAT_PSP_HANDLE* psp);

/** Describes a public service point.
 *
 * @param psp The PSP.
 * @param mask DAT_PSP_FIELD_ALL, or some of its fields. All are filled in regardless.
 * @param[out] param The description.
 * @retval DAT_INVALID_PARAMETER The mask has an unknown bit, or `param` is null.
 * @control_call */
DAT_RETURN dat_psp_query(DAT_PSP_HANDLE psp, DAT_PSP_PARAM_MASK mask, DAT_PSP_PARAM* param);

/** Stops listening, and frees a public service point.
 *
 * Requests that have arrived can still be answered, and connections stay up. The qualifier is free
 * again.
 *
 * @param psp The PSP.
 * @control_call
 * @see dat_psp_create() */
DAT_RETURN dat_psp_free(DAT_PSP_HANDLE psp);

/** Listens for one connection request, on behalf of one endpoint.
 *
 * A reserved service point (RSP) is like the PSP of dat_psp_create(), but stops listening when its
 * request arrives. It keeps its handle, which that event carries, and must still be freed.
 *
 * @param ia The IA.
 * @param conn_qual The qualifier.
 * @param ep The endpoint that will take the connection. It must have a zone. With null the request
 *   comes with a new one, as for DAT_PSP_PROVIDER_FLAG.
 * @param evd An EVD with DAT_EVD_CR_FLAG.
 * @param[out] rsp The new RSP.
 * @states UNCONNECTED, which becomes RESERVED, and PASSIVE_CONNECTION_PENDING when the request
 *   arrives.
 * @retval DAT_INVALID_HANDLE The EVD lacks that flag.
 * @retval DAT_INVALID_PARAMETER `rsp` is null.
 * @retval DAT_INVALID_STATE The endpoint is not UNCONNECTED, or has no zone.
 * @retval DAT_CONN_QUAL_IN_USE,DAT_CONN_QUAL_UNAVAILABLE,DAT_INSUFFICIENT_RESOURCES As for
 *   dat_psp_create().
 * @control_call
 * @see dat_cr_accept(), dat_rsp_free() */
DAT_RETURN dat_rsp_create(DAT_IA_HANDLE ia, DAT_CONN_QUAL conn_qual, DAT_EP_HANDLE ep,
                          DAT_EVD_HANDLE evd, DAT_RSP_HANDLE* rsp);

/** Describes a reserved service point.
 *
 * @param rsp The RSP, spent or not.
 * @param mask DAT_RSP_FIELD_ALL, or some of its fields. All are filled in regardless.
 * @param[out] param The description.
 * @retval DAT_INVALID_PARAMETER The mask has an unknown bit, or `param` is null.
 * @control_call */
DAT_RETURN dat_rsp_query(DAT_RSP_HANDLE rsp, DAT_RSP_PARAM_MASK mask, DAT_RSP_PARAM* param);

/** Frees a reserved service point.
 *
 * If no request has come, it stops listening, and its endpoint is UNCONNECTED again. Otherwise
 * neither the request nor the connection is affected.
 *
 * @param rsp The RSP.
 * @control_call
 * @see dat_rsp_create() */
DAT_RETURN dat_rsp_free(DAT_RSP_HANDLE rsp);

#if DAT_VERSION_MAJOR >= 2
/** Listens on a socket address.
 *
 * A common service point (CSP) is like the PSP of dat_psp_create(), but is named by an address and
 * a port. The program brings an endpoint to each request, whose qualifier is the port.
 *
 * @param ia The IA.
 * @param comm AF_INET or AF_INET6; SOCK_STREAM; and 0 or IPPROTO_TCP.
 * @param address Where to listen. It may be the wildcard. Port 0 takes a free one, which
 *   dat_csp_query() gives.
 * @param evd An EVD with DAT_EVD_CR_FLAG.
 * @param[out] csp The new CSP.
 * @retval DAT_INVALID_HANDLE The EVD lacks that flag.
 * @retval DAT_INVALID_PARAMETER A pointer is null.
 * @retval DAT_COMM_NOT_SUPPORTED `comm` is anything else.
 * @retval DAT_INVALID_ADDRESS The address is not this host's, or the adapter is tied to another.
 * @retval DAT_PORT_IN_USE Something has the port already.
 * @retval DAT_CONN_QUAL_UNAVAILABLE The process may not bind the port, or none is free.
 * @retval DAT_INSUFFICIENT_RESOURCES The process is out of descriptors.
 * @control_call
 * @ofa OFA's libdat2 declares this call, but does not export it.
 * @see dat_ep_common_connect(), dat_csp_free() */
DAT_RETURN dat_csp_create(DAT_IA_HANDLE ia, DAT_COMM* comm, DAT_IA_ADDRESS_PTR address,
                          DAT_EVD_HANDLE evd, DAT_CSP_HANDLE* csp);

/** Describes a common service point.
 *
 * The address has the port in use. Both pointers last until the CSP is freed.
 *
 * @param csp The CSP.
 * @param mask DAT_CSP_FIELD_ALL, or some of its fields. All are filled in regardless.
 * @param[out] param The description.
 * @retval DAT_INVALID_PARAMETER The mask has an unknown bit, or `param` is null.
 * @control_call
 * @ofa OFA's libdat2 declares this call, but does not export it. */
DAT_RETURN dat_csp_query(DAT_CSP_HANDLE csp, DAT_CSP_PARAM_MASK mask, DAT_CSP_PARAM* param);

/** Stops listening, and frees a common service point.
 *
 * Requests that have arrived can still be answered, and connections stay up.
 *
 * @param csp The CSP.
 * @control_call
 * @ofa OFA's libdat2 declares this call, but does not export it.
 * @see dat_csp_create() */
DAT_RETURN dat_csp_free(DAT_CSP_HANDLE csp);
#endif

/** Gives a connection request's origin and private data.
 *
 * The address and the data last until the request is answered or handed off. The data may be passed
 * to dat_cr_accept() or dat_cr_reject(), changed or not.
 *
 * @param cr The request, from a DAT_CONNECTION_REQUEST_EVENT.
 * @param mask DAT_CR_FIELD_ALL, or some of its fields. All are filled in regardless.
 * @param[out] param The description.
 * @retval DAT_INVALID_PARAMETER The mask has an unknown bit, or `param` is null.
 * @control_call
 * @paths On InfiniBand and RoCE the data may be padded with zeros, so the size can be more than
 *   was sent. */
DAT_RETURN dat_cr_query(DAT_CR_HANDLE cr, DAT_CR_PARAM_MASK mask, DAT_CR_PARAM* param);

/** Accepts a connection request.
 *
 * The call does not wait, and on success the request's handle is spent. The endpoint's connect EVD
 * then gets DAT_CONNECTION_EVENT_ESTABLISHED, with no private data, or
 * DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR if the caller has gone.
 *
 * Either side may send first, so post Receives before this call. After an error the request can
 * still be answered.
 *
 * @param cr The request, from a DAT_CONNECTION_REQUEST_EVENT.
 * @param ep An endpoint of the same IA, with a zone. If the request came with an endpoint, pass
 *   that one or null.
 * @param private_data_size From 0 to `max_private_data_size`.
 * @param private_data Bytes for the caller's ESTABLISHED event. They are copied. May be null if
 *   there are none.
 * @states UNCONNECTED, or the pending state in which the request brought it. It becomes
 *   COMPLETION_PENDING, and then CONNECTED or DISCONNECTED.
 * @retval DAT_INVALID_HANDLE The request came with another endpoint.
 * @retval DAT_INVALID_PARAMETER The private data is not valid.
 * @retval DAT_INVALID_STATE The endpoint is in another state, or has no zone.
 * @control_call
 * @sample{accept}
 * @see dat_cr_query(), dat_cr_reject(), dat_ep_connect() */
DAT_RETURN dat_cr_accept(DAT_CR_HANDLE cr, DAT_EP_HANDLE ep, DAT_COUNT private_data_size,
                         DAT_PVOID private_data);

#if DAT_VERSION_MAJOR >= 2
/** Refuses a connection request.
 *
 * The caller gets DAT_CONNECTION_EVENT_PEER_REJECTED, and the request's handle is spent. An
 * endpoint that was reserved for it is UNCONNECTED again, and one that the provider made is freed.
 *
 * DAT 1.2 has only the first argument.
 *
 * @param cr The request.
 * @param private_data_size From 0 to `max_private_data_size`.
 * @param private_data Bytes for the caller's event. They are copied. May be null if there are none.
 * @retval DAT_INVALID_PARAMETER The private data is not valid. The request can still be answered.
 * @control_call
 * @see dat_cr_accept() */
DAT_RETURN dat_cr_reject(DAT_CR_HANDLE cr, DAT_COUNT private_data_size, DAT_PVOID private_data);
#else
DAT_RETURN dat_cr_reject(DAT_CR_HANDLE cr);
#endif

/** Passes a connection request to another service point.
 *
 * The request arrives there afresh, with a new handle and the same private data, or is refused if
 * that backlog is full. The old handle is spent, and any endpoint is released as by
 * dat_cr_reject().
 *
 * @param cr The request.
 * @param conn_qual The qualifier of a service point of the same IA.
 * @retval DAT_INVALID_PARAMETER None listens on that qualifier.
 * @retval DAT_MODEL_NOT_SUPPORTED The request came over a socket given to dat_iw_ssp_create().
 * @control_call
 * @ofa OFA's providers do not implement it. */
DAT_RETURN dat_cr_handoff(DAT_CR_HANDLE cr, DAT_CONN_QUAL conn_qual);

DAT_END_DECLS

#endif
