#include "udapl/paths/choice.hpp"

namespace dapple {
namespace {

/// When no call is left to make.
Choice conclude(const Circumstances& now) {
    // A slow fabric may yet lead to a peer that listens on its device alone.
    const bool hope = now.fabric == Reach::overdue;
    if (now.calls.device == CallState::refused || now.calls.tcp == CallState::refused) {
        return {now.patient || hope ? Step::start_over : Step::report_refused};
    }
    return {hope ? Step::wait : Step::report_unreachable};
}

Choice only(const Circumstances& now, CallState call, const Choice& make_it) {
    if (call == CallState::not_made) return make_it;
    return call == CallState::under_way || call == CallState::silent ? Choice{Step::wait}
                                                                     : conclude(now);
}

Choice where_fabric_answers(const Circumstances& now) {
    if (now.calls.device == CallState::not_made) {
        return {Step::call_device, "the fabric leads to that host"};
    }
    // While the peer may be about to listen on its device, its TCP port may be another program's.
    if (now.patient || now.fabric_is_tcp || now.calls.tcp != CallState::not_made)
        return conclude(now);
    return {Step::call_tcp, "the peer may have no device of its own"};
}

Choice where_fabric_is_in_doubt(const Circumstances& now) {
    if (now.calls.tcp == CallState::not_made)
        return {Step::call_tcp, "the fabric cannot be probed"};
    if (now.calls.device == CallState::not_made)
        return {Step::call_device, "TCP found no listener"};
    return now.calls.tcp == CallState::silent && !now.patient ? Choice{Step::wait} : conclude(now);
}

} // namespace

Choice choose(const Circumstances& now) {
    const CallState device = now.calls.device;
    const CallState tcp = now.calls.tcp;
    if (!now.software) return only(now, device, {Step::call_device, "fallback=off"});

    if (now.calls.nearby == CallState::under_way || device == CallState::under_way)
        return {Step::wait};
    if (now.nearby && now.calls.nearby == CallState::not_made) {
        return {Step::call_nearby, "the peer is on this host"};
    }
    if (!now.device) return only(now, tcp, {Step::call_tcp, "every connection begins there"});

    // Only the fabric's answer cuts a fresh call short.
    const bool answered = now.fabric == Reach::yes && device == CallState::not_made;
    if (tcp == CallState::under_way && !answered) return {Step::wait};

    switch (now.fabric) {
    case Reach::unasked: return {Step::ask_fabric};
    case Reach::awaited: return {Step::wait};
    case Reach::yes: return where_fabric_answers(now);
    case Reach::doubtful: return where_fabric_is_in_doubt(now);
    case Reach::overdue: return only(now, tcp, {Step::call_tcp, "no device there has answered"});
    default: return only(now, tcp, {Step::call_tcp, "the fabric does not reach that host"});
    }
}

} // namespace dapple
