/* Moving data. Include <dat2/udat.h> to get them. */
#ifndef _DAT_TRANSFER_H_
#define _DAT_TRANSFER_H_

#include <dat2/dat_arguments.h>

DAT_BEGIN_DECLS

/** Sends a message.
 *
 * The segments are gathered, in order, into one message, which fills the peer's oldest Receive. The
 * call does not wait. The list of segments is the program's again when it returns, and the memory
 * when the Send completes.
 *
 * Sends, Writes, Reads and binds are an endpoint's requests. Each completes exactly once, in the
 * order of posting, on the request EVD. A Send does so as a DAT_DTO_COMPLETION_EVENT, with
 * `cookie`, a status and its length. A post that returns an error has done nothing, and has no
 * event.
 *
 * `flags` is DAT_COMPLETION_DEFAULT_FLAG, or any of these:
 * - DAT_COMPLETION_SUPPRESS_FLAG: there is no event unless the request fails. A later request's
 *   completion stands for it.
 * - DAT_COMPLETION_UNSIGNALLED_FLAG: the event is queued, but wakes nobody unless it is a failure.
 *   This needs the same flag in the endpoint's `request_completion_flags`, or the suppress flag
 *   beside it.
 * - DAT_COMPLETION_SOLICITED_WAIT_FLAG: the message wakes a peer that has this flag in its
 *   `recv_completion_flags`, and sleeps through others.
 * - DAT_COMPLETION_BARRIER_FENCE_FLAG: the request starts only once all earlier Reads are complete.
 *
 * @param ep The endpoint.
 * @param count The number of segments, from 0 to `max_iov_segments_per_dto`.
 * @param segments Registered memory of the endpoint's zone. Those of length 0 are skipped. May be
 *   null if `count` is 0, for an empty message.
 * @param cookie A value of the program's own, which comes back in the event.
 * @param flags See above.
 * @states CONNECTED. In DISCONNECTED the call succeeds, and the request completes at once with
 *   DAT_DTO_ERR_FLUSHED.
 * @retval DAT_INVALID_STATE The endpoint is neither CONNECTED nor DISCONNECTED.
 * @retval DAT_INSUFFICIENT_RESOURCES `max_request_dtos` requests are outstanding, or the EVD holds
 *   `max_evd_qlen` events. Take some completions, and post again.
 * @retval DAT_INVALID_PARAMETER `count` or a flag is not valid, a segment is not within its LMR, or
 *   the message is longer than the adapter's `max_message_size`.
 * @retval DAT_PRIVILEGES_VIOLATION A segment's context names no LMR.
 * @retval DAT_PROTECTION_VIOLATION A segment's LMR is of another zone.
 * @data_call
 * @paths Post the peer's Receive first, since the paths differ most when there is none:
 * - In software a Send completes once it has left, because programs count on that before they post
 *   the Receive. It will be delivered in order, but may be overtaken on another connection. With no
 *   Receive it waits at the peer, and can hold up what follows it.
 * - On InfiniBand and RoCE it completes once it has filled a Receive. Until there is one it waits,
 *   with the requests behind it.
 * - On an iWARP device it completes once it has left, and a Send that finds no Receive ends the
 *   connection.
 * @ofa OFA's providers ignore the unsignalled flag, and leave `operation` unset in the event.
 * @sample{send}
 * @see dat_ep_post_recv(), dat_evd_wait(), dat_lmr_create(), dat_ep_post_send_with_invalidate() */
DAT_RETURN dat_ep_post_send(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                            DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags);

#if DAT_VERSION_MAJOR >= 2
/** Sends a message that also revokes one of the peer's keys.
 *
 * It is dat_ep_post_send() for a program that has finished with memory which the peer lent it. The
 * key dies as the message is delivered, and its RMR is unbound. The peer's Receive shows
 * DAT_DTO_RECEIVE_WITH_INVALIDATE and the key.
 *
 * The key must be that of an RMR from dat_rmr_create_for_ep(), bound on this connection. Any other
 * breaks the connection.
 *
 * @param ep The endpoint.
 * @param count The number of segments, from 0 to `max_iov_segments_per_dto`.
 * @param segments Registered memory of the endpoint's zone.
 * @param cookie Comes back in the event.
 * @param flags As for dat_ep_post_send().
 * @param invalidate With DAT_FALSE this is a plain Send.
 * @param rmr_context The peer's key.
 * @states As for dat_ep_post_send().
 * @retval DAT_MODEL_NOT_SUPPORTED The connection's path cannot invalidate.
 * @retval DAT_INVALID_STATE,DAT_INSUFFICIENT_RESOURCES,DAT_INVALID_PARAMETER As for
 *   dat_ep_post_send().
 * @retval DAT_PRIVILEGES_VIOLATION,DAT_PROTECTION_VIOLATION The same.
 * @data_call
 * @paths On InfiniBand the key is dead when the Send completes. In software it may outlive the
 *   completion, until the message finds its Receive. A device needs memory windows of type 2.
 * @ofa OFA's libdat2 declares this call, but does not export it. */
