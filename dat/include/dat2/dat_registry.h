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

/** Makes an adapter available to dat_ia_open. The table is not copied. A program may call this
 * itself, for an adapter that is in no dat.conf. */
DAT_RETURN dat_registry_add_provider(const DAT_PROVIDER* provider, const DAT_PROVIDER_INFO* info);

/** Withdraws an adapter. Returns DAT_PROVIDER_IN_USE while it is open. */
DAT_RETURN dat_registry_remove_provider(const DAT_PROVIDER* provider,
                                        const DAT_PROVIDER_INFO* info);

#if DAT_VERSION_MAJOR >= 2
typedef enum dat_ha_relationship DAT_OPEN_ENUM {
    DAT_HA_FALSE,
    DAT_HA_TRUE,
    DAT_HA_UNKNOWN,     /* neither provider can tell */
    DAT_HA_CONFLICTING, /* the two providers disagree */
    DAT_HA_EXTENSION_BASE
} DAT_HA_RELATIONSHIP;

/** Asks the providers of two adapters whether they are redundant paths for each other. */
DAT_RETURN dat_registry_providers_related(DAT_NAME_PTR first, DAT_NAME_PTR second,
                                          DAT_HA_RELATIONSHIP* relationship);
#endif

DAT_END_DECLS

#endif
