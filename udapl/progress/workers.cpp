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
    const auto owners = std::span(owners_).first(workers_.size());
    for (Owner& owner : owners) {
        if (std::exchange(owner.calls_seen, owner.calls) != owner.calls) {
            owner.last_seen_calling = now;
        }
    }
    const auto index_of = [&](const auto& wanted) -> std::size_t {
        return std::ranges::find_if(owners, wanted) - owners.begin();
    };
    const auto idle = [&](const Owner& owner) {
        return now - owner.last_seen_calling > pace::worker_idle;
    };

    const std::size_t own = index_of([&](const Owner& owner) { return owner.thread == thread; });
    if (own < owners.size()) return *workers_[own];
    if (idle(owners[present.lock().index()])) return give(present.lock().index(), thread, now);
    const std::size_t free = index_of(idle);
    const std::size_t most = std::min(2 * os::processors(), max_workers);
    if (free == most) return *workers_[thread.hash() % most];
    if (free == owners.size()) {
        auto worker = std::make_unique<Worker>(locks_.use(free));
        worker->start();
        workers_.push_back(std::move(worker));
    }
    return give(free, thread, now);
}

Worker& Workers::give(std::size_t index, os::ThreadId thread, Time now) {
    owners_[index].thread = thread;
    owners_[index].last_seen_calling = now;
    return *workers_[index];
}

} // namespace dapple
