/* Adapters, and the calls that take any handle. Include <dat2/udat.h> to get them. */
#ifndef _DAT_IA_H_
#define _DAT_IA_H_

#include <dat2/dat_arguments.h>

DAT_BEGIN_DECLS

/** Lists the adapters in dat.conf.
 *
 * Gives the entries for the program's version of DAT, in the file's order and without repeats. It
 * loads nothing, so a listed adapter may still fail to open. Under `dapple run`, names that stand
 * for one network are listed once. Adapters from dat_registry_add_provider() are not listed.
 *
 * To learn how many there are, pass a `capacity` of 0: the call stores the number, although it
 * fails. A list that is too short is filled, and is no error.
 *
 * @param capacity The length of `list`.
 * @param[out] count How many structures were filled in.
 * @param[out] list Pointers to structures of the program's own.
 * @retval DAT_INVALID_PARAMETER `count` is null; or there are entries, and `capacity` is below 1 or
 *   `list` lacks a pointer.
 * @registry_call
 * @sample{list}
 * @see dat_ia_open() */
DAT_RETURN dat_registry_list_providers(DAT_COUNT capacity, DAT_COUNT* count,
                                       DAT_PROVIDER_INFO* list[]);

/** Opens an adapter, for a given version of DAT.
 *
 * Programs use dat_ia_open(), which fills in the last three arguments and has the details. An entry
 * of dat.conf serves the call if it has the same major version, a minor version that is no lower,
 * and is thread-safe if that is asked for. Dapple's providers are thread-safe whatever their entry
 * says.
 *
 * @param name The adapter's name.
 * @param async_qlen The length of a new asynchronous EVD.
 * @param[in,out] async_evd The asynchronous EVD.
 * @param[out] ia The new IA.
 * @param major DAT_VERSION_MAJOR: 2 for libdat2, and 1 for libdat.
 * @param minor DAT_VERSION_MINOR.
 * @param thread_safe Whether the entry must say `threadsafe`.
 * @retval DAT_PROVIDER_NOT_FOUND No entry serves. The subtype says whether the name, a version or
 *   thread safety is at fault.
 * @retval DAT_INVALID_PARAMETER,DAT_INVALID_HANDLE,DAT_INVALID_ADDRESS As for dat_ia_open().
 * @retval DAT_INSUFFICIENT_RESOURCES The same.
 * @control_call
 * @ofa OFA's registry takes only an entry whose versions and thread flag are all equal to those
 *   asked for. */
DAT_RETURN dat_ia_openv(DAT_NAME_PTR name, DAT_COUNT async_qlen, DAT_EVD_HANDLE* async_evd,
                        DAT_IA_HANDLE* ia, DAT_UINT32 major, DAT_UINT32 minor,
                        DAT_BOOLEAN thread_safe);

/* Names are only read, so C++ may pass a literal where DAT says char*. */
#ifdef __cplusplus
#define DAT_AS_NAME(name) const_cast<DAT_NAME_PTR>(static_cast<const char*>(name))
#else
#define DAT_AS_NAME(name) (name)
#endif

