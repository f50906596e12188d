// Which way a connect goes next, and why. There is no I/O here: `Attempt` gathers the facts and
// takes the steps.
//
// A listening program must see one request for each connect. So only one call is under way at a
// time, and it is given up for another only while it cannot have reached a program. Any other end
// of a call, a reject above all, ends the connect without asking here.
#pragma once

#include "udapl/transport/fabric.hpp"

namespace dapple {

/// How a call in this round has gone.
enum class CallState {
    not_made,
    under_way,
    silent,      ///< under way, but it has been unable to send for `head_start`
    refused,     ///< nobody listens
    unreachable, ///< it failed before it sent anything
};

struct Circumstances {
    bool device;        ///< a request may go straight to a device
    bool software;      ///< or over TCP
    bool fabric_is_tcp; ///< so the device and TCP call the same listener
    bool nearby;        ///< a listener on this host offers shared memory
    bool patient;       ///< a refusal is not final yet
    Reach fabric;

    struct Calls {
        CallState nearby; ///< over TCP within the host, so as to move to shared memory
        CallState device;
        CallState tcp; ///< it too moves to shared memory or the device, if both ends can
    } calls;
};

enum class Step {
    wait,
    ask_fabric,
    // A call takes the place of the one that is under way.
    call_nearby,
    call_device,
    call_tcp,
    start_over, ///< after a pause, with no calls made
    report_refused,
    report_unreachable,
};

struct Choice {
    Step step;
    const char* why = nullptr; ///< for a call
};

Choice choose(const Circumstances& now);

} // namespace dapple
