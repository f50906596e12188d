// `dapple run` prepares the environment and becomes the program, so that arguments, signals and
// the exit status need no forwarding.

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "tools/command/commands.hpp"
#include "tools/command/descriptor.hpp"
#include "tools/command/environment.hpp"
#include "tools/command/loader.hpp"
#include "tools/command/text.hpp"

namespace dapple {
namespace {

/// A program's own RPATH outranks LD_LIBRARY_PATH, but not a library that is already loaded.
void outrank_rpath(const std::string& program) {
    for (const DatLibrary& library : dat_libraries_of(program)) {
        const std::string path = library_folder() + '/' + library.name;
        if (library.ours || !std::filesystem::exists(path)) continue;
        // LD_PRELOAD splits at blanks, so there a name that only our folder has stands for the
        // path.
        const bool fits = path.find(' ') == std::string::npos;
        set({"LD_PRELOAD", fits ? path : "dapple-" + library.name, true});
    }
}

/// Devices lock all registered memory, and Intel MPI wants room for that even where there is none.
void allow_locked_memory() {
    rlimit limit{};
    if (getrlimit(RLIMIT_MEMLOCK, &limit) != 0) return;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_MEMLOCK, &limit);
}

/// Makes it an array with no events. Other ranks may be doing the same, or adding theirs.
void start_timeline(const std::string& path) {
    constexpr std::string_view empty = "[\n]\n";
    const std::string action = "cannot write the timeline " + printable(path);
    const Descriptor file(
        checked(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, DEFFILEMODE), action.c_str()));
    if (lockf(file.get(), F_LOCK, 0) != 0 && errno != ENOSYS && errno != ENOLCK)
        checked(-1, action.c_str());
    checked(ftruncate(file.get(), 0), action.c_str());
    checked(write(file.get(), empty.data(), empty.size()), action.c_str());
}

} // namespace

int run(const JobOptions& options, std::vector<std::string> command) {
    if (!options.timeline.empty()) start_timeline(options.timeline);
    for (const Variable& variable : variables_for(options)) set(variable);
    allow_locked_memory();
    outrank_rpath(find_program(command.front()));

    for (const std::string& word : command) {
        const std::string path = word.substr(word.find('=') + 1);
        if (const std::string ours = replacement_for(path); !ours.empty())
            fmt::print(stderr,
                       "dapple: warning: {} is another registry, which opens only the names in its "
                       "dat.conf; give the program {} instead\n",
                       printable(path), printable(ours));
    }

    std::vector<char*> arguments(command.size() + 1);
    std::ranges::transform(command, arguments.begin(),
                           [](std::string& word) { return word.data(); });
    execvp(arguments.front(), arguments.data());
    const int error = errno;
    fmt::print(stderr, "dapple: cannot run {}: {}\n", arguments.front(), std::strerror(error));
    return error == ENOENT ? 127 : 126;
}

} // namespace dapple
