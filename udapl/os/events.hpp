// Descriptors that exist to be waited on.
#pragma once

#include "udapl/os/clock.hpp"
#include "udapl/os/descriptor.hpp"

#include <sys/epoll.h>
#include <array>
#include <cstdint>
#include <span>

namespace dapple::os {

/// What a descriptor is ready for, or is watched for: a sum of the bits below.
using Readiness = std::uint32_t;

constexpr Readiness readable = EPOLLIN;
constexpr Readiness writable = EPOLLOUT;
constexpr Readiness peer_closed = EPOLLRDHUP;
constexpr Readiness hung_up = EPOLLHUP | EPOLLERR;
/// Reports each change once, and not the state for as long as it lasts.
constexpr Readiness on_edge = EPOLLET;

class Epoll {
public:
    struct Event : epoll_event {
        std::uint64_t tag() const { return data.u64; }
        Readiness readiness() const { return events; }
    };
    using Space = std::array<Event, 64>;
    using Events = std::span<const Event>;
    enum class Wait { no, until_ready };

    Epoll();

    void add(int descriptor, Readiness wanted, std::uint64_t tag);
    void modify(int descriptor, Readiness wanted, std::uint64_t tag) noexcept;
    void remove(int descriptor) noexcept;
    /// Returns the part of `space` that was filled.
    Events ready(Space& space, Wait wait) const noexcept;

    int descriptor() const { return set_.get(); }

private:
    Descriptor set_;
};

/// Readable from `ring` until `clear`.
class Bell {
public:
    Bell();

    void ring() noexcept;
    void clear() noexcept;
    /// Rings even if it has before: a program may have read the descriptor, or wait for an edge.
    void ring_again() noexcept;

    int descriptor() const { return event_.get(); }

private:
    Descriptor event_;
    bool ringing_ = false; // saves system calls; guarded by the owner's lock
};

/// Readable from the time that was set until it is set again.
class Alarm {
public:
    Alarm();

    void set(Time time) noexcept;

    int descriptor() const { return timer_.get(); }

private:
    Descriptor timer_;
};

} // namespace dapple::os
