/* Chooses the version that the headers under dat/ declare: 1.2, or 2.0 with -DDAT_USE_2_0. */
#ifdef DAT_USE_2_0
#include <dat2/udat_config.h>
#endif

/* The guard is 2.0's too, so the headers that both versions share see this choice. */
#ifndef _UDAT_CONFIG_H_
#define _UDAT_CONFIG_H_

#define DAT_VERSION_MAJOR 1
#define DAT_VERSION_MINOR 2

#undef DAT_THREADSAFE
#define DAT_THREADSAFE DAT_FALSE

#endif
