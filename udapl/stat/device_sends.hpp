#pragma once

#include "udapl/progress/sources.hpp"

namespace dapple {

class Adapter;

/// Warns of Sends that a device has not completed after `suspicious_wait`. A device retries one
/// that finds no receive for ever and tells neither end, so only its age shows. In software the
/// receiving end knows, and warns.
class DeviceSends : Pinned {
public:
    explicit DeviceSends(Adapter& adapter);

    /// Under all locks: something has been posted.
    void expect() noexcept;

private:
    void look() noexcept;

    Adapter& adapter_;
    Timer timer_;
    Time last_look_;
};

} // namespace dapple
