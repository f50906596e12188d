// What TCP offers beyond POSIX. A kernel that lacks a setting goes without it.
#pragma once

#include "udapl/os/socket.hpp"

#include <chrono>

namespace dapple::os::tcp {

/// 0 if this network namespace has a Multipath TCP that is fit for use, or else the errno.
int multipath_refusal() noexcept;
/// With `multipath`, the kernel uses plain TCP where the peer does.
Socket make_socket(int family, bool multipath);

/// Leaves the choice of a port until `connect`, which can share one among peers.
void bind_without_port(Socket& socket, const Address& address);

/// Turns Nagle's algorithm off.
void send_at_once(Socket& socket) noexcept;
void uncork(Socket& socket) noexcept;
/// Reno: no pacing, and no model of the path.
void use_plain_congestion_control(Socket& socket) noexcept;

/// The kernel probes a peer after `idle`, and gives up after `probes` with no answer.
void keep_alive(Socket& socket, std::chrono::seconds idle, std::chrono::seconds interval,
                int probes) noexcept;
/// How long output may go unacknowledged before the kernel gives up. Zero is its default.
void set_user_timeout(Socket& socket, std::chrono::milliseconds limit) noexcept;
/// The longest pause between two retransmissions or probes.
void limit_back_off(Socket& socket, std::chrono::milliseconds limit) noexcept;

int max_segment_size(const Socket& socket) noexcept;

struct Status {
    std::chrono::milliseconds silence; ///< since the peer's last data or acknowledgement
    bool unacknowledged;               ///< some output is in flight
    int retransmits;                   ///< with no answer yet
    int probes;                        ///< likewise
    std::chrono::microseconds round_trip;
    unsigned all_retransmits;
};

/// With Multipath TCP: of the subflow that was heard from last.
Status status(const Socket& socket) noexcept;

} // namespace dapple::os::tcp
