// What the runner and the processes that it forks for a test know of each other.
#pragma once

#include <sys/types.h>

#include <array>
#include <atomic>
#include <string>

#include "test/conformance/harness/check.hpp"

namespace dapple::conformance {

struct Options {
    std::string ia_name;
    std::string path;    // The DAPPLE_PATH of every connection; empty for any.
    std::string address; // The adapter's address; empty for any.
    double time_scale = 1;
    bool exhaustive = false;
    bool skips_fail = false;
};

Options& options();

enum class Verdict { running, passed, failed, skipped, dies_on_purpose };

// Shared with the runner, so that it outlasts a crash. A fork keeps `file` valid in both.
struct Report {
    using Text = std::array<char, 1024>;

    std::atomic<pid_t> pid;
    std::atomic<bool> stopped; // Set by the runner once every thread has stopped.
    std::atomic<Verdict> verdict;
    std::atomic<const char*> file;
    std::atomic<int> line;
    Text current_case;
    Text reason;
};

struct Process {
    bool active;
    Report* report;
    Report* peer; // Null in a test of one process.
    int peer_socket;
};

const Process& this_process();

// Registers a test whose body runs in each of `processes` fresh children, one or two.
bool add_test(const char* area, const char* name, int processes, void (*body)(),
              Where where = here());

} // namespace dapple::conformance
