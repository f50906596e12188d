// Listening where the choice of port is Dapple's.
#pragma once

#include "udapl/os/random.hpp"
#include "udapl/settings.hpp"
#include "udapl/transport/transport.hpp"

namespace dapple {

/// Returns `listen(port)` for a free port that the setting `ports` allows. Port 0 lets the system
/// choose. If none is free it throws as `listen` does for a port that is in use.
auto listen_on_free_port(const std::optional<PortRange>& allowed, auto listen) {
    if (!allowed) return listen(0);
    const unsigned count = allowed->high - allowed->low + 1;
    // The processes of a job would otherwise all try the same ports in turn.
    const unsigned start = os::random<unsigned>() % count;
    for (unsigned step = 0; step < count; ++step) {
        try {
            return listen(static_cast<std::uint16_t>(allowed->low + (start + step) % count));
        } catch (const Error& error) {
            if (error.system_error() != EADDRINUSE && error.system_error() != EACCES) throw;
        }
    }
    log::warn("every port of ports={}-{} is in use or privileged; widen that setting", allowed->low,
              allowed->high);
    os::fail("listen", EADDRINUSE);
}

} // namespace dapple
