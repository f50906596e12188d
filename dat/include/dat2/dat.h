/* The DAT calls, for version 2.0 and, through <dat/udat.h>, for 1.2.
 *
 * Each returns DAT_SUCCESS or an error from dat_error.h. A null, freed or wrong-type handle gives
 * DAT_INVALID_HANDLE. Results come back through the trailing pointers. */
#ifndef _DAT_H_
#define _DAT_H_

#include <dat2/dat_error.h>
#include <dat2/dat_masks.h>
#include <dat2/dat_params.h>
#if DAT_VERSION_MAJOR >= 2
#include <dat2/dat_layouts.h>
#else
#include <dat/dat_layouts.h>
#endif

DAT_BEGIN_DECLS

/* ---- Adapters ---- */

/** Describes the adapters in dat.conf, working or not, in the structures that `list` points to.
 * Stores how many were filled in. With a capacity of 0 or no list, it stores how many there are
 * and returns DAT_INVALID_PARAMETER. */
DAT_RETURN dat_registry_list_providers(DAT_COUNT capacity, DAT_COUNT* count,
                                       DAT_PROVIDER_INFO* list[]);

/** Opens the adapter with this name, interface version and thread safety. If `*async_evd` is null,
 * the provider makes an EVD of `async_qlen` events for asynchronous errors and stores it there. */
DAT_RETURN dat_ia_openv(DAT_NAME_PTR name, DAT_COUNT async_qlen, DAT_EVD_HANDLE* async_evd,
                        DAT_IA_HANDLE* ia, DAT_UINT32 major, DAT_UINT32 minor,
                        DAT_BOOLEAN thread_safe);

/* Names are only read, so C++ may pass a literal where DAT says char*. */
#ifdef __cplusplus
#define DAT_AS_NAME(name) const_cast<DAT_NAME_PTR>(static_cast<const char*>(name))
#else
#define DAT_AS_NAME(name) (name)
#endif

/** dat_ia_openv for the version that the program is compiled against. */
#define dat_ia_open(name, async_qlen, async_evd, ia)                              \
    dat_ia_openv(DAT_AS_NAME(name), async_qlen, async_evd, ia, DAT_VERSION_MAJOR, \
                 DAT_VERSION_MINOR, DAT_THREADSAFE)

/** Gives the asynchronous EVD, the adapter's limits and the provider's capabilities. Each result
 * may be null if its mask is 0. */
DAT_RETURN dat_ia_query(DAT_IA_HANDLE ia, DAT_EVD_HANDLE* async_evd, DAT_IA_ATTR_MASK ia_mask,
                        DAT_IA_ATTR* ia_attr, DAT_PROVIDER_ATTR_MASK provider_mask,
                        DAT_PROVIDER_ATTR* provider_attr);

/** Closes an adapter. An abrupt close frees all its objects; a graceful one is refused with
 * DAT_INVALID_STATE while any remain. */
DAT_RETURN dat_ia_close(DAT_IA_HANDLE ia, DAT_CLOSE_FLAGS flags);

/* ---- Any handle ---- */

/** Attaches a value of the program's own to an object. */
DAT_RETURN dat_set_consumer_context(DAT_HANDLE handle, DAT_CONTEXT context);

/** Gives the value attached last, or zero. */
DAT_RETURN dat_get_consumer_context(DAT_HANDLE handle, DAT_CONTEXT* context);

/** Says what kind of object a handle names. */
DAT_RETURN dat_get_handle_type(DAT_HANDLE handle, DAT_HANDLE_TYPE* type);

/** Gives the names of a result's type and subtype, as static strings. `subtype` may be null. */
DAT_RETURN dat_strerror(DAT_RETURN result, const char** type, const char** subtype);

/* ---- Protection zones and memory ---- */

/** Makes a zone. An endpoint can use only the memory that is registered in its own zone. */
DAT_RETURN dat_pz_create(DAT_IA_HANDLE ia, DAT_PZ_HANDLE* pz);

/** Gives a zone's adapter. */
DAT_RETURN dat_pz_query(DAT_PZ_HANDLE pz, DAT_PZ_PARAM_MASK mask, DAT_PZ_PARAM* param);

/** Frees a zone that nothing uses. */
DAT_RETURN dat_pz_free(DAT_PZ_HANDLE pz);

/** Registers memory. `lmr_context` goes into local triplets and `rmr_context` to peers. The last
 * three results may be null. */
