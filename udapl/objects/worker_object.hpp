// Which worker an object belongs to. DAT has no such notion, so it is inferred: an EVD or a CNO
// goes to the worker of the thread that keeps calling it, and takes along what is tied to it.
#pragma once

#include "udapl/objects/object.hpp"
#include "udapl/progress/workers.hpp"
#include "udapl/transport/work.hpp"

namespace dapple {

/// An object of the data path: an endpoint, an SRQ, an EVD or a CNO. Its worker's lock guards it.
class WorkerObject : public Object, public Padded {
public:
    Worker& worker() const { return *worker_; }
    bool is_locked() const { return worker_->lock().is_held(); }
    Strand& strand() { return strand_; }
    /// Its worker's pool.
    WorkPool& works() const { return *works_; }

    /// Under all locks: migrates it and all that is tied to it, or throws and changes nothing.
    void migrate(Worker& to);

protected:
    /// An endpoint is tied to its two DTO EVDs and its SRQ. Any may be null.
    using Ties = std::array<WorkerObject*, 3>;

    WorkerObject(Ia& ia, DAT_HANDLE_TYPE type, Strand::Holds holds = Strand::Holds::own_lock);

private:
    virtual Ties ties() const { return {}; }

    Worker* worker_;
    WorkPool* works_;
    Strand strand_;
};

/// An object that threads poll or wait on.
class EventObject : public WorkerObject {
public:
    /// Says whether it is time for `migrate_to_caller`.
    bool count_call() noexcept {
        const os::ThreadId thread = os::ThreadId::current();
        if (worker().owner.thread == thread) [[likely]] {
            ++worker().owner.calls;
            calls_in_a_row_ = 0;
            return false;
        }
        if (std::exchange(last_caller_, thread) != thread) calls_in_a_row_ = 0;
        return ++calls_in_a_row_ >= calls_to_migrate_;
    }
    void migrate_to_caller() noexcept override;

protected:
    EventObject(Ia& ia, DAT_HANDLE_TYPE type) : WorkerObject(ia, type) {}

private:
    os::ThreadId last_caller_{};
    unsigned calls_in_a_row_ = 0;
    unsigned calls_to_migrate_ = pace::calls_to_migrate;
};

} // namespace dapple
