// The C boundary: it holds off cancellation, checks the handle, takes the adapter's lock and turns
// failures into DAT_RETURN.
#pragma once

#include "udapl/entry.hpp"
#include "udapl/objects/object.hpp"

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

template <class T, class Function, class... Args>
DAT_RETURN under_lock(os::Cancellable cancellable, DAT_HANDLE handle, Function function,
                      Args... arguments) {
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
    return result_of(function, static_cast<T&>(*cell->object), arguments...);
}

} // namespace detail

/// Calls `function` with the T behind `handle`, and `arguments`. With `Object` for T, any type will
/// do.
template <class T, class Function, class... Args>
DAT_RETURN with(DAT_HANDLE handle, Function function, Args... arguments) {
    const auto body = [](auto... all) { return detail::under_lock<T>(all...); };
    return detail::hold_off_cancellation(body, handle, function, arguments...);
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
