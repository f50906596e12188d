#pragma once

#include "udapl/os/bytes.hpp"
#include "udapl/os/descriptor.hpp"

#include <memory>

namespace dapple::os {

/// A mapping of an unnamed segment whose size is sealed, so that the other process cannot take
/// pages away. A forked child does not inherit it.
class SharedMemory {
public:
    static Descriptor create_segment(std::size_t size);

    SharedMemory() = default;
    /// Throws unless `segment` is sealed at exactly `size` bytes.
    SharedMemory(const Descriptor& segment, std::size_t size);

    std::byte* data() const { return mapping_.get(); }

    /// Gives `part` real pages, so that a shortage is an answer now and not a fault later.
    static bool reserve(MutableBytes part) noexcept;

private:
    struct Unmap {
        std::size_t size;
        void operator()(std::byte* start) const noexcept;
    };

    std::unique_ptr<std::byte, Unmap> mapping_;
};

} // namespace dapple::os
