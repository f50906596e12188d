#include "tools/command/environment.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>
#include <stdexcept>

#include "tools/command/loader.hpp"

namespace dapple {
namespace {

/// DAPPLE_ALIASES: patterns separated by semicolons, in which a backslash quotes a character.
std::string aliases(const std::vector<std::string>& names) {
    std::string list;
    for (const std::string& name : names) {
        if (!list.empty()) list += ';';
        for (const char c : name) {
            if (std::isalnum(static_cast<unsigned char>(c)) == 0 && c != '-') list += '\\';
            list += c;
        }
    }
    return list;
}

/// Puts `escape` before each of the `special` characters.
std::string escaped(const std::string& text, std::string_view special, std::string_view escape) {
    std::string result;
    for (const char c : text) result.append(special.find(c) == special.npos ? "" : escape) += c;
    return result;
}

/// `text` as one word that stands for itself.
std::string quoted(const std::string& text, Shell shell) {
    if (shell == Shell::module) return '"' + escaped(text, "\\\"$[]{}", "\\") + '"';
    const std::string inside = escaped(text, "'", "'\\'");
    return '\'' + (shell == Shell::csh ? escaped(inside, "!\n", "\\") : inside) + '\'';
}

std::string statement(const Variable& variable, Shell shell) {
    const auto& [name, value, prepended] = variable;
    const std::string word = quoted(value, shell);
    if (shell == Shell::module)
        return fmt::format("{} {} {}", prepended ? "prepend-path" : "setenv", name, word);
    if (shell == Shell::sh) {
        return prepended ? fmt::format("export {0}={1}\"${{{0}:+:${0}}}\";", name, word)
                         : fmt::format("export {}={};", name, word);
    }
    // csh cannot mention a variable that is not set, even in a branch that it does not take.
    return prepended ? fmt::format("setenv {0} {1}\"`printenv {0} | sed 's/^./:&/'`\";", name, word)
                     : fmt::format("setenv {} {};", name, word);
}

} // namespace

std::string replacement_for(const std::string& path) {
    namespace fs = std::filesystem;
    const std::string file = fs::path(path).filename();
    const bool two = file.starts_with("libdat2.so");
    if (!path.starts_with('/') || !(two || file.starts_with("libdat.so"))) return {};
    std::string ours = library_folder() + (two ? "/libdat2.so.2" : "/libdat.so.1");
    std::error_code ignored;
    return fs::equivalent(path, ours, ignored) ? "" : ours;
}

std::vector<Variable> variables_for(const JobOptions& options) {
    const std::string folder = library_folder();
    if (folder.find_first_of(":;") != std::string::npos)
        throw std::runtime_error(
            fmt::format("LD_LIBRARY_PATH cannot hold {}, which has a colon or semicolon", folder));

    std::vector<Variable> variables{{"LD_LIBRARY_PATH", folder + ':' + folder + "/dapple", true},
                                    {"DAPPLE_RUN", "1"}};
    if (const char* file = std::getenv("DAT_OVERRIDE"); file != nullptr && *file != '\0')
        variables.push_back({"DAT_OVERRIDE", std::filesystem::absolute(file)});
    if (!options.adapters.empty())
        variables.push_back({"DAPPLE_ALIASES", aliases(options.adapters)});
    if (!options.interface.empty()) variables.push_back({"DAPPLE_INTERFACE", options.interface});
    if (!options.key_file.empty())
        variables.push_back({"DAPPLE_KEY_FILE", std::filesystem::absolute(options.key_file)});
    if (options.trace) variables.push_back({"DAPPLE_TRACE", "1"});
    if (!options.log_file.empty())
        variables.push_back({"DAPPLE_LOG_FILE", std::filesystem::absolute(options.log_file)});
    if (!options.timeline.empty())
        variables.push_back({"DAPPLE_TIMELINE", std::filesystem::absolute(options.timeline)});

    // MPI libraries take the registry's path from variables such as I_MPI_DAT_LIBRARY.
    for (char** each = environ; *each != nullptr; ++each) {
        const std::string text = *each;
        const std::size_t end = text.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
        if (end == 0 || end == text.npos || text[end] != '=' || text.starts_with("LD_")) continue;
        if (const std::string ours = replacement_for(text.substr(end + 1)); !ours.empty())
            variables.push_back({text.substr(0, end), ours});
    }
    return variables;
}

void set(const Variable& variable) {
    const char* rest = variable.prepended ? std::getenv(variable.name.c_str()) : nullptr;
    const bool joined = rest != nullptr && *rest != '\0';
    setenv(variable.name.c_str(), (joined ? variable.value + ':' + rest : variable.value).c_str(),
           1);
}

int env(const JobOptions& options, Shell shell) {
    const std::vector<Variable> variables = variables_for(options);
    if (shell == Shell::module) fmt::print("#%Module1.0\n");
    for (const Variable& variable : variables) fmt::print("{}\n", statement(variable, shell));
    return 0;
}

} // namespace dapple
