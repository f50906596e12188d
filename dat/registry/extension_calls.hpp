// The extensions' functions are inline, and all reach the registry as dat_extension_op. This finds
// out which one the program called, for the trace.
#pragma once

#include <array>
#include <cstdarg>

#include "dat/registry/trace.hpp"

namespace dapple::registry {

/// It has no destructor, so a cancelled thread can unwind past it.
struct ExtensionCall {
    /// Make it before the call, which may free `handle`. It leaves `args` as it is.
    ExtensionCall(DAT_HANDLE handle, DAT_EXTENDED_OP op, va_list args);

    std::span<const Argument> arguments() const { return std::span(values).first(count); }

    Signature signature{"dat_extension_op", "handle, op"};
    std::array<Argument, 8> values;
    std::size_t count = 0;
};

} // namespace dapple::registry
