// Counts instructions exactly, by stepping through them. Emulation does not change the result.
#pragma once

#include <functional>

namespace dapple::bench {

/// Runs `workload` in a traced child, and returns its exit status.
int trace(const std::function<void()>& workload);

/// In the workload: calls `step` with every other thread stopped, so that the caller does all of
/// the work. The tracer prints a line `NAME FILE OFFSET` for each instruction that counts.
///
/// Those of the registry and the provider count. So do those of the C and C++ libraries when these
/// two call them. Those of the program and of rdma-core do not.
void measure(const char* name, const std::function<void()>& step);

} // namespace dapple::bench
