// libdapple-socket.so.2: the core and the extensions over the software transport alone.
#include "ext/extension_op.hpp"
#include "providers/socket/software.hpp"
#include "udapl/os/error.hpp"
#include "udapl/provider.hpp"
#include "udapl/settings.hpp"

namespace {

using namespace dapple;

Transports open_transports(const TransportHost& host) {
    const auto home = Home::find(host.settings.places);
    if (!home) {
        log::info("no interface of this host is up and configured as {}",
                  names_of(host.settings.places));
        fail(DAT_INVALID_ADDRESS);
    }
    Transports transports;
    add_software(transports, host, *home);
    return transports;
}

} // namespace

extern "C" void dat_provider_init(const DAT_PROVIDER_INFO* info, const char* instance_data) {
    register_provider(info, instance_data, {open_transports, extension_op});
}

extern "C" void dat_provider_fini(const DAT_PROVIDER_INFO* info) {
    unregister_provider(info);
}
