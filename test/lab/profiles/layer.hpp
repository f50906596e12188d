// A library for LD_PRELOAD that stands between a program and rdma-core, and makes rxe behave as the
// driver that DRIVER_PROFILE names. What that driver refuses is refused. What it would mishandle,
// or what would cost a connection, ends the process with a line that names the rule.
//
// The iWARP profiles run on rxe too. siw has no windows and no scattered Reads, and loses data
// unless the provider knows that it is siw. rxe's own faults are hidden here for the same reason.
#pragma once

#include <rdma/rdma_cma.h>

#include <map>
#include <mutex>
#include <optional>

#include "test/lab/profiles/profiles.hpp"

/// rdma-core's function of that name.
#define REAL(name)                                                                  \
    ([] {                                                                           \
        static void* const function = dapple::test::profiles::real_function(#name); \
        return reinterpret_cast<decltype(&(name))>(function);                       \
    }())

namespace dapple::test::profiles {

using Clock = std::chrono::steady_clock;

void* real_function(const char* name);
const Profile& profile();

/// Ends the process unless the rule was kept. `fault` says what the program has done.
void forbid(bool done, const char* fault);

/// Guards all of the layer's state. It is never held across a call that waits for another thread.
[[nodiscard]] std::unique_lock<std::recursive_mutex> lock();

/// Stands in for one of rdma-core's event descriptors. It is readable when that one is, or when
/// the alarm has gone off.
class Bell {
public:
    explicit Bell(int real);
    Bell(const Bell&) = delete;
    ~Bell();

    int descriptor() const { return epoll_; }
    void set_alarm(std::optional<Clock::time_point> time) const;
    /// Returns false at once, with EAGAIN, if the program has made the descriptor non-blocking.
    bool wait() const;

private:
    int epoll_;
    int timer_;
};

/// rdma-core's events of one descriptor, with those that the layer makes up or delays.
template <class Event>
class EventQueue : public Bell {
public:
    using Bell::Bell;

    void add(Event event, Clock::duration delay = {}) {
        events_.emplace(Clock::now() + delay, std::move(event));
        rearm();
    }

    std::optional<Event> take_due() {
        if (events_.empty() || events_.begin()->first > Clock::now()) return std::nullopt;
        Event event = std::move(events_.extract(events_.begin()).mapped());
        rearm();
        return event;
    }

    void drop_if(const auto& matches) {
        std::erase_if(events_, [&](const auto& entry) { return matches(entry.second); });
        rearm();
    }

private:
    void rearm() const {
        set_alarm(events_.empty() ? std::nullopt : std::optional(events_.begin()->first));
    }

    std::multimap<Clock::time_point, Event> events_;
};

// device.cpp

/// rxe's own operations.
extern ibv_context_ops rxe;

/// libibverbs names a context's event descriptor to the kernel in some calls. While this lasts,
/// the context holds the real one.
class RealContext {
public:
    explicit RealContext(ibv_context& context);
    RealContext(const RealContext&) = delete;
    ~RealContext();

private:
    std::unique_lock<std::recursive_mutex> guard_ = lock();
    ibv_context& context_;
    int stand_in_;
};

void raise_last_wqe_reached(ibv_qp& pair);
void drop_events_of(ibv_qp& pair);

// memory.cpp

void take_over_windows(ibv_context_ops& operations);
/// Null for a key that names no region.
const unsigned* access_of(std::uint32_t local_key);
/// rxe checks a window's accesses only against its region, so each gets a region of its own size.
void narrow_region(ibv_send_wr& bind);

// queues.cpp

void take_over_queues(ibv_context_ops& operations);
/// Null once it is destroyed.
ibv_qp* pair_numbered(std::uint32_t number);
void last_wqe_reported(ibv_qp& pair);

// connections.cpp

/// An iWARP connection ends when its pair fails.
void pair_failed(std::uint32_t number);
/// Does what the driver would about a connection whose pair is to be destroyed. Call it unlocked.
void release_pair(std::uint32_t number);

} // namespace dapple::test::profiles
