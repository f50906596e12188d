/* Shared with DAT 2.0, in the version that udat_config.h chooses. */
#include <dat/udat_config.h>

#include <dat2/dat_error.h>
