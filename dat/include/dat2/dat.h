/* The DAT calls, for version 2.0 and, through <dat/udat.h>, for 1.2. dat(7) is the overview.
 *
 * The comment on each call is the source of its manual page. Each returns DAT_SUCCESS or an error
 * from dat_error.h. The comments leave out DAT_INVALID_HANDLE for a null, freed or wrong-type
 * handle, and DAT_INSUFFICIENT_RESOURCES for a lack of memory. Any thread may make any call: a data
 * call runs beside those on other EVDs, and a control call stops them all for a moment. */
#ifndef _DAT_H_
#define _DAT_H_

#include <dat2/dat_cno.h>
#include <dat2/dat_connect.h>
#include <dat2/dat_ep.h>
#include <dat2/dat_evd.h>
#include <dat2/dat_ia.h>
#include <dat2/dat_listen.h>
#include <dat2/dat_memory.h>
#include <dat2/dat_srq.h>
#include <dat2/dat_transfer.h>

#endif
