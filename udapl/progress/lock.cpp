#include "udapl/progress/lock.hpp"

#include <utility>

namespace dapple {

void Lock::retire(Retirable& object) noexcept {
    object.unlink();
    retired_.push_back(object);
    has_chores_ = true;
}

void Lock::reap() noexcept {
    while (!retired_.empty()) delete &pop_front(retired_);
}

void Lock::call_after_unlock(std::unique_ptr<Upcall> upcall) noexcept {
    upcalls_.push_back(*upcall.release());
    has_chores_ = true;
}

void Lock::unlock_with_chores() noexcept {
    reap();
    List<Upcall> upcalls = std::move(upcalls_);
    const bool yield = std::exchange(yield_, false);
    has_chores_ = false;
    mutex_.unlock();

    while (!upcalls.empty()) {
        const std::unique_ptr<Upcall> call(&pop_front(upcalls));
        call->agent.proxy_agent_func(call->agent.instance_data, call->evd);
    }
    if (yield) std::this_thread::yield();
}

void Lock::unlock_in_child() noexcept {
    mutex_.forget_contenders();
    mutex_.unlock();
}

} // namespace dapple
