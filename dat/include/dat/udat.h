/* DAT 1.2 for user programs. This is the header to include; link with -ldat.
 * For a DAT 2.0 program that includes it, compile with -DDAT_USE_2_0 and link with -ldat2. */
#include <dat/udat_config.h>

#ifndef _UDAT_H_
#define _UDAT_H_

#include <dat2/dat.h>
#include <dat2/udat_vendor_specific.h>

#endif
