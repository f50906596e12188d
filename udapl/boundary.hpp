// The C boundary: it holds off cancellation, checks the handle, takes the locks and turns
// failures into DAT_RETURN.
#pragma once

#include "udapl/objects/worker_object.hpp"
#include "udapl/provider_instance.hpp"

#include <pthread.h>
#include <mutex>

namespace dapple {
namespace detail {

// Arguments are passed on by value, which keeps them in registers.

/// Cancellation unwinds with something that is no std::exception, so it passes through.
template <class Body, class... Args>
[[gnu::noinline]] DAT_RETURN catch_failures(Body body, os::Cancellable cancellable,
                                            Args... arguments) {
    try {
        return body(cancellable, arguments...);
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

/// Asynchronous cancellation may strike at either end of this frame, so it has no destructors.
/// The type is changed too, because glibc acts on a request in flight by the type alone.
template <class Body, class... Args>
DAT_RETURN hold_off_cancellation(Body body, Args... arguments) {
    int type = 0;
    int state = 0;
    pthread_setcanceltype(PTHREAD_CANCEL_DEFERRED, &type);
    if (type != PTHREAD_CANCEL_DEFERRED) os::meet_cancellation_in_flight();
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    const DAT_RETURN result =
        catch_failures(body, os::Cancellable(state == PTHREAD_CANCEL_ENABLE), arguments...);
    pthread_setcancelstate(state, nullptr);
    if (type != PTHREAD_CANCEL_DEFERRED) pthread_setcanceltype(type, nullptr);
    return result;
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
DAT_RETURN under_own_lock(os::Cancellable cancellable, DAT_HANDLE handle, Function function,
                          Args... arguments) {
    const HandleCell* cell = cell_of(handle);
    if (!cell) return invalid_handle<T>;
    const OwnLock guard(*cell);
    T* object = object_in<T>(*cell);
    if constexpr (std::is_base_of_v<EventObject, T>) {
        if (object && object->count_call()) [[unlikely]] {
            OwnLock::migrate_to_caller(*cell);
            object = object_in<T>(*cell);
        }
        Lock::held().caller_cancellable = cancellable;
    }
    return object ? result_of(function, *object, arguments...) : invalid_handle<T>;
}

} // namespace detail

/// Calls `function` with the T behind `handle`, and `arguments`. With `Object` for T, any type will
/// do. A call that holds only its own lock may change nothing but what is its worker's.
template <class T, Strand::Holds Holding, class Function, class... Args>
DAT_RETURN with(DAT_HANDLE handle, Function function, Args... arguments) {
    const auto body = []([[maybe_unused]] os::Cancellable cancellable, auto... rest) {
        if constexpr (Holding == Strand::Holds::own_lock) {
            return detail::under_own_lock<T>(cancellable, rest...);
        } else {
            return detail::under_all_locks<T>(rest...);
        }
    };
    return detail::hold_off_cancellation(body, handle, function, arguments...);
}

/// Calls `function` with the entry that is registered as `name`.
template <class Function>
DAT_RETURN with_instance(const char* name, const Function& function) {
    return detail::hold_off_cancellation([&](os::Cancellable) {
        ProviderInstance* instance = ProviderInstance::named(name);
        require(instance != nullptr, DAT_PROVIDER_NOT_FOUND, DAT_NAME_NOT_REGISTERED);
        const std::lock_guard guard(instance->locks);
        return detail::result_of(function, *instance);
    });
}

} // namespace dapple
