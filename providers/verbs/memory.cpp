#include "providers/verbs/memory.hpp"

#include <dat2/dat_ib_extensions.h>

namespace dapple::verbs {
namespace {

constexpr unsigned remote_changes = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC;
/// mlx5 binds no more.
constexpr std::size_t largest_window = std::size_t{1} << 31;

unsigned remote_access(const Device& device, unsigned rights) {
    unsigned access = 0;
    if (rights & DAT_MEM_PRIV_REMOTE_READ_FLAG) access |= IBV_ACCESS_REMOTE_READ;
    if (rights & DAT_MEM_PRIV_REMOTE_WRITE_FLAG) access |= IBV_ACCESS_REMOTE_WRITE;
    if ((rights & DAT_IB_MEM_PRIV_REMOTE_ATOMIC) && device.capabilities().atomics) {
        access |= IBV_ACCESS_REMOTE_ATOMIC;
    }
    return access;
}

/// The verbs refuse to let a peer change what this side may not.
unsigned with_local_write_if_needed(unsigned access) {
    return access & remote_changes ? access | IBV_ACCESS_LOCAL_WRITE : access;
}

Owned<ibv_mr> pin(ibv_pd* domain, MutableBytes memory, unsigned access) {
    return own(rdma_core::register_memory(domain, memory.data(), memory.size(), access),
               "ibv_reg_mr");
}

} // namespace

ProtectionDomain::ProtectionDomain(const Device& device)
    : domain_(own(ibv_alloc_pd(device.context()), "ibv_alloc_pd")) {}

MemoryRegion::MemoryRegion(const Device& device, Zone& zone, MutableBytes memory,
                           DAT_MEM_PRIV_FLAGS rights)
    : access_(with_local_write_if_needed(remote_access(device, rights))) {
    if (rights & DAT_MEM_PRIV_LOCAL_WRITE_FLAG) access_ |= IBV_ACCESS_LOCAL_WRITE;
    // The right to bind makes the kernel ask for writable pages.
    const bool windows = device.traits().zone_windows || device.capabilities().endpoint_windows;
    if (windows && (access_ & IBV_ACCESS_LOCAL_WRITE)) access_ |= IBV_ACCESS_MW_BIND;

    region_ = pin(ProtectionDomain::of(zone).get(), memory, access_);
    local_key = region_->lkey;
    remote_key = region_->rkey;
}

MemoryRegion::~MemoryRegion() {
    while (!grants_.empty()) pop_front(grants_).revoke();
}

DAT_RMR_CONTEXT MemoryWindow::bind(const Binding& binding) {
    grant = binding.registration ? std::make_shared<Grant>(*this, binding, Grant::Binder::nobody)
                                 : nullptr;
    return grant ? grant->key() : 0;
}

Grant::Grant(const MemoryWindow& rmr, const Binding& binding, Binder binder) {
    const Device& device = rmr.device;
    auto& under = static_cast<MemoryRegion&>(*binding.registration);
    ibv_pd* domain = under.region_->pd;
    const unsigned access = remote_access(device, binding.rights);
    const bool bindable = (under.access_ & IBV_ACCESS_MW_BIND) != 0;
    const bool one_endpoint = rmr.scope == DAT_RMR_SCOPE_EP;
    const bool fits = binding.memory.size() <= largest_window;

    if (binder == Binder::queue_pair &&
        (one_endpoint || (bindable && fits && device.traits().zone_windows))) {
        if (!fits) log::warn("on a device, an RMR of endpoint scope spans at most 2 GiB");
        require(fits, DAT_LENGTH_ERROR);
        if (!bindable || device.traits().quirks.ignores_window_bounds) {
            exact_region_ =
                pin(domain, binding.memory, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND);
        }
        window_ =
            own(ibv_alloc_mw(domain, one_endpoint ? IBV_MW_TYPE_2 : IBV_MW_TYPE_1), "ibv_alloc_mw");
        range_ = {.mr = exact_region_ ? exact_region_.get() : under.region_.get(),
                  .addr = reinterpret_cast<std::uintptr_t>(binding.memory.data()),
                  .length = binding.memory.size(),
                  .mw_access_flags = access};
        key_ = ibv_inc_rkey(window_->rkey); // as ibv_bind_mw will
    } else {
        // For one endpoint in software, the device only reserves the key.
        exact_region_ =
            pin(domain, binding.memory, one_endpoint ? 0 : with_local_write_if_needed(access));
        key_ = exact_region_->rkey;
    }
    under.grants_.push_back(*this);
}

int Grant::post_bind(ibv_qp& pair, ibv_send_wr& request) noexcept {
    if (!needs_pair()) {
        ibv_mw_bind bind{request.wr_id, request.send_flags, range_};
        return ibv_bind_mw(&pair, window_.get(), &bind);
    }
    request.opcode = IBV_WR_BIND_MW;
    request.bind_mw = {window_.get(), key_, range_};
    ibv_send_wr* refused = nullptr;
    return ibv_post_send(&pair, &request, &refused);
}

void Grant::revoke() noexcept {
    window_.reset();
    exact_region_.reset();
}

} // namespace dapple::verbs
