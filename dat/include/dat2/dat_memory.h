/* Protection zones, registered memory, and windows on it. Include <dat2/udat.h> to get them. */
#ifndef _DAT_MEMORY_H_
#define _DAT_MEMORY_H_

#include <dat2/dat_arguments.h>

DAT_BEGIN_DECLS

/** Makes a protection zone.
 *
 * A zone (PZ) ties endpoints to memory. An endpoint, and its peer, can reach only the memory that
 * is registered in the endpoint's zone. One zone serves most programs. Give peers that distrust
 * each other a zone each.
 *
 * @param ia The IA.
 * @param[out] pz The new zone.
 * @retval DAT_INVALID_PARAMETER `pz` is null.
 * @retval DAT_INSUFFICIENT_RESOURCES The adapter has `max_pzs` already.
 * @control_call
 * @sample{register}
 * @see dat_pz_free(), dat_lmr_create(), dat_ep_create() */
DAT_RETURN dat_pz_create(DAT_IA_HANDLE ia, DAT_PZ_HANDLE* pz);

/** Gives a zone's IA.
 *
 * @param pz The zone.
 * @param mask DAT_PZ_FIELD_ALL, or some of its fields. All are filled in regardless.
 * @param[out] param The description.
 * @retval DAT_INVALID_PARAMETER The mask has an unknown bit, or `param` is null.
 * @control_call */
DAT_RETURN dat_pz_query(DAT_PZ_HANDLE pz, DAT_PZ_PARAM_MASK mask, DAT_PZ_PARAM* param);

/** Frees a protection zone.
 *
 * @param pz The zone.
 * @retval DAT_INVALID_STATE An endpoint, LMR, RMR or SRQ still belongs to it.
 * @control_call
 * @see dat_pz_create() */
DAT_RETURN dat_pz_free(DAT_PZ_HANDLE pz);

#if DAT_VERSION_MAJOR >= 2
/** Registers memory.
 *
 * Data moves only to and from a local memory region (LMR). The program names a part of one by a
 * DAT_LMR_TRIPLET, of address, length and `lmr_context`. To let a peer reach it, send the peer a
 * DAT_RMR_TRIPLET with `rmr_context`. Keep the memory mapped, with its protection, until
 * dat_lmr_free().
 *
 * `mem_type` says which member of `region` holds:
 * - DAT_MEM_TYPE_VIRTUAL: `for_va` is the start of any memory of the process.
 * - DAT_MEM_TYPE_LMR: `for_lmr_handle` is an LMR of this IA, whose memory is registered again,
 *   perhaps with another zone or other rights. `length` is ignored.
 * - DAT_MEM_TYPE_SHARED_VIRTUAL: `for_shared_memory` gives a start within a shared mapping, and a
 *   cookie. Each process registers for itself, so the cookie is unused, but must not be null.
 *
 * DAT 1.2 has no `va_type`.
 *
 * @param ia The IA.
 * @param mem_type See above.
 * @param region The memory. It needs no alignment.
 * @param length Its size in bytes.
 * @param pz The zone whose endpoints may use it.
 * @param privileges The rights, OR-ed together. Local reading is always allowed. A Receive or a
 *   Read needs local write, and an atomic's target DAT_IB_MEM_PRIV_REMOTE_ATOMIC.
 * @param va_type DAT_VA_TYPE_VA if triplets hold virtual addresses, or DAT_VA_TYPE_ZB if local and
 *   remote ones alike count from 0.
 * @param[out] lmr The new LMR.
 * @param[out] lmr_context The key for local triplets. May be null.
 * @param[out] rmr_context The key for peers, or 0 if there is no remote right. May be null.
 * @param[out] registered_size The size, which is never rounded. May be null.
 * @param[out] registered_address The address of the first byte, as triplets give it. May be null.
 * @retval DAT_LENGTH_ERROR `length` is 0.
 * @retval DAT_INVALID_PARAMETER The start, the cookie or `lmr` is null; the range is too long; a
 *   page of it is unmapped or forbids the rights; or a type or right is unknown.
 * @retval DAT_INVALID_STATE Memory that should be shared is not.
 * @retval DAT_MODEL_NOT_SUPPORTED The region is zero-based, and `zb_supported` is false.
 * @retval DAT_INSUFFICIENT_RESOURCES The adapter has `max_lmrs` already, or the locked-memory limit
 *   is reached.
 * @control_call
 * @paths Software pins nothing, and its keys are random. A device pins the pages, which count
 *   against `ulimit -l`, and has no zero-based regions. A key is good on every path of its adapter.
 * @sample{register}
 * @see dat_rmr_bind(), dat_ep_post_send(), dat_ep_post_rdma_write() */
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

