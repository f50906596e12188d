#pragma once

#include "udapl/os/bytes.hpp"

namespace dapple::os {

/// At most 256 bytes.
void fill_at_random(MutableBytes bytes);

/// A value that a peer cannot predict.
template <class T>
T random() {
    static_assert(sizeof(T) <= 256, "the kernel returns up to 256 bytes whole");
    T value;
    fill_at_random(mutable_bytes_of(value));
    return value;
}

} // namespace dapple::os
