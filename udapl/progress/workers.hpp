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

    /// The worker that `thread` owns. If it has none it gets `present`, an idle worker or a new
    /// one; beyond twice the processors it must share.
    Worker& for_thread(os::ThreadId thread, Worker& present);

private:
    Locks& locks_;
    std::vector<std::unique_ptr<Worker>> workers_;
};

} // namespace dapple
