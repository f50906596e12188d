#include "providers/verbs/probe.hpp"

#include "udapl/os/network.hpp"

namespace dapple::verbs {
namespace {

/// Long enough for a burst of connects to share an answer.
constexpr Duration answer_lifetime = 1s;
/// For this long a host that was silent is taken to be so still, while it is probed again.
constexpr Duration silence_lifetime = 10s;
/// Linux takes seconds to repeat a probe that is lost.
constexpr std::size_t probe_tries = 3;
/// Linux overlooks a neighbour's answer that comes very quickly, until the time-out makes it look
/// again. So the first time-out is short.
constexpr int first_resolve_timeout_ms = 20;

const os::Address& own_address(const Nic& nic) {
    return nic.device.ia_address().published;
}

/// Whether the host's routes lead there through the device.
bool is_routed(const Nic& nic, const os::Address& peer) {
    const std::optional<os::Address> source = os::source_towards(peer);
    return source && source->same_host(own_address(nic));
}

} // namespace

void Prober::ask(const os::Address& peer, Inquiry& inquiry) {
    const os::Address& own = own_address(nic_);
    if (nic_.device.cm() == Cm::socket) {
        // Only rdma_cm can probe. Whoever asked for cm=socket expects its peers to speak that.
        inquiry.reach = nic_.settings.cm == Cm::socket ? Reach::yes : Reach::doubtful;
    } else if (peer.is_loopback() || peer.same_host(own) || (is_tcp() && is_routed(nic_, peer))) {
        inquiry.reach = Reach::yes;
    } else if (peer.family() != own.family()) {
        inquiry.reach = Reach::no;
    } else {
        const std::vector<std::uint8_t> host(peer.host().begin(), peer.host().end());
        probes_.try_emplace(host, nic_, peer).first->second.ask(inquiry);
    }
}

void Probe::ask(Inquiry& inquiry) {
    const Duration age = Clock::now() - updated_;
    const bool awaited = reach_ == Reach::awaited || reach_ == Reach::overdue;
    if (reach_ == Reach::unasked || (!awaited && age > answer_lifetime)) start(age);
    inquiry.reach = reach_;
    if (!ids_.empty()) inquiries_.push_back(inquiry);
}

void Probe::start(Duration age) {
    repetition_.stop();
    ids_.clear();
    ids_.reserve(probe_tries);
    launch();
    if (ids_.empty()) return; // it is settled already
    updated_ = Clock::now();
    if (reach_ != Reach::no) {
        reach_ = Reach::awaited;
        head_start_.start(head_start);
    } else if (age > silence_lifetime) {
        reach_ = Reach::overdue;
    }
}

void Probe::launch() {
    hurried_ = true;
    resolve(*ids_.emplace_back(nic_.cm.create_id(*this, RDMA_PS_UDP)));
}

void Probe::resolve(rdma_cm_id& id) noexcept {
    os::Address local = own_address(nic_);
    const int timeout = hurried_ ? first_resolve_timeout_ms : resolve_timeout_ms;
    if (rdma_resolve_addr(&id, local.get(), peer_.get(), timeout) != 0) fail_to_resolve();
}

void Probe::cm_event(CmEvent& event) noexcept {
    switch (event.type) {
    case RDMA_CM_EVENT_ADDR_RESOLVED:
        // iWARP reaches whatever TCP does.
        if (nic_.device.traits().iwarp) return settle(Reach::yes);
        if (rdma_resolve_route(event.id, resolve_timeout_ms) != 0) fail_to_resolve();
        return;
    case RDMA_CM_EVENT_ROUTE_RESOLVED: return send(*event.id);
    case RDMA_CM_EVENT_ADDR_ERROR:
        return std::exchange(hurried_, false) ? resolve(*event.id) : fail_to_resolve();
    case RDMA_CM_EVENT_ROUTE_ERROR: return fail_to_resolve();
    // The status is the other kernel's answer, or else a negative error of ours.
    case RDMA_CM_EVENT_UNREACHABLE: return settle(event.status > 0 ? Reach::yes : Reach::no);
    default: return settle(Reach::doubtful);
    }
}

void Probe::send(rdma_cm_id& id) noexcept {
    rdma_conn_param nothing{};
    if (rdma_connect(&id, &nothing) != 0) return settle(Reach::doubtful);
    // Only a device has a route on InfiniBand, so the answer is worth all of Linux's retries.
    if (nic_.device.link().link_layer == IBV_LINK_LAYER_ETHERNET) repetition_.start(head_start);
}

// A process that was kept waiting may have the answer already, so the timers look first.

void Probe::end_head_start() noexcept {
    nic_.cm.drain();
    if (reach_ == Reach::awaited) announce(Reach::overdue);
}

void Probe::repeat() noexcept try {
    nic_.cm.drain();
    if (ids_.empty()) return;
    ids_.size() < probe_tries ? launch() : announce(Reach::no);
} catch (const std::exception&) {
    announce(Reach::no);
}

/// A request tries harder than a probe, which may be all that a busy subnet manager needs.
void Probe::fail_to_resolve() noexcept try {
    settle(is_routed(nic_, peer_) ? Reach::doubtful : Reach::no);
} catch (const std::exception&) {
    settle(Reach::doubtful);
}

void Probe::announce(Reach reach) noexcept {
    reach_ = reach;
    updated_ = Clock::now();
    head_start_.stop();
    for (Inquiry& inquiry : inquiries_) {
        inquiry.reach = reach;
        inquiry.news.defer();
    }
}

void Probe::settle(Reach reach) noexcept {
    ids_.clear();
    repetition_.stop();
    announce(reach);
    inquiries_.clear();
}

} // namespace dapple::verbs
