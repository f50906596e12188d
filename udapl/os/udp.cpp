#include "udapl/os/udp.hpp"

#include "udapl/os/cancellation.hpp"
#include "udapl/os/descriptor_limit.hpp"
#include "udapl/os/error.hpp"

#include <sys/socket.h>
#include <array>
#include <cstring>

namespace dapple::os {
namespace {

/// Linux lowers it to net.core.rmem_max or wmem_max, and takes memory only for what is queued.
constexpr int wanted_buffer = 16 * mebibyte;

} // namespace

UdpSocket::UdpSocket(const Address& address)
    : descriptor_(past_soft_limit(Descriptor(
          socket(address.family(), SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "socket"))) {
    const auto tune = [this](int level, int name, int value) {
        setsockopt(get(), level, name, &value, sizeof value);
    };
    tune(IPPROTO_IPV6, IPV6_V6ONLY, 0);
    tune(SOL_SOCKET, SO_RCVBUF, wanted_buffer);
    tune(SOL_SOCKET, SO_SNDBUF, wanted_buffer);
    tune(SOL_SOCKET, SO_RXQ_OVFL, 1);
    check(bind(get(), address.get(), address.size()), "bind");
    Address bound = address;
    socklen_t size = bound.size();
    check(getsockname(get(), bound.get(), &size), "getsockname");
    port_ = bound.port();
}

int UdpSocket::send(const Address& destination, std::span<const iovec> pieces) noexcept {
    const Uncancellable uncancellable;
    const msghdr message{.msg_name = const_cast<sockaddr*>(destination.get()),
                         .msg_namelen = destination.size(),
                         .msg_iov = const_cast<iovec*>(pieces.data()),
                         .msg_iovlen = pieces.size()};
    return sendmsg(get(), &message, 0) < 0 ? errno : 0;
}

std::optional<UdpSocket::Datagram> UdpSocket::receive(MutableBytes space) noexcept {
    const Uncancellable uncancellable;
    sockaddr_in6 source{};
    iovec piece{space.data(), space.size()};
    alignas(cmsghdr) std::array<std::byte, CMSG_SPACE(sizeof lost_)> control;
    msghdr message{.msg_name = &source,
                   .msg_namelen = sizeof source,
                   .msg_iov = &piece,
                   .msg_iovlen = 1,
                   .msg_control = control.data(),
                   .msg_controllen = control.size()};
    const ssize_t size = recvmsg(get(), &message, MSG_TRUNC);
    if (size < 0) return std::nullopt;
    const std::uint32_t lost_before = lost_;
    // SO_RXQ_OVFL's running total, which comes only once it is above 0.
    if (const cmsghdr* total = CMSG_FIRSTHDR(&message)) {
        std::memcpy(&lost_, CMSG_DATA(total), sizeof lost_);
    }
    return Datagram{Address::from(reinterpret_cast<sockaddr*>(&source)).value_or(Address()),
                    static_cast<std::size_t>(size), lost_ - lost_before};
}

} // namespace dapple::os
