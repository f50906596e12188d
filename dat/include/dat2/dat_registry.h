/* For providers: how a provider library and the registry find each other. */
#ifndef _DAT_REGISTRY_H_
#define _DAT_REGISTRY_H_

#include <dat2/udat_redirection.h>

DAT_BEGIN_DECLS

/* A provider library exports these two. The registry calls the first before the first open of an
 * entry, with field 7 of its line in dat.conf, and the second after the last close. They are to
 * call dat_registry_add_provider and dat_registry_remove_provider. */
#define DAT_PROVIDER_INIT_FUNC_NAME dat_provider_init
#define DAT_PROVIDER_FINI_FUNC_NAME dat_provider_fini
#define DAT_PROVIDER_INIT_FUNC_STR "dat_provider_init"
#define DAT_PROVIDER_FINI_FUNC_STR "dat_provider_fini"

typedef void (*DAT_PROVIDER_INIT_FUNC)(const DAT_PROVIDER_INFO* info, const char* instance_data);
typedef void (*DAT_PROVIDER_FINI_FUNC)(const DAT_PROVIDER_INFO* info);

/** Makes an adapter available to dat_ia_open().
 *
 * A provider library calls this from its `dat_provider_init`. A program may call it too, for an
 * adapter that is in no dat.conf. That then comes before any entry of the same name.
 *
 * @param provider The table of functions. It is not copied, so it must last.
 * @param info The name, the version and the thread safety. They are copied.
 * @retval DAT_INVALID_PARAMETER A pointer is null, or the name has no end.
 * @retval DAT_PROVIDER_ALREADY_REGISTERED An adapter with that name, version and thread safety is
 *   registered.
 * @registry_call
 * @see dat_registry_remove_provider() */
DAT_RETURN dat_registry_add_provider(const DAT_PROVIDER* provider, const DAT_PROVIDER_INFO* info);

/** Withdraws an adapter.
 *
 * A provider library calls this from its `dat_provider_fini`.
 *
 * @param provider The table that was given to dat_registry_add_provider().
 * @param info The same name, version and thread safety.
 * @retval DAT_INVALID_PARAMETER A pointer is null, or the name has no end.
 * @retval DAT_PROVIDER_NOT_FOUND No such adapter is registered with that table.
 * @retval DAT_PROVIDER_IN_USE The adapter is open.
 * @registry_call */
DAT_RETURN dat_registry_remove_provider(const DAT_PROVIDER* provider,
                                        const DAT_PROVIDER_INFO* info);

#if DAT_VERSION_MAJOR >= 2
typedef enum dat_ha_relationship DAT_OPEN_ENUM {
    DAT_HA_FALSE,
    DAT_HA_TRUE,
    DAT_HA_UNKNOWN,     /**< neither provider can tell */
    DAT_HA_CONFLICTING, /**< the two providers disagree */
    DAT_HA_EXTENSION_BASE
} DAT_HA_RELATIONSHIP;

/** Says whether two adapters are redundant paths for each other.
 *
 * It opens each for a moment, and asks its provider about the other. Dapple's have no high
 * availability, so between them the answer is DAT_HA_FALSE.
 *
 * @param first An adapter's name.
 * @param second Another's.
 * @param[out] relationship The answer.
 * @retval DAT_INVALID_PARAMETER A pointer is null, or a name is too long.
 * @retval DAT_PROVIDER_NOT_FOUND,DAT_INVALID_ADDRESS,DAT_INSUFFICIENT_RESOURCES As for
 *   dat_ia_open().
 * @control_call
 * @ofa OFA's libdat2 declares this call, but does not export it. */
DAT_RETURN dat_registry_providers_related(DAT_NAME_PTR first, DAT_NAME_PTR second,
                                          DAT_HA_RELATIONSHIP* relationship);
#endif

DAT_END_DECLS

#endif