#if DAT_VERSION_MAJOR >= 2
DAT_RETURN dat_lmr_create(DAT_IA_HANDLE ia, DAT_MEM_TYPE mem_type, DAT_REGION_DESCRIPTION region,
                          DAT_VLEN length, DAT_PZ_HANDLE pz, DAT_MEM_PRIV_FLAGS privileges,
                          DAT_VA_TYPE va_type, DAT_LMR_HANDLE* lmr, DAT_LMR_CONTEXT* lmr_context,
                          DAT_RMR_CONTEXT* rmr_context, DAT_VLEN* registered_size,
                          DAT_VADDR* registered_address);
#else
DAT_RETURN dat_lmr_create(DAT_IA_HANDLE ia, DAT_MEM_TYPE mem_type, DAT_REGION_DESCRIPTION region,
                          DAT_VLEN length, DAT_PZ_HANDLE pz, DAT_MEM_PRIV_FLAGS privileges,
                          DAT_LMR_HANDLE* lmr, DAT_LMR_CONTEXT* lmr_context,
                          DAT_RMR_CONTEXT* rmr_context, DAT_VLEN* registered_size,
                          DAT_VADDR* registered_address);
#endif

/** Describes a registration. */
DAT_RETURN dat_lmr_query(DAT_LMR_HANDLE lmr, DAT_LMR_PARAM_MASK mask, DAT_LMR_PARAM* param);

/** Ends a registration on which no RMR is bound. The network cannot touch the memory afterwards. */
DAT_RETURN dat_lmr_free(DAT_LMR_HANDLE lmr);

/** Makes the program's stores visible to a peer's Reads, where the provider sets lmr_sync_req. */
DAT_RETURN dat_lmr_sync_rdma_read(DAT_IA_HANDLE ia, const DAT_LMR_TRIPLET* segments,
                                  DAT_VLEN count);

/** Makes a peer's Writes visible to the program, where the provider sets lmr_sync_req. */
DAT_RETURN dat_lmr_sync_rdma_write(DAT_IA_HANDLE ia, const DAT_LMR_TRIPLET* segments,
                                   DAT_VLEN count);

/** Makes an unbound window that every connection in the zone may use once it is bound. */
DAT_RETURN dat_rmr_create(DAT_PZ_HANDLE pz, DAT_RMR_HANDLE* rmr);

/** Opens a window on a segment under a new key, revoking its old one; a length of 0 only revokes.
 * The bind is queued on a connected endpoint and completes on its request EVD. */
#if DAT_VERSION_MAJOR >= 2
DAT_RETURN dat_rmr_bind(DAT_RMR_HANDLE rmr, DAT_LMR_HANDLE lmr, const DAT_LMR_TRIPLET* segment,
                        DAT_MEM_PRIV_FLAGS privileges, DAT_VA_TYPE va_type, DAT_EP_HANDLE ep,
                        DAT_RMR_COOKIE cookie, DAT_COMPLETION_FLAGS flags,
                        DAT_RMR_CONTEXT* rmr_context);
#else
DAT_RETURN dat_rmr_bind(DAT_RMR_HANDLE rmr, const DAT_LMR_TRIPLET* segment,
                        DAT_MEM_PRIV_FLAGS privileges, DAT_EP_HANDLE ep, DAT_RMR_COOKIE cookie,
                        DAT_COMPLETION_FLAGS flags, DAT_RMR_CONTEXT* rmr_context);
#endif

/** Describes a window and what it is bound to. */
DAT_RETURN dat_rmr_query(DAT_RMR_HANDLE rmr, DAT_RMR_PARAM_MASK mask, DAT_RMR_PARAM* param);

/** Frees a window, revoking its key. */
DAT_RETURN dat_rmr_free(DAT_RMR_HANDLE rmr);

/* ---- Event dispatchers ---- */

/** Makes a queue of at least `qlen` events for the streams in `flags`. `cno` may be null. */
DAT_RETURN dat_evd_create(DAT_IA_HANDLE ia, DAT_COUNT qlen, DAT_CNO_HANDLE cno, DAT_EVD_FLAGS flags,
                          DAT_EVD_HANDLE* evd);

/** Describes an EVD, with its real length. */
DAT_RETURN dat_evd_query(DAT_EVD_HANDLE evd, DAT_EVD_PARAM_MASK mask, DAT_EVD_PARAM* param);

/** Takes the oldest event, or returns DAT_QUEUE_EMPTY at once. */
DAT_RETURN dat_evd_dequeue(DAT_EVD_HANDLE evd, DAT_EVENT* event);

/** Waits until `threshold` events are queued, takes the oldest and stores how many are left.
 * Returns DAT_TIMEOUT_EXPIRED if time runs out. An EVD has one waiter at a time. */
