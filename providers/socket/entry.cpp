// libdapple-socket.so.2: the core and the extensions over the software transport alone.
#include "ext/extension_op.hpp"
#include "providers/socket/software.hpp"
#include "udapl/os/error.hpp"
#include "udapl/provider.hpp"
#include "udapl/settings.hpp"

namespace {

using namespace dapple;

Transports open_transports(const TransportHost& host) {
    const auto ia_address = IaAddress::find(host.settings.places);
    if (!ia_address) {
        log::info("no interface of this host is up and configured as {}",
                  names_of(host.settings.places));
        fail(DAT_INVALID_ADDRESS);
    }
    Transports transports;
    add_software(transports, host, *ia_address);
    return transports;
}

} // namespace

extern "C" void dat_provider_init(const DAT_PROVIDER_INFO* info, const char* instance_data) {
    register_provider(info, instance_data, {open_transports, extension_op});
}

extern "C" void dat_provider_fini(const DAT_PROVIDER_INFO* info) {
    unregister_provider(info);
}
