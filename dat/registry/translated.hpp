// What libdat2 exports for libdat.so.1 alone: opening and listing by the rules for 1.2 programs.
#pragma once

#include <dat2/udat.h>

extern "C" {
decltype(dat_ia_openv) dapple_translated_ia_openv;
decltype(dat_registry_list_providers) dapple_translated_registry_list_providers;
}
