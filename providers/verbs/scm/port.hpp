// Finding a port of a device, and an address for its adapter, without rdma_cm.
#pragma once

#include "providers/verbs/handles.hpp"
#include "udapl/transport/ia_address.hpp"

namespace dapple::verbs::scm {

/// The first active InfiniBand or RoCE port of `device`. `wanted` is its number, or 0 for any.
std::optional<std::uint8_t> active_port(ibv_device& device, int wanted);

/// Where an adapter that is named by its device takes requests: on the interface in OFA's variable
/// DAPL_SCM_NETDEV, or else on every address of the host. Then it publishes the device's `own`
/// address, if there is one.
IaAddress host_address(const std::optional<os::Address>& own = std::nullopt);

} // namespace dapple::verbs::scm
