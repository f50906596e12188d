/* Starting and ending a connection. Include <dat2/udat.h> to get them. */
#ifndef _DAT_CONNECT_H_
#define _DAT_CONNECT_H_

#include <dat2/dat_arguments.h>

DAT_BEGIN_DECLS

/** Starts connecting an endpoint to a service point.
 *
 * The call does not wait. Exactly one of these events follows on the connect EVD, each with the
 * prefix `DAT_CONNECTION_EVENT_`:
 * - ESTABLISHED: the peer called dat_cr_accept(). Either side may send first.
 * - PEER_REJECTED: it called dat_cr_reject().
 * - NON_PEER_REJECTED: nothing listens, after retries for 250 ms or until the time-out; the backlog
 *   is full; or the peer went before it answered.
 * - UNREACHABLE: there is no route, or the host did not answer in time.
 * - TIMED_OUT: the host was reached, but the program there did not answer in time.
 * - DISCONNECTED: this side gave up, with dat_ep_disconnect().
 *
 * The first two carry the peer's private data, which lasts until the endpoint is freed or connects
 * again. The next three log their cause as a warning.
 *
 * A qualifier from 1 to 65535 is the port. Any other, q, uses port 33534 + q mod 32001, so two can
 * collide.
 *
 * @param ep The endpoint. It must have a zone.
 * @param address The peer's IPv4 or IPv6 address. Its port is ignored.
 * @param conn_qual The qualifier on which the peer listens.
 * @param timeout Microseconds above 0, or DAT_TIMEOUT_INFINITE.
 * @param private_data_size From 0 to `max_private_data_size`.
 * @param private_data Bytes for the peer's dat_cr_query(). They are copied. May be null if there
 *   are none.
 * @param qos Any qualities of service. All are treated alike.
 * @param flags DAT_CONNECT_DEFAULT_FLAG. A request for several paths is ignored.
 * @states UNCONNECTED, which becomes ACTIVE_CONNECTION_PENDING, and then CONNECTED or DISCONNECTED.
 *   To try again, call dat_ep_reset().
 * @retval DAT_INVALID_PARAMETER `address` is null, `timeout` is 0, or the private data, a quality
 *   or a flag is not valid.
 * @retval DAT_INVALID_ADDRESS The address is neither IPv4 nor IPv6, or the adapter is tied to an
 *   address of the other family.
 * @retval DAT_INVALID_STATE The endpoint is not UNCONNECTED, or has no zone.
 * @retval DAT_MODEL_NOT_SUPPORTED `flags` has DAT_CONNECT_MULTIPATH_REQUIRED_FLAG.
 * @retval DAT_INSUFFICIENT_RESOURCES The process is out of descriptors.
 * @control_call
 * @paths The path is chosen before ESTABLISHED, and dat_ep_query() names it. Software takes 508
 *   bytes of private data, and InfiniBand and RoCE 56. Those two may pad it with zeros. A standard
 *   iWARP peer may take less than software does.
 * @sample{connect}
 * @see dat_psp_create(), dat_ep_common_connect(), dat_iw_socket_connect() */
DAT_RETURN dat_ep_connect(DAT_EP_HANDLE ep, DAT_IA_ADDRESS_PTR address, DAT_CONN_QUAL conn_qual,
                          DAT_TIMEOUT timeout, DAT_COUNT private_data_size, DAT_PVOID private_data,
                          DAT_QOS qos, DAT_CONNECT_FLAGS flags);

/** Starts connecting to the service point that another endpoint reached.
 *
 * It is dat_ep_connect() with the remote address and port of `connected_ep`, and has the same
 * events.
 *
 * @param ep The endpoint to connect.
 * @param connected_ep An endpoint of the same IA that called a service point, and is CONNECTED.
 * @param timeout Microseconds above 0, or DAT_TIMEOUT_INFINITE.
 * @param private_data_size From 0 to `max_private_data_size`.
 * @param private_data Bytes for the peer. May be null if there are none.
 * @param qos Any qualities of service.
 * @states As for dat_ep_connect().
 * @retval DAT_INVALID_PARAMETER `timeout` is 0, or the private data or a quality is not valid.
 * @retval DAT_INVALID_STATE `ep` is not UNCONNECTED or has no zone, or `connected_ep` is not
 *   CONNECTED.
 * @retval DAT_INSUFFICIENT_RESOURCES The process is out of descriptors.
 * @control_call */
