#include "providers/verbs/device.hpp"

#include "providers/verbs/codec/private_data.hpp"
#include "providers/verbs/scm/port.hpp"
#include "providers/verbs/scm/record.hpp"
#include "providers/verbs/trials.hpp"
#include "udapl/os/mappings.hpp"
#include "udapl/os/network.hpp"
#include "udapl/os/process.hpp"

#include <fmt/format.h>
#include <algorithm>

namespace dapple::verbs {
namespace {

/// One queue pair in so many may be a `CloseNotifier`.
constexpr int notifier_share = 8;

struct Port {
    std::string device;
    std::uint8_t number;
};

/// The port that rdma_cm would use for a local address.
std::optional<Port> port_with(os::Address address) {
    rdma_cm_id* created = nullptr;
    // This port space is not the listeners', so the probe takes no qualifier from them.
    if (rdma_create_id(nullptr, &created, nullptr, RDMA_PS_UDP) != 0) return std::nullopt;
    const Owned<rdma_cm_id> id(created);
    if (rdma_bind_addr(id.get(), address.get()) != 0 || !id->verbs) return std::nullopt;
    return Port{id->verbs->device->name, id->port_num};
}

/// Kernels before 5.12 let a fork take registered pages away from the parent. rdma-core's remedy
/// fails to register huge pages, unless it is told to look up the size of every page.
void protect_from_fork() {
    if (rdma_core::fork_is_safe()) return;
    if (os::has_huge_pages() && os::environment("RDMAV_HUGEPAGES_SAFE").empty()) {
        return log::info(
            "this host has huge pages, so a fork is safe only with RDMAV_HUGEPAGES_SAFE=1");
    }
    if (const int error = ibv_fork_init()) log::info("ibv_fork_init: {}", os::describe(error));
}

/// As in fe80:0000:0000:0000, the way that OFA's provider and ibv_devinfo write identifiers.
std::string with_colons(Bytes identifier) {
    std::string text;
    for (std::size_t i = 0; i < identifier.size(); ++i) {
        if (i > 0 && i % 2 == 0) text += ':';
        text += fmt::format("{:02x}", std::to_integer<unsigned>(identifier[i]));
    }
    return text;
}

} // namespace

std::optional<Device> Device::open(const Settings& settings, std::string& reason) {
    int count = 0;
    const std::unique_ptr<ibv_device*, void (*)(ibv_device**)> list(ibv_get_device_list(&count),
                                                                    ibv_free_device_list);
    reason = "this host has no RDMA device";
    if (!list || count == 0) return std::nullopt;
    const std::span devices(list.get(), count);
    if (settings.places.empty()) return open(devices, Place(), settings.cm, reason);

    reason.clear();
    for (const Place& place : settings.places) {
        std::string why_not;
        if (auto device = open(devices, place, settings.cm, why_not)) return device;
        reason += (reason.empty() ? "" : "; ") + why_not;
    }
    return std::nullopt;
}

std::optional<Device> Device::open(std::span<ibv_device*> devices, const Place& place, Cm cm,
                                   std::string& reason) {
    const auto named = [devices](const std::string& name) {
        const auto found = std::ranges::find(devices, name, &ibv_device::name);
        return found == devices.end() ? nullptr : *found;
    };

    const std::string& name = place.name;
    const ibv_device* wanted = named(name);
    std::vector<os::Address> addresses;
    const bool by_device = name.empty() || wanted;
    if (by_device) {
        reason = wanted ? fmt::format("{} has no such port with an IP address", name)
                        : "no RDMA device has an IP address";
        addresses = os::routable_addresses();
    } else {
        reason = fmt::format("no RDMA device serves {}", name);
        for (const IaAddress& ia_address : IaAddress::at(place))
            addresses.push_back(ia_address.published);
    }

    for (const os::Address& address : addresses) {
        const std::optional<Port> port = port_with(address);
        ibv_device* found = port ? named(port->device) : nullptr;
        if (!found) continue;
        const bool other_port = place.port != 0 && place.port != port->number;
        if (wanted && (found != wanted || other_port)) continue;
        // An iWARP device makes its own TCP connections, so only rdma_cm can drive it.
        const bool by_socket = cm == Cm::socket && found->transport_type == IBV_TRANSPORT_IB;
        Device device(
            *found, port->number,
            by_socket && by_device ? scm::host_address(address) : IaAddress{address, address},
            by_socket ? Cm::socket : Cm::rdmacm);
        if (device.link_.state == IBV_PORT_ACTIVE) return device;
        reason = fmt::format("port {} of {} is not active", port->number, port->device);
    }
    if (!by_device || cm == Cm::rdmacm) return std::nullopt;

    for (ibv_device* device : devices) {
        if (wanted && device != wanted) continue;
        if (const auto port = scm::active_port(*device, place.port))
            return Device(*device, *port, scm::host_address(), Cm::socket);
    }
    if (!wanted) {
        reason = "no RDMA device has an active port, with an IP address if it is iWARP";
    } else if (wanted->transport_type == IBV_TRANSPORT_IB) {
        reason = fmt::format("{} has no such port that is active", name);
    }
    return std::nullopt;
}

Device::Device(ibv_device& device, std::uint8_t port, const IaAddress& ia_address, Cm cm)
    : port_(port), ia_address_(ia_address), cm_(cm) {
    protect_from_fork();
    context_ = own(ibv_open_device(&device), "ibv_open_device");
    os::set_close_on_fork(context_->cmd_fd, true);
    event_source(context_->async_fd);
    check_status(ibv_query_device(context(), &limits_), "ibv_query_device");
    check_status(ibv_query_port(context(), port, &link_), "ibv_query_port");
    // A port need not have one, and nothing but an attribute depends on it.
    if (ibv_query_gid(context(), port, 0, &gid_) != 0) gid_ = {};

    const bool iwarp = device.transport_type == IBV_TRANSPORT_IWARP;
    const bool notifiers = !iwarp && cm == Cm::rdmacm && rdma_core::has_external_pairs();
    traits_ = {.iwarp = iwarp,
               .single_segment_reads = limits_.max_sge_rd <= 1,
               .max_close_notifiers = notifiers ? limits_.max_qp / notifier_share : 0,
               .quirks = {static_cast<Quirks::Driver>(limits_.vendor_id)}};
    find_capabilities();
    if (cm == Cm::rdmacm && !rdma_core::has_external_pairs()) {
        log::info("librdmacm is older than version 23, so a peer's death looks like a disconnect");
    }
}

bool Device::carries(const rdma_cm_id& id) const {
    return id.verbs && id.port_num == port_ &&
           std::string_view(id.verbs->device->name) == context_->device->name;
}

Device::Whereabouts Device::find_address() const {
    const std::optional<Port> port = port_with(ia_address_.published);
    if (!port) return Whereabouts::nowhere;
    const bool same = port->number == port_ && port->device == context_->device->name;
    return same ? Whereabouts::here : Whereabouts::elsewhere;
}

int Device::requests_per_operation() const {
    if (!traits_.single_segment_reads) return 1;
    return capabilities_.max_segments + (traits_.quirks.cannot_fence_reads ? 1 : 0);
}

void Device::find_capabilities() {
    constexpr int most_reads = RDMA_MAX_INIT_DEPTH - 1; // rdma_cm's fields are bytes
    constexpr unsigned type_2 = IBV_DEVICE_MEM_WINDOW_TYPE_2A | IBV_DEVICE_MEM_WINDOW_TYPE_2B;
    Trials trials(*context_);
    const bool endpoint_windows =
        (limits_.device_cap_flags & type_2) && trials.has_windows(IBV_MW_TYPE_2);
    traits_.zone_windows =
        (limits_.device_cap_flags & IBV_DEVICE_MEM_WINDOW) && trials.has_windows(IBV_MW_TYPE_1);
    int segments = limits_.max_sge;
    if (!traits_.single_segment_reads) segments = std::min(segments, limits_.max_sge_rd);
    if (limits_.max_srq > 0) segments = std::min(segments, limits_.max_srq_sge);
    segments = static_cast<int>(trials.most_segments(segments));

    capabilities_ = {
        .max_endpoints = limits_.max_qp - traits_.max_close_notifiers,
        .max_zones = limits_.max_pd,
        .max_regions = limits_.max_mr,
        .max_windows = limits_.max_mw > 0 ? limits_.max_mw : limits_.max_mr,
        .max_shared_queues = limits_.max_srq,
        .max_shared_queue_depth = std::min(limits_.max_srq_wr, limits_.max_cqe),
        .max_segments = segments,
        .max_reads_in = std::min(limits_.max_qp_rd_atom, most_reads),
        .max_reads_out = std::min(limits_.max_qp_init_rd_atom, most_reads),
        .max_private_data =
            cm_ == Cm::socket ? int{scm::max_private_data} : max_private_data(traits_.iwarp),
        .max_message_size = std::min(link_.max_msg_sz, 1U << 31),
        .max_region_size = limits_.max_mr_size,
        .mtu = 128U << link_.active_mtu,
        .zone_windows = true,
        .endpoint_windows = endpoint_windows,
        .send_with_invalidate = endpoint_windows,
        .zero_based = false, // a device can do it only for regions that start on a page
        .immediate_data = !traits_.iwarp,
        .atomics = limits_.atomic_cap != IBV_ATOMIC_NONE,
        .read_needs_remote_write = traits_.iwarp && !traits_.quirks.read_sink_is_local,
        .shared_queue_needs_same_zone = traits_.quirks.srq_uses_pd_of_pair,
        .natural_extension = traits_.iwarp ? DAT_EXTENSION_IW : DAT_EXTENSION_IB,
        .atomic_result_aligned = traits_.quirks.aligns_atomic_results};
    if (!traits_.iwarp && cm_ == Cm::rdmacm) {
        capabilities_.accept_data_room = accept_data_room;
        capabilities_.reject_data_room = reject_data_room;
    }
    // Both queues of an endpoint must fit into one completion queue.
    capabilities_.max_queue_depth =
        std::min(limits_.max_qp_wr - spare_requests, limits_.max_cqe / 2 - 2 * spare_requests);
}

std::vector<NamedValue> Device::attributes() const {
    const char* link = link_.link_layer == IBV_LINK_LAYER_ETHERNET ? "RoCE" : "InfiniBand";
    return {{"DAPPLE_TRANSPORT", "verbs"},
            {"DAPPLE_LINK", traits_.iwarp ? "iWARP" : link},
            {"DAPPLE_CM", cm_ == Cm::socket ? "socket" : "rdmacm"},
            {"DAT_IB_DEVICE_NAME", context_->device->name},
            {"DAT_IB_PORT_NUMBER", std::to_string(port_)},
            {"DAT_IB_PORT_STATUS", "ACTIVE"},       // `open` takes no other
            {"DAT_IB_CONNECTIVITY_MODE", "DIRECT"}, // and not through a proxy
            {"DAT_IB_NODE_GUID", with_colons(bytes_of(limits_.node_guid))},
            {"DAT_IB_GID", with_colons(bytes_of(gid_.raw))}};
}

void Device::describe(DAT_IA_ATTR& attributes) const {
    *fmt::format_to_n(attributes.vendor_name, sizeof attributes.vendor_name - 1,
                      "vendor {:#08x}, part {}", limits_.vendor_id, limits_.vendor_part_id)
         .out = '\0';
    attributes.hardware_version_major = limits_.hw_ver;
    // The version is free text. Most drivers start it with two numbers.
    char* rest = nullptr;
    attributes.firmware_version_major = std::strtoul(limits_.fw_ver, &rest, 10);
    attributes.firmware_version_minor = *rest == '.' ? std::strtoul(rest + 1, nullptr, 10) : 0;
}

} // namespace dapple::verbs
