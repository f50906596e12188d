#include "udapl/adapter.hpp"

#include "udapl/objects/ep.hpp"
#include "udapl/objects/ia.hpp"

namespace dapple {

Adapter::Adapter(Entry& its_entry)
    : entry(its_entry),
      settings(entry.instance_data, entry.platform_data),
      engine(entry.lock),
      host_{engine, regions, settings, [this] { report_catastrophe(); }},
      transports_(entry.parts.open_transports(host_)),
      capabilities_(transport().capabilities()),
      reported_address_(transport().home().address) {
    if (settings.extension == DAT_EXTENSION_NONE) {
        settings.extension = capabilities_.natural_extension;
    }
    entry.lock.log_level = settings.log;
    collect_named_attributes();
    engine.start();
}

Adapter::~Adapter() {
    wait_for_drains();
    engine.stop();
    entry.lock.reap();
    transports_.second.reset();
    entry.lock.reap();
    transports_.first.reset();
    entry.lock.reap();
}

SocketTransport& Adapter::socket_transport() const {
    return transports_.second ? *transports_.second : dynamic_cast<SocketTransport&>(transport());
}

HandleCell& Adapter::enrol(Object& object, DAT_HANDLE_TYPE type) {
    require(population_[type] < limit(type), DAT_INSUFFICIENT_RESOURCES);
    HandleCell& cell = entry.handles.take(entry.table);
    cell.object = &object;
    cell.type = type;
    ++population_[type];
    return cell;
}

void Adapter::strike_off(HandleCell& cell) noexcept {
    --population_[cell.type];
    entry.handles.give_back(cell);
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

Bytes Adapter::private_data(DAT_COUNT size, const void* data, int position) const {
    require_argument(within(size, 0, capabilities_.max_private_data), position);
    require_argument(data || size == 0, position + 1);
    return {static_cast<const std::byte*>(data), static_cast<std::size_t>(size)};
}

void Adapter::hang_up() {
    for (Object& ia : ias) {
        for (Object& ep : static_cast<Ia&>(ia).objects(Ep::type)) static_cast<Ep&>(ep).hang_up();
    }
}

void Adapter::wait_for_drains() {
    const Time deadline = Clock::now() + settings.linger;
    const auto draining = [this] {
        return transport().draining() || (transports_.second && transports_.second->draining());
    };
    for (Time now = Clock::now(); draining() && now < deadline; now = Clock::now()) {
        Waiter waiter;
        entry.lock.caller_cancellable = os::Cancellable::no;
        engine.wait(waiter, now + 500us);
    }
}

void Adapter::report_catastrophe() noexcept {
    for (Object& ia : ias) {
        static_cast<Ia&>(ia).report(DAT_ASYNC_ERROR_IA_CATASTROPHIC, ia, DAT_IA_CATASTROPHIC_ERROR);
    }
}

} // namespace dapple
