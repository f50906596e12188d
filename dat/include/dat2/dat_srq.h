/* Shared receive queues. Include <dat2/udat.h> to get them. */
#ifndef _DAT_SRQ_H_
#define _DAT_SRQ_H_

#include <dat2/dat_arguments.h>

DAT_BEGIN_DECLS

/** Makes a pool of Receives for several endpoints.
 *
 * With a shared receive queue (SRQ), a server's buffers grow with its traffic and not with its
 * clients. Fill it with dat_srq_post_recv(), and make the endpoints with dat_ep_create_with_srq().
 * A Send that finds it empty fares as one that finds no Receive; see dat_ep_post_send().
 *
 * @param ia The IA.
 * @param pz The zone of its buffers.
 * @param attr Its depth, its segments, and a first mark for dat_srq_set_lw().
 * @param[out] srq The new SRQ.
 * @retval DAT_INVALID_PARAMETER A pointer is null, or an attribute is out of range.
 * @retval DAT_MODEL_NOT_SUPPORTED The device has no SRQs; see `srq_supported`.
 * @retval DAT_INSUFFICIENT_RESOURCES The adapter has `max_srqs` already.
 * @control_call
 * @paths One SRQ serves endpoints on a device, on TCP and on shared memory together.
 * @sample{srq}
 * @see dat_srq_free() */
DAT_RETURN dat_srq_create(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_SRQ_ATTR* attr,
                          DAT_SRQ_HANDLE* srq);

/** Adds a Receive to a shared queue.
 *
 * It is like that of dat_ep_post_recv(), and completes on the receive EVD of the endpoint that
 * takes it. It keeps its place in the SRQ until that event is dequeued.
 *
 * @param srq The SRQ.
 * @param count The number of segments, from 0 to `max_iov_segments_per_dto`.
 * @param segments Registered memory of the SRQ's zone, with the right of local write. May be null
 *   if `count` is 0.
 * @param cookie Comes back in the event.
 * @retval DAT_INSUFFICIENT_RESOURCES All `max_recv_dtos` places are taken.
 * @retval DAT_INVALID_PARAMETER,DAT_PRIVILEGES_VIOLATION,DAT_PROTECTION_VIOLATION As for
 *   dat_ep_post_recv().
 * @data_call
 * @sample{srq}
 * @see dat_srq_create() */
DAT_RETURN dat_srq_post_recv(DAT_SRQ_HANDLE srq, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                             DAT_DTO_COOKIE cookie);

/** Gives a shared queue's limits, and how full it is.
 *
 * @param srq The SRQ.
 * @param mask DAT_SRQ_FIELD_ALL, or some of its fields. All are filled in regardless.
 * @param[out] param The description.
 * @retval DAT_INVALID_PARAMETER The mask has an unknown bit, or `param` is null.
 * @control_call */
DAT_RETURN dat_srq_query(DAT_SRQ_HANDLE srq, DAT_SRQ_PARAM_MASK mask, DAT_SRQ_PARAM* param);

/** Changes how many Receives a shared queue can hold, and keeps those in it.
 *
 * @param srq The SRQ.
 * @param max_recv_dtos The new depth, from 1 to `max_recv_per_srq`.
 * @retval DAT_INVALID_PARAMETER It is out of that range.
 * @retval DAT_INVALID_STATE It is below the number of Receives outstanding, or the low watermark.
 * @control_call
 * @see dat_srq_query() */
DAT_RETURN dat_srq_resize(DAT_SRQ_HANDLE srq, DAT_COUNT max_recv_dtos);

/** Asks for an event when a shared queue runs low.
 *
 * Once fewer than `low_watermark` Receives are available, which may be at once, the asynchronous
 * EVD gets one event. There is no other until the mark is set again. DAT gives that event no
 * number, so it is DAT_ASYNC_ERROR_PROVIDER_INTERNAL_ERROR, with the SRQ and the reason
 * DAT_SRQ_LOW_WATERMARK_EVENT.
 *
 * @param srq The SRQ.
 * @param low_watermark From 0, for no event, to the SRQ's depth.
 * @retval DAT_INVALID_PARAMETER It is out of that range.
 * @control_call
 * @ofa OFA's providers do not implement it.
 * @see dat_srq_post_recv(), dat_ep_set_watermark() */
DAT_RETURN dat_srq_set_lw(DAT_SRQ_HANDLE srq, DAT_COUNT low_watermark);

/** Frees a shared queue.
 *
 * The Receives that are still in it are dropped, with no events. Completions that are queued
 * already stay in their EVDs.
 *
 * @param srq The SRQ.
 * @retval DAT_INVALID_STATE An endpoint still uses it.
 * @control_call
 * @see dat_srq_create() */
DAT_RETURN dat_srq_free(DAT_SRQ_HANDLE srq);

DAT_END_DECLS

#endif
