// The record of why a connection took its path. `dapple doctor --peer` shows these lines.
#pragma once

#include "udapl/os/log.hpp"
#include "udapl/transport/transport.hpp"

namespace dapple {

/// As in `DAPPLE_PATH`.
constexpr const char* name_of(Path path) {
    switch (path) {
    case Path::verbs: return "verbs";
    case Path::shm: return "shm";
    default: return "tcp";
    }
}

inline void note_try(const os::Address& peer, Path path, const char* why) noexcept {
    log::info("path to {}: trying {}: {}", peer, name_of(path), why);
}

inline void note_miss(const os::Address& peer, Path path, const char* why) noexcept {
    log::info("path to {}: not {}: {}", peer, name_of(path), why);
}

} // namespace dapple
