// The variables that put a program on Dapple. `dapple run` sets them and `dapple env` prints them.
//
// They say nothing about this host's devices or its dat.conf: the registry looks at those when the
// program starts, so the same values serve every host that sees the same installation.
#pragma once

#include <string>
#include <vector>

#include "tools/command/commands.hpp"

namespace dapple {

struct Variable {
    std::string name;
    std::string value;
    bool prepended = false; ///< The value goes at the front of a list of paths.
};

std::vector<Variable> variables_for(const JobOptions& options);

void set(const Variable& variable);

/// Dapple's own library, if `path` leads to another vendor's registry; otherwise empty.
std::string replacement_for(const std::string& path);

} // namespace dapple
