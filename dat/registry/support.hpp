// What every part of the registry needs: errors, the log, and state that is made on first use.
#pragma once

#include <dat2/udat.h>
#include <fmt/core.h>
#include <pthread.h>

#include <atomic>
#include <memory>
#include <new>
#include <string_view>

namespace dapple::registry {

constexpr DAT_RETURN error(DAT_RETURN_TYPE type, DAT_RETURN_SUBTYPE subtype = DAT_NO_SUBTYPE) {
    return DAT_CLASS_ERROR | static_cast<DAT_RETURN>(type) | static_cast<DAT_RETURN>(subtype);
}

/// Runs `work`, which the thread's cancellation cannot interrupt, and turns std::bad_alloc, which
/// here stands for a shortage of descriptors too, into an error. `work` is out of line so that this
/// frame has no handlers: a pending asynchronous cancellation acts here, and could not unwind
/// through them.
template <typename Work>
DAT_RETURN guarded(const Work& work) {
    const auto attempt = [&]() __attribute__((noinline))->DAT_RETURN {
        try {
            return work();
        } catch (const std::bad_alloc&) {
            return error(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_MEMORY);
        }
    };
    int state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    const DAT_RETURN result = attempt();
    pthread_setcancelstate(state, nullptr);
    return result;
}

/// The process's one T. It is made on first use, with no lock that a fork could leave held, and is
/// never destroyed, because programs call DAT from their exit handlers.
template <typename T>
T& the() {
    static constinit std::atomic<T*> instance;
    T* existing = instance.load(std::memory_order_acquire);
    if (existing) return *existing;
    auto made = std::make_unique<T>();
    return instance.compare_exchange_strong(existing, made.get()) ? *made.release() : *existing;
}

enum class Level { off, error, warn, info, debug };

/// Whether DAPPLE_LOG, or else one of OFA's variables, asks for lines of this level.
bool logs(Level level);

void write_log(Level level, std::string_view text);

template <typename... Args>
void log(Level level, fmt::format_string<Args...> format, Args&&... args) {
    if (logs(level)) write_log(level, fmt::format(format, std::forward<Args>(args)...));
}

} // namespace dapple::registry
