// What the kernel knows about a range of the program's memory.
#pragma once

#include "udapl/os/bytes.hpp"

namespace dapple::os {

enum class Permission : bool { read, write };

/// Whether all of `memory` is mapped, and with MAP_SHARED.
bool is_shared(Bytes memory);

/// Whether all of `memory`, which is not empty, allows `access`. It looks at one page of each
/// mapping, since looking at every page would commit them all.
bool is_accessible(Bytes memory, Permission access);

/// Faults in every page of `memory`, and changes no byte. Returns false where the access itself
/// would raise a signal.
bool populate(Bytes memory, Permission access) noexcept;

/// Whether the host has a pool of huge pages, from which a program may map some.
bool has_huge_pages();

/// Gives the heap's free pages back to the system. It takes milliseconds.
void trim_heap() noexcept;

} // namespace dapple::os
