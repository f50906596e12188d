// Applying what operators tune.
#pragma once

#include "providers/verbs/device.hpp"

namespace dapple::verbs {

class Tuner {
public:
    /// Warns if the port is not in the partition that the settings name.
    Tuner(const Settings& settings, const Device& device);

    /// Overrides the attributes for any state. The caller's mask selects those that belong to it.
    void apply(ibv_qp_attr& attributes) const noexcept;
    /// For a listener's id, and a connection's before its route is resolved.
    void apply(rdma_cm_id& id) const;

private:
    const Settings& settings_;
    std::optional<std::uint16_t> partition_index_;
};

} // namespace dapple::verbs