/** Describes a registration.
 *
 * @param lmr The LMR.
 * @param mask DAT_LMR_FIELD_ALL, or some of its fields. All are filled in regardless.
 * @param[out] param The description.
 * @retval DAT_INVALID_PARAMETER The mask has an unknown bit, or `param` is null.
 * @control_call */
DAT_RETURN dat_lmr_query(DAT_LMR_HANDLE lmr, DAT_LMR_PARAM_MASK mask, DAT_LMR_PARAM* param);

/** Ends a registration.
 *
 * Once it returns, the network cannot touch the memory through this LMR. A peer that still uses the
 * key breaks its connection.
 *
 * Receives that name the LMR may stay posted. One that a message then reaches fails with
 * DAT_DTO_ERR_LOCAL_PROTECTION.
 *
 * @param lmr The LMR.
 * @retval DAT_INVALID_STATE An RMR is bound on it.
 * @control_call
 * @see dat_lmr_create() */
DAT_RETURN dat_lmr_free(DAT_LMR_HANDLE lmr);

/** Prepares memory that the program has changed for a peer's Reads.
 *
 * Only a provider that reports `lmr_sync_req` needs this. Dapple's never do, so the call just
 * checks its ranges.
 *
 * @param ia The IA.
 * @param segments Registered memory, of any zones.
 * @param count Their number.
 * @retval DAT_INVALID_PARAMETER A segment is not within an LMR, or the list is null and not empty.
 * @data_call
 * @see dat_lmr_sync_rdma_write() */
DAT_RETURN dat_lmr_sync_rdma_read(DAT_IA_HANDLE ia, const DAT_LMR_TRIPLET* segments,
                                  DAT_VLEN count);

/** Prepares memory that a peer has written for the program to read.
 *
 * Only a provider that reports `lmr_sync_req` needs this. Dapple's never do, so the call just
 * checks its ranges.
 *
 * @param ia The IA.
 * @param segments Registered memory, of any zones.
 * @param count Their number.
 * @retval DAT_INVALID_PARAMETER A segment is not within an LMR, or the list is null and not empty.
 * @data_call
 * @see dat_lmr_sync_rdma_read() */
DAT_RETURN dat_lmr_sync_rdma_write(DAT_IA_HANDLE ia, const DAT_LMR_TRIPLET* segments,
                                   DAT_VLEN count);

/** Makes a window that serves a whole zone.
 *
 * A remote memory region (RMR) lends peers a part of an LMR, under a key that can be withdrawn
 * while the LMR stays. It starts unbound. After dat_rmr_bind(), every connection of the zone may
 * use it.
 *
 * @param pz The zone.
 * @param[out] rmr The new RMR.
 * @retval DAT_INVALID_PARAMETER `rmr` is null.
 * @retval DAT_MODEL_NOT_SUPPORTED The adapter has no RMRs of this scope; see `rmr_scope_supported`.
 * @retval DAT_INSUFFICIENT_RESOURCES The adapter has `max_rmrs` already.
 * @control_call
 * @ofa OFA's providers have no RMRs that work.
 * @sample{window}
 * @see dat_rmr_create_for_ep(), dat_rmr_free() */
DAT_RETURN dat_rmr_create(DAT_PZ_HANDLE pz, DAT_RMR_HANDLE* rmr);

#if DAT_VERSION_MAJOR >= 2
/** Makes a window that serves one connection.
 *
 * It is like the RMR of dat_rmr_create(), but only the connection of its latest dat_rmr_bind() may
 * use it. It is the only kind that a peer can revoke, with dat_ep_post_send_with_invalidate().
 *
 * @param pz The zone.
 * @param[out] rmr The new RMR.
 * @retval DAT_INVALID_PARAMETER `rmr` is null.
 * @retval DAT_MODEL_NOT_SUPPORTED The adapter has no RMRs of this scope; see `rmr_scope_supported`.
 * @retval DAT_INSUFFICIENT_RESOURCES The adapter has `max_rmrs` already.
 * @control_call
 * @paths A device needs memory windows of type 2, which soft-iWARP lacks.
 * @ofa OFA's libdat2 declares this call, but does not export it. */
