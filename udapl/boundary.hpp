// The C boundary: it holds off cancellation, checks the handle, takes the adapter's lock and turns
// failures into DAT_RETURN.
#pragma once

#include "udapl/entry.hpp"
#include "udapl/objects/object.hpp"

#include <pthread.h>
#include <mutex>

namespace dapple {
namespace detail {

/// Cancellation unwinds with something that is no std::exception, so it passes through.
template <class Body>
[[gnu::noinline]] DAT_RETURN catch_failures(const Body& body, os::Cancellable cancellable) {
    try {
        return body(cancellable);
    } catch (const std::exception&) {
        return current_failure();
    }
}

/// A function that returns nothing has succeeded.
template <class Function, class Argument>
DAT_RETURN result_of(const Function& function, Argument& argument) {
    if constexpr (std::is_void_v<decltype(function(argument))>) {
        function(argument);
        return DAT_SUCCESS;
    } else {
        return function(argument);
    }
}

/// Asynchronous cancellation may strike at either end of this frame, so it has no destructors.
/// The type is changed too, because glibc acts on a request in flight by the type alone.
template <class Body>
DAT_RETURN hold_off_cancellation(const Body& body) {
    int type = 0;
    int state = 0;
    pthread_setcanceltype(PTHREAD_CANCEL_DEFERRED, &type);
    if (type != PTHREAD_CANCEL_DEFERRED) os::meet_cancellation_in_flight();
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    const DAT_RETURN result = catch_failures(body, os::Cancellable(state == PTHREAD_CANCEL_ENABLE));
    pthread_setcancelstate(state, nullptr);
    if (type != PTHREAD_CANCEL_DEFERRED) pthread_setcanceltype(type, nullptr);
    return result;
}

} // namespace detail

/// Calls `function` with the T behind `handle`. With `Object` for T, any type will do.
template <class T, class Function>
DAT_RETURN with(DAT_HANDLE handle, const Function& function) {
    return detail::hold_off_cancellation([&](os::Cancellable cancellable) {
        constexpr bool any_type = std::is_same_v<T, Object>;
        DAT_RETURN refusal = error_code(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE1);
        if constexpr (!any_type) refusal = error_code(DAT_INVALID_HANDLE, T::invalid_handle);

        const HandleCell* cell = cell_of(handle);
        if (!cell) return refusal;
        Lock& lock = Entry::of(*cell).lock;
        const std::lock_guard guard(lock);
        if (!cell->object) return refusal;
        if constexpr (!any_type) {
            if (cell->type != T::type) return refusal;
        }
        lock.caller_cancellable = cancellable;
        return detail::result_of(function, static_cast<T&>(*cell->object));
    });
}

/// Calls `function` with the entry that is registered as `name`.
template <class Function>
DAT_RETURN with_entry(const char* name, const Function& function) {
    return detail::hold_off_cancellation([&](os::Cancellable) {
        Entry* entry = Entry::named(name);
        require(entry != nullptr, DAT_PROVIDER_NOT_FOUND, DAT_NAME_NOT_REGISTERED);
        const std::lock_guard guard(entry->lock);
        return detail::result_of(function, *entry);
    });
}

} // namespace dapple
