// Child processes, and what the dynamic loader would do for a program.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace dapple {

struct Outcome {
    bool succeeded = false;
    std::string result; ///< What the job returned, or else why it failed.
    std::string output; ///< What it wrote to standard output and standard error.
};

/// Runs `job` in a child, so that a provider that prints, crashes or hangs cannot harm the caller.
Outcome run_apart(const std::function<std::string()>& job);

/// The file that execvp would run, or an empty string.
std::string find_program(const std::string& name);

struct DatLibrary {
    std::string name; ///< libdat2.so.2, say.
    std::string path; ///< Empty if the loader cannot find it.
    bool ours = false;
};

/// The DAT libraries that `program` would start with in this environment. It is not run.
std::vector<DatLibrary> dat_libraries_of(const std::string& program);

/// The folder that holds the registry that this tool uses.
std::string library_folder();

} // namespace dapple
