#include "udapl/progress/workers.hpp"

#include <numeric>
#include <thread>

namespace dapple {

Workers::Workers(Locks& locks) : locks_(locks) {
    workers_.reserve(max_workers); // a worker whose helper runs must not be lost to a shortage
    workers_.push_back(std::make_unique<Worker>(locks.first()));
}

void Workers::stop() noexcept {
    for (const auto& worker : workers_) {
        os::Thread helper = worker->stop();
        const Unlocked unlocked(locks_);
        helper.join();
    }
    const auto add_waits = [](int sum, const auto& worker) { return sum + worker->waits(); };
    while (std::accumulate(workers_.begin(), workers_.end(), 0, add_waits) != 0) {
        const Unlocked unlocked(locks_);
        std::this_thread::sleep_for(100us);
    }
}

Worker& Workers::for_thread(os::ThreadId thread, Worker& present) {
    const Time now = Clock::now();
    for (const auto& worker : workers_) {
        auto& owner = worker->owner;
        if (std::exchange(owner.calls_seen, owner.calls) != owner.calls) {
            owner.last_seen_calling = now;
        }
    }
    const auto owned = [&](const auto& worker) { return worker->owner.thread == thread; };
    const auto idle = [&](const auto& worker) {
        return now - worker->owner.last_seen_calling > pace::worker_idle;
    };
    const auto give = [&](Worker& worker) -> Worker& {
        worker.owner.thread = thread;
        worker.owner.last_seen_calling = now;
        return worker;
    };

    if (const auto own = std::ranges::find_if(workers_, owned); own != workers_.end()) return **own;
    if (idle(&present)) return give(present);
    if (const auto free = std::ranges::find_if(workers_, idle); free != workers_.end()) {
        return give(**free);
    }
    if (workers_.size() >= std::min(2 * os::processors(), max_workers)) {
        return *workers_[thread.hash() % workers_.size()];
    }
    auto worker = std::make_unique<Worker>(locks_.use(workers_.size()));
    worker->start();
    return give(*workers_.emplace_back(std::move(worker)));
}

} // namespace dapple
