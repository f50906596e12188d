// What a provider's entry file calls. It is the only place that joins transports, extensions and
// the core:
//
//     extern "C" void dat_provider_init(const DAT_PROVIDER_INFO* info, const char* instance_data) {
//         dapple::register_provider(info, instance_data, {open_transports, dapple::extension_op});
//     }
#pragma once

#include "udapl/transport/transport.hpp"

#include <dat2/dat_registry.h>

namespace dapple {

struct ProviderParts {
    /// Called when an entry's first IA is opened.
    Transports (*open_transports)(const TransportHost& host);
    DAT_HANDLE_EXTENDEDOP_FUNC extension_op;
};

void register_provider(const DAT_PROVIDER_INFO* info, const char* instance_data,
                       const ProviderParts& parts) noexcept;
void unregister_provider(const DAT_PROVIDER_INFO* info) noexcept;

} // namespace dapple
