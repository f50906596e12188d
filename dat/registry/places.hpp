// Under `dapple run`: which of the places that a site's entries name are on this host.
//
// A site keeps one file for all its hosts, and most of its entries name absent devices. Only a
// provider can tell, so each place is opened once, quietly and with no fallback.
#pragma once

#include <vector>

#include "dat/registry/conf.hpp"

namespace dapple::registry {

/// What a program is shown of `entries`: one for each network that is worth using. Those are the
/// RDMA devices if there are any, else the interfaces that are present, else the default entry.
std::vector<const Entry*> one_per_network(const std::vector<const Entry*>& entries);

/// The first of a name's entries whose place is present. Failing that it is the first, moved to
/// the best place that is, with a warning.
Entry at_present_place(const std::vector<Entry>& candidates);

} // namespace dapple::registry
