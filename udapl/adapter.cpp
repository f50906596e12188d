#include "udapl/adapter.hpp"

#include "udapl/objects/ep.hpp"
#include "udapl/objects/ia.hpp"

#include <thread>

namespace dapple {

Adapter::Adapter(ProviderInstance& its_instance)
    : instance(its_instance),
      settings(instance.instance_data, instance.platform_data),
      workers(instance.locks),
      host_{strand, regions, settings, [this] { report_catastrophe(); }},
      transports_(instance.parts.open_transports(host_)),
      capabilities_(transport_for(Origin::address).capabilities()),
      reported_address_(ia_address().published) {
    if (settings.extension == DAT_EXTENSION_NONE) {
        settings.extension = capabilities_.natural_extension;
    }
    instance.locks.set_log_level(settings.log);
    collect_named_attributes();
    workers.first().start();
}

Adapter::~Adapter() {
    wait_for_drains(this);
    agents.stop(instance.locks);
    workers.stop();
    instance.locks.run_deferred();
    while (!transports_.list.empty()) {
        transports_.list.pop_back();
        instance.locks.run_deferred();
    }
}

Transport& Adapter::transport_for(Origin origin) const {
    const auto serves = [&](const auto& transport) { return transport->serves(origin); };
    const auto best = std::ranges::find_if(transports_.list, serves);
    require(best != transports_.list.end(), DAT_MODEL_NOT_SUPPORTED);
    return **best;
}

HandleCell& Adapter::allocate_handle(Object& object, DAT_HANDLE_TYPE type) {
    require(population_[type] < limit(type), DAT_INSUFFICIENT_RESOURCES);
    HandleCell& cell = instance.handles.take(instance.table);
    cell.object = &object;
    cell.type = type;
    cell.lock.store(&instance.locks.first(), std::memory_order_relaxed);
    ++population_[type];
    return cell;
}

void Adapter::free_handle(HandleCell& cell) noexcept {
    --population_[cell.type];
    cell.lock.store(&instance.locks.first(), std::memory_order_relaxed);
    instance.handles.give_back(cell);
}

DAT_COUNT Adapter::limit(DAT_HANDLE_TYPE type) const {
    constexpr DAT_COUNT limit_of_the_rest = 1 << 20;
    switch (type) {
    case DAT_HANDLE_TYPE_EP: return capabilities_.max_endpoints;
    case DAT_HANDLE_TYPE_PZ: return capabilities_.max_zones;
    case DAT_HANDLE_TYPE_LMR: return capabilities_.max_regions;
    case DAT_HANDLE_TYPE_RMR: return capabilities_.max_windows;
    case DAT_HANDLE_TYPE_SRQ: return capabilities_.max_shared_queues;
    default: return limit_of_the_rest;
    }
}

Bytes Adapter::private_data(DAT_COUNT size, const void* data, int position, DAT_COUNT room) const {
    require_argument(within(size, 0, std::max(capabilities_.max_private_data, room)), position);
    require_argument(data || size == 0, position + 1);
    return {static_cast<const std::byte*>(data), static_cast<std::size_t>(size)};
}

void Adapter::hang_up() {
    for (Object& ia : ias) {
        for (Object& ep : static_cast<Ia&>(ia).objects(Ep::type)) static_cast<Ep&>(ep).hang_up();
    }
}

void Adapter::wait_for_drains(Adapter* const& adapter) {
    const Time deadline = Clock::now() + adapter->settings.linger;
    while (adapter && std::ranges::any_of(adapter->transports_.list, &Transport::draining) &&
           Clock::now() < deadline) {
        const Unlocked unlocked(adapter->instance.locks);
        std::this_thread::sleep_for(100us);
    }
}

void Adapter::report_catastrophe() noexcept {
    for (Object& ia : ias) {
        static_cast<Ia&>(ia).report(DAT_ASYNC_ERROR_IA_CATASTROPHIC, ia, DAT_IA_CATASTROPHIC_ERROR);
    }
}

} // namespace dapple
