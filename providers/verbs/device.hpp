#pragma once

#include "providers/verbs/rdma_core.hpp"
#include "udapl/settings.hpp"
#include "udapl/transport/transport.hpp"

namespace dapple::verbs {

/// Where a device falls short of what the verbs promise, or is unlike InfiniBand.
struct Traits {
    bool iwarp;
    /// Linux's siw. A Send or Write completes once TCP has taken it, even ahead of an earlier
    /// Read. A Read cannot be fenced. Data that comes right behind an MPA Reply is mishandled.
    /// A solicited message wakes nobody who waits for such alone.
    bool soft_iwarp;
    /// A Read takes one segment, so a scattered one is split.
    bool single_segment_reads;
    /// Linux's rxe. It checks a window's accesses against the bounds of the region under it, and an
    /// SRQ's buffers against the queue pair's zone. It flags an invalidation with the kernel's bit.
    bool soft_roce;
    /// A connection can have a second queue pair; see `Farewell`.
    bool farewells;
    /// It has type 1 memory windows.
    bool zone_windows;
};

/// An open port of an RDMA device. The context is not librdmacm's, which the whole process shares,
/// so its asynchronous events are ours alone and a forked child can close it.
class Device {
public:
    /// Work requests that a send queue holds besides the consumer's.
    static constexpr int spare_requests = 16;

    /// Opens the device at the first of `places` that has a usable one, or else says why in
    /// `reason`.
    static std::optional<Device> open(const std::vector<Place>& places, std::string& reason);

    ibv_context* context() const { return context_.get(); }
    const IaAddress& ia_address() const { return ia_address_; }
    const Traits& traits() const { return traits_; }
    const Capabilities& capabilities() const { return capabilities_; }
    const ibv_device_attr& limits() const { return limits_; }
    /// The most work requests that one of the consumer's requests becomes.
    int requests_per_operation() const;

    std::vector<NamedValue> attributes() const;
    void describe(DAT_IA_ATTR& attributes) const;

private:
    static std::optional<Device> open(std::span<ibv_device*> devices, const Place& place,
                                      std::string& reason);
    Device(ibv_device& device, std::uint8_t port, const os::Address& address);
    void find_capabilities();

    Owned<ibv_context> context_;
    std::uint8_t port_;
    IaAddress ia_address_;
    ibv_device_attr limits_{};
    ibv_port_attr link_{};
    ibv_gid gid_{}; // the port's first, which OFA reports
    Traits traits_{};
    Capabilities capabilities_{};
};

} // namespace dapple::verbs
