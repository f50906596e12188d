/* Endpoints. Include <dat2/udat.h> to get them. */
#ifndef _DAT_EP_H_
#define _DAT_EP_H_

#include <dat2/dat_arguments.h>

DAT_BEGIN_DECLS

/** Makes an endpoint.
 *
 * An endpoint (EP) is one end of a reliable connection, with a queue of Receives and a queue of
 * requests: Sends, Writes, Reads and binds. Connect it with dat_ep_connect(), or give it to
 * dat_cr_accept().
 *
 * The three EVDs may be one and the same, and may belong to another IA of the adapter. Where an EVD
 * is null, its events are dropped.
 *
 * The depths of the two queues are enforced. Sizes and segment counts are held to the adapter's
 * limits and not to these attributes, which programs often leave unset.
 *
 * @param ia The IA.
 * @param pz Its zone. With null it cannot connect until dat_ep_modify() gives it one.
 * @param recv_evd Where Receives complete: an EVD with DAT_EVD_DTO_FLAG, or null.
 * @param request_evd Where requests complete: an EVD with DAT_EVD_DTO_FLAG, or null.
 * @param connect_evd Where the connection's start and end arrive: an EVD with
 *   DAT_EVD_CONNECTION_FLAG, or null.
 * @param attr Its attributes. Null means queues of 128, 16 segments and 16 Reads each way, or the
 *   device's limits if they are lower.
 * @param[out] ep The new endpoint.
 * @states It starts UNCONNECTED. dat(7) describes the states.
 * @retval DAT_INVALID_HANDLE An EVD lacks the flag for its job.
 * @retval DAT_INVALID_PARAMETER A depth or count is negative or above the adapter's limit; a
 *   service type, quality or flag is unknown; or `ep` is null.
 * @retval DAT_MODEL_NOT_SUPPORTED The adapter does not offer the service type.
 * @retval DAT_INSUFFICIENT_RESOURCES The adapter has all the endpoints that it can.
 * @control_call
 * @paths On a device the queue pair is made when the endpoint connects. If the device has no room
 *   for one that is both that deep and as wide as the adapter allows, `max_recv_iov` and
 *   `max_request_iov` become limits.
 * @ofa OFA's defaults are queues of 16, 4 segments and 4 Reads each way.
 * @sample{endpoint}
 * @see dat_ep_create_with_srq(), dat_ep_free() */
DAT_RETURN dat_ep_create(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE recv_evd,
                         DAT_EVD_HANDLE request_evd, DAT_EVD_HANDLE connect_evd,
                         const DAT_EP_ATTR* attr, DAT_EP_HANDLE* ep);

/** Makes an endpoint that takes its Receives from a shared queue.
 *
 * All else is as for dat_ep_create(). The endpoint keeps its SRQ for life, and takes no
 * dat_ep_post_recv(). Its messages still arrive in order, and complete on its own `recv_evd`.
 *
 * When its connection ends, the Receives that it has not taken stay in the SRQ. The asynchronous
 * EVD then gets DAT_ASYNC_ERROR_EP_BROKEN, even after a deliberate disconnect, because programs
 * wait for that. It follows the connection's own event, and so may name a freed handle.
 *
 * @param ia The IA.
 * @param pz Its zone. It may differ from the SRQ's only if `srq_ep_pz_difference_supported`.
 * @param recv_evd Where its Receives complete.
 * @param request_evd Where its requests complete.
 * @param connect_evd Where the connection's start and end arrive.
 * @param srq The shared queue, from dat_srq_create().
 * @param attr Its attributes, or null. An `srq_soft_hw` above 0 is the soft mark of
 *   dat_ep_set_watermark().
 * @param[out] ep The new endpoint.
 * @states It starts UNCONNECTED.
 * @retval DAT_MODEL_NOT_SUPPORTED The zones differ, and the device cannot have that; or it does not
 *   offer the service type.
 * @retval DAT_INVALID_PARAMETER,DAT_INSUFFICIENT_RESOURCES As for dat_ep_create().
 * @control_call
 * @ofa On OFA's providers, such a Receive's event has the SRQ's handle in place of the endpoint's.
 * @sample{srq} */
DAT_RETURN dat_ep_create_with_srq(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE recv_evd,
                                  DAT_EVD_HANDLE request_evd, DAT_EVD_HANDLE connect_evd,
                                  DAT_SRQ_HANDLE srq, const DAT_EP_ATTR* attr, DAT_EP_HANDLE* ep);

/** Gives an endpoint's state, addresses, handles and attributes.
 *
 * The two addresses are the endpoint's own copies, which the next query overwrites. Once it has
 * connected, `ep_provider_specific` lists the attribute `DAPPLE_PATH`, which says how the data
 * travels: "verbs", "tcp" or "shm".
 *
 * @param ep The endpoint.
 * @param mask DAT_EP_FIELD_ALL, or some of its fields. All are filled in regardless.
 * @param[out] param The description.
 * @states Any.
 * @retval DAT_INVALID_PARAMETER The mask has an unknown bit, or `param` is null.
 * @control_call
 * @sample{path}
 * @see dat_ep_get_status(), dat_ep_modify() */
