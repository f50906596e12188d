#pragma once

#include "udapl/os/address.hpp"
#include "udapl/os/bytes.hpp"
#include "udapl/os/descriptor.hpp"
#include "udapl/os/error.hpp"

#include <sys/socket.h>
#include <sys/types.h>
#include <sys/uio.h>
#include <string_view>

namespace dapple::os {

/// The outcome of a send or receive, none of which blocks or raises a signal.
struct Transfer {
    std::size_t size = 0; ///< 0 if the socket was not ready, or has ended
    bool ended = false;   ///< nothing more will move in this direction
    int error = 0;        ///< why; 0 for an orderly end of stream
};

/// Who is at the other end of a Unix socket.
struct Credentials {
    pid_t pid; ///< 0 if this process cannot see that one
    uid_t uid;
    gid_t gid;
};

/// A stream socket. No call depends on O_NONBLOCK once it is connected, because a duplicate
/// shares that flag with the program's copy.
class Socket {
public:
    Socket() = default;
    /// A new socket: TCP for AF_INET and AF_INET6, or else AF_UNIX.
    explicit Socket(int family, int protocol = 0);
    /// Throws DAT_INVALID_PARAMETER unless `descriptor` is a connected TCP socket.
    static Socket duplicate_tcp(int descriptor);

    int get() const { return descriptor_.get(); }
    explicit operator bool() const { return static_cast<bool>(descriptor_); }

    void bind(const Address& address);
    /// Binds a Unix socket to a name in this network namespace's abstract space.
    void bind(std::string_view name);
    void listen(int backlog = SOMAXCONN);
    /// The next connection, or an empty socket if there is none. `peer` is for TCP.
    Socket accept(Address* peer = nullptr);
    /// Starts to connect. Returns 0, or the error if that fails at once.
    int connect(const Address& address) noexcept;
    void connect(std::string_view name);

    Transfer send(Bytes bytes) noexcept;
    Transfer send(std::span<const iovec> pieces) noexcept;
    Transfer receive(MutableBytes space) noexcept;
    Transfer receive(std::span<const iovec> pieces) noexcept;
    /// Over a Unix socket: bytes that carry a descriptor with them.
    Transfer send(Bytes bytes, const Descriptor& passenger) noexcept;
    Transfer receive(MutableBytes space, Descriptor& passenger);
    void shut_down(int how) noexcept;

    /// The bytes that TCP has yet to send, or to have acknowledged.
    std::size_t pending_output() const noexcept;
    bool has_input() const noexcept;
    bool peer_has_closed() const noexcept;

    Address local_address() const;
    Address remote_address() const;
    Credentials peer_credentials() const noexcept;

    /// An option's value, or zero if the socket does not have it.
    template <class T = int>
    T option(int level, int name) const noexcept {
        T value{};
        socklen_t size = sizeof value;
        getsockopt(get(), level, name, &value, &size);
        return value;
    }

    /// Options are tuning: a kernel that lacks one is no reason to fail.
    template <class T>
    void set_option(int level, int name, const T& value) noexcept {
        setsockopt(get(), level, name, &value, sizeof value);
    }

private:
    explicit Socket(Descriptor descriptor);

    Descriptor descriptor_;
};

} // namespace dapple::os