DAT_RETURN dat_evd_wait(DAT_EVD_HANDLE evd, DAT_TIMEOUT timeout, DAT_COUNT threshold,
                        DAT_EVENT* event, DAT_COUNT* remaining);

/** Queues a DAT_SOFTWARE_EVENT of the program's own. */
DAT_RETURN dat_evd_post_se(DAT_EVD_HANDLE evd, const DAT_EVENT* event);

/** Changes the length of the queue, keeping its events. */
DAT_RETURN dat_evd_resize(DAT_EVD_HANDLE evd, DAT_COUNT qlen);

/** Attaches the EVD to another CNO, or to none. */
DAT_RETURN dat_evd_modify_cno(DAT_EVD_HANDLE evd, DAT_CNO_HANDLE cno);

/** Lets new events trigger the EVD's CNO. */
DAT_RETURN dat_evd_enable(DAT_EVD_HANDLE evd);

/** Stops new events from triggering the EVD's CNO. They are still queued. */
DAT_RETURN dat_evd_disable(DAT_EVD_HANDLE evd);

/** Makes the present wait, and later ones, return DAT_INVALID_STATE. */
DAT_RETURN dat_evd_set_unwaitable(DAT_EVD_HANDLE evd);

/** Allows waiting again. */
DAT_RETURN dat_evd_clear_unwaitable(DAT_EVD_HANDLE evd);

/** Frees an EVD that nothing feeds or waits on, with any events in it. */
DAT_RETURN dat_evd_free(DAT_EVD_HANDLE evd);

/* ---- Notification: one wait for many EVDs ---- */

/** Makes a CNO. Pass DAT_OS_WAIT_PROXY_AGENT_NULL unless a trigger should also call a function. */
DAT_RETURN dat_cno_create(DAT_IA_HANDLE ia, DAT_OS_WAIT_PROXY_AGENT agent, DAT_CNO_HANDLE* cno);

/** Replaces the function that a trigger calls. */
DAT_RETURN dat_cno_modify_agent(DAT_CNO_HANDLE cno, DAT_OS_WAIT_PROXY_AGENT agent);

/** Gives a CNO's adapter and its agent or descriptor. */
DAT_RETURN dat_cno_query(DAT_CNO_HANDLE cno, DAT_CNO_PARAM_MASK mask, DAT_CNO_PARAM* param);

/** Waits for a trigger and stores the EVD that caused it. Returns DAT_QUEUE_EMPTY on time-out. */
DAT_RETURN dat_cno_wait(DAT_CNO_HANDLE cno, DAT_TIMEOUT timeout, DAT_EVD_HANDLE* evd);

/** Frees a CNO that has no EVD and no waiter. */
DAT_RETURN dat_cno_free(DAT_CNO_HANDLE cno);

/* ---- Endpoints ---- */

/** Makes an unconnected endpoint. A null `attr` takes the provider's defaults. */
DAT_RETURN dat_ep_create(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE recv_evd,
                         DAT_EVD_HANDLE request_evd, DAT_EVD_HANDLE connect_evd,
                         const DAT_EP_ATTR* attr, DAT_EP_HANDLE* ep);

/** Makes an endpoint that takes its receives from a shared queue. `attr` may be null. */
DAT_RETURN dat_ep_create_with_srq(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE recv_evd,
                                  DAT_EVD_HANDLE request_evd, DAT_EVD_HANDLE connect_evd,
                                  DAT_SRQ_HANDLE srq, const DAT_EP_ATTR* attr, DAT_EP_HANDLE* ep);

/** Gives an endpoint's state, addresses, handles and attributes. */
DAT_RETURN dat_ep_query(DAT_EP_HANDLE ep, DAT_EP_PARAM_MASK mask, DAT_EP_PARAM* param);

/** Changes the fields in `mask`, as far as the endpoint's state allows. */
DAT_RETURN dat_ep_modify(DAT_EP_HANDLE ep, DAT_EP_PARAM_MASK mask, const DAT_EP_PARAM* param);

/** Gives the state, and whether no receive and no request is outstanding. Each may be null. */
DAT_RETURN dat_ep_get_status(DAT_EP_HANDLE ep, DAT_EP_STATE* state, DAT_BOOLEAN* recv_idle,
                             DAT_BOOLEAN* request_idle);

/** Starts connecting to a service point. The outcome arrives on the connect EVD. The port in
 * `address` is ignored. */
DAT_RETURN dat_ep_connect(DAT_EP_HANDLE ep, DAT_IA_ADDRESS_PTR address, DAT_CONN_QUAL conn_qual,
                          DAT_TIMEOUT timeout, DAT_COUNT private_data_size, DAT_PVOID private_data,
                          DAT_QOS qos, DAT_CONNECT_FLAGS flags);

