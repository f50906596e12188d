/* DAT 2.0 for user programs (uDAPL). This is the header to include; link with -ldat2. */
#include <dat2/udat_config.h>
#if DAT_VERSION_MAJOR != 2
#error "<dat/udat.h> has already selected DAT 1.2. Compile with -DDAT_USE_2_0 to make it 2.0."
#endif

#ifndef _UDAT_H_
#define _UDAT_H_

#include <dat2/dat.h>
#include <dat2/udat_vendor_specific.h>

#endif
