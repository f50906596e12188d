#pragma once

#include "udapl/os/error.hpp"

#include <sys/random.h>

namespace dapple::os {

/// A value that a peer cannot predict.
template <class T>
T random() {
    static_assert(sizeof(T) <= 256, "getrandom(2) returns up to 256 bytes whole");
    T value;
    check(getrandom(&value, sizeof value, 0), "getrandom");
    return value;
}

} // namespace dapple::os
