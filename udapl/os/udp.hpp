#pragma once

#include "udapl/os/address.hpp"
#include "udapl/os/bytes.hpp"
#include "udapl/os/descriptor.hpp"

#include <sys/uio.h>

namespace dapple::os {

/// An unconnected UDP socket. No call blocks.
class UdpSocket {
public:
    struct Datagram {
        Address source;
        std::size_t size;   ///< its own, even if the space was less
        std::uint32_t lost; ///< how many the kernel has dropped since the one before
    };

    /// The wildcard of IPv6 takes IPv4 too. The buffers are as large as the system allows.
    explicit UdpSocket(const Address& address);

    int get() const { return descriptor_.get(); }
    std::uint16_t port() const { return port_; }

    /// Returns 0 or the error, which is EAGAIN if there is no room yet.
    int send(const Address& destination, std::span<const iovec> pieces) noexcept;
    std::optional<Datagram> receive(MutableBytes space) noexcept;

private:
    Descriptor descriptor_;
    std::uint16_t port_ = 0;
    std::uint32_t lost_ = 0;
};

} // namespace dapple::os
