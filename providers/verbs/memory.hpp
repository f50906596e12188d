#pragma once

#include "providers/verbs/device.hpp"

namespace dapple::verbs {

class MemoryRegion;
class DataPath;
struct MemoryWindow;

class ProtectionDomain final : public Zone {
public:
    explicit ProtectionDomain(const Device& device);

    /// Shared, because a queue pair that is still connecting may outlast the zone.
    static const std::shared_ptr<ibv_pd>& of(Zone& zone) {
        return static_cast<ProtectionDomain&>(zone).domain_;
    }

private:
    std::shared_ptr<ibv_pd> domain_;
};

/// What one bind of an RMR opens: a memory window, or a registration of its own where the device
/// has no windows. Each bind makes a new one, so that revoking it needs no connection.
class Grant : public Listed<MemoryRegion>, public Listed<DataPath>, Pinned {
public:
    /// A connection in software has no queue pair to bind a window with.
    enum class Binder { queue_pair, nobody };

    Grant(const MemoryWindow& rmr, const Binding& binding, Binder binder);

    DAT_RMR_CONTEXT key() const { return key_; }
    /// Whether it is tied to the queue pair that binds it.
    bool needs_pair() const { return window_ && window_->type == IBV_MW_TYPE_2; }
    bool needs_bind() const { return window_ != nullptr; }
    /// Posts the bind, as the given work request. Returns an error number.
    int post_bind(ibv_qp& pair, ibv_send_wr& request) noexcept;
    void revoke() noexcept;

private:
    Owned<ibv_mr> exact_region_;
    Owned<ibv_mw> window_;
    ibv_mw_bind_info range_{};
    DAT_RMR_CONTEXT key_;
};

class MemoryRegion final : public RegisteredMemory {
public:
    MemoryRegion(const Device& device, Zone& zone, MutableBytes memory, DAT_MEM_PRIV_FLAGS rights);
    ~MemoryRegion() override;

private:
    friend Grant;

    Owned<ibv_mr> region_;
    unsigned access_;
    List<Grant, MemoryRegion> grants_; // a device keeps a region that has a window on it
};

struct MemoryWindow final : Window {
    MemoryWindow(const Device& its_device, DAT_RMR_SCOPE its_scope)
        : device(its_device), scope(its_scope) {}

    DAT_RMR_CONTEXT bind(const Binding& binding) override;

    const Device& device;
    DAT_RMR_SCOPE scope;
    /// The queue pair has a share until the bind completes.
    std::shared_ptr<Grant> grant;
};

} // namespace dapple::verbs
