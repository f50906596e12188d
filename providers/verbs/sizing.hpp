// How large an endpoint's queue pair is.
#pragma once

#include "providers/verbs/nic.hpp"

namespace dapple::verbs {

struct PairSize {
    ibv_qp_cap on_device;
    // The most work requests that may be outstanding. An `Overflow` makes up the difference.
    std::uint32_t requests;
    std::uint32_t receives;
};

PairSize size_for(const Nic& nic, ChannelUser& user);

} // namespace dapple::verbs
