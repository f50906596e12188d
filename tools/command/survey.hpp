// What happens when the adapters of dat.conf are opened.
#pragma once

#include <string>

#include "tools/command/json.hpp"

namespace dapple {

/// The file in use, its problems, and each entry (or those called `name`) as opening it finds it.
/// This is the document that `dapple info --json` prints. No adapter is opened in this process.
/// Under `dapple run` the entries are those that a program is shown. An unknown name is thrown.
Json survey(const std::string& name = {});

/// The name of the first DAT 2.0 adapter that opens.
std::string first_usable_adapter();

bool under_dapple_run();

/// Where an adapter of a survey is told to be, and where its entry comes from.
std::string place_of(const Json& adapter);
std::string origin_of(const Json& adapter);

/// Dapple's warnings and errors among what a process wrote.
std::vector<std::string> complaints_in(const std::string& output);

} // namespace dapple
