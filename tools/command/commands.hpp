// The commands of the dapple tool. Each returns the exit status, or throws if it cannot go on.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tools/perf/trial.hpp"

namespace dapple {

enum class Format : std::uint8_t { text, csv, json, prometheus };

/// Describes `adapter`, or every adapter if it is empty.
int info(const std::string& adapter, Format format);

struct DoctorOptions {
    std::string adapter;   ///< Empty for all; with another host, for the first that opens.
    std::string interface; ///< In place of field 7.
    std::string program;   ///< May be empty.
    std::string peer;      ///< The host to call, if any.
    bool listen = false;   ///< Whether to wait for such a call.
    std::uint16_t port = 0;
    Format format = Format::text;
};
int doctor(const DoctorOptions& options);

/// What `run` and `env` share.
struct JobOptions {
    std::vector<std::string> adapters;
    std::string interface;
    std::string key_file;
    bool trace = false;
    std::string log_file; ///< What the names of the processes' files start with.
    std::string timeline;
};
/// Returns only if the program cannot be started.
int run(const JobOptions& options, std::vector<std::string> command);

enum class Shell : std::uint8_t { sh, csh, module };
inline constexpr std::array shell_names{"sh", "csh", "module"};
int env(const JobOptions& options, Shell shell);

/// Writes a new key to a new file.
int keygen(const std::string& path);

struct StatOptions {
    std::optional<int> process; ///< By default, all that the user may see.
    bool watch = false;
    Format format = Format::text;
};
int show_stat(const StatOptions& options);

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
