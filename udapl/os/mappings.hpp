// What the kernel knows about a range of the program's memory.
#pragma once

#include "udapl/os/bytes.hpp"

namespace dapple::os {

/// Whether all of `memory` is mapped, and with MAP_SHARED.
bool is_shared(Bytes memory);

/// Whether all of `memory` is mapped, and both its ends allow the access. Looking at every page
/// would commit them all.
bool is_accessible(Bytes memory, bool writing);

} // namespace dapple::os
