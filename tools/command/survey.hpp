// What happens when the adapters of dat.conf are opened.
#pragma once

#include <string>

#include "tools/command/json.hpp"

namespace dapple {

/// The file in use, its problems, and each entry (or those called `name`) as opening it finds it.
/// This is the document that `dapple info --json` prints. No adapter is opened in this process.
Json survey(const std::string& name = {});

/// The name of the first DAT 2.0 adapter that opens.
std::string first_usable_adapter();

} // namespace dapple