DAT_RETURN dat_ep_post_send_with_invalidate(DAT_EP_HANDLE ep, DAT_COUNT count,
                                            DAT_LMR_TRIPLET* segments, DAT_DTO_COOKIE cookie,
                                            DAT_COMPLETION_FLAGS flags, DAT_BOOLEAN invalidate,
                                            DAT_RMR_CONTEXT rmr_context);
#endif

/** Offers memory for one incoming message.
 *
 * Each of the peer's Sends fills the oldest Receive, segment by segment. That then completes on the
 * receive EVD as a DAT_DTO_COMPLETION_EVENT, with `cookie`, a status, and the message's length in
 * `transfered_length`. The list of segments is the program's again when the call returns.
 *
 * A message that is too long fails its Receive with DAT_DTO_ERR_LOCAL_LENGTH, and breaks the
 * connection. When a connection ends, the Receives that are left complete with DAT_DTO_ERR_FLUSHED.
 *
 * @param ep An endpoint that has no SRQ.
 * @param count The number of segments, from 0 to `max_iov_segments_per_dto`.
 * @param segments Registered memory of the endpoint's zone, with the right of local write. May be
 *   null if `count` is 0.
 * @param cookie A value of the program's own, which comes back in the event.
 * @param flags DAT_COMPLETION_DEFAULT_FLAG, or any of the endpoint's `recv_completion_flags`. With
 *   DAT_COMPLETION_UNSIGNALLED_FLAG a success wakes nobody.
 * @states Any, so post before connecting or accepting. In DISCONNECTED the Receive is flushed at
 *   once.
 * @retval DAT_INVALID_STATE The endpoint has an SRQ.
 * @retval DAT_INSUFFICIENT_RESOURCES `max_recv_dtos` Receives are outstanding, or the EVD holds
 *   `max_evd_qlen` events.
 * @retval DAT_INVALID_PARAMETER `count` or a flag is not valid, or a segment is not within its LMR.
 * @retval DAT_PRIVILEGES_VIOLATION A segment's context names no LMR, or one without local write.
 * @retval DAT_PROTECTION_VIOLATION A segment's LMR is of another zone.
 * @data_call
 * @paths dat_ep_post_send() says what becomes of a message that finds no Receive. In software a
 *   message's last byte is placed last, so a program may watch for it.
 * @sample{send}
 * @see dat_srq_post_recv(), dat_evd_wait() */
DAT_RETURN dat_ep_post_recv(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                            DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags);

/** Copies local memory into the peer's.
 *
 * The segments are gathered, in order, to the start of `remote`. The peer makes no call, needs no
 * Receive, and gets no event. To tell it, post a Send next: the data is in place when that arrives.
 *
 * The Write is a request, as dat_ep_post_send() describes. It completes once the data is in the
 * peer's memory, and so does a later request that stands for a suppressed Write. If the peer
 * refuses the key, the range or the right, it completes with DAT_DTO_ERR_REMOTE_ACCESS, and the
 * connection breaks.
 *
 * @param ep The endpoint.
 * @param count The number of segments, from 0 to `max_iov_segments_per_dto`.
 * @param segments Registered memory of the endpoint's zone.
 * @param cookie Comes back in the event.
 * @param remote Memory that the peer has lent with the right of remote write: from its
 *   dat_lmr_create() or dat_rmr_bind(). It must hold the segments' total.
 * @param flags As for dat_ep_post_send().
 * @states As for dat_ep_post_send().
 * @retval DAT_LENGTH_ERROR The total is more than the remote `segment_length`, or than
 *   `max_rdma_size`.
 * @retval DAT_INVALID_STATE,DAT_INSUFFICIENT_RESOURCES,DAT_INVALID_PARAMETER As for
 *   dat_ep_post_send().
 * @retval DAT_PRIVILEGES_VIOLATION,DAT_PROTECTION_VIOLATION The same.
 * @data_call
 * @paths In software the last byte is placed last, so the peer may watch for it. A suppressed Write
 *   that is refused has left the queue by then, and shows only as BROKEN. In these cases a Write
 *   completes once it is sent, so the news of it must travel on the same connection:
 * - On an iWARP device, and with the setting `write_completion=sent`.
 * - Towards a standard iWARP peer that may not take an empty Read.
 * - After a second behind a Send with no Receive, if the peer cannot place it first. A warning says
 *   so.
 * - When a standard or older peer disconnects before it has answered, since it may have left on
 *   seeing the data.
 * @ofa OFA's providers ignore the remote length, and so does Dapple with the setting `compat=ofa`.
 *   The bounds of the peer's region hold either way. Without the setting, a process's first such
 *   refusal logs a warning that names it.
 * @sample{write}
 * @see dat_ep_post_rdma_read(), dat_ib_post_rdma_write_immed() */
