// Finding and loading provider libraries.
#pragma once

#include <dat2/dat_registry.h>

#include <string>

namespace dapple::registry {

/// A provider library. It is never unloaded, so that calls on stale handles still find its code.
struct Library {
    DAT_PROVIDER_INIT_FUNC init = nullptr; ///< null if it could not be loaded
    DAT_PROVIDER_FINI_FUNC fini = nullptr; ///< optional
    std::string text;                      ///< its path, or why it could not be loaded
    bool is_ofa = false;                   ///< one of OFA's providers, going by what it exports
};

/// Loads what field 5 of an entry names. Throws std::bad_alloc in a shortage.
Library load_library(const std::string& name);

/// The absolute path of the folder that libdat2 is really in.
std::string registry_folder();

} // namespace dapple::registry
