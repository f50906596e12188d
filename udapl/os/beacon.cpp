#include "udapl/os/beacon.hpp"

#include "udapl/os/descriptor_limit.hpp"

#include <sys/socket.h>
#include <sys/un.h>
#include <cstddef>
#include <exception>

namespace dapple::os {
namespace {

/// A datagram socket that is bound or connected to an abstract name, or else nothing.
Descriptor attach_to_name(decltype(&connect) attach, std::string_view name) {
    const int number = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (number < 0) return {};
    Descriptor attached(number, "socket");
    sockaddr_un address{.sun_family = AF_UNIX};
    const std::size_t length = name.copy(&address.sun_path[1], sizeof address.sun_path - 1);
    const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + length);
    if (attach(number, reinterpret_cast<const sockaddr*>(&address), size) != 0) return {};
    return attached;
}

} // namespace

Descriptor raise_beacon(std::string_view name) noexcept try {
    Descriptor beacon = attach_to_name(bind, name);
    if (!beacon) return {};
    shutdown(beacon.get(), SHUT_RD); // so that nobody can fill it
    return past_soft_limit(std::move(beacon));
} catch (const std::exception&) {
    return {};
}

bool sees_beacon(std::string_view name) noexcept try {
    return static_cast<bool>(attach_to_name(connect, name));
} catch (const std::exception&) {
    return false;
}

} // namespace dapple::os
