// What a bug report has to say about a host and its adapter.
#pragma once

#include <string>

namespace dapple::test {

// Lines of a name and a value: the device, its firmware and driver, rdma-core and the system. After
// a blank line come the provider's named attributes. The adapter is opened in a child, so a
// provider that crashes or hangs costs only its part.
std::string gather_facts();

} // namespace dapple::test
