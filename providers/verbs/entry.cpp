// libdapple-verbs.so.2: a device if there is one, and the software transport beside or instead.
#include "ext/extension_op.hpp"
#include "providers/socket/software.hpp"
#include "providers/verbs/transport.hpp"
#include "udapl/provider.hpp"

namespace dapple {
namespace {

Transports fall_back(const TransportHost& host, std::string reason) {
    const Settings& settings = host.settings;
    log::info("no verbs for this adapter: {}", reason);
    require(settings.fallback, DAT_INVALID_ADDRESS);
    std::optional<IaAddress> ia_address = IaAddress::find(settings.places);
    if (!ia_address) ia_address = IaAddress::instead_of(settings.places, reason);
    Transports transports{.fallback_reason = std::move(reason)};
    add_software(transports, host, *ia_address);
    return transports;
}

Transports open_transports(const TransportHost& host) {
    std::string reason;
    std::optional<verbs::Device> device = verbs::Device::open(host.settings, reason);
    if (!device) return fall_back(host, std::move(reason));

    auto owned = std::make_unique<verbs::VerbsTransport>(host, std::move(*device));
    verbs::VerbsTransport& hardware = *owned;
    Transports transports{.memory = &hardware, .fabric = &hardware.fabric()};
    transports.list.push_back(std::move(owned));
    // An entry that names no place takes TCP on every address, with a device as without.
    IaAddress for_tcp = hardware.ia_address();
    if (host.settings.places.empty()) for_tcp.bound = IaAddress::anywhere().bound;
    add_software(transports, host, for_tcp, hardware.movers());
    return transports;
}

} // namespace
} // namespace dapple

extern "C" void dat_provider_init(const DAT_PROVIDER_INFO* info, const char* instance_data) {
    dapple::register_provider(info, instance_data, {dapple::open_transports, dapple::extension_op});
}

extern "C" void dat_provider_fini(const DAT_PROVIDER_INFO* info) {
    dapple::unregister_provider(info);
}
