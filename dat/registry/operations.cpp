#include "dat/registry/operations.hpp"

#include <algorithm>
#include <cstring>
#include <optional>
#include <unordered_set>

#include "dat/registry/failures.hpp"
#include "dat/registry/opening.hpp"
#include "dat/registry/places.hpp"

namespace dapple::registry {
namespace {

constexpr Interface ordinary{DAT_VERSION_MAJOR, DAT_VERSION_MINOR, DAT_THREADSAFE};

constexpr DAT_RETURN invalid(DAT_RETURN_SUBTYPE argument) {
    return error(DAT_INVALID_PARAMETER, argument);
}

bool is_name(const char* name) {
    return name && strnlen(name, DAT_NAME_MAX_LENGTH) < DAT_NAME_MAX_LENGTH;
}

DAT_RETURN open(DAT_NAME_PTR name, DAT_COUNT async_qlen, DAT_EVD_HANDLE* async_evd,
                DAT_IA_HANDLE* ia, const Interface& interface, bool translated) {
    if (!is_name(name)) return invalid(DAT_INVALID_ARG1);
    if (!async_evd) return invalid(DAT_INVALID_ARG3);
    if (!ia) return invalid(DAT_INVALID_ARG4);
    // Neither library can hand its caller the other's structures.
    if (interface.major != (translated ? 1 : 2))
        return error(DAT_PROVIDER_NOT_FOUND, DAT_MAJOR_NOT_FOUND);
    if (translated && interface.minor > 2)
        return error(DAT_PROVIDER_NOT_FOUND, DAT_MINOR_NOT_FOUND);
    return open_adapter({name, interface, translated}, ia, [&](const DAT_PROVIDER& provider) {
        return call_slot(provider.ia_open_func, name, async_qlen, async_evd, ia);
    });
}

/// A list that is too short is filled and no error, since Open MPI asks for the first eight.
DAT_RETURN fill_list(std::vector<const Entry*> entries, bool translated, DAT_COUNT capacity,
                     DAT_COUNT* count, DAT_PROVIDER_INFO* list[]) {
    the<Configuration>().report_problems();
    if (!count) return invalid(DAT_INVALID_ARG2);
    note_listing();
    if (the<Configuration>().standing_in()) entries = one_per_network(entries);
    *count = static_cast<DAT_COUNT>(entries.size());
    if (entries.empty()) return DAT_SUCCESS;
    if (capacity <= 0) return invalid(DAT_INVALID_ARG1);

    const DAT_COUNT filled = std::min(capacity, *count);
    if (!list || std::count(list, list + filled, nullptr) > 0) return invalid(DAT_INVALID_ARG3);
    for (DAT_COUNT i = 0; i < filled; ++i) {
        const Interface& offered = entries[i]->interface;
        *list[i] = provider_info(entries[i]->name,
                                 translated ? Interface{1, 2, offered.thread_safe} : offered);
    }
    *count = filled;
    return DAT_SUCCESS;
}

/// Opens an adapter and asks its provider about `other`. `answer` stays empty if it cannot tell.
DAT_RETURN ask_related(DAT_NAME_PTR name, DAT_NAME_PTR other, std::optional<bool>& answer) {
    DAT_EVD_HANDLE async_evd = nullptr;
    DAT_IA_HANDLE ia = nullptr;
    if (const DAT_RETURN refused = open(name, 8, &async_evd, &ia, ordinary, false)) return refused;
    DAT_BOOLEAN related = DAT_FALSE;
    if (call_slot(DAT_HANDLE_TO_PROVIDER(ia)->ia_ha_related_func, ia, other, &related) ==
        DAT_SUCCESS)
        answer = related != DAT_FALSE;
    return ia_close(ia, DAT_CLOSE_ABRUPT_FLAG);
}

} // namespace

DAT_RETURN ia_openv(DAT_NAME_PTR name, DAT_COUNT async_qlen, DAT_EVD_HANDLE* async_evd,
                    DAT_IA_HANDLE* ia, DAT_UINT32 major, DAT_UINT32 minor,
                    DAT_BOOLEAN thread_safe) {
    return open(name, async_qlen, async_evd, ia, {major, minor, thread_safe != DAT_FALSE}, false);
}

DAT_RETURN ia_openv_translated(DAT_NAME_PTR name, DAT_COUNT async_qlen, DAT_EVD_HANDLE* async_evd,
                               DAT_IA_HANDLE* ia, DAT_UINT32 major, DAT_UINT32 minor,
                               DAT_BOOLEAN thread_safe) {
    return open(name, async_qlen, async_evd, ia, {major, minor, thread_safe != DAT_FALSE}, true);
}

DAT_RETURN ia_close(DAT_IA_HANDLE ia, DAT_CLOSE_FLAGS flags) {
    return close_adapter(ia, [&](const DAT_PROVIDER& provider) {
        return call_slot(provider.ia_close_func, ia, flags);
    });
}

DAT_RETURN list_providers(DAT_COUNT capacity, DAT_COUNT* count, DAT_PROVIDER_INFO* list[]) {
    return fill_list(the<Configuration>().listed(), false, capacity, count, list);
}

DAT_RETURN list_providers_translated(DAT_COUNT capacity, DAT_COUNT* count,
                                     DAT_PROVIDER_INFO* list[]) {
    const Request any{.interface = {1, 2, false}, .translated = true};
    std::vector<const Entry*> entries;
    std::unordered_set<std::string_view> seen;
    for (const Entry& entry : the<Configuration>().conf().entries)
        if (!any.mismatch(entry.interface) && seen.insert(entry.name).second)
            entries.push_back(&entry);
    return fill_list(std::move(entries), true, capacity, count, list);
}

DAT_RETURN providers_related(DAT_NAME_PTR first, DAT_NAME_PTR second,
                             DAT_HA_RELATIONSHIP* relationship) {
    if (!is_name(first)) return invalid(DAT_INVALID_ARG1);
    if (!is_name(second)) return invalid(DAT_INVALID_ARG2);
    if (!relationship) return invalid(DAT_INVALID_ARG3);

    std::optional<bool> one;
    std::optional<bool> other;
    if (const DAT_RETURN refused = ask_related(first, second, one)) return refused;
    if (const DAT_RETURN refused = ask_related(second, first, other)) return refused;
    if (!one && !other)
        *relationship = DAT_HA_UNKNOWN;
    else if (one && other && one != other)
        *relationship = DAT_HA_CONFLICTING;
    else
        *relationship = one == true || other == true ? DAT_HA_TRUE : DAT_HA_FALSE;
    return DAT_SUCCESS;
}

DAT_RETURN extension_open(DAT_EXTENDED_OP op, va_list args) {
    // The provider gets the name in place of a handle, and the arguments that follow it.
    const auto name = va_arg(args, DAT_NAME_PTR);
    va_list rest;
    va_copy(rest, args);
    const auto* ia = va_arg(rest, DAT_IA_HANDLE*);
    va_end(rest);
    if (!is_name(name)) return invalid(DAT_INVALID_ARG3);
    if (!ia) return invalid(DAT_INVALID_ARG4);
    return open_adapter({name, ordinary}, ia, [&](const DAT_PROVIDER& provider) {
        return call_slot(provider.handle_extendedop_func, name, op, args);
    });
}

DAT_RETURN extension_close(DAT_IA_HANDLE ia, DAT_EXTENDED_OP op, va_list args) {
    return close_adapter(ia, [&](const DAT_PROVIDER& provider) {
        return call_slot(provider.handle_extendedop_func, ia, op, args);
    });
}

} // namespace dapple::registry
