/* The version of the interface that a program asks for when it opens an adapter. */
#ifndef _UDAT_CONFIG_H_
#define _UDAT_CONFIG_H_

#define DAT_VERSION_MAJOR 2
#define DAT_VERSION_MINOR 0

/* Stock dat.conf entries say "nonthreadsafe", so dat_ia_open always asks for that. Dapple's
 * providers are thread-safe whatever is asked. */
#undef DAT_THREADSAFE
#define DAT_THREADSAFE DAT_FALSE

#ifndef DAT_EXTENSIONS
#define DAT_EXTENSIONS 1
#endif

#endif
