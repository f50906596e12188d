// What `dapple doctor` finds, and the examinations that add to it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tools/command/commands.hpp"
#include "tools/command/json.hpp"
#include "tools/perf/adapter.hpp"

namespace dapple {

enum class Level : std::uint8_t { ok, note, warning, error };

struct Finding {
    Level level;
    std::string_view check;
    std::string message;
    std::string remedy;               ///< Empty only at Level::ok.
    std::vector<std::string> paths{}; ///< Of a connection: which were tried, and why.
};
using Findings = std::vector<Finding>;

/// Looks at each adapter of a survey. Returns whether one opens on hardware.
bool examine_adapters(const Json& adapters, Findings& findings);

void examine_network(const Json& adapters, Findings& findings);
/// Names each DAPL_ variable that is set and that none of the adapters follows.
void examine_variables(const Json& adapters, Findings& findings);

void examine_limits(bool hardware, Findings& findings);
/// The limits that can keep an adapter from opening, as `ulimit` would show them.
std::string limits_in_force();

void examine_program(const std::string& name, Findings& findings);

/// Meets the doctor on another host, and moves checked data each way.
void examine_peer(const DoctorOptions& options, Findings& findings);

/// Moves checked data to and from a server by each operation, and returns the path it took.
std::string transfer(const Adapter& adapter, const Service& server);

} // namespace dapple
