// What the doctor makes of the settings for an ordinary network: key_file, allow and multipath.

#include <fmt/core.h>

#include <cstdio>
#include <fstream>
#include <optional>

#include "tools/command/findings.hpp"
#include "tools/command/text.hpp"

namespace dapple {
namespace {

void examine_guards(const Json& adapter, const Json& settings, Findings& findings) {
    const std::string name = adapter["name"];
    if (const std::string allow = settings.value("allow", "everyone"); allow != "everyone")
        findings.push_back({Level::ok, "allow", fmt::format("{} lets in only {}", name, allow)});
    const std::string file = settings.value("key_file", "none");
    if (file == "none") return;
    findings.push_back({Level::ok, "key",
                        fmt::format("{} lets in only holders of the key in {}, and encrypts its "
                                    "TCP connections",
                                    name, file)});
    if (adapter["transport"] == "software") return;
    findings.push_back({Level::note, "key",
                        fmt::format("{} does not encrypt what it sends on its device", name),
                        "If the fabric is not private, put libdapple-socket.so.2 in field 5."});
}

/// What `ip mptcp WHAT show` prints, unless it fails. Not every version can print that as JSON.
std::optional<std::string> ask_ip(std::string_view what) {
    const std::string command =
        fmt::format("PATH=$PATH:/usr/sbin:/sbin; ip mptcp {} show 2>/dev/null", what);
    std::FILE* output = popen(command.c_str(), "r");
    if (output == nullptr) return std::nullopt;
    std::string text(4096, '\0');
    text.resize(std::fread(text.data(), 1, text.size(), output));
    return pclose(output) == 0 ? std::optional(text) : std::nullopt;
}

Finding examine_multipath() {
    const auto lack = [](const char* message, const char* remedy) {
        return Finding{Level::warning, "multipath", fmt::format("multipath=on, but {}", message),
                       remedy};
    };
    int enabled = 0;
    if (!(std::ifstream("/proc/sys/net/mptcp/enabled") >> enabled))
        return lack("this kernel has no Multipath TCP",
                    "Use Linux 5.17 or later, with CONFIG_MPTCP.");
    if (enabled == 0) return lack("Multipath TCP is turned off", "Run: sysctl net.mptcp.enabled=1");

    const std::optional<std::string> endpoints = ask_ip("endpoint");
    const std::optional<std::string> limits = ask_ip("limits");
    if (!endpoints || !limits)
        return {Level::note, "multipath", "Multipath TCP is on, but its links could not be listed",
                "Install an iproute2 that has 'ip mptcp', and run the doctor as root."};
    if (mentions(*limits, "subflows 0") || mentions(*limits, "add_addr_accepted 0"))
        return lack("the kernel's limits let a connection take no further link",
                    "Run: ip mptcp limits set subflows 4 add_addr_accepted 4");
    if (!mentions(*endpoints, "signal") && !mentions(*endpoints, "subflow"))
        return lack("this host announces no further link",
                    "For each one, run: ip mptcp endpoint add ADDRESS dev INTERFACE signal");
    return {Level::ok, "multipath", "Multipath TCP is on, and this host has further links for it"};
}

} // namespace

void examine_network(const Json& adapters, Findings& findings) {
    bool multipath = false;
    for (const Json& adapter : adapters) {
        const Json settings = adapter.value("settings", Json::object());
        examine_guards(adapter, settings, findings);
        multipath = multipath || settings.value("multipath", "off") == "on";
    }
    if (multipath) findings.push_back(examine_multipath());
}

} // namespace dapple
