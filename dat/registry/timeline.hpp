// DAPPLE_TIMELINE: each operation, from its post until the program has dequeued its completion.
#pragma once

#include "dat/registry/trace.hpp"

namespace dapple::registry {

/// The variable's value, or null.
const char* timeline_path();

/// Takes note of a post or a completion, and passes over other calls.
void add_to_timeline(const Call& call);

} // namespace dapple::registry
