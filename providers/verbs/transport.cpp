#include "providers/verbs/transport.hpp"

#include "providers/verbs/listener.hpp"
#include "providers/verbs/scm/listener.hpp"

namespace dapple::verbs {
namespace {

bool stops_a_pair(ibv_event_type type) {
    return type == IBV_EVENT_QP_FATAL || type == IBV_EVENT_QP_REQ_ERR ||
           type == IBV_EVENT_QP_ACCESS_ERR;
}

} // namespace

VerbsTransport::VerbsTransport(const TransportHost& host, Device device)
    : nic_(host, std::move(device)),
      report_catastrophe_(host.report_catastrophe),
      events_(host.strand, [this](os::Readiness) { drain_events(); }),
      file_watch_(host.strand, [this](os::Readiness) {
          if (device_file_->unlinked()) lose_device();
      }) {
    nic_.drain_events = [this] { drain_events(); };
    events_.start(nic_.device.context()->async_fd, os::readable);
    if (!by_socket()) {
        removal_id_ = nic_.cm.create_id(*this, RDMA_PS_UDP);
        os::Address address = nic_.device.ia_address().published;
        os::check(rdma_bind_addr(removal_id_.get(), address.get()), "rdma_bind_addr");
    }
    if (nic_.device.traits().quirks.removal_only_unlinks) watch_device_file();
}

VerbsTransport::~VerbsTransport() {
    while (!nic_.connections.empty()) {
        Connection& connection = nic_.connections.front();
        connection.shut_down();
        delete &connection;
    }
}

Nic& VerbsTransport::usable() {
    require(!lost_, DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_DEVICE);
    return nic_;
}

std::unique_ptr<Zone> VerbsTransport::create_zone() {
    return std::make_unique<ProtectionDomain>(usable().device);
}

std::unique_ptr<RegisteredMemory> VerbsTransport::register_memory(Zone& zone, MutableBytes memory,
                                                                  DAT_MEM_PRIV_FLAGS rights,
                                                                  DAT_VA_TYPE) {
    return std::make_unique<MemoryRegion>(usable().device, zone, memory, rights);
}

std::unique_ptr<Window> VerbsTransport::create_window(Zone&, DAT_RMR_SCOPE scope) {
    return std::make_unique<MemoryWindow>(nic_.device, scope);
}

Held<Listener> VerbsTransport::listen(const os::Address& address, ListenerUser& user) {
    if (by_socket()) return scm::listen(usable(), address, user);
    return verbs::listen(usable(), address, user);
}

Held<Channel> VerbsTransport::connect(const os::Address& address, ChannelUser& user,
                                      Bytes private_data) {
    if (by_socket())
        return scm::Connection::connect(usable(), user, nullptr, address, private_data);
    return Connection::connect(usable(), user, nullptr, address, private_data);
}

void VerbsTransport::cm_event(CmEvent& event) noexcept {
    if (event.type == RDMA_CM_EVENT_DEVICE_REMOVAL) lose_device();
}

void VerbsTransport::drain_events() noexcept {
    ibv_async_event event{};
    while (ibv_get_async_event(nic_.device.context(), &event) == 0) {
        const ibv_event_type type = event.event_type;
        void* handler = stops_a_pair(type) ? event.element.qp->qp_context : nullptr;
        ibv_ack_async_event(&event);
        take_event(type, static_cast<CompletionHandler*>(handler));
    }
    if (errno == EAGAIN) return;
    events_.stop();
    lose_device();
}

void VerbsTransport::take_event(ibv_event_type type, CompletionHandler* handler) noexcept {
    const char* device = nic_.device.context()->device->name;
    const char* what = ibv_event_type_str(type);
    switch (type) {
    case IBV_EVENT_DEVICE_FATAL: return lose_device();
    // The queue pairs that these affect get events of their own.
    case IBV_EVENT_CQ_ERR:
    case IBV_EVENT_SRQ_ERR: return log::error("{}: {}", device, what);
    case IBV_EVENT_PORT_ERR: return log::warn("{}: {}", device, what);
    default: log::info("{}: {}", device, what);
    }
    if (handler) handler->faulted(type);
}

void VerbsTransport::watch_device_file() try {
    const ibv_context& context = *nic_.device.context();
    device_file_.emplace(fmt::format("/dev/infiniband/{}", context.device->dev_name),
                         context.cmd_fd);
    file_watch_.start(device_file_->descriptor(), os::readable);
} catch (const Error& error) {
    log::info("the device's removal may go unnoticed: {}", error.what());
}

void VerbsTransport::lose_device() noexcept {
    if (std::exchange(lost_, true)) return;
    log::error("{} has failed or has been removed", nic_.device.context()->device->name);
    for (Connection& connection : nic_.connections) connection.device_lost();
    for (scm::Connection& connection : nic_.socket_connections) connection.device_lost();
    report_catastrophe_();
}

} // namespace dapple::verbs
