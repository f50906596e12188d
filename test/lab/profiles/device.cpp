// What a device says of itself, and its asynchronous events.
#include <fstream>
#include <utility>

#include "test/lab/profiles/layer.hpp"

namespace dapple::test::profiles {
namespace {

struct Context {
    explicit Context(int descriptor) : async_fd(descriptor), events(descriptor) {}

    int async_fd;
    EventQueue<ibv_async_event> events;
};

// The layer's tables are never destroyed, since a provider's threads may outlast `exit`.
auto& contexts = *new std::map<ibv_context*, Context>;

/// The real events are rxe's, which from Linux 6.15 include the one that is made up here.
bool take_event(ibv_context& context, ibv_async_event& event) {
    const RealContext real(context);
    while (REAL(ibv_get_async_event)(&context, &event) == 0) {
        if (event.event_type != IBV_EVENT_QP_LAST_WQE_REACHED) return true;
        REAL(ibv_ack_async_event)(&event);
    }
    const std::optional<ibv_async_event> made_up = contexts.at(&context).events.take_due();
    if (!made_up) return false;
    event = *made_up;
    last_wqe_reported(*event.element.qp);
    return true;
}

} // namespace

ibv_context_ops rxe;

RealContext::RealContext(ibv_context& context)
    : context_(context),
      stand_in_(std::exchange(context.async_fd, contexts.at(&context).async_fd)) {}

RealContext::~RealContext() {
    context_.async_fd = stand_in_;
}

void raise_last_wqe_reached(ibv_qp& pair) {
    contexts.at(pair.context).events.add({{.qp = &pair}, IBV_EVENT_QP_LAST_WQE_REACHED}, 2ms);
}

void drop_events_of(ibv_qp& pair) {
    contexts.at(pair.context).events.drop_if([&](const ibv_async_event& event) {
        return event.element.qp == &pair;
    });
}

extern "C" {

ibv_device** ibv_get_device_list(int* count) {
    int found = 0;
    ibv_device** list = REAL(ibv_get_device_list)(&found);
    if (!list) return nullptr;
    const auto guard = lock();
    int kept = 0;
    for (int i = 0; i < found; ++i) {
        if (!std::string_view(list[i]->name).starts_with("rxe")) continue;
        if (profile().has(iwarp)) {
            list[i]->transport_type = IBV_TRANSPORT_IWARP;
            list[i]->node_type = IBV_NODE_RNIC;
        }
        list[kept++] = list[i];
    }
    list[kept] = nullptr;
    if (count) *count = kept;
    return list;
}

ibv_context* ibv_open_device(ibv_device* device) {
    ibv_context* context = REAL(ibv_open_device)(device);
    if (!context) return nullptr;
    const auto guard = lock();
    rxe = context->ops;
    take_over_queues(context->ops);
    take_over_windows(context->ops);
    context->async_fd =
        contexts.try_emplace(context, context->async_fd).first->second.events.descriptor();
    return context;
}

int ibv_close_device(ibv_context* context) {
    const auto guard = lock();
    context->async_fd = contexts.extract(context).mapped().async_fd;
    return REAL(ibv_close_device)(context);
}

/// A limit is the lower of the driver's and rxe's.
int ibv_query_device(ibv_context* context, ibv_device_attr* limits) {
    if (const int error = REAL(ibv_query_device)(context, limits)) return error;
    const Profile& driver = profile();
    const auto lower = [](int& limit, int to) { limit = std::min(limit, to); };
    limits->vendor_id = driver.vendor;
    limits->vendor_part_id = driver.part;
    lower(limits->max_sge, driver.segments);
    lower(limits->max_sge_rd, driver.read_segments);
    lower(limits->max_srq_sge, driver.shared_segments);
    lower(limits->max_qp_wr, driver.depth);
    lower(limits->max_srq_wr, driver.depth);
    lower(limits->max_qp_rd_atom, driver.reads_in);
    lower(limits->max_qp_init_rd_atom, driver.reads_out);
    if (driver.shared_segments == 0) limits->max_srq = limits->max_srq_wr = 0;
    if (!driver.has(atomics)) limits->atomic_cap = IBV_ATOMIC_NONE;
    if (driver.window_flags == 0) limits->max_mw = 0;
    limits->device_cap_flags &=
        ~(both_types | IBV_DEVICE_MEM_WINDOW_TYPE_2A | IBV_DEVICE_SRQ_RESIZE);
    limits->device_cap_flags |= driver.window_flags;
    return 0;
}

int ibv_get_async_event(ibv_context* context, ibv_async_event* event) {
    auto guard = lock();
    const Bell& bell = contexts.at(context).events;
    guard.unlock();
    while (!take_event(*context, *event)) {
        if (!bell.wait()) return -1;
    }
    return 0;
}

void ibv_ack_async_event(ibv_async_event* event) {
    if (event->event_type != IBV_EVENT_QP_LAST_WQE_REACHED) REAL(ibv_ack_async_event)(event);
}

ibv_fork_status ibv_is_fork_initialized() {
    return profile().has(old_kernel) ? IBV_FORK_DISABLED : REAL(ibv_is_fork_initialized)();
}

int ibv_fork_init() {
    int huge_pages = 0;
    std::ifstream("/proc/sys/vm/nr_hugepages") >> huge_pages;
    forbid(profile().has(old_kernel) && huge_pages > 0 && !std::getenv("RDMAV_HUGEPAGES_SAFE"),
           "ibv_fork_init was called without RDMAV_HUGEPAGES_SAFE, so huge pages cannot register");
    return REAL(ibv_fork_init)();
}

} // extern "C"

} // namespace dapple::test::profiles
