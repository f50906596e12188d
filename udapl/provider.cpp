// The provider's life in the process: registration, fork and exit.
#include "udapl/provider.hpp"

#include "udapl/adapter.hpp"

#include <dat2/dapple.h>
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <array>
#include <cstring>
#include <list>
#include <mutex>

namespace dapple {
namespace {

using RegistryCall = decltype(&dat_registry_add_provider);

struct Registered {
    Entry* entry;
    RegistryCall remove;
};

struct Entries {
    std::timed_mutex mutex; // taken before any entry's locks
    std::list<Entry> all;
    std::vector<Registered> registered;
};

/// Never destroyed: other threads and late destructors may still call while the process exits.
std::atomic<Entries*> entries;
bool inherited = false; // with the fork handlers, which must not be registered twice

void before_fork() {
    entries.load()->mutex.lock();
    for (Entry& entry : entries.load()->all) entry.locks.lock();
}

void after_fork_in_parent() {
    for (Entry& entry : entries.load()->all) entry.locks.unlock();
    entries.load()->mutex.unlock();
}

/// The child inherits no adapter, and may open its own.
void after_fork_in_child() {
    inherited = true;
    os::close_after_fork();
    for (Entry& entry : entries.load()->all) {
        entry.handles.disown();
        if (entry.adapter) entry.parents = std::exchange(entry.adapter, nullptr);
        entry.locks.unlock_in_child();
    }
    entries.load()->mutex.unlock();
}

/// Unlike a local static's guard, pthread_once starts afresh in a child that was forked inside it.
Entries& get_entries() {
    static constinit pthread_once_t once = PTHREAD_ONCE_INIT;
    alignas(Entries) static std::array<std::byte, sizeof(Entries)> storage;
    pthread_once(&once, []() noexcept {
        if (inherited) return;
        entries = new (storage.data()) Entries;
        pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
    });
    return *entries;
}

/// A normal exit is a deliberate close of every connection. The library is never unloaded, so this
/// runs only then, after the program's own handlers.
[[gnu::destructor]] void close_connections_at_exit() {
    // `exit` may have been called by a signal handler that interrupted the holder of a lock.
    constexpr Duration patience = 1s;
    Entries* known = entries;
    if (!known || !known->mutex.try_lock_until(std::chrono::system_clock::now() + patience)) return;
    const std::lock_guard list_guard(known->mutex, std::adopt_lock);
    const auto for_each_adapter = [&](void (Adapter::*step)()) {
        for (Entry& entry : known->all) {
            if (!entry.locks.try_lock_until(Clock::now() + patience)) continue;
            const std::lock_guard guard(entry.locks, std::adopt_lock);
            if (entry.adapter) (entry.adapter->*step)();
        }
    };
    for_each_adapter(&Adapter::hang_up);
    for_each_adapter(&Adapter::wait_for_drains);
}

bool same(const DAT_PROVIDER_INFO& a, const DAT_PROVIDER_INFO& b) {
    return std::strcmp(a.ia_name, b.ia_name) == 0 && a.is_thread_safe == b.is_thread_safe &&
           a.dapl_version_major == b.dapl_version_major &&
           a.dapl_version_minor == b.dapl_version_minor;
}

Entry& find_or_make(std::list<Entry>& all, const DAT_PROVIDER_INFO& info,
                    const ProviderParts& parts) {
    for (Entry& entry : all) {
        if (same(entry.info, info)) return entry;
    }
    Entry& entry = all.emplace_back();
    entry.info = info;
    entry.parts = parts;
    fill_table(entry.table);
    // OFA's registry finds the entry again by this name when an IA closes.
    entry.table.device_name = entry.info.ia_name;
    entry.table.extension = &entry;
    entry.table.handle_extendedop_func = parts.extension_op;
    return entry;
}

void strike_off(Entries& known, const Entry& entry) {
    std::erase_if(known.registered, [&](const Registered& each) { return each.entry == &entry; });
}

/// Field 8, if Dapple's registry is the one that is initialising this entry.
const char* platform_data_of(const DAT_PROVIDER_INFO* info) {
    const auto get = reinterpret_cast<decltype(&dapple_registry_platform_data)>(
        dlsym(RTLD_DEFAULT, "dapple_registry_platform_data"));
    return get ? get(info) : nullptr;
}

/// Another vendor's registry, or else RTLD_DEFAULT. A program may have opened it with RTLD_LOCAL,
/// so its calls cannot simply be imported.
void* foreign_registry() {
    struct Found {
        std::array<const char*, 8> paths{};
        std::size_t count = 0;
    } found;
    dl_iterate_phdr(
        [](dl_phdr_info* object, std::size_t, void* data) {
            auto& [paths, count] = *static_cast<Found*>(data);
            if (std::strstr(object->dlpi_name, "libdat2")) paths.at(count++) = object->dlpi_name;
            return int{count == paths.size()};
        },
        &found);
    for (const char* path : std::span(found.paths).first(found.count)) {
        void* library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
        if (library && !dlsym(library, "dapple_registry_file")) return library;
    }
    return RTLD_DEFAULT;
}

/// OFA's registry calls its own functions by name, and crashes if another's come first.
bool is_shadowed(void* registry) {
    const void* first = dlvsym(RTLD_DEFAULT, "dat_ia_query", "DAT_2.0");
    return first && first != dlvsym(registry, "dat_ia_query", "DAT_2.0") &&
           dlsym(RTLD_DEFAULT, "dapple_registry_file");
}

/// The version keeps libdat.so.1's calls of the same names out. Some registries have none.
RegistryCall registry_call(void* registry, const char* name) {
    void* call = dlvsym(registry, name, "DAT_2.0");
    return reinterpret_cast<RegistryCall>(call ? call : dlsym(registry, name));
}

} // namespace

Entry* Entry::named(const char* name) {
    Entries& known = get_entries();
    const std::lock_guard guard(known.mutex);
    for (auto each = known.registered.rbegin(); each != known.registered.rend(); ++each) {
        if (name && std::strcmp(each->entry->info.ia_name, name) == 0) return each->entry;
    }
    return nullptr;
}

void register_provider(const DAT_PROVIDER_INFO* info, const char* instance_data,
                       const ProviderParts& parts) noexcept try {
    const char* platform_data = platform_data_of(info);
    void* registry = platform_data ? RTLD_DEFAULT : foreign_registry();
    if (is_shadowed(registry)) {
        return log::error(
            "{} cannot open: the program has loaded a second DAT registry beside the "
            "one it started with, and must use that first one",
            std::string_view(info->ia_name));
    }
    const RegistryCall add = registry_call(registry, "dat_registry_add_provider");
    const RegistryCall remove = registry_call(registry, "dat_registry_remove_provider");
    if (!add || !remove) return log::error("the provider finds no DAT registry in this process");

    Entries& known = get_entries();
    std::unique_lock list_guard(known.mutex);
    Entry& entry = find_or_make(known.all, *info, parts);
    {
        const std::lock_guard guard(entry.locks);
        entry.instance_data = instance_data ? instance_data : "";
        entry.platform_data = platform_data ? platform_data : "";
    }
    strike_off(known, entry);
    known.registered.push_back({&entry, remove});
    list_guard.unlock();
    add(&entry.table, &entry.info);
} catch (const std::bad_alloc&) {
    errno = ENOMEM; // the registry's only clue
}

void unregister_provider(const DAT_PROVIDER_INFO* info) noexcept {
    Entries* known = entries;
    if (!known) return;
    std::unique_lock list_guard(known->mutex);
    const auto found = std::ranges::find_if(
        known->registered, [&](const Registered& each) { return same(each.entry->info, *info); });
    if (found == known->registered.end()) return;
    const auto [entry, remove] = *found;
    list_guard.unlock();
    // In this order, a child forked meanwhile can open whatever its registry lists.
    remove(&entry->table, &entry->info);
    list_guard.lock();
    strike_off(*known, *entry);
}

} // namespace dapple
