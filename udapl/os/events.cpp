#include "udapl/os/events.hpp"

#include "udapl/os/error.hpp"
#include "udapl/os/thread.hpp"

#include <sys/eventfd.h>
#include <sys/timerfd.h>

namespace dapple::os {

Epoll::Epoll() : set_(epoll_create1(EPOLL_CLOEXEC), "epoll_create1") {}

void Epoll::add(int descriptor, Readiness wanted, std::uint64_t tag) {
    epoll_event event{.events = wanted, .data = {.u64 = tag}};
    check(epoll_ctl(set_.get(), EPOLL_CTL_ADD, descriptor, &event), "epoll_ctl");
}

void Epoll::modify(int descriptor, Readiness wanted, std::uint64_t tag) noexcept {
    epoll_event event{.events = wanted, .data = {.u64 = tag}};
    epoll_ctl(set_.get(), EPOLL_CTL_MOD, descriptor, &event);
}

void Epoll::remove(int descriptor) noexcept {
    epoll_ctl(set_.get(), EPOLL_CTL_DEL, descriptor, nullptr);
}

Epoll::Events Epoll::ready(Space& space, Wait wait) const noexcept {
    static_assert(sizeof(Event) == sizeof(epoll_event));
    const int count = epoll_wait(set_.get(), space.data(), static_cast<int>(space.size()),
                                 wait == Wait::no ? 0 : -1);
    return Events(space).first(std::max(count, 0));
}

Bell::Bell() : event_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd") {}

void Bell::ring() noexcept {
    if (!ringing_) ring_again();
}

void Bell::ring_again() noexcept {
    ringing_ = true;
    const Uncancellable uncancellable;
    eventfd_write(event_.get(), 1);
}

void Bell::clear() noexcept {
    if (!std::exchange(ringing_, false)) return;
    const Uncancellable uncancellable;
    eventfd_t count = 0;
    eventfd_read(event_.get(), &count);
}

Alarm::Alarm()
    : timer_(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK), "timerfd_create") {}

void Alarm::set(Time time) noexcept {
    itimerspec setting{};
    if (time != never) setting.it_value = to_timespec(time.time_since_epoch());
    timerfd_settime(timer_.get(), TFD_TIMER_ABSTIME, &setting, nullptr);
}

} // namespace dapple::os
