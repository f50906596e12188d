// Descriptors that exist to be waited on.
#pragma once

#include "udapl/os/clock.hpp"
#include "udapl/os/descriptor.hpp"

#include <sys/epoll.h>
#include <cstdint>
#include <span>

namespace dapple::os {

class Epoll {
public:
    Epoll();

    void add(int descriptor, std::uint32_t events, std::uint64_t tag);
    void modify(int descriptor, std::uint32_t events, std::uint64_t tag) noexcept;
    void remove(int descriptor) noexcept;
    /// Waits until a descriptor is ready, or `deadline`. Returns the part of `space` that was
    /// filled.
    std::span<epoll_event> ready(std::span<epoll_event> space, Time deadline) const noexcept;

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
    bool ringing() const { return ringing_; }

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
