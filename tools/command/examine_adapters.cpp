// What the doctor makes of each entry of a survey.

#include <ifaddrs.h>
#include <net/if.h>

#include <filesystem>
#include <set>

#include "tools/command/findings.hpp"
#include "tools/command/meeting.hpp"
#include "tools/command/process.hpp"
#include "tools/command/survey.hpp"
#include "tools/command/text.hpp"
#include "tools/perf/measure.hpp"

namespace dapple {
namespace {

std::string file_name(const Json& path) {
    return std::filesystem::path(plain(path)).filename();
}

/// The remedy for a shortage, which is no fault of the device or the entry.
std::optional<std::string> shortage_remedy(const std::string& reason) {
    for (const char* sign : {"DAT_INSUFFICIENT_RESOURCES", "Too many open files", "bad_alloc"})
        if (mentions(reason, sign))
            return fmt::format("Raise the limit that was reached. They are: {}.",
                               limits_in_force());
    return {};
}

std::string library_remedy(const std::string& library, const std::string& reason) {
    const std::string file = file_name(library);
    if (file.starts_with("libdapple-verbs.") &&
        (mentions(reason, "libibverbs") || mentions(reason, "librdmacm")))
        return "Install rdma-core (libibverbs and librdmacm), or allow the fallback.";
    if (file.starts_with("libdapple-"))
        return "Put libdapple-verbs.so.2 or libdapple-socket.so.2 in field 5. If it is there "
               "already, reinstall Dapple.";
    constexpr std::string_view with_dapple =
        "'dapple run', which serves this name with Dapple, or put libdapple-verbs.so.2 in field 5.";
    // Installing helps only if the library itself is missing, and is one that could then be used.
    const bool dat_1_2 = file.ends_with(".so.1") || mentions(file, ".so.1.");
    if (dat_1_2) return fmt::format("Dapple loads no DAT 1.2 provider. Use {}", with_dapple);
    if (!reason.starts_with(library + ": cannot open")) return fmt::format("Use {}", with_dapple);
    return fmt::format("Install {} or give its full path; or use {}", library, with_dapple);
}

void examine_closed(const Json& adapter, const std::string& title, Findings& findings) {
    std::string reason = adapter["error"];
    if (adapter.contains("library_path") && adapter["library_path"].is_null()) {
        findings.push_back({Level::error, "library", fmt::format("{}: {}", title, reason),
                            library_remedy(adapter["library"], reason)});
        return;
    }
    if (!adapter["messages"].empty()) reason += "; " + plain(adapter["messages"].back());
    const std::string message = fmt::format("{}: {}", title, reason);
    if (const auto remedy = shortage_remedy(reason))
        return findings.push_back({Level::error, "limit", message, *remedy});
    findings.push_back({Level::warning, "adapter", message,
                        fmt::format("Check the entry's settings, and that the device or address "
                                    "\"{}\" exists and is up (ip address, ibv_devices). Remove the "
                                    "line if this host has no such device.",
                                    place_of(adapter))});
}

/// An interface that is up and has an address that other hosts could reach, or an empty string.
std::string outward_interface() {
    ifaddrs* first = nullptr;
    checked(getifaddrs(&first), "getifaddrs");
    const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owner(first, freeifaddrs);
    for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
        if (each->ifa_addr == nullptr || (each->ifa_flags & IFF_UP) == 0) continue;
        const std::string address = numeric(*each->ifa_addr);
        const bool link_local = address.starts_with("169.254.") || address.starts_with("fe80:");
        if (!address.empty() && !is_loopback(address) && !link_local) return each->ifa_name;
    }
    return {};
}

/// An adapter on loopback is sound only if that was asked for, or is all there is.
Finding examine_address(const Json& adapter, const std::string& title) {
    const std::string address = adapter["address"];
    const std::string opens = fmt::format("{} opens at {}", title, address);
    if (!is_loopback(address)) return {Level::ok, "adapter", opens};

    const std::string place = place_of(adapter);
    const std::string first = place.substr(0, place.find_first_of(" \t,;"));
    const bool asked_for = first == "lo" || first == "localhost" || is_loopback(first);
    const std::string better = outward_interface();
    if (better.empty() && (asked_for || address == "127.0.0.1" || address == "::1"))
        return {Level::ok, "adapter", opens + ", and this host has no other network"};
    return {asked_for ? Level::note : Level::warning, "address",
            opens + ", which no other host can reach",
            fmt::format("For jobs on several hosts, name an interface{} or a subnet in field 7, or "
                        "with 'dapple run --interface'.",
                        better.empty() ? "" : " such as " + better)};
}

void examine_open(const Json& adapter, const std::string& title, Findings& findings) {
    const bool without_verbs = file_name(adapter["library"]).starts_with("libdapple-verbs.") &&
                               file_name(adapter["library_path"]).starts_with("libdapple-socket.");
    const std::size_t before = findings.size();
    for (const std::string message : adapter["messages"]) {
        if (complaints_in(message).empty()) continue;
        const std::string text = fmt::format("{}: {}", title, message);
        if (without_verbs && mentions(message, "rdma-core")) {
            findings.push_back({Level::note, "device", text,
                                "If this host has RDMA hardware, install rdma-core (libibverbs and "
                                "librdmacm). Otherwise nothing is wrong."});
        } else {
            findings.push_back({Level::warning, "adapter", text,
                                "Correct the entry, or the DAPPLE_ variable that overrides it."});
        }
    }
    const bool complains = std::ranges::count(std::span(findings).subspan(before), Level::warning,
                                              &Finding::level) > 0;
    if (Finding address = examine_address(adapter, title); !complains || address.level != Level::ok)
        findings.insert(findings.begin() + std::ptrdiff_t(before), std::move(address));

    if (!adapter["fallback"].is_null()) {
        findings.push_back(
            {place_of(adapter).empty() ? Level::note : Level::warning, "device",
             fmt::format("{} uses the software transport: {}", title, plain(adapter["fallback"])),
             "If this host has RDMA hardware, load its driver and give its interface an IP address "
             "(rdma link, ip address). Otherwise nothing is wrong."});
    }
}

void examine_transfer(const std::string& name, Findings& findings) {
    const Outcome outcome = run_apart([&] {
        LocalServer server(name);
        const Adapter adapter(name);
        std::string path = transfer(adapter, server.service());
        dismiss(adapter, server.service());
        server.join();
        return path;
    });
    if (outcome.succeeded) {
        findings.push_back({Level::ok, "transfer",
                            fmt::format("{}: Send, Write and Read moved checked data{}{}", name,
                                        outcome.result.empty() ? "" : " over ", outcome.result)});
        return;
    }
    findings.push_back({Level::error, "transfer", fmt::format("{}: {}", name, outcome.result),
                        shortage_remedy(outcome.result + outcome.output)
                            .value_or("Check that the interface is up and that no firewall rule "
                                      "stops local traffic. For details, run 'dapple perf --check' "
                                      "on this adapter with DAPPLE_LOG=debug.")});
}

/// What the kernel lacks is the same for every adapter, so it is said once.
void examine_kernel(const Json& adapters, Findings& findings) {
    std::set<std::string> lacks;
    for (const Json& adapter : adapters)
        for (const Json& lack : adapter.value("lacks", Json::object())) lacks.insert(plain(lack));
    for (const std::string& lack : lacks)
        findings.push_back({Level::note, "kernel", lack,
                            "Dapple works without it. To have it, use a newer kernel, or allow the "
                            "call in the container's system call filter."});
}

} // namespace

