// From the name that a program asks for to an open adapter, or to the reason why there is none.
#pragma once

#include "dat/registry/adapters.hpp"

namespace dapple::registry {

/// Finds the provider for a request, loading and initialising it if need be, and runs `open`, which
/// stores the handle in `*ia` if it succeeds.
DAT_RETURN open_adapter(const Request& request, const DAT_IA_HANDLE* ia, const ProviderCall& open);

} // namespace dapple::registry
