// Networks that a test makes for itself: plain sockets, a relay, and hosts in namespaces.
#pragma once

#include <thread>

#include "test/harness/host.hpp"

namespace dapple::test {

// A plain TCP listener on loopback.
struct Listener {
    Listener();
    Descriptor accept() const;

    Descriptor socket;
    Target target;
};

// A plain TCP connection, from the given port or from any.
Descriptor dial(Target target, std::uint16_t source_port = 0);

// Copies one connection's bytes to and from another that it makes, until either ends.
class Relay {
public:
    struct Habits {
        bool keeps_source_port = false;
        std::optional<std::size_t> bit_to_flip; // counted in the stream towards the target
    };

    ~Relay() {
        if (thread_.joinable()) thread_.join();
    }

    const Target& entrance() const { return listener_.target; }
    // The entrance stays in the namespace where the relay was made. The exit is in the caller's.
    void start(const Target& exit, const Habits& habits);

private:
    Listener listener_;
    std::thread thread_;
};

// Moves this process, which must have one thread, to a new namespace that has only loopback.
void enter_new_network();

// Both sides call it. Each becomes a host in a namespace of its own, with a cable between them.
void become_two_hosts(const Channel& peer);
// An address on that cable that neither has.
Target absent_host();
// Makes this host drop that share of the packets that come in on the cable.
void drop_packets(int percent);
bool has_dropped_packets();

} // namespace dapple::test