/** Opens an adapter.
 *
 * This is a program's first call. The interface adapter (IA) that it gives owns every object that
 * is made afterwards. All the IAs of one name in a process share one adapter and its limits.
 *
 * Errors that belong to no call, such as the overflow of an EVD or the failure of a device, go to
 * the IA's asynchronous EVD. `*async_evd` says which that is:
 * - DAT_HANDLE_NULL: a new one, whose handle is stored there. It is freed with the IA.
 * - An EVD with DAT_EVD_ASYNC_FLAG, of another IA of this adapter: that one.
 * - DAT_EVD_ASYNC_EXISTS: none. The errors are dropped, and DAT_EVD_OUT_OF_SCOPE is stored.
 *
 * In C this is a macro for dat_ia_openv(). libdat2 also exports it as a function.
 *
 * @param name A name from dat.conf(5). That of the installed entry is "dapple".
 * @param async_qlen The length of a new asynchronous EVD: 0 or more.
 * @param[in,out] async_evd See above. Set it before the call.
 * @param[out] ia The new IA.
 * @retval DAT_PROVIDER_NOT_FOUND No entry has the name, or its library does not load. A warning
 *   gives the cause, and so does `dapple doctor`.
 * @retval DAT_INVALID_PARAMETER A pointer is null, the name is longer than 255 bytes, or
 *   `async_qlen` is negative.
 * @retval DAT_INVALID_HANDLE `*async_evd` is none of the three.
 * @retval DAT_INVALID_ADDRESS The host lacks the interface, address or device that the entry names.
 * @retval DAT_INSUFFICIENT_RESOURCES Memory, descriptors or threads have run out.
 * @control_call
 * @paths With no usable device the verbs provider opens in software, unless its setting `fallback`
 *   is off. dat_ia_query() tells which it did.
 * @ofa OFA's IA handles are small numbers. Dapple's are pointers, like every other handle.
 * @sample{open}
 * @see dat_ia_close(), dat_registry_list_providers() */
#define dat_ia_open(name, async_qlen, async_evd, ia)                              \
    dat_ia_openv(DAT_AS_NAME(name), async_qlen, async_evd, ia, DAT_VERSION_MAJOR, \
                 DAT_VERSION_MINOR, DAT_THREADSAFE)

/** Gives an adapter's address, limits and abilities.
 *
 * What the results point to lasts until the IA is closed. `ia_address_ptr` is the address that
 * peers pass to dat_ep_connect(). What an adapter lacks it does not advertise, and asking for it
 * gives DAT_MODEL_NOT_SUPPORTED.
 *
 * The list `provider_specific_attr` has, among others:
 * - `DAPPLE_TRANSPORT`: "verbs" or "software".
 * - `DAPPLE_FALLBACK`: why the verbs provider found no device, if so.
 * - `DAPPLE_SETTING_KEY`: the value of each setting of dat.conf(5).
 * - `DAPPLE_LACKS_NAME`: each facility that this kernel lacks, with the cause.
 * - DAT_IB_ATTR_IMMED_DATA, DAT_IB_ATTR_FETCH_AND_ADD, DAT_IW_ATTR_SSP and their like: "TRUE" for
 *   each feature of the extensions that works. The others are left out.
 *
 * @param ia The IA.
 * @param[out] async_evd Its asynchronous EVD, or DAT_EVD_OUT_OF_SCOPE if it has none. May be null.
 * @param ia_mask DAT_IA_FIELD_ALL, or some of its bits. Every field is filled in regardless.
 * @param[out] ia_attr The address and the limits. May be null if `ia_mask` is 0.
 * @param provider_mask DAT_PROVIDER_FIELD_ALL, or some of its bits. Every field is filled in
 *   regardless.
 * @param[out] provider_attr The abilities. May be null if `provider_mask` is 0.
 * @retval DAT_INVALID_PARAMETER A mask has an unknown bit, or is not 0 while its result is null.
 * @control_call
 * @paths A device reports its own limits, and dat(7) has those of software. There `max_eps` is the
 *   room for descriptors that the process had when it opened the adapter.
 * @sample{open} */
DAT_RETURN dat_ia_query(DAT_IA_HANDLE ia, DAT_EVD_HANDLE* async_evd, DAT_IA_ATTR_MASK ia_mask,
                        DAT_IA_ATTR* ia_attr, DAT_PROVIDER_ATTR_MASK provider_mask,
                        DAT_PROVIDER_ATTR* provider_attr);

