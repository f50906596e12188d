#pragma once

#include "udapl/objects/handle.hpp"
#include "udapl/progress/lock.hpp"
#include "udapl/provider.hpp"

namespace dapple {

class Adapter;

/// A dat.conf entry that names this provider. It lasts for the life of the process, because stale
/// handles lead to it, and serves every later open of that entry.
struct ProviderInstance : Pinned {
    static ProviderInstance& of(const HandleCell& cell) {
        return *static_cast<ProviderInstance*>(cell.provider->extension);
    }
    /// The registered entry with this name, or null.
    static ProviderInstance* named(const char* name);

    DAT_PROVIDER_INFO info{};
    ProviderParts parts{};
    DAT_PROVIDER table{};

    Locks locks; ///< they guard the rest
    std::string instance_data;
    std::string platform_data;
    HandlePool handles;
    Adapter* adapter = nullptr; ///< while an IA is open
    Adapter* parents = nullptr; ///< in a forked child: what is left of the parent's, untouchable
};

/// Fills in every function of a provider's table but the extensions'.
void fill_table(DAT_PROVIDER& table);

} // namespace dapple
