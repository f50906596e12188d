/* Notification: one wait for many EVDs. Include <dat2/udat.h> to get them. */
#ifndef _DAT_CNO_H_
#define _DAT_CNO_H_

#include <dat2/dat_arguments.h>

DAT_BEGIN_DECLS

/** Makes an object that watches several EVDs.
 *
 * A consumer notification object (CNO) is triggered by an event that notifies, on any of its EVDs
 * that is enabled and has no waiter of its own. It remembers each such EVD once, until
 * dat_cno_wait() or dat_cno_trigger() gives it out. Attach EVDs with dat_evd_create() or
 * dat_evd_modify_cno().
 *
 * A trigger also calls the CNO's agent, if it has one, with the agent's `instance_data` and the
 * EVD. The agent is called once: set it again with dat_cno_modify_agent(). An abrupt dat_ia_close()
 * calls it with a null EVD.
 *
 * @param ia The IA.
 * @param agent The function to call, or DAT_OS_WAIT_PROXY_AGENT_NULL.
 * @param[out] cno The new CNO.
 * @retval DAT_INVALID_PARAMETER `cno` is null.
 * @retval DAT_INSUFFICIENT_RESOURCES The agents' thread cannot be started.
 * @control_call Agents run one at a time, on a thread that the adapter keeps for them. An agent may
 *   block and may call DAT, and delays only other agents. It cannot close the adapter's last IA.
 * @see dat_cno_fd_create(), dat_cno_free() */
DAT_RETURN dat_cno_create(DAT_IA_HANDLE ia, DAT_OS_WAIT_PROXY_AGENT agent, DAT_CNO_HANDLE* cno);

#if DAT_VERSION_MAJOR >= 2
/** Makes a CNO for the program's own event loop.
 *
 * It is like the CNO of dat_cno_create(), but has a descriptor in place of an agent. That is
 * readable while the CNO remembers an EVD, and suits poll(2) and both modes of epoll(7). When it is
 * readable, call dat_cno_trigger() until that gives a null handle, and empty each EVD that it
 * gives.
 *
 * There is no need to read the descriptor, and a read silences it only until the next trigger.
 * Leave its flags alone, and let dat_cno_free() close it.
 *
 * @param ia The IA.
 * @param[out] fd The descriptor.
 * @param[out] cno The new CNO.
 * @retval DAT_INVALID_PARAMETER A pointer is null.
 * @retval DAT_INSUFFICIENT_RESOURCES The process is out of descriptors.
 * @control_call
 * @ofa OFA's libdat2 declares this call, but does not export it.
 * @sample{descriptor} */
DAT_RETURN dat_cno_fd_create(DAT_IA_HANDLE ia, DAT_FD* fd, DAT_CNO_HANDLE* cno);

/** Takes the oldest EVD that has triggered a CNO, without waiting.
 *
 * The CNO forgets that EVD. Empty it, since the events that it holds now will not trigger again. It
 * may be empty already.
 *
 * @param cno The CNO.
 * @param[out] evd The EVD, or a null handle if there is none. That is no error.
 * @retval DAT_INVALID_PARAMETER `evd` is null.
 * @data_call
 * @ofa OFA's libdat2 declares this call, but does not export it.
 * @sample{descriptor}
 * @see dat_cno_fd_create(), dat_cno_wait() */
DAT_RETURN dat_cno_trigger(DAT_CNO_HANDLE cno, DAT_EVD_HANDLE* evd);
#endif

/** Sets the function that a CNO's next trigger calls.
 *
 * An agent is called once, so one that wants every trigger sets itself again, and then empties the
 * EVDs. dat_cno_create() says how agents run.
 *
 * @param cno The CNO.
 * @param agent The function, or DAT_OS_WAIT_PROXY_AGENT_NULL for none.
 * @retval DAT_INVALID_PARAMETER The CNO has a descriptor.
 * @retval DAT_INSUFFICIENT_RESOURCES The agents' thread cannot be started.
 * @control_call */
DAT_RETURN dat_cno_modify_agent(DAT_CNO_HANDLE cno, DAT_OS_WAIT_PROXY_AGENT agent);

/** Gives a CNO's IA, and its agent or descriptor.
 *
 * `proxy_type` says whether `proxy.agent` or `proxy.fd` holds, or neither. An agent that has been
 * called is no longer shown.
 *
 * @param cno The CNO.
 * @param mask DAT_CNO_FIELD_ALL, or some of its fields. All are filled in regardless.
 * @param[out] param The description.
 * @retval DAT_INVALID_PARAMETER The mask has an unknown bit, or `param` is null.
 * @control_call */
DAT_RETURN dat_cno_query(DAT_CNO_HANDLE cno, DAT_CNO_PARAM_MASK mask, DAT_CNO_PARAM* param);

/** Waits until one of a CNO's EVDs has an event.
 *
 * Gives the oldest EVD that the CNO remembers, and forgets it. No event is taken. Empty that EVD
 * with dat_evd_dequeue(), since the events that it holds now will not trigger again.
 *
 * The call passes over EVDs that have been emptied since their trigger, unless that would lose a
 * trigger which came after the last call. So the EVD may be empty, as it also may where threads
 * have EVDs of their own.
 *
 * @param cno The CNO.
 * @param timeout Microseconds, or DAT_TIMEOUT_INFINITE. With 0 the call only polls.
 * @param[out] evd The EVD. It is null on success if the CNO's last EVD was freed meanwhile, or its
 *   IA closed.
 * @retval DAT_QUEUE_EMPTY The time ran out. As in OFA's library, this comes without the bit
 *   DAT_CLASS_ERROR.
 * @retval DAT_INTERRUPTED_CALL A signal handler ran, as for dat_evd_wait().
 * @retval DAT_INVALID_PARAMETER `evd` is null.
 * @data_call Several threads may wait on one CNO, and a trigger wakes one of them. A thread may be
 *   cancelled while it sleeps.
 * @see dat_cno_create(), dat_cno_trigger() */
DAT_RETURN dat_cno_wait(DAT_CNO_HANDLE cno, DAT_TIMEOUT timeout, DAT_EVD_HANDLE* evd);

/** Frees a CNO, and closes its descriptor.
 *
 * An agent that is still set is not called.
 *
 * @param cno The CNO.
 * @retval DAT_INVALID_STATE An EVD is attached to it, or a thread waits on it.
 * @control_call
 * @see dat_cno_create(), dat_evd_modify_cno() */
DAT_RETURN dat_cno_free(DAT_CNO_HANDLE cno);

DAT_END_DECLS

#endif
