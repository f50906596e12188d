// Where programs and libraries are found.
#pragma once

#include <string>
#include <vector>

namespace dapple {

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
