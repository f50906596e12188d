/* Every type that a call takes or gives, in the version that udat_config.h has chosen. */
#ifndef _DAT_ARGUMENTS_H_
#define _DAT_ARGUMENTS_H_

#include <dat2/dat_error.h>
#include <dat2/dat_masks.h>
#include <dat2/dat_params.h>
#if DAT_VERSION_MAJOR >= 2
#include <dat2/dat_layouts.h>
#else
#include <dat/dat_layouts.h>
#endif

#endif
