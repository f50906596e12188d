// The life of a connection, as a table of states and events. There is no I/O here: `Connection`
// raises the events and carries out the actions.
#pragma once

#include <initializer_list>

namespace dapple::verbs {

enum class State {
    resolving,
    connecting,
    accepting,
    pausing,     ///< accepted, and giving the initiator time to send first
    ready,       ///< it waits for `commit`, which only a move delays
    ready_ended, ///< and has ended meanwhile
    established,
    ended, ///< it has reported its end
    // The rest come after `release`.
    abandoned, ///< it waits for `Fact::cm_busy` to pass
    notifying,
    disconnecting,
    closed,
};

enum class Event {
    // From rdma_cm.
    address_resolved,
    route_resolved,
    resolution_timed_out, ///< with tries left
    cm_response,
    cm_established,
    cm_rejected,
    cm_error,
    cm_disconnected,
    // From the device and the timers.
    peer_spoke,
    pause_over,
    pair_stopped,
    pair_failed,
    notice_heard,
    notice_sent,
    due, ///< after `Action::examine_soon`, or when a wait has run out
    // How an action went.
    handshake_sent,
    reply_taken,
    step_failed,
    drained,
    settled,
    // From above.
    commit,
    release,
    shutdown,
};

enum class Action {
    none,
    resolve_route,
    resolve_again,
    send_request,
    take_reply,
    pause,
    await_explanation,
    examine_soon,
    drain,  ///< takes all that rdma_cm and the device have to say
    settle, ///< completes the work that the device has finished
    report_ready,
    report_established,
    report_established_and_examine,
    report_reject,
    report_cm_error,
    report_step_failed,
    report_disconnected,
    report_broken,
    stop_pair,
    send_notice,
    disconnect,
    destroy,
};

/// What is known besides the state.
enum class Fact {
    iwarp,
    move,           ///< until its commit
    hello_expected, ///< the initiator will send an empty message
    pause_needed,   ///< or else the responder must wait a while
    notice_agreed,  ///< both sides have a `CloseNotifier`
    notice_heard,
    cm_busy,      ///< on iWARP, destroying anything would block until rdma_cm's next event
    cm_connected, ///< and once this holds, until it tells of the end
    peer_gone,    ///< rdma_cm has told of the peer's end
    failed,
};

template <class Enum>
class Set {
public:
    constexpr Set() = default;
    constexpr Set(std::initializer_list<Enum> members) {
        for (const Enum member : members) add(member);
    }
    constexpr void add(Enum member) { bits_ |= bit(member); }
    constexpr void remove(Enum member) { bits_ &= ~bit(member); }
    constexpr bool has(Enum member) const { return (bits_ & bit(member)) != 0; }
    constexpr bool has_all(Set other) const { return (bits_ & other.bits_) == other.bits_; }
    constexpr bool has_any(Set other) const { return (bits_ & other.bits_) != 0; }

private:
    static constexpr unsigned bit(Enum member) { return 1U << static_cast<unsigned>(member); }

    unsigned bits_ = 0;
};

struct Lifecycle {
    /// Moves on, and says what to do. An event that means nothing in this state is ignored.
    Action step(Event event) noexcept;
    bool released() const { return state >= State::abandoned; }

    State state = State::resolving;
    Set<Fact> facts;
};

} // namespace dapple::verbs
