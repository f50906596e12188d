/* Extensions are part of DAT 2.0 only: compile with -DDAT_USE_2_0. */
#include <dat/udat_config.h>

#include <dat2/dat_iw_extensions.h>
