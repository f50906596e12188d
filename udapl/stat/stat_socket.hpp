#pragma once

#include "udapl/os/socket.hpp"
#include "udapl/progress/sources.hpp"

#include <list>
#include <string>

namespace dapple {

class Adapter;

/// Where `dapple stat` finds an adapter: a Unix socket with the abstract name
/// `dapple.stat.PID.RANDOM`, which goes with the process however that ends. Root and the process's
/// own user are sent a `Census`. Nothing that a visitor sends is used.
class StatSocket : Pinned {
public:
    /// Where the system refuses the socket, the adapter does without.
    explicit StatSocket(Adapter& adapter);

private:
    struct Visitor {
        Visitor(StatSocket& host, os::Socket its_socket);

        os::Socket socket;
        std::string census;
        std::size_t sent = 0;
        Watch watch;
    };

    void admit() noexcept;
    void serve(Visitor& visitor) noexcept;
    void close(const std::exception& cause) noexcept;

    Adapter& adapter_;
    os::Socket listener_;
    Watch watch_;
    Timer pause_;
    std::list<Visitor> visitors_; // the oldest first
};

} // namespace dapple
