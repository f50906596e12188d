#pragma once

#include "providers/verbs/quirks.hpp"
#include "providers/verbs/rdma_core.hpp"
#include "udapl/settings.hpp"
#include "udapl/transport/transport.hpp"

namespace dapple::verbs {

struct Traits {
    bool iwarp;
    bool single_segment_reads; ///< so a scattered Read is split
    bool zone_windows;         ///< it has type 1 memory windows
    int max_close_notifiers;   ///< queue pairs that are set aside for them
    Quirks quirks;
};

/// An open port of an RDMA device. The context is not librdmacm's, which the whole process shares,
/// so its asynchronous events are ours alone and a forked child can close it.
class Device {
public:
    /// Work requests that a send queue holds besides the consumer's.
    static constexpr int spare_requests = 16;

    /// Opens the device at the first of the places that has a usable one, or else says why in
    /// `reason`.
    static std::optional<Device> open(const Settings& settings, std::string& reason);

    ibv_context* context() const { return context_.get(); }
    const IaAddress& ia_address() const { return ia_address_; }
    /// The one in use, so never `automatic`. With `socket` the address need not be the fabric's.
    Cm cm() const { return cm_; }
    std::uint8_t port() const { return port_; }
    const ibv_port_attr& link() const { return link_; }
    const ibv_gid& gid() const { return gid_; }
    const Traits& traits() const { return traits_; }
    const Capabilities& capabilities() const { return capabilities_; }
    const ibv_device_attr& limits() const { return limits_; }
    /// The most work requests that one of the consumer's requests becomes.
    int requests_per_operation() const;

    /// Whether rdma_cm has bound `id` to this port.
    bool carries(const rdma_cm_id& id) const;
    enum class Whereabouts { here, elsewhere, nowhere };
    /// Which port rdma_cm would use for the adapter's address by now.
    Whereabouts find_address() const;

    std::vector<NamedValue> attributes() const;
    void describe(DAT_IA_ATTR& attributes) const;

private:
    static std::optional<Device> open(std::span<ibv_device*> devices, const Place& place, Cm cm,
                                      std::string& reason);
    Device(ibv_device& device, std::uint8_t port, const IaAddress& ia_address, Cm cm);
    void find_capabilities();

    Owned<ibv_context> context_;
    std::uint8_t port_;
    IaAddress ia_address_;
    Cm cm_;
    ibv_device_attr limits_{};
    ibv_port_attr link_{};
    ibv_gid gid_{}; // the port's first, which OFA reports
    Traits traits_{};
    Capabilities capabilities_{};
};

} // namespace dapple::verbs
