// The process's limit on open descriptors, of which each software connection takes one.
#pragma once

#include "udapl/os/descriptor.hpp"

#include <cstddef>

namespace dapple::os {

/// Under `dapple run`, and once low numbers grow scarce, swaps `descriptor` for a duplicate that
/// is numbered from FD_SETSIZE up to the hard limit. The soft limit is raised for that one call:
/// left high, it would let the program's own descriptors, or its select(getdtablesize(), ...),
/// overrun an fd_set.
Descriptor past_soft_limit(Descriptor descriptor);

/// How many more sockets the process may open.
std::size_t spare_descriptors() noexcept;

/// If `error` means that descriptors have run out, warns of the limit, at most once a minute.
void explain_descriptor_shortage(const char* call, int error) noexcept;

} // namespace dapple::os
