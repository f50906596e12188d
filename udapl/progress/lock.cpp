#include "udapl/progress/lock.hpp"

#include <thread>
#include <utility>

namespace dapple {

void Deferred::defer() noexcept {
    if (is_deferred()) return;
    Lock& lock = Lock::held();
    lock.deferred_.push_back(*this);
    lock.has_chores_ = true;
}

void Lock::run_deferred_if_alone() noexcept {
    if (!deferred_.empty() && all_->in_use_ == 1) all_->run_deferred();
}

void Lock::unlock_with_chores() noexcept {
    run_deferred_if_alone();
    const bool needs_all = !deferred_.empty();
    const bool yield = std::exchange(yield_, false);
    has_chores_ = false;
    mutex_.unlock();

    if (needs_all) {
        all_->lock();
        all_->unlock();
    }
    if (yield) std::this_thread::yield();
}

Locks::Locks() {
    for (std::size_t index = 0; index < locks_.size(); ++index) {
        locks_[index].index_ = index;
        locks_[index].all_ = this;
    }
}

void Locks::lock() noexcept {
    first().mutex_.lock();
    for (std::size_t index = 1; index < in_use_; ++index) locks_[index].mutex_.lock();
    begin_exclusion();
}

bool Locks::try_lock_until(Time deadline) noexcept {
    for (std::size_t taken = 0; taken == 0 || taken < in_use_;) {
        if (locks_[taken].mutex_.try_lock()) {
            ++taken;
        } else if (Clock::now() > deadline) {
            unlock_first(taken);
            return false;
        } else {
            std::this_thread::yield();
        }
    }
    begin_exclusion();
    return true;
}

void Locks::begin_exclusion() noexcept {
    first().adopt();
    first().exclusive_ = true;
    run_deferred();
}

void Locks::run_deferred() noexcept {
    List<Deferred, Deferred>& queue = first().deferred_;
    for (std::size_t index = 1; index < in_use_; ++index) {
        queue.splice(queue.end(), locks_[index].deferred_);
    }
    if (queue.empty()) return;
    const os::Uncancellable uncancellable;
    while (!queue.empty()) pop_front(queue).run_deferred();
}

void Locks::unlock() noexcept {
    run_deferred();
    const bool yield = std::exchange(first().yield_, false);
    first().has_chores_ = first().exclusive_ = false;
    unlock_first(in_use_);
    if (yield) std::this_thread::yield();
}

void Locks::unlock_first(std::size_t count) noexcept {
    while (count > 0) locks_[--count].mutex_.unlock();
}

void Locks::unlock_in_child() noexcept {
    for (Lock& each : locks_) each.mutex_.forget_contenders();
    unlock();
}

Lock& Locks::use(std::size_t index) noexcept {
    while (in_use_ <= index) locks_[in_use_++].mutex_.lock();
    return locks_[index];
}

void Locks::set_log_level(log::Level level) noexcept {
    for (Lock& each : locks_) each.log_level_ = level;
    log::set_level(level);
}

} // namespace dapple
