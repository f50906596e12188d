// The providers that are registered and the adapters that are open on them.
//
// An IA handle is the provider's own pointer, so handles in query results need no translation. The
// registry only remembers which are open.
#pragma once

#include <dat2/dat_registry.h>

#include <functional>

#include "dat/registry/configuration.hpp"

namespace dapple::registry {

/// Asks a provider to open or close an adapter.
using ProviderCall = std::function<DAT_RETURN(const DAT_PROVIDER&)>;

struct Attempt {
    DAT_RETURN result = DAT_SUCCESS;
    std::optional<std::string> unloaded; ///< why there was no provider to ask
};

/// Loads and initialises an entry's provider if need be, and runs `open`, which stores the handle
/// in `*ia` if it succeeds.
Attempt open_entry(const Entry& entry, const DAT_IA_HANDLE* ia, const ProviderCall& open);

/// The same on a provider that the program registered itself, if one serves the request.
std::optional<DAT_RETURN> open_added_by_program(const Request& request, const DAT_IA_HANDLE* ia,
                                                const ProviderCall& open);

/// Runs `close` and, if it succeeds on the provider's last adapter, finalises the provider.
DAT_RETURN close_adapter(DAT_IA_HANDLE ia, const ProviderCall& close);

bool is_open(DAT_IA_HANDLE ia);

DAT_RETURN add_provider(const DAT_PROVIDER* provider, const DAT_PROVIDER_INFO* info);
DAT_RETURN remove_provider(const DAT_PROVIDER* provider, const DAT_PROVIDER_INFO* info);

/// The entry whose dat_provider_init this thread is in, or null.
const Entry* entry_being_initialised();

} // namespace dapple::registry
