/* Event dispatchers. Include <dat2/udat.h> to get them. */
#ifndef _DAT_EVD_H_
#define _DAT_EVD_H_

#include <dat2/dat_arguments.h>

DAT_BEGIN_DECLS

/** Makes a queue of events.
 *
 * Whatever happens after a call has returned arrives on an event dispatcher (EVD): completions,
 * connection requests, and the start and end of connections. One EVD may take any mix of these
 * streams, from any number of endpoints and service points.
 *
 * An EVD that passes its length keeps every event, and reports DAT_ASYNC_ERROR_EVD_OVERFLOW on the
 * asynchronous EVD, once until it has had room again. While it holds `max_evd_qlen` events, posts
 * that would complete on it are refused. For dat_psp_create(), its length is the backlog.
 *
 * @param ia The IA.
 * @param qlen Its length, from 1 to `max_evd_qlen`.
 * @param cno The CNO that its events trigger, or null.
 * @param flags The streams that it takes, OR-ed together.
 * @param[out] evd The new EVD. It is enabled and waitable.
 * @retval DAT_INVALID_PARAMETER `qlen` is below 1, `flags` is 0 or has an unknown bit, or `evd` is
 *   null.
 * @retval DAT_INSUFFICIENT_RESOURCES `qlen` is above `max_evd_qlen`, or the adapter has `max_evds`
 *   already.
 * @control_call
 * @ofa OFA's providers do not mix transfers with connection events, or asynchronous errors with
 *   anything.
 * @sample{endpoint}
 * @see dat_evd_wait(), dat_evd_dequeue(), dat_cno_create(), dat_evd_free() */
DAT_RETURN dat_evd_create(DAT_IA_HANDLE ia, DAT_COUNT qlen, DAT_CNO_HANDLE cno, DAT_EVD_FLAGS flags,
                          DAT_EVD_HANDLE* evd);

/** Describes an EVD.
 *
 * @param evd The EVD.
 * @param mask DAT_EVD_FIELD_ALL, or some of its fields. All are filled in regardless.
 * @param[out] param The description.
 * @retval DAT_INVALID_PARAMETER The mask has an unknown bit, or `param` is null.
 * @control_call */
DAT_RETURN dat_evd_query(DAT_EVD_HANDLE evd, DAT_EVD_PARAM_MASK mask, DAT_EVD_PARAM* param);

/** Takes the oldest event, without waiting.
 *
 * Calling it in a loop is the quickest way to learn of an event: on an empty EVD, the caller itself
 * moves whatever data is due. It works on an EVD that is disabled or unwaitable.
 *
 * @param evd The EVD.
 * @param[out] event The event.
 * @retval DAT_QUEUE_EMPTY There is none. An EVD with DAT_EVD_DTO_FLAG returns this without the bit
 *   DAT_CLASS_ERROR, as OFA's does, because programs compare the whole value.
 * @retval DAT_INVALID_PARAMETER `event` is null.
 * @retval DAT_INVALID_STATE Another thread is in dat_evd_wait() on this EVD.
 * @data_call Several threads may poll one EVD, but are faster with one each.
 * @sample{poll} */
DAT_RETURN dat_evd_dequeue(DAT_EVD_HANDLE evd, DAT_EVENT* event);

/** Waits for an event, and takes it.
 *
 * Returns the oldest event once `threshold` are queued. The caller spins for a moment and then
 * sleeps, and moves the data meanwhile. If the wait fails, it takes nothing.
 *
 * A sleeper is woken only by an event that notifies. All do, but for successful completions with
 * DAT_COMPLETION_UNSIGNALLED_FLAG, and for unsolicited messages on an endpoint that asked for
 * solicited ones. A wait on an EVD that such an endpoint feeds must have a threshold of 1.
 *
 * @param evd The EVD.
 * @param timeout Microseconds, or DAT_TIMEOUT_INFINITE. With 0 the call only polls.
 * @param threshold From 1 to the EVD's length.
 * @param[out] event The event.
 * @param[out] remaining How many events are left, also after a time-out or a signal.
 * @retval DAT_TIMEOUT_EXPIRED The time ran out. An EVD with DAT_EVD_DTO_FLAG returns this without
 *   the bit DAT_CLASS_ERROR.
 * @retval DAT_INTERRUPTED_CALL A signal handler ran. A signal is missed in the wait's first 50
 *   microseconds, and in the instant before the thread sleeps behind another waiter.
 * @retval DAT_ABORT The EVD was freed meanwhile, or its IA closed.
 * @retval DAT_INVALID_PARAMETER `threshold` is out of range, or a pointer is null.
 * @retval DAT_INVALID_STATE Another thread is waiting on the EVD; it is unwaitable; or it needs a
 *   threshold of 1.
 * @data_call An EVD has one waiter at a time, and does not trigger its CNO meanwhile. The thread
 *   may be cancelled while it sleeps, and the EVD is then free again.
 * @sample{wait}
 * @see dat_evd_dequeue(), dat_cno_wait(), dat_evd_set_unwaitable() */
