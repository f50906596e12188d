#include "tools/command/survey.hpp"

#include <dlfcn.h>

#include <boost/algorithm/string/case_conv.hpp>

#include "tools/command/loader.hpp"
#include "tools/command/process.hpp"
#include "tools/command/registry.hpp"
#include "tools/command/text.hpp"
#include "tools/perf/adapter.hpp"

namespace dapple {
namespace {

Json limits_of(const Adapter& adapter) {
    const DAT_IA_ATTR& ia = adapter.attributes();
    return {{"max_eps", ia.max_eps},
            {"max_dto_per_ep", ia.max_dto_per_ep},
            {"max_iov_segments_per_dto", ia.max_iov_segments_per_dto},
            {"max_rdma_read_per_ep_in", ia.max_rdma_read_per_ep_in},
            {"max_rdma_read_per_ep_out", ia.max_rdma_read_per_ep_out},
            {"max_evd_qlen", ia.max_evd_qlen},
            {"max_lmrs", ia.max_lmrs},
            {"max_lmr_block_size", ia.max_lmr_block_size},
            {"max_rmrs", ia.max_rmrs},
            {"max_srqs", ia.max_srqs},
            {"max_message_size", ia.max_message_size},
            {"max_rdma_size", ia.max_rdma_size},
            {"max_private_data_size", adapter.provider().max_private_data_size}};
}

Json describe(const Adapter& adapter) {
    constexpr std::string_view setting = "DAPPLE_SETTING_";
    constexpr std::string_view lack = "DAPPLE_LACKS_";
    Json settings = Json::object();
    Json lacks = Json::object();
    Json extensions = Json::array();
    for (const auto& [name, value] : adapter.named_attributes()) {
        const std::string key = name;
        if (key.starts_with(setting)) {
            settings[boost::to_lower_copy(key.substr(setting.size()))] = value;
        } else if (key.starts_with(lack)) {
            lacks[boost::to_lower_copy(key.substr(lack.size()))] = value;
        } else if (std::string_view(value) == "TRUE") {
            extensions.push_back(key);
        }
    }
    const auto optional = [&](std::string_view name) {
        const std::string value = value_of(adapter.named_attributes(), name);
        return value.empty() ? Json() : Json(value);
    };
    const DAT_EXTENSION reported = adapter.attributes().extension_supported;
    return {{"provider", adapter.provider().provider_name},
            {"transport", optional("DAPPLE_TRANSPORT")},
            {"fallback", optional("DAPPLE_FALLBACK")},
            {"address", adapter.address()},
            {"extension", reported == DAT_EXTENSION_IB   ? "ib"
                          : reported == DAT_EXTENSION_IW ? "iw"
                                                         : "none"},
            {"capabilities", extensions},
            {"settings", settings},
            {"lacks", lacks},
            {"ofa_variables", value_of(adapter.named_attributes(), "DAPPLE_OFA_VARIABLES")},
            {"limits", limits_of(adapter)}};
}

/// Only libdat.so.1 opens an entry for DAT 1.2. The handle that it gives serves 2.0 calls too.
Adapter::Open open_call_for(const DAT_PROVIDER_INFO& entry) {
    if (entry.dapl_version_major != 1) return dat_ia_openv;
    void* library = dlopen((library_folder() + "/libdat.so.1").c_str(), RTLD_NOW);
    if (library == nullptr) throw std::runtime_error(dlerror());
    return reinterpret_cast<Adapter::Open>(dlsym(library, "dat_ia_openv"));
}

/// Loads the library of the entry at `index`, and opens its adapter in this process.
Json try_entry(const DAT_PROVIDER_INFO& entry, std::size_t index) {
    const char* text = "";
    const DAT_RETURN loaded = dapple_registry_load_library(index, &text);
    if (DAT_GET_TYPE(loaded) == DAT_INSUFFICIENT_RESOURCES)
        throw_failure(loaded, "load the library");
    if (loaded != DAT_SUCCESS)
        return {{"library_path", nullptr}, {"opens", false}, {"error", text}};
    Json found{{"library_path", text}, {"opens", false}};
    try {
        found.update(describe(Adapter(entry, open_call_for(entry))));
        found["opens"] = true;
    } catch (const std::exception& error) {
        found["error"] = error.what();
    }
    return found;
}

Json probe(const DAPPLE_REGISTRY_ENTRY& entry, std::size_t index) {
    const DAT_PROVIDER_INFO& info = entry.info;
    Json report{{"name", info.ia_name},
                {"line", entry.line},
                {"api", fmt::format("{}.{}", info.dapl_version_major, info.dapl_version_minor)},
                {"library", entry.library},
                {"instance_data", entry.instance_data}};
    Outcome outcome = run_apart([&] { return to_text(try_entry(info, index)); });
    report.update(outcome.succeeded ? Json::parse(outcome.result)
                                    : Json{{"opens", false}, {"error", outcome.result}});
    if (outcome.succeeded && !report["opens"]) {
        // Programs probe dead entries, so providers give the reason only when asked.
        outcome = run_apart([&] {
            setenv("DAPPLE_LOG", "info", 1);
            return to_text(try_entry(info, index));
        });
    }
    std::vector<std::string> messages = split(outcome.output, '\n');
    // What the registry says of the file is among its problems, and of a failure, in "error".
    std::erase_if(messages, [&](const std::string& message) {
        const bool of_failure = !report["opens"] && mentions(message, ": adapter \"");
        return message.empty() || mentions(message, " is not used: ") || of_failure ||
               message.ends_with("are not used; see `dapple doctor`");
    });
    report["messages"] = messages;
    return report;
}

/// The names that a program is shown. Finding them may open adapters, so a child does it.
std::vector<std::string> listed_names() {
    const Outcome listing = run_apart([] {
        std::vector<DAT_PROVIDER_INFO> infos(list_of(dapple_registry_entry_at).size());
        std::vector<DAT_PROVIDER_INFO*> list(infos.size());
        std::ranges::transform(infos, list.begin(), [](auto& info) { return &info; });
        DAT_COUNT count = 0;
        check(dat_registry_list_providers(DAT_COUNT(list.size()), &count, list.data()), "list");
        std::string names;
        for (const auto& info : std::span(infos).first(count)) names.append(info.ia_name) += '\n';
        return names;
    });
    // Whatever stopped the listing will show when the default entry is opened.
    if (!listing.succeeded) return {list_of(dapple_registry_entry_at).back().info.ia_name};
    return split(listing.result, '\n');
}

/// The positions of the entries called `name`, or else of all that are worth examining.
std::vector<std::size_t> chosen_entries(const std::string& name) {
    std::vector<std::string> names;
    if (!name.empty()) names = {name};
    if (name.empty() && under_dapple_run()) names = listed_names();
    std::vector<std::size_t> chosen;
    for (std::size_t index = 0; const auto* entry = dapple_registry_entry_at(index); ++index)
        if (names.empty() || std::ranges::count(names, entry->info.ia_name) > 0)
            chosen.push_back(index);
    return chosen;
}

/// A name that `dapple run` may serve though no entry has it, on the default entry's library.
std::optional<Json> probe_unlisted(const std::string& name) {
    const auto entries = list_of(dapple_registry_entry_at);
    DAPPLE_REGISTRY_ENTRY entry{.info = {.dapl_version_major = DAT_VERSION_MAJOR},
                                .library = entries.back().library,
                                .instance_data = ""};
    if (name.size() >= sizeof entry.info.ia_name) return {};
    name.copy(entry.info.ia_name, name.size());
    Json report = probe(entry, entries.size() - 1);
    const bool unknown = mentions(report.value("error", ""), "NAME_NOT_REGISTERED");
    return unknown ? std::nullopt : std::optional(report);
}

} // namespace

bool under_dapple_run() {
    const char* value = std::getenv("DAPPLE_RUN");
    return value != nullptr && std::string_view(value) == "1";
}

std::string place_of(const Json& adapter) {
    const char* chosen = std::getenv("DAPPLE_INTERFACE");
    return chosen != nullptr && *chosen != '\0' ? chosen : plain(adapter["instance_data"]);
}

std::string origin_of(const Json& adapter) {
    return adapter["line"] == 0 ? "from 'dapple run'" : "line " + plain(adapter["line"]);
}

std::vector<std::string> complaints_in(const std::string& output) {
    std::vector<std::string> lines = split(output, '\n');
    std::erase_if(lines, [](const std::string& line) {
        return !line.starts_with("dapple: warn") && !line.starts_with("dapple: error");
    });
    return lines;
}

Json survey(const std::string& name) {
    Json problems = Json::array();
    for (const auto& [line, cause] : list_of(dapple_registry_problem_at))
        problems.push_back({{"line", line}, {"cause", cause}});
    Json adapters = Json::array();
    for (const std::size_t index : chosen_entries(name))
        adapters.push_back(probe(*dapple_registry_entry_at(index), index));
    if (adapters.empty() && !name.empty()) {
        const auto unlisted = under_dapple_run() ? probe_unlisted(name) : std::nullopt;
        if (!unlisted)
            throw std::runtime_error(
                printable(fmt::format("{} has no adapter {}", dapple_registry_file(), name)));
        adapters.push_back(*unlisted);
    }
    return {{"file", dapple_registry_file()}, {"problems", problems}, {"adapters", adapters}};
}

std::string first_usable_adapter() {
    for (const std::size_t index : chosen_entries({})) {
        const DAPPLE_REGISTRY_ENTRY& entry = *dapple_registry_entry_at(index);
        if (entry.info.dapl_version_major == DAT_VERSION_MAJOR && probe(entry, index)["opens"])
            return entry.info.ia_name;
    }
    throw std::runtime_error(
        fmt::format("no adapter of {} opens; try 'dapple doctor'", dapple_registry_file()));
}

} // namespace dapple
