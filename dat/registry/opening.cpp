#include "dat/registry/opening.hpp"

#include "dat/registry/failures.hpp"
#include "dat/registry/names.hpp"
#include "dat/registry/places.hpp"
#include "dat/registry/support.hpp"

namespace dapple::registry {
namespace {

std::string reason_for(const Attempt& attempt, const Entry& entry) {
    if (attempt.unloaded) return "does not load: " + *attempt.unloaded;
    const char* meaning = "";
    if (DAT_GET_TYPE(attempt.result) == DAT_INVALID_ADDRESS)
        meaning = ", as the place is absent, down or has no usable device";
    if (DAT_GET_TYPE(attempt.result) == DAT_INSUFFICIENT_RESOURCES)
        meaning = ", for lack of memory, descriptors or threads (ulimit -a)";
    const char* chosen = secure_getenv("DAPPLE_INTERFACE");
    return fmt::format("does not open on {:?}: {}{}",
                       chosen && *chosen ? std::string(chosen) : entry.instance_data,
                       describe_result(attempt.result), meaning);
}

DAT_RETURN open_from_file(const Request& request, const DAT_IA_HANDLE* ia,
                          const ProviderCall& open) {
    auto& configuration = the<Configuration>();
    configuration.report_problems();
    std::vector<Entry> entries = configuration.candidates(request);
    if (entries.empty()) return error(DAT_PROVIDER_NOT_FOUND, configuration.explain(request));
    if (configuration.standing_in()) entries = {at_present_place(entries)};

    Attempt attempt;
    std::string reasons;
    for (Entry& entry : entries) {
        entry.for_dat_1_2 = request.translated;
        attempt = open_entry(entry, ia, open);
        if (attempt.result == DAT_SUCCESS) return DAT_SUCCESS;
        reasons += fmt::format("{}adapter {:?} {} {}", reasons.empty() ? "" : "; ", entry.name,
                               configuration.origin(entry), reason_for(attempt, entry));
        if (!attempt.unloaded) break;
    }
    note_failure(configuration.position(request.name), reasons);
    return attempt.result;
}

} // namespace

DAT_RETURN open_adapter(const Request& request, const DAT_IA_HANDLE* ia,
                        const ProviderCall& open) try {
    const std::optional<DAT_RETURN> added = open_added_by_program(request, ia, open);
    const DAT_RETURN result = added ? *added : open_from_file(request, ia, open);
    if (result == DAT_SUCCESS) note_success();
    return result;
} catch (const std::bad_alloc&) {
    note_shortage();
    throw;
}

} // namespace dapple::registry
