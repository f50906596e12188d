// Copying to and from another process. That takes the right to trace it, which is only tried, and
// never asked for.
#pragma once

#include "udapl/os/bytes.hpp"

#include <sys/types.h>
#include <sys/uio.h>
#include <memory>
#include <span>

namespace dapple::os {

enum class Direction { to_process, from_process };

/// Whether others see the pieces of a copy arrive in order, and the bytes of one cache line too.
#ifdef __x86_64__
constexpr bool copies_in_order = true;
#else
constexpr bool copies_in_order = false;
#endif

/// Copies between `own` and `theirs`, in one call. The first of those is a byte of the process's
/// `Landmark`, and is no part of the data. The kernel reads the list once it has begun, and gives
/// up at the first piece that is not mapped. Returns 0, or else the error.
int copy(Direction direction, pid_t process, Bytes own, std::span<const iovec> theirs) noexcept;

/// Whether none of its threads can be inside a system call: each is stopped, or has ended.
bool is_at_rest(pid_t process) noexcept;

/// A page at a random address, which no other process has, nor a forked child. A copy that begins
/// with it so fails if the process id has been given to another.
class Landmark {
public:
    Landmark();

    /// 0 if there is none, as without `Facility::cross_memory`.
    std::uintptr_t address() const { return reinterpret_cast<std::uintptr_t>(page_.get()); }

private:
    struct Unmap {
        void operator()(void* page) const noexcept;
    };

    std::unique_ptr<void, Unmap> page_;
};

} // namespace dapple::os
