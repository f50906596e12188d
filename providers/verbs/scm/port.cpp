#include "providers/verbs/scm/port.hpp"

#include "udapl/os/log.hpp"
#include "udapl/os/process.hpp"

namespace dapple::verbs::scm {

std::optional<std::uint8_t> active_port(ibv_device& device, int wanted) {
    if (device.transport_type != IBV_TRANSPORT_IB) return std::nullopt;
    const Owned<ibv_context> context(ibv_open_device(&device));
    ibv_device_attr limits{};
    if (!context || ibv_query_device(context.get(), &limits) != 0) {
        log::info("{} cannot be opened: {}", device.name, os::describe(errno));
        return std::nullopt;
    }
    for (int port = 1; port <= limits.phys_port_cnt; ++port) {
        const auto number = static_cast<std::uint8_t>(port);
        ibv_port_attr link{};
        if ((wanted == 0 || wanted == port) && ibv_query_port(context.get(), number, &link) == 0 &&
            link.state == IBV_PORT_ACTIVE) {
            return number;
        }
    }
    return std::nullopt;
}

IaAddress host_address(const std::optional<os::Address>& own) {
    const std::string interface(os::environment("DAPL_SCM_NETDEV"));
    if (!interface.empty()) {
        if (const auto found = IaAddress::at({interface}); !found.empty()) return found.front();
        log::warn("ignoring DAPL_SCM_NETDEV={:.64}, which has no address here", interface);
    }
    const IaAddress host = IaAddress::anywhere();
    return {own.value_or(host.published), host.bound};
}

} // namespace dapple::verbs::scm