/** Starts connecting to the service point that `connected_ep` reached. */
DAT_RETURN dat_ep_dup_connect(DAT_EP_HANDLE ep, DAT_EP_HANDLE connected_ep, DAT_TIMEOUT timeout,
                              DAT_COUNT private_data_size, DAT_PVOID private_data, DAT_QOS qos);

/** Ends a connection or an attempt at one. A graceful disconnect lets posted requests finish; an
 * abrupt one flushes them. */
DAT_RETURN dat_ep_disconnect(DAT_EP_HANDLE ep, DAT_CLOSE_FLAGS flags);

/** Makes a disconnected endpoint unconnected, so that it can be used again. */
DAT_RETURN dat_ep_reset(DAT_EP_HANDLE ep);

/** Frees an endpoint, disconnecting it first if need be. Its events stay in their EVDs. */
DAT_RETURN dat_ep_free(DAT_EP_HANDLE ep);

/* ---- Data transfer. The memory is the provider's until the operation completes. ---- */

/** Sends the segments as one message, into the peer's next receive. */
DAT_RETURN dat_ep_post_send(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                            DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags);

/** Offers the segments for one incoming message. The endpoint need not be connected yet. */
DAT_RETURN dat_ep_post_recv(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                            DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags);

/** Copies the segments into the peer's memory. The peer gets no event. */
DAT_RETURN dat_ep_post_rdma_write(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                                  DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET* remote,
                                  DAT_COMPLETION_FLAGS flags);

/** Copies the peer's memory into the segments. The peer gets no event. */
DAT_RETURN dat_ep_post_rdma_read(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                                 DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET* remote,
                                 DAT_COMPLETION_FLAGS flags);

/** Gives how many receives the endpoint holds, and the span of messages that they cover. */
DAT_RETURN dat_ep_recv_query(DAT_EP_HANDLE ep, DAT_COUNT* allocated, DAT_COUNT* span);

/** Limits the receives that an endpoint holds: above `soft` it raises an asynchronous event, and
 * above `hard` the connection breaks. */
DAT_RETURN dat_ep_set_watermark(DAT_EP_HANDLE ep, DAT_COUNT soft, DAT_COUNT hard);

/* ---- Shared receive queues ---- */

/** Makes a pool of receives for several endpoints. */
DAT_RETURN dat_srq_create(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_SRQ_ATTR* attr,
                          DAT_SRQ_HANDLE* srq);

/** Adds a receive. It completes on the receive EVD of the endpoint that takes it. */
DAT_RETURN dat_srq_post_recv(DAT_SRQ_HANDLE srq, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                             DAT_DTO_COOKIE cookie);

/** Gives a queue's limits and how full it is. */
DAT_RETURN dat_srq_query(DAT_SRQ_HANDLE srq, DAT_SRQ_PARAM_MASK mask, DAT_SRQ_PARAM* param);

/** Changes how many receives the queue can hold, keeping those in it. */
DAT_RETURN dat_srq_resize(DAT_SRQ_HANDLE srq, DAT_COUNT max_recv_dtos);

/** Asks for one asynchronous event when fewer than `low_watermark` receives are left. */
DAT_RETURN dat_srq_set_lw(DAT_SRQ_HANDLE srq, DAT_COUNT low_watermark);

/** Frees a queue that no endpoint uses. */
DAT_RETURN dat_srq_free(DAT_SRQ_HANDLE srq);

/* ---- Listening ---- */

/** Listens on a qualifier. Each request arrives on `evd`. */
DAT_RETURN dat_psp_create(DAT_IA_HANDLE ia, DAT_CONN_QUAL conn_qual, DAT_EVD_HANDLE evd,
                          DAT_PSP_FLAGS flags, DAT_PSP_HANDLE* psp);

/** Listens on a free qualifier, and stores which. */
DAT_RETURN dat_psp_create_any(DAT_IA_HANDLE ia, DAT_CONN_QUAL* conn_qual, DAT_EVD_HANDLE evd,
                              DAT_PSP_FLAGS flags, DAT_PSP_HANDLE* psp);

/** Describes a public service point. */
DAT_RETURN dat_psp_query(DAT_PSP_HANDLE psp, DAT_PSP_PARAM_MASK mask, DAT_PSP_PARAM* param);

/** Stops listening. Requests that have already arrived can still be answered. */
DAT_RETURN dat_psp_free(DAT_PSP_HANDLE psp);

