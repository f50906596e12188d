#include "dat/registry/adapters.hpp"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <list>
#include <map>
#include <utility>

#include "dat/registry/library.hpp"
#include "dat/registry/locks.hpp"
#include "dat/registry/support.hpp"

namespace dapple::registry {
namespace {

/// A provider's table, registered under one name and interface.
struct Registration {
    std::string name;
    Interface interface;
    const DAT_PROVIDER* provider = nullptr;
    std::size_t users = 0;  ///< open adapters, and opens and closes in progress
    bool from_file = false; ///< as opposed to added by the program
    DAT_PROVIDER_FINI_FUNC fini = nullptr;
};

struct Tables {
    // A provider may give out a closed adapter's address again before we have erased it.
    using Adapters = std::multimap<DAT_IA_HANDLE, Registration*>;

    std::list<Registration> registrations;
    Adapters adapters;

    auto find(std::string_view name, const Interface& interface) {
        return std::ranges::find_if(registrations, [&](const Registration& registration) {
            return registration.name == name && registration.interface == interface;
        });
    }
};

template <typename Work>
auto with_tables(const Work& work) {
    const auto lock = lock_tables();
    return work(the<Tables>());
}

/// Gives up one use of a registration. The last finalises a provider that dat.conf brought in.
struct Release {
    void operator()(Registration* registration) const {
        const auto lock = lock_lifecycle();
        DAT_PROVIDER_INFO info{};
        Interface interface;
        const auto fini = with_tables([&](Tables&) {
            interface = registration->interface;
            info = provider_info(registration->name, interface);
            return --registration->users == 0 ? registration->fini : nullptr;
        });
        if (!fini) return;
        fini(&info);
        with_tables([&](Tables& all) {
            const auto left_behind = all.find(info.ia_name, interface);
            if (left_behind != all.registrations.end()) all.registrations.erase(left_behind);
        });
    }
};

using Use = std::unique_ptr<Registration, Release>;

Use use(Registration& registration) {
    ++registration.users;
    return Use(&registration);
}

Use use_added_by_program(const Request& request) {
    const auto lock = lock_lifecycle();
    return with_tables([&](Tables& all) {
        Registration* best = nullptr;
        for (Registration& each : all.registrations) {
            if (each.from_file || each.name != request.name || request.mismatch(each.interface))
                continue;
            if (!best || each.interface.thread_safe == request.interface.thread_safe) best = &each;
        }
        return best ? use(*best) : nullptr;
    });
}

thread_local const Entry* initialising = nullptr;

/// Field 7 as the provider gets it. Defaults come first, so that any explicit setting wins.
std::string instance_data_for(const Entry& entry, const Library& library) {
    if (library.is_ofa) return with_port(entry.instance_data);
    const bool old_program = entry.stands_in || entry.for_dat_1_2;
    const bool ours = kind_of(entry.library) != Provider::foreign;
    return (old_program && ours ? "compat=ofa " : "") + entry.instance_data;
}

/// Null if the provider registers nothing.
Use use_entry(const Entry& entry, const Library& library) {
    // The provider speaks 2.0 even if the entry is for 1.2 programs.
    const Interface interface =
        entry.interface.major == 1 ? Interface{2, 0, entry.interface.thread_safe} : entry.interface;
    const DAT_PROVIDER_INFO info = provider_info(entry.name, interface);
    const auto use_registered = [&](bool just_initialised) {
        return with_tables([&](Tables& all) -> Use {
            const auto found = all.find(entry.name, interface);
            if (found == all.registrations.end()) return nullptr;
            if (just_initialised) {
                found->from_file = true;
                found->fini = library.fini;
            }
            return use(*found);
        });
    };

    const auto lock = lock_lifecycle();
    if (Use registered = use_registered(false)) return registered;

    const std::string data = instance_data_for(entry, library);
    const Entry* outer = std::exchange(initialising, &entry);
    errno = 0;
    library.init(&info, data.c_str());
    const bool short_of_memory = errno == ENOMEM; // all that a function with no result can say
    initialising = outer;

    if (Use registered = use_registered(true)) return registered;
    if (short_of_memory) throw std::bad_alloc();
    return nullptr;
}

DAT_RETURN open_on(Use registration, const DAT_IA_HANDLE* ia, const ProviderCall& open) {
    // The record is allocated first, so that nothing can fail once the adapter is open.
    Tables::Adapters record{{nullptr, registration.get()}};
    auto node = record.extract(record.begin());
    const DAT_RETURN result = open(*registration->provider);
    if (result != DAT_SUCCESS) return result;
    node.key() = *ia;
    node.mapped() = registration.release();
    with_tables([&](Tables& all) { all.adapters.insert(std::move(node)); });
    return DAT_SUCCESS;
}

Interface interface_of(const DAT_PROVIDER_INFO& info) {
    return {info.dapl_version_major, info.dapl_version_minor, info.is_thread_safe != DAT_FALSE};
}

DAT_RETURN check(const DAT_PROVIDER* provider, const DAT_PROVIDER_INFO* info) {
    if (!provider) return error(DAT_INVALID_PARAMETER, DAT_INVALID_ARG1);
    if (!info || !std::memchr(info->ia_name, '\0', sizeof info->ia_name))
        return error(DAT_INVALID_PARAMETER, DAT_INVALID_ARG2);
    return DAT_SUCCESS;
}

} // namespace

Attempt open_entry(const Entry& entry, const DAT_IA_HANDLE* ia, const ProviderCall& open) {
    constexpr DAT_RETURN not_found = error(DAT_PROVIDER_NOT_FOUND, DAT_NAME_NOT_REGISTERED);
    const Library library = load_provider(entry);
    if (!library.init) return {not_found, library.text};
    Use registration = use_entry(entry, library);
    if (!registration) return {not_found, "its provider registered nothing"};
    return {open_on(std::move(registration), ia, open)};
}

std::optional<DAT_RETURN> open_added_by_program(const Request& request, const DAT_IA_HANDLE* ia,
                                                const ProviderCall& open) {
    Use registration = use_added_by_program(request);
    if (!registration) return {};
    return open_on(std::move(registration), ia, open);
}

DAT_RETURN close_adapter(DAT_IA_HANDLE ia, const ProviderCall& close) {
    const Use closing = with_tables([&](Tables& all) -> Use {
        const auto [first, last] = all.adapters.equal_range(ia);
        return first == last ? nullptr : use(*std::prev(last)->second);
    });
    if (!closing) return error(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_IA);

    const DAT_RETURN result = close(*closing->provider);
    if (result != DAT_SUCCESS) return result;
    with_tables([&](Tables& all) {
        const auto [first, last] = all.adapters.equal_range(ia);
        const auto record = std::find(first, last, Tables::Adapters::value_type(ia, closing.get()));
        if (record == last) return;
        all.adapters.erase(record);
        --closing->users;
    });
    return DAT_SUCCESS;
}

bool is_open(DAT_IA_HANDLE ia) {
    bool open = false;
    guarded([&] {
        open = with_tables([&](Tables& all) { return all.adapters.contains(ia); });
        return DAT_SUCCESS;
    });
    return open;
}

DAT_RETURN add_provider(const DAT_PROVIDER* provider, const DAT_PROVIDER_INFO* info) {
    if (const DAT_RETURN refused = check(provider, info)) return refused;
    return with_tables([&](Tables& all) -> DAT_RETURN {
        if (all.find(info->ia_name, interface_of(*info)) != all.registrations.end())
            return error(DAT_PROVIDER_ALREADY_REGISTERED);
        all.registrations.push_back({info->ia_name, interface_of(*info), provider});
        return DAT_SUCCESS;
    });
}

DAT_RETURN remove_provider(const DAT_PROVIDER* provider, const DAT_PROVIDER_INFO* info) {
    if (const DAT_RETURN refused = check(provider, info)) return refused;
    return with_tables([&](Tables& all) -> DAT_RETURN {
        const auto found = all.find(info->ia_name, interface_of(*info));
        if (found == all.registrations.end() || found->provider != provider)
            return error(DAT_PROVIDER_NOT_FOUND, DAT_NAME_NOT_REGISTERED);
        if (found->users > 0) return error(DAT_PROVIDER_IN_USE);
        all.registrations.erase(found);
        return DAT_SUCCESS;
    });
}

const Entry* entry_being_initialised() {
    return initialising;
}

} // namespace dapple::registry
