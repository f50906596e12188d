// Finding out whether a device reaches a host, without troubling any program there.
#pragma once

#include "udapl/os/address.hpp"
#include "udapl/os/clock.hpp"
#include "udapl/progress/deferred.hpp"

namespace dapple {

/// How long silence on one path may keep a connect from trying another.
constexpr Duration head_start = 250ms;

enum class Reach {
    unasked,
    awaited,
    overdue, ///< still awaited, but the device's head start is over
    yes,
    doubtful, ///< only a request can tell
    no,       ///< not worth waiting for, though a late answer may still make it `yes`
};

/// One connect's question. Destroying it withdraws it.
struct Inquiry : Listed<Inquiry> {
    explicit Inquiry(std::function<void()> on_news) : news(std::move(on_news)) {}

    void withdraw() noexcept {
        unlink();
        news.cancel();
    }

    Task news; ///< deferred whenever `reach` changes after `Fabric::ask` has returned
    Reach reach = Reach::unasked;
};

/// The network that a device is on.
class Fabric {
public:
    /// Whether the device's connections are TCP connections, as on iWARP.
    virtual bool is_tcp() const = 0;
    /// Sets `inquiry.reach`, and keeps it up to date.
    virtual void ask(const os::Address& peer, Inquiry& inquiry) = 0;

protected:
    ~Fabric() = default;
};

} // namespace dapple
