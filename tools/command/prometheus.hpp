#pragma once

#include "tools/command/look.hpp"

namespace dapple {

/// Prints Prometheus's text format, version 0.0.4.
void print_metrics(const std::vector<Sighting>& sightings);

} // namespace dapple
