#include "providers/verbs/transport.hpp"

#include "providers/verbs/listener.hpp"
#include "providers/verbs/scm/listener.hpp"

#include <algorithm>

namespace dapple::verbs {
namespace {

/// While no port has the adapter's address.
constexpr Duration address_check_interval = 1s;

} // namespace

VerbsTransport::VerbsTransport(const TransportHost& host, Device device)
    : nic_(host, std::move(device)),
      report_catastrophe_(host.report_catastrophe),
      events_(host.strand, [this](os::Readiness) { drain_events(); }),
      file_watch_(host.strand, [this](os::Readiness) {
          if (device_file_->unlinked()) lose_device();
      }) {
    nic_.drain_events = [this] { drain_events(); };
    nic_.check_address = [this] { address_check_.start({}); };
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

std::vector<NamedValue> VerbsTransport::attributes() const {
    std::vector<NamedValue> result = nic_.device.attributes();
    result.push_back({"DAPPLE_OFA_VARIABLES",
                      Settings::ofa_variables(nic_.device.traits().iwarp, nic_.device.cm())});
    return result;
}

bool VerbsTransport::draining() const {
    return nic_.notices_under_way > 0 ||
           std::ranges::any_of(nic_.connections, &Connection::closing_stream);
}

void VerbsTransport::cm_event(CmEvent& event) noexcept {
    if (event.type == RDMA_CM_EVENT_DEVICE_REMOVAL) lose_device();
    if (event.type == RDMA_CM_EVENT_ADDR_CHANGE) check_address();
}

void VerbsTransport::drain_events() noexcept {
    ibv_async_event event{};
    while (ibv_get_async_event(nic_.device.context(), &event) == 0) {
        ibv_ack_async_event(&event); // its object lasts, since all locks are held
        take_event(event);
    }
    if (errno == EAGAIN) return;
    events_.stop();
    lose_device();
}

void VerbsTransport::take_event(const ibv_async_event& event) noexcept {
    const char* device = nic_.device.context()->device->name;
    const char* what = ibv_event_type_str(event.event_type);
    const bool own_port = event.element.port_num == nic_.device.port();
    switch (event.event_type) {
    case IBV_EVENT_DEVICE_FATAL: return lose_device();
    // The queue pairs that these affect get events of their own.
    case IBV_EVENT_CQ_ERR:
    case IBV_EVENT_SRQ_ERR: return log::error("{}: {}", device, what);
    case IBV_EVENT_QP_FATAL:
    case IBV_EVENT_QP_REQ_ERR:
    case IBV_EVENT_QP_ACCESS_ERR:
        if (void* handler = event.element.qp->qp_context)
            static_cast<CompletionHandler*>(handler)->faulted(event.event_type);
        break;
    case IBV_EVENT_QP_LAST_WQE_REACHED:
        nic_.hears_last_wqe = true;
        nic_.taking_from_srq.remove_if(
            [&](const QueuePair& pair) { return &pair.get() == event.element.qp; });
        return;
    case IBV_EVENT_PORT_ERR:
        if (!own_port) break;
        if (!outage_.running()) outage_.start(nic_.settings.peer_timeout);
        return log::warn("port {} of {} is down", nic_.device.port(), device);
    case IBV_EVENT_PORT_ACTIVE:
        if (own_port) outage_.stop();
        break;
    case IBV_EVENT_GID_CHANGE:
        if (own_port) address_check_.start({});
        break;
    default: break;
    }
    log::info("{}: {}", device, what);
}

/// A bond's fail-over or an operator can take the address to another device, where this adapter's
/// zones and contexts mean nothing.
void VerbsTransport::check_address() noexcept try {
    if (lost_ || !removal_id_) return;
    const Device::Whereabouts found = nic_.device.find_address();
    if (found == Device::Whereabouts::nowhere) address_check_.start(address_check_interval);
    if (found == Device::Whereabouts::elsewhere)
        lose_device("has lost the adapter's address to another port; open the adapter again");
} catch (const std::bad_alloc&) {
    address_check_.start(address_check_interval);
}

void VerbsTransport::break_connections(const char* why) noexcept {
    for (Connection& connection : nic_.connections) connection.device_lost(why);
    for (scm::Connection& connection : nic_.socket_connections) connection.device_lost(why);
}

void VerbsTransport::watch_device_file() try {
    const ibv_context& context = *nic_.device.context();
    device_file_.emplace(fmt::format("/dev/infiniband/{}", context.device->dev_name),
                         context.cmd_fd);
    file_watch_.start(device_file_->descriptor(), os::readable);
} catch (const Error& error) {
    log::info("the device's removal may go unnoticed: {}", error.what());
}

void VerbsTransport::lose_device(const char* how) noexcept {
    if (std::exchange(lost_, true)) return;
    log::error("{} {}", nic_.device.context()->device->name, how);
    break_connections("it has failed, has been removed or has lost the address");
    report_catastrophe_();
}

} // namespace dapple::verbs
