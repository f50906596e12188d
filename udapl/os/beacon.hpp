// A name that tells the processes of this network namespace that something is there. It vanishes
// with its process, and looking for it disturbs nobody. Anyone may raise any name, so it is a hint.
#pragma once

#include "udapl/os/descriptor.hpp"

#include <string_view>

namespace dapple::os {

/// The name lasts as long as the descriptor, which is empty if it could not be raised.
Descriptor raise_beacon(std::string_view name) noexcept;
bool sees_beacon(std::string_view name) noexcept;

} // namespace dapple::os
