// An adapter's workers, and which thread each is for. There is one until a second thread is busy.
#pragma once

#include "udapl/progress/worker.hpp"

#include <memory>
#include <vector>

namespace dapple {

class Workers : Pinned {
public:
    /// The first worker has yet to be started.
    explicit Workers(Locks& locks);
    /// It unlocks while the helpers end and finished waiters leave.
    void stop() noexcept;

    /// Where every object starts, and the adapter's own sources stay.
    Worker& first() const { return *workers_.front(); }

    /// Under the lock of `worker`: counts a call by `thread`, and says whether it is the owner's.
    bool count_call(const Worker& worker, os::ThreadId thread) noexcept {
        Owner& owner = owners_[worker.lock().index()];
        if (owner.thread != thread) return false;
        ++owner.calls;
        return true;
    }
    /// The worker that `thread` owns. If it has none it gets `present`, an idle worker or a new
    /// one; beyond twice the processors it must share.
    Worker& for_thread(os::ThreadId thread, Worker& present);

private:
    struct Owner {
        Padding padding;
        os::ThreadId thread{};
        std::uint64_t calls = 0;
        std::uint64_t calls_seen = 0;
        Time last_seen_calling;
    };

    Worker& give(std::size_t index, os::ThreadId thread, Time now);

    Locks& locks_;
    std::vector<std::unique_ptr<Worker>> workers_;
    std::array<Owner, max_workers> owners_;
};

} // namespace dapple
