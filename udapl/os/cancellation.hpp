// Keeping pthread_cancel from ending a thread that holds a lock.
//
// Turning cancellation off and on costs as much as a short message, so the data path leaves it on,
// and reaches no cancellation point outside an `Uncancellable` scope. The functions of udapl/os
// that it calls have one inside. Whoever calls another library from the data path needs one too.
#pragma once

#include <poll.h>
#include <pthread.h>

namespace dapple::os {

/// Whether a pending pthread_cancel may end the thread while it sleeps. It then unwinds.
enum class Cancellable : bool { no, yes };

class Uncancellable {
public:
    Uncancellable() noexcept { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before_); }
    Uncancellable(const Uncancellable&) = delete;
    Uncancellable& operator=(const Uncancellable&) = delete;
    ~Uncancellable() { pthread_setcancelstate(before_, nullptr); }

    /// What the thread had asked for.
    Cancellable before() const { return Cancellable(before_ == PTHREAD_CANCEL_ENABLE); }

private:
    int before_;
};

/// Call it on leaving asynchronous cancellation. glibc's signal may be on its way by then, and
/// would end the thread in a later system call even with cancellation disabled. This cancellation
/// point waits for it.
inline void meet_cancellation_in_flight() {
    poll(nullptr, 0, 0);
}

/// Calls `body` with cancellation deferred, if it was asynchronous. That may strike at either end
/// of this frame, so the frame has nothing to clean up, and `body` must not be inlined into it.
template <class Body>
[[gnu::always_inline]] inline auto with_cancellation_deferred(const Body& body) {
    int type;
    pthread_setcanceltype(PTHREAD_CANCEL_DEFERRED, &type);
    if (type == PTHREAD_CANCEL_DEFERRED) [[likely]]
        return body();
    meet_cancellation_in_flight();
    const auto result = body();
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, nullptr);
    return result;
}

} // namespace dapple::os