/** Closes an IA.
 *
 * An abrupt close frees every object of the IA, and ends its connections as dat_ep_free() does. A
 * thread in dat_evd_wait() gets DAT_ABORT, and one in dat_cno_wait() a null EVD.
 *
 * A graceful close succeeds only once the program has freed all that it made. Unanswered connection
 * requests do not hold it up: they are refused.
 *
 * The adapter's last close waits until what has completed is delivered, for at most the setting
 * `linger`. exit(3) does the same, so a program need not close at all.
 *
 * @param ia The IA.
 * @param flags DAT_CLOSE_ABRUPT_FLAG or DAT_CLOSE_GRACEFUL_FLAG.
 * @retval DAT_INVALID_PARAMETER `flags` is neither.
 * @retval DAT_INVALID_STATE The close is graceful and an object remains; or a CNO's agent is
 *   closing the adapter's last IA. Everything stays usable.
 * @control_call
 * @see dat_ia_open() */
DAT_RETURN dat_ia_close(DAT_IA_HANDLE ia, DAT_CLOSE_FLAGS flags);

/** Attaches a value of the program's own to an object.
 *
 * Use it to get from the handle in an event to the program's state for that object. The provider
 * only stores the value.
 *
 * @param handle An object of any type.
 * @param context The value. It replaces the last.
 * @data_call
 * @sample{context}
 * @see dat_get_consumer_context() */
DAT_RETURN dat_set_consumer_context(DAT_HANDLE handle, DAT_CONTEXT context);

/** Gives the value that is attached to an object.
 *
 * @param handle An object of any type.
 * @param[out] context What dat_set_consumer_context() stored last, or else zero.
 * @retval DAT_INVALID_PARAMETER `context` is null.
 * @data_call
 * @sample{context} */
DAT_RETURN dat_get_consumer_context(DAT_HANDLE handle, DAT_CONTEXT* context);

/** Says what kind of object a handle names.
 *
 * @param handle An object of any type.
 * @param[out] type Its type. That of a socket service point is DAT_IW_HANDLE_TYPE_SSP.
 * @retval DAT_INVALID_PARAMETER `type` is null.
 * @data_call */
DAT_RETURN dat_get_handle_type(DAT_HANDLE handle, DAT_HANDLE_TYPE* type);

/** Gives the names of a result's type and subtype.
 *
 * The strings are static, and are the constants' own names, such as "DAT_INVALID_PARAMETER" and
 * "DAT_INVALID_ARG3". The class bits make no difference.
 *
 * @param result What a call returned.
 * @param[out] type The name of its type.
 * @param[out] subtype The name of its subtype, or "" if it has none. May be null.
 * @retval DAT_INVALID_PARAMETER `type` is null, or a part that was asked for has no name. The
 *   string then says that it is unknown.
 * @registry_call
 * @ofa For an unknown type, OFA's library leaves `*subtype` unset.
 * @sample{check}
 * @see dat_strerror_extension() */
DAT_RETURN dat_strerror(DAT_RETURN result, const char** type, const char** subtype);

#if DAT_VERSION_MAJOR >= 2
/** Runs an operation of an extension.
 *
 * Prefer the typed calls, such as dat_ib_post_fetch_and_add() and dat_iw_ssp_create(). They are
 * inline functions around this one, so their source gives each operation's arguments.
 *
 * Both extensions work on every adapter, whichever `extension_supported` names. They share the
 * numbers 0 to 3, and the handle tells them apart. A handle of the wrong type may so select another
 * operation, which then reads arguments that were never passed.
 *
 * An operation with DAT_OPEN_EXTENSION_BASE takes a null handle, and then an adapter's name and a
 * place for its handle. One with DAT_CLOSE_EXTENSION_BASE closes that handle.
 *
 * @param handle The object to act on.
 * @param op A DAT_IB_OP or a DAT_IW_OP.
 * @param ... The operation's arguments.
 * @retval DAT_NOT_IMPLEMENTED The provider has no such operation. Other errors are those of the
 *   typed call.
 * @threads As for the typed call.
 * @ofa OFA's providers have only the IB extension. */
DAT_RETURN dat_extension_op(DAT_HANDLE handle, DAT_EXTENDED_OP op, ...);
#endif

DAT_END_DECLS

#endif