DAT_RETURN dat_ep_query(DAT_EP_HANDLE ep, DAT_EP_PARAM_MASK mask, DAT_EP_PARAM* param);

/** Changes an endpoint's zone, EVDs or attributes.
 *
 * The new values are checked as by dat_ep_create(). If one is refused, nothing changes. Dapple has
 * no named attributes to set, and ignores those given.
 *
 * @param ep The endpoint.
 * @param mask The fields to change: DAT_EP_FIELD_PZ_HANDLE, the three EVD handles, and any bits of
 *   DAT_EP_FIELD_EP_ATTR_ALL.
 * @param param Their new values. The other fields are not used.
 * @states UNCONNECTED allows any change. TENTATIVE_CONNECTION_PENDING allows all but the named
 *   attributes. RESERVED and PASSIVE_CONNECTION_PENDING allow all but those and the zone.
 * @retval DAT_INVALID_PARAMETER The mask has another bit, `param` is null, or a value is not valid.
 * @retval DAT_INVALID_STATE The state forbids it; or Receives are posted, and
 *   `recv_completion_flags` would change or `max_recv_dtos` would not hold them.
 * @retval DAT_MODEL_NOT_SUPPORTED As for dat_ep_create_with_srq().
 * @control_call
 * @see dat_ep_query() */
DAT_RETURN dat_ep_modify(DAT_EP_HANDLE ep, DAT_EP_PARAM_MASK mask, const DAT_EP_PARAM* param);

/** Gives an endpoint's state, and whether it has work outstanding.
 *
 * An operation is outstanding until it completes, whether or not its event has been dequeued.
 *
 * @param ep The endpoint.
 * @param[out] state Its state. May be null.
 * @param[out] recv_idle Whether no Receive is outstanding. May be null.
 * @param[out] request_idle Whether no request is outstanding. May be null.
 * @states Any.
 * @data_call
 * @see dat_ep_query() */
DAT_RETURN dat_ep_get_status(DAT_EP_HANDLE ep, DAT_EP_STATE* state, DAT_BOOLEAN* recv_idle,
                             DAT_BOOLEAN* request_idle);

/** Counts the Receives that an endpoint holds.
 *
 * These are the ones posted on it, or taken from its SRQ, that have not completed.
 *
 * @param ep The endpoint.
 * @param[out] allocated Their number. May be null.
 * @param[out] span The number of messages from the first of them to the last. Messages arrive in
 *   order, so it is the same. May be null.
 * @states Any.
 * @data_call
 * @ofa OFA's providers do not implement it.
 * @see dat_ep_set_watermark() */
DAT_RETURN dat_ep_recv_query(DAT_EP_HANDLE ep, DAT_COUNT* allocated, DAT_COUNT* span);

/** Limits the Receives that an endpoint may hold.
 *
 * The marks apply to the count of dat_ep_recv_query(), from this call on, with or without an SRQ.
 *
 * When the count passes `soft`, the asynchronous EVD gets one event, and no more until the mark is
 * set again. DAT gives that event no number, so it is DAT_ASYNC_ERROR_PROVIDER_INTERNAL_ERROR, with
 * the endpoint and the reason DAT_SRQ_SOFT_HIGH_WATERMARK_EVENT. When the count passes `hard`, the
 * connection breaks.
 *
 * @param ep The endpoint.
 * @param soft 0 or more, or DAT_WATERMARK_INFINITE for no mark.
 * @param hard The same.
 * @states Any. The hard mark acts only while there is a connection.
 * @retval DAT_INVALID_PARAMETER A mark is some other negative number.
 * @control_call
 * @ofa OFA's providers do not implement it.
 * @see dat_srq_set_lw() */
DAT_RETURN dat_ep_set_watermark(DAT_EP_HANDLE ep, DAT_COUNT soft, DAT_COUNT hard);

/** Frees an endpoint.
 *
 * A connection or an attempt is ended as by an abrupt dat_ep_disconnect(), but with no event on
 * this side. Posted work is flushed to the EVDs. No event is taken out of them, so those that
 * remain name a freed handle.
 *
 * To leave none behind, free the endpoint on the event that ends its connection. Everything posted
 * before that event is dequeued has completed by then, even what was posted after the peer had
 * gone. So stop posting, and then:
 * - If the completions go to the connect EVD, they all came ahead of the event. Free the endpoint
 *   and its buffers at once.
 * - If they go to other EVDs, first empty those, or post a marker to each queue and wait until it
 *   comes back.
 *
 * @param ep The endpoint.
 * @states Any but RESERVED, PASSIVE_CONNECTION_PENDING and TENTATIVE_CONNECTION_PENDING.
 * @retval DAT_INVALID_STATE A service point or a request holds the endpoint. Free the one, or
 *   answer the other.
 * @control_call
 * @see dat_ep_create(), dat_ep_reset() */
DAT_RETURN dat_ep_free(DAT_EP_HANDLE ep);

DAT_END_DECLS

#endif
