#include <sys/stat.h>

#include "tools/command/findings.hpp"
#include "tools/command/loader.hpp"

namespace dapple {

void examine_program(const std::string& name, Findings& findings) {
    const std::string program = find_program(name);
    if (program.empty()) {
        findings.push_back({Level::error, "program",
                            fmt::format("{} is not a program that can be run", name),
                            "Give its path, or add its folder to PATH."});
        return;
    }
    const std::string use_run = fmt::format("To run it on Dapple: dapple run -- {}", name);
    const std::vector<DatLibrary> libraries = dat_libraries_of(program);
    if (libraries.empty()) {
        findings.push_back({Level::note, "program",
                            fmt::format("{} starts with no DAT library; it may load one later, as "
                                        "MPI libraries do",
                                        program),
                            use_run});
    }
    for (const auto& [library, path, ours] : libraries) {
        if (ours) {
            findings.push_back(
                {Level::ok, "program", fmt::format("{} loads Dapple's {}", program, path)});
        } else if (path.empty()) {
            findings.push_back(
                {Level::error, "program",
                 fmt::format("{} needs {}, which the loader cannot find", program, library),
                 use_run});
        } else {
            findings.push_back({Level::warning, "program",
                                fmt::format("{} loads {}, which is not this Dapple's and may read "
                                            "another dat.conf",
                                            program, path),
                                use_run});
        }
    }
    struct stat file {};
    if (stat(program.c_str(), &file) == 0 && (file.st_mode & (S_ISUID | S_ISGID)) != 0) {
        findings.push_back(
            {Level::warning, "program",
             fmt::format("{} is setuid or setgid, so it ignores 'dapple run' and DAT_OVERRIDE",
                         program),
             "Add a Dapple entry to the system's dat.conf, or relink the program."});
    }
}

} // namespace dapple
