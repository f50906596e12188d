// Finding and loading provider libraries.
#pragma once

#include <dat2/dat_registry.h>

#include <string>

#include "dat/registry/conf.hpp"

namespace dapple::registry {

/// A provider library. It is never unloaded, so that calls on stale handles still find its code.
struct Library {
    DAT_PROVIDER_INIT_FUNC init = nullptr; ///< null if it could not be loaded
    DAT_PROVIDER_FINI_FUNC fini = nullptr; ///< optional
    std::string text;                      ///< its path, or why it could not be loaded
    bool is_ofa = false;                   ///< one of OFA's providers, going by what it exports
};

enum class Provider { foreign, verbs, socket };

/// Whose provider field 5 names, going by the file's name.
Provider kind_of(const std::string& library);

/// Dapple's socket provider, from where one of its providers comes.
std::string software_provider_for(std::string library);

/// False if the entry or the environment says fallback=off.
bool may_fall_back(const Entry& entry);

/// Loads what field 5 of an entry names. If that is the verbs provider and it does not load, as
/// without rdma-core, the fallback is the socket provider. Throws std::bad_alloc in a shortage.
Library load_provider(const Entry& entry);

/// The absolute path of the folder that libdat2 is really in.
std::string registry_folder();

} // namespace dapple::registry
