// `dapple run` prepares the environment and becomes the program, so that arguments, signals and
// the exit status need no forwarding.

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <stdexcept>

#include "tools/command/commands.hpp"
#include "tools/command/loader.hpp"
#include "tools/command/registry.hpp"

namespace dapple {
namespace {

/// Each stock name reports the extension that its hardware would. The first match wins.
constexpr std::string_view stock_aliases =
    "ofa-v2-*iwarp* extension=iw;OpenIB-*iwarp* extension=iw;"
    "ofa-v2-* extension=ib;OpenIB-* extension=ib";

/// DAPPLE_ALIASES: patterns separated by semicolons, in which a backslash quotes a character.
std::string aliases(const std::vector<std::string>& names) {
    std::string list(stock_aliases);
    for (const std::string& name : names) {
        list += ';';
        for (const char c : name) list += {'\\', c};
    }
    return list;
}

/// Programs such as Open MPI use every adapter that is listed, so the file must hold just one:
/// the user's file if that is all it holds, and otherwise one that comes with the tool.
std::string one_adapter_file() {
    const auto entries = list_of(dapple_registry_entry_at);
    const auto ours = [](const DAPPLE_REGISTRY_ENTRY& entry) {
        return std::filesystem::path(entry.library).filename().string().starts_with("libdapple-");
    };
    if (entries.size() == 1 && ours(entries[0]))
        return std::filesystem::absolute(dapple_registry_file());
    if (std::ranges::any_of(entries, ours))
        fmt::print(stderr, "dapple: {} has several entries, so 'run' uses the default adapter\n",
                   dapple_registry_file());
    return library_folder() + "/dapple/run.conf";
}

/// Puts `path` at the front of one of the loader's lists, which have no way to quote.
void prepend(const char* variable, const std::string& path, const char* separators) {
    if (path.find_first_of(separators) != std::string::npos)
        throw std::runtime_error(fmt::format("{} cannot hold {}, which contains one of \"{}\"",
                                             variable, path, separators));
    const char* rest = std::getenv(variable);
    setenv(variable, (rest != nullptr && *rest != '\0' ? path + ':' + rest : path).c_str(), 1);
}

} // namespace

int run(RunOptions options) {
    setenv("DAT_OVERRIDE", one_adapter_file().c_str(), 1);
    setenv("DAPPLE_ALIASES", aliases(options.adapters).c_str(), 1);
    if (options.trace) setenv("DAPPLE_TRACE", "1", 1);
    prepend("LD_LIBRARY_PATH", library_folder(), ":;");

    // A program's own RPATH outranks LD_LIBRARY_PATH, but not a library that is already loaded.
    for (const DatLibrary& library : dat_libraries_of(find_program(options.command.front()))) {
        const std::string replacement = library_folder() + '/' + library.name;
        if (!library.ours && std::filesystem::exists(replacement))
            prepend("LD_PRELOAD", replacement, ": ");
    }

    std::vector<char*> arguments(options.command.size() + 1);
    std::ranges::transform(options.command, arguments.begin(),
                           [](std::string& word) { return word.data(); });
    execvp(arguments.front(), arguments.data());
    const int error = errno;
    fmt::print(stderr, "dapple: cannot run {}: {}\n", arguments.front(), std::strerror(error));
    return error == ENOENT ? 127 : 126;
}

} // namespace dapple
