#pragma once

#include <arpa/inet.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

#include "test/harness/side.hpp"
#include "test/harness/system.hpp"

namespace dapple::test {

struct Listening {
    Listening() {
        auto* address = reinterpret_cast<sockaddr*>(&at);
        socklen_t size = sizeof at;
        CHECK(bind(fd, address, size) == 0 && listen(fd, 1) == 0);
        CHECK_EQ(getsockname(fd, address, &size), 0);
    }
    int take() const { return accept(fd, nullptr, nullptr); }

    Descriptor fd{socket(AF_INET, SOCK_STREAM, 0)};
    sockaddr_in at{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
};

inline int dial(const sockaddr_in& address) {
    const int fd = socket(AF_INET, SOCK_STREAM, 0);
    CHECK_EQ(connect(fd, reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
    return fd;
}

// rdma_cm picks a connection's own port at random from Linux's usual range, without asking TCP.
// Between them, the two sides take one in 20 of those ports, until they exit.
inline void take_tcp_ports() {
    for (std::uint16_t port = this_process().active ? 32768 : 32788; port < 61000; port += 40) {
        const sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(port)};
        // If this fails, the port is taken already.
        std::ignore = bind(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0),
                           reinterpret_cast<const sockaddr*>(&address), sizeof address);
    }
}

// As a base class ahead of `Side` or `Adapter`, chooses the adapter that it opens.
struct Choosing {
    explicit Choosing(std::string name) { options().ia_name = std::move(name); }
};

struct NamedAdapter : Choosing, Adapter {
    using Choosing::Choosing;
};

} // namespace dapple::test
