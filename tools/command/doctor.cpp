#include <sys/resource.h>
#include <sys/stat.h>

#include "tools/command/commands.hpp"
#include "tools/command/loader.hpp"
#include "tools/command/process.hpp"
#include "tools/command/survey.hpp"
#include "tools/command/text.hpp"
#include "tools/perf/measure.hpp"

namespace dapple {
namespace {

enum class Level : std::uint8_t { ok, note, warning, error };
constexpr std::array level_names{"ok", "note", "warning", "error"};

struct Finding {
    Level level;
    std::string_view check;
    std::string message;
    std::string remedy; ///< Empty only at Level::ok.
};
using Findings = std::vector<Finding>;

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

void examine_closed(const Json& adapter, const std::string& title, Findings& findings) {
    std::string reason = adapter["error"];
    if (adapter.contains("library_path") && adapter["library_path"].is_null()) {
        findings.push_back(
            {Level::error, "library", fmt::format("{}: {}", title, reason),
             fmt::format("Install {}, give its full path in field 5, or remove the line.",
                         plain(adapter["library"]))});
        return;
    }
    if (!adapter["messages"].empty()) reason += "; " + plain(adapter["messages"].back());
    findings.push_back({Level::warning, "adapter", fmt::format("{}: {}", title, reason),
                        fmt::format("Check the entry's settings, and that the device or address "
                                    "\"{}\" exists and is up (ip address, ibv_devices). Remove the "
                                    "line if this host has no such device.",
                                    plain(adapter["instance_data"]))});
}

void examine_open(const Json& adapter, const std::string& title, Findings& findings) {
    findings.push_back(
        {Level::ok, "adapter", fmt::format("{} opens at {}", title, plain(adapter["address"]))});
    if (!adapter["fallback"].is_null()) {
        const bool names_device = !plain(adapter["instance_data"]).empty();
        findings.push_back(
            {names_device ? Level::warning : Level::note, "device",
             fmt::format("{} uses the software transport: {}", title, plain(adapter["fallback"])),
             "If this host has RDMA hardware, load its driver and give its interface an IP address "
             "(rdma link, ip address). Otherwise nothing is wrong."});
    }
    for (const std::string message : adapter["messages"]) {
        if (message.starts_with("dapple: warn") || message.starts_with("dapple: error"))
            findings.push_back({Level::warning, "adapter", fmt::format("{}: {}", title, message),
                                "Correct the entry, or the DAPPLE_ variable that overrides it."});
    }
}

/// Moves checked data between two processes by each operation, and returns the path it took.
std::string transfer(const std::string& name) {
    LocalServer server(name);
    const Adapter adapter(name);
    std::string path;
    for (const Operation operation : {Operation::send, Operation::write, Operation::read}) {
        const Trial trial{
            .operation = operation, .wait = Wait::block, .check = true, .size = 16384, .count = 4};
        path = measure(adapter, server.service(), trial).path;
    }
    dismiss(adapter, server.service());
    server.join();
    return path;
}

void examine_transfer(const std::string& name, Findings& findings) {
    const Outcome outcome = run_apart([&] { return transfer(name); });
    if (outcome.succeeded) {
        findings.push_back({Level::ok, "transfer",
                            fmt::format("{}: Send, Write and Read moved checked data{}{}", name,
                                        outcome.result.empty() ? "" : " over ", outcome.result)});
    } else {
        findings.push_back({Level::error, "transfer", fmt::format("{}: {}", name, outcome.result),
                            fmt::format("Check that the interface is up and that no firewall rule "
                                        "stops local traffic. For details, run: DAPPLE_LOG=debug "
                                        "dapple perf --check --ia {}",
                                        name)});
    }
}

/// Returns whether some adapter opens on hardware.
bool examine_adapters(const Json& adapters, Findings& findings) {
    bool any = false;
    bool hardware = false;
    for (const Json& adapter : adapters) {
        const std::string title =
            fmt::format("{} (line {})", plain(adapter["name"]), plain(adapter["line"]));
        if (!adapter["opens"]) {
            examine_closed(adapter, title, findings);
            continue;
        }
        any = true;
        hardware = hardware || adapter["transport"] != "software";
        examine_open(adapter, title, findings);
        if (adapter["api"] == "2.0") examine_transfer(adapter["name"], findings);
    }
    if (!any) {
        findings.push_back({Level::error, "adapter", "no adapter opens",
                            "Use 'dapple run', or add this line to dat.conf: dapple u2.0 "
                            "nonthreadsafe default libdapple-socket.so.2 dapple.2.0 \"\" \"\""});
    }
    return hardware;
}

rlim_t soft_limit(decltype(RLIMIT_NOFILE) resource) {
    rlimit limit{};
    getrlimit(resource, &limit);
    return limit.rlim_cur;
}

void examine_limits(bool hardware, Findings& findings) {
    const rlim_t locked = soft_limit(RLIMIT_MEMLOCK);
    if (locked >= rlim_t{1} << 30) {
        findings.push_back({Level::ok, "memlock", "at least 1 GiB of memory may be locked"});
    } else {
        findings.push_back(
            {hardware ? Level::warning : Level::note, "memlock",
             fmt::format("only {} KiB of memory may be locked{}", locked / 1024,
                         hardware ? "" : ", which the software transport does not mind"),
             "RDMA hardware locks all registered memory. Run 'ulimit -l unlimited', after raising "
             "memlock in /etc/security/limits.conf or LimitMEMLOCK in the service's unit."});
    }

    const rlim_t descriptors = soft_limit(RLIMIT_NOFILE);
    Finding finding{Level::ok, "descriptors",
                    fmt::format("{} descriptors may be open", descriptors)};
    if (descriptors < 4096) {
        finding.level = descriptors < 1024 ? Level::warning : Level::note;
        finding.remedy = "A software connection takes one. For more, raise 'ulimit -n'.";
    }
    findings.push_back(finding);
}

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

void print_findings(const Findings& findings, Format format) {
    Json list = Json::array();
    for (const auto& [level, check, message, remedy] : findings) {
        const char* level_name = level_names.at(std::size_t(level));
        if (format == Format::json) {
            list.push_back({{"level", level_name},
                            {"check", check},
                            {"message", message},
                            {"remedy", remedy.empty() ? Json() : Json(remedy)}});
            continue;
        }
        fmt::print("{:<9}{}\n", level_name, printable(message));
        if (!remedy.empty()) fmt::print("{:<9}-> {}\n", "", printable(remedy));
    }
    if (format == Format::json) fmt::print("{}\n", to_text(list));
}

} // namespace

int doctor(const std::string& program, Format format) {
    Findings findings;
    const Json report = survey();
    examine_file(report, findings);
    examine_limits(examine_adapters(report["adapters"], findings), findings);
    if (!program.empty()) examine_program(program, findings);
    print_findings(findings, format);
    return std::ranges::count(findings, Level::error, &Finding::level) == 0 ? 0 : 1;
}

} // namespace dapple
