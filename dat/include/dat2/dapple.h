/* What Dapple's registry offers beyond DAT: a view of its configuration, for tools and providers.
 * Everything that these calls return lasts for the life of the process. */
#ifndef _DAT_DAPPLE_H_
#define _DAT_DAPPLE_H_

#include <dat2/dat.h>

DAT_BEGIN_DECLS

/* A usable line of dat.conf. */
typedef struct dapple_registry_entry {
    unsigned line;             /* counting from 1; 0 for the default entry of `dapple run` */
    DAT_PROVIDER_INFO info;    /* fields 1 to 3 */
    const char* library;       /* field 5, as written */
    const char* instance_data; /* field 7 */
    const char* platform_data; /* field 8 */
} DAPPLE_REGISTRY_ENTRY;

/* A line that cannot be used or, with line 0, a fault of the file as a whole. */
typedef struct dapple_registry_problem {
    unsigned line;
    const char* cause;
} DAPPLE_REGISTRY_PROBLEM;

/** The path of the dat.conf in use. If there is none, this is where it should be. If it is
 * missing or cannot be read, there is a problem with line 0. */
const char* dapple_registry_file(void);

/** The entries in file order, duplicates included; null once `index` is past the last. */
const DAPPLE_REGISTRY_ENTRY* dapple_registry_entry_at(size_t index);

/** The problems in file order; null once `index` is past the last. */
const DAPPLE_REGISTRY_PROBLEM* dapple_registry_problem_at(size_t index);

/** Loads the library of the entry at `index`, without opening an adapter. On success `*text` is
 * the library's path; with DAT_PROVIDER_NOT_FOUND it is the reason. */
DAT_RETURN dapple_registry_load_library(size_t index, const char** text);

/** For a provider, during dat_provider_init: field 8 of the entry that `info` describes, and
 * otherwise null. Find it with dlsym, since other registries lack it. */
const char* dapple_registry_platform_data(const DAT_PROVIDER_INFO* info);

DAT_END_DECLS

#endif