/** Listens for one request, reserving `ep` for it. */
DAT_RETURN dat_rsp_create(DAT_IA_HANDLE ia, DAT_CONN_QUAL conn_qual, DAT_EP_HANDLE ep,
                          DAT_EVD_HANDLE evd, DAT_RSP_HANDLE* rsp);

/** Describes a reserved service point. */
DAT_RETURN dat_rsp_query(DAT_RSP_HANDLE rsp, DAT_RSP_PARAM_MASK mask, DAT_RSP_PARAM* param);

/** Stops listening, and releases the endpoint if no request came. */
DAT_RETURN dat_rsp_free(DAT_RSP_HANDLE rsp);

/** Gives a request's origin and private data. */
DAT_RETURN dat_cr_query(DAT_CR_HANDLE cr, DAT_CR_PARAM_MASK mask, DAT_CR_PARAM* param);

/** Accepts a request on `ep`, which is null if the request came with an endpoint. The outcome
 * arrives on the connect EVD, and the request's handle is spent. */
DAT_RETURN dat_cr_accept(DAT_CR_HANDLE cr, DAT_EP_HANDLE ep, DAT_COUNT private_data_size,
                         DAT_PVOID private_data);

/** Refuses a request, which spends its handle. The peer sees PEER_REJECTED. */
#if DAT_VERSION_MAJOR >= 2
DAT_RETURN dat_cr_reject(DAT_CR_HANDLE cr, DAT_COUNT private_data_size, DAT_PVOID private_data);
#else
DAT_RETURN dat_cr_reject(DAT_CR_HANDLE cr);
#endif

/** Passes a request to the adapter's service point on another qualifier. */
DAT_RETURN dat_cr_handoff(DAT_CR_HANDLE cr, DAT_CONN_QUAL conn_qual);

/* ---- New in DAT 2.0 ---- */

#if DAT_VERSION_MAJOR >= 2
/** Listens on a socket address, port included. */
DAT_RETURN dat_csp_create(DAT_IA_HANDLE ia, DAT_COMM* comm, DAT_IA_ADDRESS_PTR address,
                          DAT_EVD_HANDLE evd, DAT_CSP_HANDLE* csp);

/** Describes a common service point. */
DAT_RETURN dat_csp_query(DAT_CSP_HANDLE csp, DAT_CSP_PARAM_MASK mask, DAT_CSP_PARAM* param);

/** Stops listening. */
DAT_RETURN dat_csp_free(DAT_CSP_HANDLE csp);

/** Starts connecting to a socket address, port included. */
DAT_RETURN dat_ep_common_connect(DAT_EP_HANDLE ep, DAT_IA_ADDRESS_PTR address, DAT_TIMEOUT timeout,
                                 DAT_COUNT private_data_size, DAT_PVOID private_data);

/** Makes a window that only the connection which binds it may use. */
DAT_RETURN dat_rmr_create_for_ep(DAT_PZ_HANDLE pz, DAT_RMR_HANDLE* rmr);

/** Sends a message that, if `invalidate` is true, also revokes the peer's key `rmr_context`. */
DAT_RETURN dat_ep_post_send_with_invalidate(DAT_EP_HANDLE ep, DAT_COUNT count,
                                            DAT_LMR_TRIPLET* segments, DAT_DTO_COOKIE cookie,
                                            DAT_COMPLETION_FLAGS flags, DAT_BOOLEAN invalidate,
                                            DAT_RMR_CONTEXT rmr_context);

/** Copies the peer's memory into a local window. */
DAT_RETURN dat_ep_post_rdma_read_to_rmr(DAT_EP_HANDLE ep, const DAT_RMR_TRIPLET* local,
                                        DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET* remote,
                                        DAT_COMPLETION_FLAGS flags);

/** Makes a CNO whose descriptor is readable while it is triggered. The CNO owns the descriptor. */
DAT_RETURN dat_cno_fd_create(DAT_IA_HANDLE ia, DAT_FD* fd, DAT_CNO_HANDLE* cno);

/** Gives and forgets the first of the EVDs that have triggered the CNO, or a null handle. It does
 * not wait. */
DAT_RETURN dat_cno_trigger(DAT_CNO_HANDLE cno, DAT_EVD_HANDLE* evd);

/** Runs an operation of an extension. Prefer the typed calls in dat_iw_extensions.h and
 * dat_ib_extensions.h. An operation with DAT_OPEN_EXTENSION_BASE takes no handle, but an adapter's
 * name and a place for its handle as the next two arguments. */
DAT_RETURN dat_extension_op(DAT_HANDLE handle, DAT_EXTENDED_OP op, ...);
#endif

DAT_END_DECLS

#endif