DAT_RETURN dat_ep_dup_connect(DAT_EP_HANDLE ep, DAT_EP_HANDLE connected_ep, DAT_TIMEOUT timeout,
                              DAT_COUNT private_data_size, DAT_PVOID private_data, DAT_QOS qos);

#if DAT_VERSION_MAJOR >= 2
/** Starts connecting to a socket address.
 *
 * It is dat_ep_connect() with the port in the address, and has the same events. It reaches any
 * service point on that port, not only one from dat_csp_create().
 *
 * @param ep The endpoint.
 * @param address The peer's IPv4 or IPv6 address, with its port.
 * @param timeout Microseconds above 0, or DAT_TIMEOUT_INFINITE.
 * @param private_data_size From 0 to `max_private_data_size`.
 * @param private_data Bytes for the peer. May be null if there are none.
 * @states As for dat_ep_connect().
 * @retval DAT_INVALID_PARAMETER `address` is null, `timeout` is 0, or the private data is not
 *   valid.
 * @retval DAT_INVALID_ADDRESS Its port is 0, or dat_ep_connect() would refuse it.
 * @retval DAT_INVALID_STATE The endpoint is not UNCONNECTED, or has no zone.
 * @retval DAT_INSUFFICIENT_RESOURCES The process is out of descriptors.
 * @control_call
 * @ofa OFA's libdat2 declares this call, but does not export it. */
DAT_RETURN dat_ep_common_connect(DAT_EP_HANDLE ep, DAT_IA_ADDRESS_PTR address, DAT_TIMEOUT timeout,
                                 DAT_COUNT private_data_size, DAT_PVOID private_data);
#endif

/** Ends a connection, or an attempt at one.
 *
 * A graceful disconnect lets the posted requests finish first. An abrupt one does not, and may cut
 * a graceful one short. Then all that is still posted completes with DAT_DTO_ERR_FLUSHED, and
 * DAT_CONNECTION_EVENT_DISCONNECTED follows on the connect EVD. Each side gets one such event, even
 * if both disconnect at once.
 *
 * The peer gets its event after everything that had completed here is delivered. The same holds
 * when this side frees the endpoint, closes the IA or calls exit(3). If it is killed, calls
 * _exit(2) or execve(2), goes silent or breaks a rule, the peer gets DAT_CONNECTION_EVENT_BROKEN
 * instead, and a warning.
 *
 * @param ep The endpoint.
 * @param flags DAT_CLOSE_GRACEFUL_FLAG or DAT_CLOSE_ABRUPT_FLAG.
 * @states CONNECTED, ACTIVE_CONNECTION_PENDING, COMPLETION_PENDING and DISCONNECT_PENDING become
 *   DISCONNECTED. A graceful disconnect stays in DISCONNECT_PENDING until the last request
 *   completes. In DISCONNECTED the call does nothing.
 * @retval DAT_INVALID_PARAMETER `flags` is neither.
 * @retval DAT_INVALID_STATE The endpoint is in another state.
 * @control_call
 * @paths In software, Sends that are waiting at the peer for Receives stay deliverable for as long
 *   as it keeps its endpoint. Its DISCONNECTED comes when the last has found one. Its requests are
 *   flushed meanwhile, and after the setting `linger` a warning says what the event is waiting for.
 *   If any Send was lost, the event is BROKEN. A device cannot always tell a death from a
 *   disconnect, and then reports DISCONNECTED.
 * @sample{disconnect}
 * @see dat_ep_reset(), dat_ep_free() */
DAT_RETURN dat_ep_disconnect(DAT_EP_HANDLE ep, DAT_CLOSE_FLAGS flags);

/** Makes a disconnected endpoint ready for another connection.
 *
 * It keeps its zone, EVDs, SRQ and attributes. Post Receives after the reset, since a DISCONNECTED
 * endpoint flushes them.
 *
 * @param ep The endpoint.
 * @states DISCONNECTED becomes UNCONNECTED. In UNCONNECTED the call does nothing, and Receives stay
 *   posted.
 * @retval DAT_INVALID_STATE The endpoint is in another state.
 * @control_call
 * @see dat_ep_disconnect() */
DAT_RETURN dat_ep_reset(DAT_EP_HANDLE ep);

DAT_END_DECLS

#endif