DAT_RETURN dat_ep_post_rdma_write(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                                  DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET* remote,
                                  DAT_COMPLETION_FLAGS flags);

/** Copies the peer's memory into local memory.
 *
 * All of `remote` is scattered, in order, over the segments. The peer makes no call and gets no
 * event. The Read sees every earlier Write of this endpoint. A later request may change the memory
 * before it has been read, unless that has DAT_COMPLETION_BARRIER_FENCE_FLAG.
 *
 * The Read is a request, as dat_ep_post_send() describes, and completes once the data is here.
 * Reads beyond the depth that the two endpoints agreed on wait their turn. If the peer refuses the
 * key, the range or the right, it completes with DAT_DTO_ERR_REMOTE_ACCESS, and the connection
 * breaks.
 *
 * @param ep The endpoint.
 * @param count The number of segments, from 0 to `max_iov_segments_per_rdma_read`.
 * @param segments Registered memory of the endpoint's zone, with the right of local write. It needs
 *   remote write too if the provider reports `rdma_write_for_rdma_read_req`.
 * @param cookie Comes back in the event.
 * @param remote Memory that the peer has lent with the right of remote read.
 * @param flags As for dat_ep_post_send().
 * @states As for dat_ep_post_send().
 * @retval DAT_LENGTH_ERROR The remote `segment_length` is more than the segments hold, or than
 *   `max_rdma_size`.
 * @retval DAT_PRIVILEGES_VIOLATION A segment's context names no LMR, or one without local write.
 * @retval DAT_INVALID_STATE,DAT_INSUFFICIENT_RESOURCES,DAT_INVALID_PARAMETER As for
 *   dat_ep_post_send().
 * @retval DAT_PROTECTION_VIOLATION The same.
 * @data_call
 * @paths A Read may wait behind an earlier Send that has found no Receive. On soft-iWARP a refused
 *   Read is flushed, and both sides get DISCONNECTED.
 * @ofa OFA's providers ignore the remote length and read the segments' total, and so does Dapple
 *   with the setting `compat=ofa`. Without it, a process's first refusal, and its first Read that
 *   leaves local room unfilled, log a warning that names it.
 * @sample{read}
 * @see dat_ep_post_rdma_write(), dat_ep_post_rdma_read_to_rmr() */
DAT_RETURN dat_ep_post_rdma_read(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                                 DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET* remote,
                                 DAT_COMPLETION_FLAGS flags);

#if DAT_VERSION_MAJOR >= 2
/** Copies the peer's memory into a local window.
 *
 * It is dat_ep_post_rdma_read(), with the destination named as a peer would name it.
 *
 * @param ep The endpoint.
 * @param local A range of an RMR that this connection may use, bound with the right of remote
 *   write.
 * @param cookie Comes back in the event.
 * @param remote Memory that the peer has lent with the right of remote read.
 * @param flags As for dat_ep_post_send().
 * @states As for dat_ep_post_send().
 * @retval DAT_INVALID_PARAMETER A triplet is null, `local` is not within its window, or a flag is
 *   not valid.
 * @retval DAT_PRIVILEGES_VIOLATION The local key is unknown, or lacks remote write.
 * @retval DAT_PROTECTION_VIOLATION The local key is of another zone or connection.
 * @retval DAT_LENGTH_ERROR,DAT_INVALID_STATE,DAT_INSUFFICIENT_RESOURCES As for
 *   dat_ep_post_rdma_read().
 * @data_call
 * @ofa OFA's libdat2 declares this call, but does not export it.
 * @see dat_rmr_bind() */
DAT_RETURN dat_ep_post_rdma_read_to_rmr(DAT_EP_HANDLE ep, const DAT_RMR_TRIPLET* local,
                                        DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET* remote,
                                        DAT_COMPLETION_FLAGS flags);
#endif

DAT_END_DECLS

#endif