std::string transfer(const Adapter& adapter, const Service& server) {
    std::string path;
    for (const Operation operation : {Operation::send, Operation::write, Operation::read}) {
        const Trial trial{
            .operation = operation, .wait = Wait::block, .check = true, .size = 16384, .count = 4};
        path = measure(adapter, server, trial).path;
    }
    return path;
}

bool examine_adapters(const Json& adapters, Findings& findings) {
    bool any = false;
    bool hardware = false;
    for (const Json& adapter : adapters) {
        const std::string title =
            fmt::format("{} ({})", plain(adapter["name"]), origin_of(adapter));
        if (!adapter["opens"]) {
            examine_closed(adapter, title, findings);
            continue;
        }
        any = true;
        hardware = hardware || adapter["transport"] != "software";
        examine_open(adapter, title, findings);
        if (adapter["api"] == "2.0") examine_transfer(adapter["name"], findings);
    }
    examine_kernel(adapters, findings);
    examine_variables(adapters, findings);
    if (any) return hardware;

    const bool short_of_something = std::ranges::count(findings, "limit", &Finding::check) > 0;
    findings.push_back({Level::error, "adapter", "no adapter opens",
                        short_of_something ? "Raise the limit, as above."
                        : under_dapple_run()
                            ? "See the findings above."
                            : "Use 'dapple run', or add this line to dat.conf: dapple u2.0 "
                              "nonthreadsafe default libdapple-socket.so.2 dapple.2.0 \"\" \"\""});
    return false;
}

} // namespace dapple
