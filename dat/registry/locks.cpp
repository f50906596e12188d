#include "dat/registry/locks.hpp"

#include <dlfcn.h>
#include <pthread.h>

#include <atomic>
#include <chrono>
#include <memory>
#include <thread>

namespace dapple::registry {
namespace {

constinit std::recursive_mutex lifecycle;
constinit std::mutex tables;
constinit std::atomic<int> loads; // in progress; it rises only under `tables`
constinit bool inherited = false; // the fork handlers, which must not be registered twice

/// Holding `tables` keeps a provider that has just loaded from starting, whose own fork handlers
/// would come too late for this fork. The wait has an end because a library's constructor may fork,
/// and then holds the loader's lock.
void before_fork() {
    tables.lock();
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(1);
    while (loads > 0 && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
}

/// A fork does not wait for `lifecycle`, whose holder may need a lock that the provider's own fork
/// handler has taken. The child starts with a new one.
void after_fork_in_child() {
    inherited = true;
    loads = 0;
    tables.unlock();
    std::construct_at(&lifecycle);
}

void prepare_for_forks() {
    static constinit pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, [] {
        if (inherited) return; // the fork came inside this call
        pthread_atfork(
            before_fork, [] { tables.unlock(); }, after_fork_in_child);
    });
}

} // namespace

std::unique_lock<std::recursive_mutex> lock_lifecycle() {
    prepare_for_forks();
    return std::unique_lock(lifecycle);
}

std::unique_lock<std::mutex> lock_tables() {
    prepare_for_forks();
    return std::unique_lock(tables);
}

void* dlopen_between_forks(const char* path, int flags) {
    {
        const auto lock = lock_tables();
        ++loads;
    }
    void* handle = dlopen(path, flags);
    --loads;
    return handle;
}

} // namespace dapple::registry
