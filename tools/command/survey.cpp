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
    Json settings = Json::object();
    Json extensions = Json::array();
    for (const auto& [name, value] : adapter.named_attributes()) {
        const std::string key = name;
        if (key.starts_with(setting)) {
            settings[boost::to_lower_copy(key.substr(setting.size()))] = value;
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
            {"limits", limits_of(adapter)}};
}

/// Only libdat.so.1 opens an entry for DAT 1.2. The handle that it gives serves 2.0 calls too.
Adapter::Open open_call_for(const DAT_PROVIDER_INFO& entry) {
    if (entry.dapl_version_major != 1) return dat_ia_openv;
    void* library = dlopen((library_folder() + "/libdat.so.1").c_str(), RTLD_NOW);
    if (library == nullptr) throw std::runtime_error(dlerror());
    return reinterpret_cast<Adapter::Open>(dlsym(library, "dat_ia_openv"));
}

/// Loads the entry's library and opens its adapter, in this process.
Json try_entry(std::size_t index) {
    const char* text = "";
    const DAT_RETURN loaded = dapple_registry_load_library(index, &text);
    if (DAT_GET_TYPE(loaded) == DAT_INSUFFICIENT_RESOURCES)
        throw_failure(loaded, "load the library");
    if (loaded != DAT_SUCCESS)
        return {{"library_path", nullptr}, {"opens", false}, {"error", text}};
    Json found{{"library_path", text}, {"opens", false}};
    try {
        const DAT_PROVIDER_INFO& entry = dapple_registry_entry_at(index)->info;
        found.update(describe(Adapter(entry, open_call_for(entry))));
        found["opens"] = true;
    } catch (const std::exception& error) {
        found["error"] = error.what();
    }
    return found;
}

Json probe(std::size_t index) {
    const DAPPLE_REGISTRY_ENTRY& entry = *dapple_registry_entry_at(index);
    const DAT_PROVIDER_INFO& info = entry.info;
    Json report{{"name", info.ia_name},
                {"line", entry.line},
                {"api", fmt::format("{}.{}", info.dapl_version_major, info.dapl_version_minor)},
                {"library", entry.library},
                {"instance_data", entry.instance_data}};
    Outcome outcome = run_apart([&] { return to_text(try_entry(index)); });
    report.update(outcome.succeeded ? Json::parse(outcome.result)
                                    : Json{{"opens", false}, {"error", outcome.result}});
    if (outcome.succeeded && !report["opens"]) {
        // Programs probe dead entries, so providers give the reason only when asked.
        outcome = run_apart([&] {
            setenv("DAPPLE_LOG", "info", 1);
            return to_text(try_entry(index));
        });
    }
    std::vector<std::string> messages = split(outcome.output, '\n');
    // What the registry says of unusable lines is among the file's problems, and not this entry's.
    std::erase_if(messages, [](const std::string& message) {
        return message.empty() || message.starts_with("dapple: warning: line ") ||
               message.ends_with("are not used; see `dapple doctor`");
    });
    report["messages"] = messages;
    return report;
}

} // namespace

Json survey(const std::string& name) {
    Json problems = Json::array();
    for (const auto& [line, cause] : list_of(dapple_registry_problem_at))
        problems.push_back({{"line", line}, {"cause", cause}});
    Json adapters = Json::array();
    const auto entries = list_of(dapple_registry_entry_at);
    for (std::size_t index = 0; index < entries.size(); ++index)
        if (name.empty() || name == entries[index].info.ia_name) adapters.push_back(probe(index));
    return {{"file", dapple_registry_file()}, {"problems", problems}, {"adapters", adapters}};
}

std::string first_usable_adapter() {
    const auto entries = list_of(dapple_registry_entry_at);
    for (std::size_t index = 0; index < entries.size(); ++index) {
        const DAT_PROVIDER_INFO& info = entries[index].info;
        if (info.dapl_version_major == DAT_VERSION_MAJOR && probe(index)["opens"])
            return info.ia_name;
    }
    throw std::runtime_error(
        fmt::format("no adapter of {} opens; try 'dapple doctor'", dapple_registry_file()));
}

} // namespace dapple