DAT_RETURN dat_evd_wait(DAT_EVD_HANDLE evd, DAT_TIMEOUT timeout, DAT_COUNT threshold,
                        DAT_EVENT* event, DAT_COUNT* remaining);

/** Queues an event of the program's own.
 *
 * This is how one thread wakes another that waits on an EVD. Only the pointer in
 * `software_event_data` is carried.
 *
 * @param evd An EVD with DAT_EVD_SOFTWARE_FLAG.
 * @param event An event whose number is DAT_SOFTWARE_EVENT. It is copied.
 * @retval DAT_INVALID_HANDLE The EVD lacks that flag.
 * @retval DAT_INVALID_PARAMETER `event` is null, or has another number.
 * @retval DAT_QUEUE_FULL The EVD holds as many events as its length. No overflow is reported.
 * @data_call Do not call it from a signal handler.
 * @sample{descriptor}
 * @see dat_evd_wait() */
DAT_RETURN dat_evd_post_se(DAT_EVD_HANDLE evd, const DAT_EVENT* event);

/** Changes an EVD's length, and keeps its events.
 *
 * @param evd The EVD.
 * @param qlen The new length, from 1 to `max_evd_qlen`.
 * @retval DAT_INVALID_PARAMETER `qlen` is below 1.
 * @retval DAT_INSUFFICIENT_RESOURCES `qlen` is above `max_evd_qlen`.
 * @retval DAT_INVALID_STATE `qlen` is below the number of events queued, or a waiter's threshold.
 * @control_call
 * @ofa OFA's providers refuse any resize while a thread waits.
 * @see dat_evd_create() */
DAT_RETURN dat_evd_resize(DAT_EVD_HANDLE evd, DAT_COUNT qlen);

/** Attaches an EVD to another CNO, or to none.
 *
 * The old CNO forgets any trigger from this EVD. Events that are queued already do not trigger the
 * new one.
 *
 * @param evd The EVD.
 * @param cno A CNO of the same IA, or null.
 * @control_call
 * @see dat_cno_create() */
DAT_RETURN dat_evd_modify_cno(DAT_EVD_HANDLE evd, DAT_CNO_HANDLE cno);

/** Lets an EVD's new events trigger its CNO.
 *
 * This undoes dat_evd_disable(). Events that are queued already trigger nothing, so empty the EVD
 * afterwards.
 *
 * @param evd The EVD.
 * @control_call */
DAT_RETURN dat_evd_enable(DAT_EVD_HANDLE evd);

/** Stops an EVD's new events from triggering its CNO.
 *
 * They are still queued, and still end a dat_evd_wait().
 *
 * @param evd The EVD.
 * @control_call
 * @see dat_evd_enable() */
DAT_RETURN dat_evd_disable(DAT_EVD_HANDLE evd);

/** Ends the wait on an EVD, and forbids others.
 *
 * The present dat_evd_wait(), if there is one, and all later ones give DAT_INVALID_STATE. Use it to
 * stop a thread. Events are still queued, can be dequeued, and trigger the CNO.
 *
 * @param evd The EVD.
 * @control_call
 * @see dat_evd_clear_unwaitable() */
DAT_RETURN dat_evd_set_unwaitable(DAT_EVD_HANDLE evd);

/** Allows waiting on an EVD again.
 *
 * This undoes dat_evd_set_unwaitable().
 *
 * @param evd The EVD.
 * @control_call */
DAT_RETURN dat_evd_clear_unwaitable(DAT_EVD_HANDLE evd);

/** Frees an EVD, with the events in it.
 *
 * A connection request among them is refused. A thread in dat_evd_wait() gets DAT_ABORT.
 *
 * @param evd The EVD.
 * @retval DAT_INVALID_STATE An endpoint or a service point still uses it, or it is an IA's
 *   asynchronous EVD.
 * @control_call
 * @see dat_evd_create() */
DAT_RETURN dat_evd_free(DAT_EVD_HANDLE evd);

DAT_END_DECLS

#endif
