#include "dat/registry/places.hpp"

#include <netdb.h>
#include <strings.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <set>
#include <span>

#include "dat/registry/adapters.hpp"
#include "dat/registry/library.hpp"
#include "dat/registry/locks.hpp"
#include "dat/registry/support.hpp"

namespace dapple::registry {
namespace {

enum class Presence { absent, in_software, on_device };

struct Sighting {
    Presence presence = Presence::absent;
    std::string address;
    std::string port; ///< of a device; those with no IP address of their own share the host's
};

std::string_view attribute(const DAT_PROVIDER_ATTR& provider, std::string_view name) {
    const std::span all(provider.provider_specific_attr, provider.num_provider_specific_attr);
    const auto found = std::ranges::find(all, name, &DAT_NAMED_ATTR::name);
    return found == all.end() ? "" : found->value;
}

Sighting sighting_of(const DAT_IA_ATTR& adapter, const DAT_PROVIDER_ATTR& provider) {
    char host[NI_MAXHOST] = "";
    const bool ipv4 = adapter.ia_address_ptr->sa_family == AF_INET;
    getnameinfo(adapter.ia_address_ptr, ipv4 ? sizeof(sockaddr_in) : sizeof(sockaddr_in6), host,
                sizeof host, nullptr, 0, NI_NUMERICHOST);
    if (attribute(provider, "DAPPLE_TRANSPORT") != "verbs") return {Presence::in_software, host};
    return {Presence::on_device, host,
            fmt::format("{} {}", attribute(provider, "DAT_IB_DEVICE_NAME"),
                        attribute(provider, "DAT_IB_PORT_NUMBER"))};
}

Sighting try_opening(const std::string& library, const std::string& place) {
    // Opens of one name share an adapter, so each thread has a name of its own.
    Entry entry{.name = fmt::format("dapple-probe-{}", pthread_self()),
                .interface = {2, 0},
                .library = library,
                .instance_data = place,
                .platform_data = "fallback=off log=off"};
    DAT_IA_HANDLE ia = nullptr;
    const Attempt attempt = open_entry(entry, &ia, [&](const DAT_PROVIDER& provider) {
        DAT_EVD_HANDLE async_evd = nullptr;
        return provider.ia_open_func(entry.name.data(), 1, &async_evd, &ia);
    });
    if (DAT_GET_TYPE(attempt.result) == DAT_INSUFFICIENT_RESOURCES) throw std::bad_alloc();
    if (attempt.result != DAT_SUCCESS) return {};

    const auto close = [](DAT_IA_HANDLE open) {
        close_adapter(open, [&](const DAT_PROVIDER& provider) {
            return provider.ia_close_func(open, DAT_CLOSE_ABRUPT_FLAG);
        });
    };
    const std::unique_ptr<void, decltype(close)> owner(ia);
    DAT_IA_ATTR adapter{};
    DAT_PROVIDER_ATTR provider{};
    const DAT_RETURN result = DAT_HANDLE_TO_PROVIDER(ia)->ia_query_func(
        ia, nullptr, DAT_IA_FIELD_ALL, &adapter, DAT_PROVIDER_FIELD_ALL, &provider);
    return result == DAT_SUCCESS ? sighting_of(adapter, provider) : Sighting{};
}

/// `try_opening`, once for each library and place.
Sighting look(const std::string& library, const std::string& place) {
    struct Known : std::map<std::pair<std::string, std::string>, Sighting> {};
    const std::pair key(library, place);
    auto lock = lock_tables();
    if (const auto known = the<Known>().find(key); known != the<Known>().end())
        return known->second;
    lock.unlock();
    Sighting sighting = try_opening(library, place);
    lock.lock();
    return the<Known>().emplace(key, std::move(sighting)).first->second;
}

Sighting look_for(const Entry& entry) {
    const std::string place = place_in(entry.instance_data);
    if (kind_of(entry.library) == Provider::verbs) {
        // That setting alone makes a port unusable for lack of an IP address.
        const bool needs_address = strcasecmp(setting_of(entry, "cm").c_str(), "rdmacm") == 0;
        Sighting device = look(entry.library, needs_address ? place + " cm=rdmacm" : place);
        if (device.presence == Presence::on_device) return device;
        if (!may_fall_back(entry)) return {};
    }
    return look(software_provider_for(entry.library), place);
}

/// Field 7 for a name that has no place of its own on this host.
std::string best_place(const Entry& entry) {
    const auto& configuration = the<Configuration>();
    std::vector<const Entry*> all;
    for (const Entry& each : configuration.conf().entries) all.push_back(&each);
    Entry moved = entry;
    moved.instance_data = place_in(one_per_network(all).front()->instance_data);
    return look_for(moved).presence == Presence::absent ? "" : moved.instance_data;
}

} // namespace

std::vector<const Entry*> one_per_network(const std::vector<const Entry*>& entries) {
    const Entry& default_entry = the<Configuration>().default_entry();
    for (const Presence wanted : {Presence::on_device, Presence::in_software}) {
        std::vector<const Entry*> chosen;
        std::set<std::pair<std::string, std::string>> networks;
        for (const Entry* entry : entries) {
            if (entry == &default_entry) continue;
            const auto [presence, address, port] = look_for(*entry);
            if (presence == wanted && networks.emplace(address, port).second)
                chosen.push_back(entry);
        }
        if (!chosen.empty()) return chosen;
        // The default outranks software if it has a device, or a place that somebody chose for it.
        const bool chosen_place = !place_in(default_entry.instance_data).empty();
        const Presence enough = chosen_place ? Presence::in_software : Presence::on_device;
        if (look_for(default_entry).presence >= enough) break;
    }
    return {&default_entry};
}

Entry at_present_place(const std::vector<Entry>& candidates) {
    Entry entry = candidates.front();
    // That variable replaces field 7, and the provider says what becomes of it.
    if (const char* chosen = secure_getenv("DAPPLE_INTERFACE"); chosen && *chosen) return entry;

    const std::string wanted = place_in(entry.instance_data);
    if (wanted.empty() && !entry.stands_in) return entry;
    if (!wanted.empty()) {
        for (const Entry& candidate : candidates)
            if (look_for(candidate).presence != Presence::absent) return candidate;
        if (!may_fall_back(entry)) return entry;
    }

    const std::string place = best_place(entry);
    entry.instance_data = settings_in(entry.instance_data) + ' ' + place;
    static constinit std::atomic_flag warned;
    if (!wanted.empty()) {
        const Sighting found = look_for(entry);
        if (found.address.empty()) return entry; // the open fails, and says why
        log(warned.test_and_set() ? Level::info : Level::warn,
            "adapter {:?} is for {:?}, which is absent, down or without an address here; using {} "
            "at {}, {}. "
            "`dapple run --interface` chooses another",
            entry.name, wanted, place.empty() ? "the default" : fmt::format("{:?}", place),
            found.address, found.presence == Presence::on_device ? "with RDMA" : "in software");
    }
    return entry;
}

} // namespace dapple::registry
