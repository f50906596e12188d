#include "tools/command/findings.hpp"
#include "tools/command/survey.hpp"
#include "tools/command/text.hpp"

namespace dapple {
namespace {

constexpr std::array level_names{"ok", "note", "warning", "error"};

void examine_file(const Json& report, Findings& findings) {
    const std::string file = report["file"];
    for (const Json& problem : report["problems"]) {
        const unsigned line = problem["line"];
        const std::string cause = problem["cause"];
        if (line == 0) {
            findings.push_back({Level::error, "file", fmt::format("{}: {}", file, cause),
                                "Set DAT_OVERRIDE to a readable dat.conf, or unset it and restore "
                                "the one that was installed."});
        } else {
            findings.push_back({Level::error, "line", fmt::format("{}:{}: {}", file, line, cause),
                                "Correct the line, or comment it out with #. See dat.conf(5)."});
        }
    }
    if (report["problems"].empty())
        findings.push_back({Level::ok, "file", fmt::format("{} is well formed", file)});
}

void print_findings(const Findings& findings, Format format) {
    Json list = Json::array();
    for (const auto& [level, check, message, remedy, paths] : findings) {
        const char* level_name = level_names.at(std::size_t(level));
        if (format == Format::json) {
            list.push_back({{"level", level_name},
                            {"check", check},
                            {"message", message},
                            {"remedy", remedy.empty() ? Json() : Json(remedy)}});
            if (!paths.empty()) list.back()["paths"] = paths;
            continue;
        }
        fmt::print("{:<9}{}\n", level_name, printable(message));
        for (const std::string& path : paths) fmt::print("{:<11}{}\n", "", printable(path));
        if (!remedy.empty()) fmt::print("{:<9}-> {}\n", "", printable(remedy));
    }
    if (format == Format::json) fmt::print("{}\n", to_text(list));
}

} // namespace

int doctor(const DoctorOptions& options) {
    if (!options.interface.empty()) setenv("DAPPLE_INTERFACE", options.interface.c_str(), 1);
    Findings findings;
    if (options.listen || !options.peer.empty()) {
        examine_peer(options, findings);
    } else {
        const Json report = survey(options.adapter);
        examine_file(report, findings);
        examine_limits(examine_adapters(report["adapters"], findings), findings);
        examine_network(report["adapters"], findings);
    }
    if (!options.program.empty()) examine_program(options.program, findings);
    print_findings(findings, options.format);
    return std::ranges::count(findings, Level::error, &Finding::level) == 0 ? 0 : 1;
}

} // namespace dapple
