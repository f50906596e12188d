#include "udapl/objects/worker_object.hpp"

#include "udapl/adapter.hpp"

#include <unordered_set>

namespace dapple {

WorkerObject::WorkerObject(Ia& ia, DAT_HANDLE_TYPE type, Strand::Holds holds)
    : Object(ia, type),
      worker_(&adapter().workers.first()),
      works_(&adapter().works.of(worker_->lock())),
      strand_(*worker_, holds) {}

void WorkerObject::migrate(Worker& to) {
    if (worker_ == &to) return;
    std::vector<WorkerObject*> group;
    std::vector<Strand*> strands;
    std::unordered_set<WorkerObject*> seen{nullptr};
    const auto reach = [&](WorkerObject* object) {
        if (!seen.insert(object).second) return;
        group.push_back(object);
        strands.push_back(&object->strand_);
    };
    reach(this);
    for (std::size_t next = 0; next < group.size(); ++next) {
        for (WorkerObject* target : group[next]->ties()) reach(target);
        for (const ReferenceBase& use : group[next]->users_) reach(use.tied_user);
    }
    Strand::migrate(strands, to);
    for (WorkerObject* object : group) {
        object->worker_ = &to;
        object->works_ = &adapter().works.of(to.lock());
        object->cell_.lock.store(&to.lock(), std::memory_order_relaxed);
    }
}

void EventObject::migrate_to_caller() noexcept {
    calls_in_a_row_ = 0;
    calls_to_migrate_ = std::min(2 * calls_to_migrate_, pace::most_calls_to_migrate);
    try {
        migrate(adapter().workers.for_thread(os::ThreadId::current(), worker()));
    } catch (const std::exception& error) {
        log::info("a thread has to share its worker, and will be slower: {}", error.what());
    }
}

} // namespace dapple
