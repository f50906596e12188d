// Running a job in a child process.
#pragma once

#include <functional>
#include <string>

namespace dapple {

struct Outcome {
    bool succeeded = false;
    std::string result; ///< What the job returned, or else why it failed.
    std::string output; ///< What it wrote to standard output and standard error.
};

/// Runs `job` in a child, so that a provider that prints, crashes or hangs cannot harm the caller.
Outcome run_apart(const std::function<std::string()>& job);

} // namespace dapple
