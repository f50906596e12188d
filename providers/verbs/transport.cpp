#include "providers/verbs/transport.hpp"

#include "providers/verbs/listener.hpp"

#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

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
      lookout_(nic_.manager.create_id(*this, RDMA_PS_UDP)),
      file_watch_(host.strand, [this](os::Readiness) { check_device_file(); }) {
    nic_.drain_events = [this] { drain_events(); };
    events_.start(nic_.device.context()->async_fd, os::readable);
    os::Address address = nic_.device.ia_address().published;
    os::check(rdma_bind_addr(lookout_.get(), address.get()), "rdma_bind_addr");
    if (nic_.device.traits().soft_iwarp || nic_.device.traits().soft_roce) watch_device_file();
}

VerbsTransport::~VerbsTransport() {
    while (!nic_.connections.empty()) {
        Tenant& connection = nic_.connections.front();
        connection.finish();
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
    return verbs::listen(usable(), address, user);
}

Held<Channel> VerbsTransport::connect(const os::Address& address, ChannelUser& user,
                                      Bytes private_data) {
    return Connection::connect(usable(), user, nullptr, address, private_data);
}

void VerbsTransport::manager_reported(ManagerEvent& event) noexcept {
    if (event.type == RDMA_CM_EVENT_DEVICE_REMOVAL) lose_device();
}

void VerbsTransport::drain_events() noexcept {
    ibv_async_event event{};
    while (ibv_get_async_event(nic_.device.context(), &event) == 0) {
        const ibv_event_type type = event.event_type;
        void* completer = stops_a_pair(type) ? event.element.qp->qp_context : nullptr;
        ibv_ack_async_event(&event);
        take_event(type, static_cast<Completer*>(completer));
    }
    if (errno == EAGAIN) return;
    events_.stop();
    lose_device();
}

void VerbsTransport::take_event(ibv_event_type type, Completer* completer) noexcept {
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
    if (completer) completer->faulted(type);
}

/// The kernel cannot take a software device away from a process. It unlinks the device's file and
/// waits, and may tell rdma_cm only afterwards.
void VerbsTransport::watch_device_file() {
    const int changes = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (changes < 0) return log::info("inotify_init1: {}", os::describe(errno));
    file_changes_ = os::Descriptor(changes, "inotify_init1");
    const auto file = fmt::format("/dev/infiniband/{}", nic_.device.context()->device->dev_name);
    inotify_add_watch(changes, file.c_str(), IN_ATTRIB);
    file_watch_.start(changes, os::readable);
}

void VerbsTransport::check_device_file() noexcept {
    inotify_event change{}; // one about the file itself carries no name
    struct stat file {};
    if (read(file_changes_.get(), &change, sizeof change) > 0 &&
        fstat(nic_.device.context()->cmd_fd, &file) == 0 && file.st_nlink == 0) {
        lose_device();
    }
}

void VerbsTransport::lose_device() noexcept {
    if (std::exchange(lost_, true)) return;
    log::error("{} has failed or has been removed", nic_.device.context()->device->name);
    for (Tenant& connection : nic_.connections) connection.device_lost();
    report_catastrophe_();
}

} // namespace dapple::verbs
