// The provider's life in the process: registration, fork and exit.
#include "udapl/provider.hpp"

#include "udapl/adapter.hpp"
#include "udapl/os/process.hpp"

#include <dat2/dapple.h>
#include <dlfcn.h>
#include <pthread.h>
#include <array>
#include <cstring>
#include <list>
#include <mutex>

namespace dapple {
namespace {

using RegistryCall = decltype(&dat_registry_add_provider);

struct Registered {
    ProviderInstance* instance;
    RegistryCall remove;
};

struct Instances {
    std::timed_mutex mutex; // taken before any entry's locks
    std::list<ProviderInstance> all;
    std::vector<Registered> registered;
};

/// Never destroyed: other threads and late destructors may still call while the process exits.
std::atomic<Instances*> instances;
bool inherited = false; // with the fork handlers, which must not be registered twice

void before_fork() {
    instances.load()->mutex.lock();
    for (ProviderInstance& instance : instances.load()->all) instance.locks.lock();
}

void after_fork_in_parent() {
    for (ProviderInstance& instance : instances.load()->all) instance.locks.unlock();
    instances.load()->mutex.unlock();
}

/// The child inherits no adapter, and may open its own.
void after_fork_in_child() {
    inherited = true;
    os::close_after_fork();
    for (ProviderInstance& instance : instances.load()->all) {
        instance.handles.disown();
        if (instance.adapter) instance.parents = std::exchange(instance.adapter, nullptr);
        instance.locks.unlock_in_child();
    }
    instances.load()->mutex.unlock();
}

/// Unlike a local static's guard, pthread_once starts afresh in a child that was forked inside it.
Instances& get_instances() {
    static constinit pthread_once_t once = PTHREAD_ONCE_INIT;
    alignas(Instances) static std::array<std::byte, sizeof(Instances)> storage;
    pthread_once(&once, []() noexcept {
        if (inherited) return;
        instances = new (storage.data()) Instances;
        pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
    });
    return *instances;
}

/// A normal exit is a deliberate close of every connection. The library is never unloaded, so this
/// runs only then, after the program's own handlers.
[[gnu::destructor]] void close_connections_at_exit() {
    // `exit` may have been called by a signal handler that interrupted the holder of a lock.
    constexpr Duration patience = 1s;
    Instances* known = instances;
    if (!known || !known->mutex.try_lock_until(std::chrono::system_clock::now() + patience)) return;
    const std::lock_guard list_guard(known->mutex, std::adopt_lock);
    const auto for_each_adapter = [&](void (*step)(Adapter* const&)) {
        for (ProviderInstance& instance : known->all) {
            if (!instance.locks.try_lock_until(Clock::now() + patience)) continue;
            const std::lock_guard guard(instance.locks, std::adopt_lock);
            if (instance.adapter) step(instance.adapter);
        }
    };
    for_each_adapter([](Adapter* const& adapter) { adapter->hang_up(); });
    for_each_adapter(&Adapter::wait_for_drains);
}

bool same(const DAT_PROVIDER_INFO& a, const DAT_PROVIDER_INFO& b) {
    return std::strcmp(a.ia_name, b.ia_name) == 0 && a.is_thread_safe == b.is_thread_safe &&
           a.dapl_version_major == b.dapl_version_major &&
           a.dapl_version_minor == b.dapl_version_minor;
}

ProviderInstance& find_or_make(std::list<ProviderInstance>& all, const DAT_PROVIDER_INFO& info,
                               const ProviderParts& parts) {
    for (ProviderInstance& instance : all) {
        if (same(instance.info, info)) return instance;
    }
    ProviderInstance& instance = all.emplace_back();
    instance.info = info;
    instance.parts = parts;
    fill_table(instance.table);
    // OFA's registry finds the entry again by this name when an IA closes.
    instance.table.device_name = instance.info.ia_name;
    instance.table.extension = &instance;
    instance.table.handle_extendedop_func = parts.extension_op;
    return instance;
}

void unlist(Instances& known, const ProviderInstance& instance) {
    std::erase_if(known.registered,
                  [&](const Registered& each) { return each.instance == &instance; });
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
    for (void* library : os::loaded_libraries("libdat2")) {
        if (!dlsym(library, "dapple_registry_file")) return library;
    }
    return RTLD_DEFAULT;
}

/// OFA's registry calls its own functions by name, and crashes if another's come first.
bool is_shadowed(void* registry) {
    const void* first = os::versioned_symbol(RTLD_DEFAULT, "dat_ia_query", "DAT_2.0");
    return first && first != os::versioned_symbol(registry, "dat_ia_query", "DAT_2.0") &&
           dlsym(RTLD_DEFAULT, "dapple_registry_file");
}

/// The version keeps libdat.so.1's calls of the same names out. Some registries have none.
RegistryCall registry_call(void* registry, const char* name) {
    void* call = os::versioned_symbol(registry, name, "DAT_2.0");
    return reinterpret_cast<RegistryCall>(call ? call : dlsym(registry, name));
}

} // namespace

ProviderInstance* ProviderInstance::named(const char* name) {
    Instances& known = get_instances();
    const std::lock_guard guard(known.mutex);
    for (auto each = known.registered.rbegin(); each != known.registered.rend(); ++each) {
        if (name && std::strcmp(each->instance->info.ia_name, name) == 0) return each->instance;
    }
    return nullptr;
}

void register_provider(const DAT_PROVIDER_INFO* info, const char* instance_data,
                       const ProviderParts& parts) noexcept try {
    log::choose_file();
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

    Instances& known = get_instances();
    std::unique_lock list_guard(known.mutex);
    ProviderInstance& instance = find_or_make(known.all, *info, parts);
    {
        const std::lock_guard guard(instance.locks);
        instance.instance_data = instance_data ? instance_data : "";
        instance.platform_data = platform_data ? platform_data : "";
    }
    unlist(known, instance);
    known.registered.push_back({&instance, remove});
    list_guard.unlock();
    add(&instance.table, &instance.info);
} catch (const std::bad_alloc&) {
    errno = ENOMEM; // the registry's only clue
}

void unregister_provider(const DAT_PROVIDER_INFO* info) noexcept {
    Instances* known = instances;
    if (!known) return;
    std::unique_lock list_guard(known->mutex);
    const auto found = std::ranges::find_if(known->registered, [&](const Registered& each) {
        return same(each.instance->info, *info);
    });
    if (found == known->registered.end()) return;
    const auto [instance, remove] = *found;
    list_guard.unlock();
    // In this order, a child forked meanwhile can open whatever its registry lists.
    remove(&instance->table, &instance->info);
    list_guard.lock();
    unlist(*known, *instance);
}

} // namespace dapple
