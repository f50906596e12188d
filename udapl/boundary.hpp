// The C boundary: it holds off cancellation, checks the handle, takes the locks and turns
// failures into DAT_RETURN.
#pragma once

#include "udapl/flatten.hpp"
#include "udapl/objects/worker_object.hpp"
#include "udapl/provider_instance.hpp"

#include <mutex>

namespace dapple {
namespace detail {

/// Cancellation unwinds with something that is no std::exception, so it passes through.
template <class Body>
DAT_RETURN catch_failures(const Body& body) {
    try {
        return body();
    } catch (const std::exception&) {
        return current_failure();
    }
}

/// A function that returns nothing has succeeded.
template <class Function, class Subject, class... Args>
DAT_RETURN result_of(Function function, Subject& subject, Args... arguments) {
    if constexpr (std::is_void_v<decltype(function(subject, arguments...))>) {
        function(subject, arguments...);
        return DAT_SUCCESS;
    } else {
        return function(subject, arguments...);
    }
}

template <class T>
T* object_in(const HandleCell& cell) {
    if constexpr (!std::is_same_v<T, Object>) {
        if (cell.type != T::type) return nullptr;
    }
    return static_cast<T*>(cell.object);
}

template <class T>
constexpr DAT_RETURN invalid_handle = error_code(DAT_INVALID_HANDLE, T::invalid_handle);

template <class T, class Function, class... Args>
DAT_RETURN under_all_locks(DAT_HANDLE handle, Function function, Args... arguments) {
    const HandleCell* cell = cell_of(handle);
    if (!cell) return invalid_handle<T>;
    const os::Uncancellable uncancellable;
    const std::lock_guard guard(ProviderInstance::of(*cell).locks);
    T* object = object_in<T>(*cell);
    return object ? result_of(function, *object, arguments...) : invalid_handle<T>;
}

/// Holds the lock of a handle's worker. After a wait, that may be another than at first.
class OwnLock : Pinned {
public:
    explicit OwnLock(const HandleCell& cell) { take(cell); }
    ~OwnLock() { Lock::held().unlock(); }

    /// Lets go meanwhile, so the handle may be stale afterwards.
    [[gnu::cold, gnu::noinline]] static void migrate_to_caller(const HandleCell& cell) noexcept {
        Lock::held().unlock();
        {
            const os::Uncancellable uncancellable;
            const std::lock_guard guard(ProviderInstance::of(cell).locks);
            if (cell.object) cell.object->migrate_to_caller();
        }
        take(cell);
    }

private:
    [[gnu::always_inline]] static void take(const HandleCell& cell) noexcept {
        for (;;) {
            Lock* lock = cell.lock.load(std::memory_order_relaxed);
            lock->lock();
            if (lock == cell.lock.load(std::memory_order_relaxed)) [[likely]]
                return;
            lock->unlock();
        }
    }
};

template <class T, class Function, class... Args>
DAT_RETURN under_own_lock(DAT_HANDLE handle, Function function, const Args&... arguments) {
    const HandleCell* cell = cell_of(handle);
    if (!cell) return invalid_handle<T>;
    const OwnLock guard(*cell);
    T* object = object_in<T>(*cell);
    if constexpr (std::is_base_of_v<EventObject, T>) {
        if (object && object->count_call()) [[unlikely]] {
            OwnLock::migrate_to_caller(*cell);
            object = object_in<T>(*cell);
        }
    }
    return object ? result_of(function, *object, arguments...) : invalid_handle<T>;
}

template <class Body>
[[gnu::noinline]] DAT_RETURN in_own_frame(const Body& body) {
    return catch_failures(body);
}

/// The same, with all that `body` calls inlined.
template <class Body>
[[gnu::noinline]] DAPPLE_FLATTEN DAT_RETURN in_one_frame(const Body& body) {
    return catch_failures(body);
}

} // namespace detail

/// How a call is made.
enum class CallKind {
    all_locks,
    own_lock, ///< it may change nothing but what is its worker's
    hot,      ///< the same, for what every message passes through
};

/// Calls `function` with the T behind `handle`, and `arguments`. With `Object` for T, any type will
/// do.
template <class T, CallKind How, class Function, class... Args>
DAT_RETURN with(DAT_HANDLE handle, Function function, Args... arguments) {
    const auto body = [=] {
        if constexpr (How == CallKind::all_locks) {
            return detail::under_all_locks<T>(handle, function, arguments...);
        } else {
            return detail::under_own_lock<T>(handle, function, arguments...);
        }
    };
    return os::with_cancellation_deferred([&] {
        if constexpr (How == CallKind::hot) {
            return detail::in_one_frame(body);
        } else {
            return detail::in_own_frame(body);
        }
    });
}

/// Calls `function` with the entry that is registered as `name`.
template <class Function>
DAT_RETURN with_instance(const char* name, const Function& function) {
    const auto body = [&] {
        const os::Uncancellable uncancellable;
        ProviderInstance* instance = ProviderInstance::named(name);
        require(instance != nullptr, DAT_PROVIDER_NOT_FOUND, DAT_NAME_NOT_REGISTERED);
        const std::lock_guard guard(instance->locks);
        return detail::result_of(function, *instance);
    };
    return os::with_cancellation_deferred([&] { return detail::in_own_frame(body); });
}

} // namespace dapple