DAT_RETURN dat_rmr_create_for_ep(DAT_PZ_HANDLE pz, DAT_RMR_HANDLE* rmr);
#endif

#if DAT_VERSION_MAJOR >= 2
/** Opens a window on registered memory, under a new key.
 *
 * The RMR's old key is dead once the call returns. The new one may be sent to the peer on `ep` at
 * once. A segment of length 0 only unbinds.
 *
 * The bind takes its turn among the endpoint's requests, and completes on the request EVD as
 * DAT_RMR_BIND_COMPLETION_EVENT.
 *
 * DAT 1.2 has neither `lmr` nor `va_type`.
 *
 * @param rmr The RMR.
 * @param lmr The LMR that holds the segment, or null to leave that to the segment's context.
 * @param segment The memory to lend.
 * @param privileges What peers may do. The LMR needs no remote right of its own, but must have
 *   local write if they may change the memory.
 * @param va_type DAT_VA_TYPE_VA if peers give virtual addresses, or DAT_VA_TYPE_ZB if they count
 *   from the segment's start.
 * @param ep An endpoint of the RMR's zone.
 * @param cookie Comes back in the event.
 * @param flags As for dat_ep_post_send().
 * @param[out] rmr_context The new key. May be null when unbinding.
 * @states CONNECTED. On a DISCONNECTED endpoint the bind is flushed at once, changes nothing, and
 *   gives the key 0.
 * @retval DAT_INVALID_PARAMETER A pointer is null, the segment is not within the LMR, or a right,
 *   type or flag is not valid.
 * @retval DAT_PROTECTION_VIOLATION The LMR or the endpoint is of another zone.
 * @retval DAT_PRIVILEGES_VIOLATION Peers could change the memory, but the LMR lacks local write.
 * @retval DAT_MODEL_NOT_SUPPORTED The window is zero-based, and `zb_supported` is false.
 * @retval DAT_INVALID_STATE,DAT_INSUFFICIENT_RESOURCES As for dat_ep_post_send().
 * @control_call
 * @paths On a device each bind makes a new memory window, or a registration, and so costs a system
 *   call.
 * @sample{window}
 * @see dat_rmr_create(), dat_rmr_create_for_ep() */
DAT_RETURN dat_rmr_bind(DAT_RMR_HANDLE rmr, DAT_LMR_HANDLE lmr, const DAT_LMR_TRIPLET* segment,
                        DAT_MEM_PRIV_FLAGS privileges, DAT_VA_TYPE va_type, DAT_EP_HANDLE ep,
                        DAT_RMR_COOKIE cookie, DAT_COMPLETION_FLAGS flags,
                        DAT_RMR_CONTEXT* rmr_context);
#else
DAT_RETURN dat_rmr_bind(DAT_RMR_HANDLE rmr, const DAT_LMR_TRIPLET* segment,
                        DAT_MEM_PRIV_FLAGS privileges, DAT_EP_HANDLE ep, DAT_RMR_COOKIE cookie,
                        DAT_COMPLETION_FLAGS flags, DAT_RMR_CONTEXT* rmr_context);
#endif

/** Describes a window and what it is bound to.
 *
 * The key, the rights and the triplet of an unbound RMR are zero.
 *
 * @param rmr The RMR.
 * @param mask DAT_RMR_FIELD_ALL, or some of its fields. All are filled in regardless.
 * @param[out] param The description.
 * @retval DAT_INVALID_PARAMETER The mask has an unknown bit, or `param` is null.
 * @control_call */
DAT_RETURN dat_rmr_query(DAT_RMR_HANDLE rmr, DAT_RMR_PARAM_MASK mask, DAT_RMR_PARAM* param);

/** Frees a window.
 *
 * It may be bound. Its key is dead once the call returns, and a peer that still uses it breaks its
 * connection.
 *
 * @param rmr The RMR.
 * @control_call
 * @see dat_rmr_create() */
DAT_RETURN dat_rmr_free(DAT_RMR_HANDLE rmr);

DAT_END_DECLS

#endif
