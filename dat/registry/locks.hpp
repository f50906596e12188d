// The registry's locks, and keeping them and the dynamic loader usable in a forked child.
#pragma once

#include <mutex>

namespace dapple::registry {

/// Keeps a provider's initialisation and finalisation apart from opens. It is recursive for
/// providers that are built on other adapters.
std::unique_lock<std::recursive_mutex> lock_lifecycle();

/// Guards the tables of providers and adapters. It is taken second, and is never held while a
/// provider's code runs.
std::unique_lock<std::mutex> lock_tables();

/// dlopen, which a fork in another thread waits for: a child would find the library half loaded.
void* dlopen_between_forks(const char* path, int flags);

} // namespace dapple::registry
