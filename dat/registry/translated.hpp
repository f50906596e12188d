// What libdat2 exports for libdat.so.1 alone: opening and listing by the rules for 1.2 programs,
// and dats_get_ia_handle under a name that does not clash.
#pragma once

#include <dat2/udat.h>

extern "C" {
decltype(dat_ia_openv) dapple_translated_ia_openv;
decltype(dat_registry_list_providers) dapple_translated_registry_list_providers;
DAT_RETURN dapple_translated_get_ia_handle(DAT_IA_HANDLE handle, DAT_IA_HANDLE* other);
}
