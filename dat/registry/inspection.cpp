// The calls of <dat2/dapple.h>.
#include <dat2/dapple.h>

#include "dat/registry/adapters.hpp"
#include "dat/registry/library.hpp"
#include "dat/registry/support.hpp"

namespace dapple::registry {
namespace {

/// The configuration as C structures. Only tools ask for it.
struct View {
    View() {
        const Conf& conf = the<Configuration>().conf();
        for (const Entry& entry : conf.entries)
            entries.push_back({entry.line, provider_info(entry.name, entry.interface),
                               entry.library.c_str(), entry.instance_data.c_str(),
                               entry.platform_data.c_str()});
        for (const Problem& problem : conf.problems)
            problems.push_back({problem.line, problem.cause.c_str()});
    }

    std::vector<DAPPLE_REGISTRY_ENTRY> entries;
    std::vector<DAPPLE_REGISTRY_PROBLEM> problems;
};

/// Gives null past the end, or in a shortage.
template <typename T>
const T* element(std::vector<T> View::*list, std::size_t index) {
    const T* found = nullptr;
    guarded([&] {
        const std::vector<T>& all = the<View>().*list;
        if (index < all.size()) found = &all[index];
        return DAT_SUCCESS;
    });
    return found;
}

} // namespace
} // namespace dapple::registry

using namespace dapple::registry;

const char* dapple_registry_file() {
    const char* path = "";
    guarded([&] {
        path = the<Configuration>().path().c_str();
        return DAT_SUCCESS;
    });
    return path;
}

const DAPPLE_REGISTRY_ENTRY* dapple_registry_entry_at(size_t index) {
    return element(&View::entries, index);
}

const DAPPLE_REGISTRY_PROBLEM* dapple_registry_problem_at(size_t index) {
    return element(&View::problems, index);
}

DAT_RETURN dapple_registry_load_library(size_t index, const char** text) {
    /// Texts stay reachable for good, in a list that threads push onto.
    struct Kept {
        std::string text;
        Kept* next = nullptr;
    };
    static constinit std::atomic<Kept*> newest;

    if (!text) return error(DAT_INVALID_PARAMETER, DAT_INVALID_ARG2);
    *text = "";
    return guarded([&]() -> DAT_RETURN {
        const auto& entries = the<Configuration>().conf().entries;
        if (index >= entries.size()) return error(DAT_INVALID_PARAMETER, DAT_INVALID_ARG1);
        const Library library = load_provider(entries[index]);
        auto* kept = new Kept{library.text};
        kept->next = newest.exchange(kept);
        *text = kept->text.c_str();
        if (!library.init) return error(DAT_PROVIDER_NOT_FOUND, DAT_NAME_NOT_REGISTERED);
        return DAT_SUCCESS;
    });
}

const char* dapple_registry_platform_data(const DAT_PROVIDER_INFO* info) {
    const Entry* entry = entry_being_initialised();
    return entry && info && entry->name == info->ia_name ? entry->platform_data.c_str() : nullptr;
}
