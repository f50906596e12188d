// The commands of the dapple tool. Each returns the exit status, or throws if it cannot go on.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tools/perf/trial.hpp"

namespace dapple {

enum class Format : std::uint8_t { text, csv, json };

/// Describes `adapter`, or every adapter if it is empty.
int info(const std::string& adapter, Format format);

/// `program` may be empty.
int doctor(const std::string& program, Format format);

struct RunOptions {
    std::vector<std::string> adapters;
    bool trace = false;
    std::vector<std::string> command;
};
/// Returns only if the program cannot be started.
int run(RunOptions options);

struct PerfOptions {
    std::string adapter; ///< Empty for the first that opens.
    bool server = false;
    std::string client_of;
    std::uint16_t port = 0;
    std::vector<Trial> trials;
    std::optional<double> seconds; ///< If set, it decides each trial's count.
    std::string expected_path;
    Format format = Format::text;
};
int perf(const PerfOptions& options);

} // namespace dapple
