#pragma once

#include "udapl/os/bytes.hpp"
#include "udapl/os/descriptor.hpp"

#include <sys/types.h>
#include <memory>

namespace dapple::os {

/// A mapping of a segment whose size is fixed, so that the other process cannot cut it short. The
/// segment goes with its last user. A forked child does not inherit it.
///
/// It is a sealed file, passed as a descriptor; or else a System V segment, passed as its number.
class SharedMemory {
public:
    /// Needs `Facility::sealed_files`.
    static Descriptor create_segment(std::size_t size);
    static SharedMemory create_numbered(std::size_t size);
    /// Throws unless `creator` made that segment as `create_numbered(size)` does.
    static SharedMemory attach_numbered(int number, std::size_t size, pid_t creator);

    SharedMemory() = default;
    /// Throws unless `segment` is sealed at exactly `size` bytes.
    SharedMemory(const Descriptor& segment, std::size_t size);

    std::byte* data() const { return mapping_.get(); }
    /// Of a System V segment.
    int number() const { return number_; }

    /// Gives `part` real pages, so that a shortage is an answer now and not a fault later.
    static bool reserve(MutableBytes part) noexcept;

private:
    struct Unmap {
        std::size_t size;
        void operator()(std::byte* start) const noexcept;
    };

    void adopt(void* start, std::size_t size, const char* call);

    std::unique_ptr<std::byte, Unmap> mapping_;
    int number_ = -1;
};

} // namespace dapple::os
