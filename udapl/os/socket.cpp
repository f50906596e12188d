#include "udapl/os/socket.hpp"

#include "udapl/os/cancellation.hpp"
#include "udapl/os/descriptor_limit.hpp"
#include "udapl/os/linux.hpp"

#include <fcntl.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>
#include <array>
#include <cstring>

namespace dapple::os {
namespace {

constexpr int new_socket_flags = SOCK_CLOEXEC | SOCK_NONBLOCK;
constexpr int send_flags = MSG_DONTWAIT | MSG_NOSIGNAL;

Transfer sent(ssize_t result) {
    if (result >= 0) return {.size = static_cast<std::size_t>(result)};
    if (errno == EAGAIN || errno == EINTR) return {};
    return {.ended = true, .error = errno};
}

Transfer received(ssize_t result) {
    return result == 0 ? Transfer{.ended = true} : sent(result);
}

msghdr message_of(std::span<const iovec> pieces) {
    return {.msg_iov = const_cast<iovec*>(pieces.data()), .msg_iovlen = pieces.size()};
}

/// A message of one piece with room for one descriptor.
struct PassengerMessage {
    explicit PassengerMessage(Bytes bytes)
        : piece{const_cast<std::byte*>(bytes.data()), bytes.size()} {}

    iovec piece;
    alignas(cmsghdr) std::array<std::byte, CMSG_SPACE(sizeof(int))> control{};
    // CMSG_LEN leaves out the padding, in which the kernel would fit a second descriptor.
    msghdr header{.msg_iov = &piece,
                  .msg_iovlen = 1,
                  .msg_control = control.data(),
                  .msg_controllen = CMSG_LEN(sizeof(int))};
};

struct AbstractName {
    explicit AbstractName(std::string_view name)
        : size(static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + name.size())) {
        name.copy(&address.sun_path[1], sizeof address.sun_path - 1);
    }
    const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address); }

    sockaddr_un address{.sun_family = AF_UNIX};
    socklen_t size;
};

Address address_from(decltype(&getsockname) query, const char* call, int socket) {
    sockaddr_storage storage{};
    socklen_t size = sizeof storage;
    auto* generic = reinterpret_cast<sockaddr*>(&storage);
    check(query(socket, generic, &size), call);
    const auto address = Address::from(generic);
    require(address.has_value(), DAT_INVALID_PARAMETER);
    return *address;
}

} // namespace

Socket::Socket(int family, int protocol)
    : Socket(Descriptor(socket(family, SOCK_STREAM | new_socket_flags, protocol), "socket")) {}

Socket::Socket(Descriptor descriptor) : descriptor_(past_soft_limit(std::move(descriptor))) {}

Socket Socket::duplicate_tcp(int descriptor) {
    Socket copy(Descriptor(fcntl(descriptor, F_DUPFD_CLOEXEC, 0), "fcntl"));
    const int protocol = copy.option(SOL_SOCKET, SO_PROTOCOL);
    require(protocol == IPPROTO_TCP || protocol == kernel::ipproto_mptcp, DAT_INVALID_PARAMETER);
    copy.remote_address();
    return copy;
}

void Socket::bind(const Address& address) {
    check(::bind(get(), address.get(), address.size()), "bind");
}

void Socket::bind(std::string_view name) {
    const AbstractName address(name);
    check(::bind(get(), address.get(), address.size), "bind");
}

void Socket::listen(int backlog) {
    check(::listen(get(), backlog), "listen");
}

Socket Socket::accept(Address* peer) {
    sockaddr_storage storage{};
    socklen_t size = sizeof storage;
    auto* generic = reinterpret_cast<sockaddr*>(&storage);
    const int result = accept4(get(), generic, &size, new_socket_flags);
    if (result < 0 && (errno == EAGAIN || errno == EINTR || errno == ECONNABORTED)) return {};
    if (peer) *peer = Address::from(generic).value_or(Address());
    return Socket(Descriptor(result, "accept"));
}

int Socket::connect(const Address& address) noexcept {
    return ::connect(get(), address.get(), address.size()) == 0 || errno == EINPROGRESS ? 0 : errno;
}

void Socket::connect(std::string_view name) {
    const AbstractName address(name);
    check(::connect(get(), address.get(), address.size), "connect");
}

// The C library's own four are cancellation points, which makes a short message 3% dearer.

Transfer Socket::send(Bytes bytes) noexcept {
    return sent(syscall(SYS_sendto, get(), bytes.data(), bytes.size(), send_flags, nullptr, 0));
}

Transfer Socket::send(std::span<const iovec> pieces) noexcept {
    const msghdr message = message_of(pieces);
    return sent(syscall(SYS_sendmsg, get(), &message, send_flags));
}

Transfer Socket::receive(MutableBytes space) noexcept {
    return received(
        syscall(SYS_recvfrom, get(), space.data(), space.size(), MSG_DONTWAIT, nullptr, nullptr));
}

Transfer Socket::receive(std::span<const iovec> pieces) noexcept {
    msghdr message = message_of(pieces);
    return received(syscall(SYS_recvmsg, get(), &message, MSG_DONTWAIT));
}

Transfer Socket::send(Bytes bytes, const Descriptor& passenger) noexcept {
    PassengerMessage message(bytes);
    cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
    *rights = {
        .cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    const int number = passenger.get();
    std::memcpy(CMSG_DATA(rights), &number, sizeof number);
    return sent(sendmsg(get(), &message.header, send_flags));
}

Transfer Socket::receive(MutableBytes space, Descriptor& passenger) {
    PassengerMessage message(space);
    const Transfer result =
        received(recvmsg(get(), &message.header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC));
    const cmsghdr* rights = result.size > 0 ? CMSG_FIRSTHDR(&message.header) : nullptr;
    if (rights && rights->cmsg_type == SCM_RIGHTS && rights->cmsg_len == CMSG_LEN(sizeof(int))) {
        int number = -1;
        std::memcpy(&number, CMSG_DATA(rights), sizeof number);
        passenger = Descriptor(number, "recvmsg");
    } else if (result.size > 0 && (message.header.msg_flags & MSG_CTRUNC)) {
        fail("recvmsg", EMFILE); // the kernel drops a descriptor that it has no number for
    }
    return result;
}

void Socket::shut_down(int how) noexcept {
    shutdown(get(), how);
}

std::size_t Socket::pending_output() const noexcept {
    int size = 0;
    ioctl(get(), SIOCOUTQ, &size);
    return size;
}

bool Socket::has_input() const noexcept {
    int size = 0;
    return ioctl(get(), FIONREAD, &size) == 0 && size > 0;
}

Credentials Socket::peer_credentials() const noexcept {
    ucred peer{0, uid_t(-1), gid_t(-1)}; // a filter that refuses the call must not make it root
    socklen_t size = sizeof peer;
    getsockopt(get(), SOL_SOCKET, SO_PEERCRED, &peer, &size);
    return {peer.pid, peer.uid, peer.gid};
}

bool Socket::peer_has_closed() const noexcept {
    const Uncancellable uncancellable;
    pollfd state{get(), POLLRDHUP, 0};
    return poll(&state, 1, 0) > 0;
}

Address Socket::local_address() const {
    return address_from(getsockname, "getsockname", get());
}

Address Socket::remote_address() const {
    return address_from(getpeername, "getpeername", get());
}

} // namespace dapple::os
