// What the connections of one software transport share.
#pragma once

#include "providers/socket/tcp/buffer.hpp"
#include "udapl/progress/engine.hpp"
#include "udapl/settings.hpp"
#include "udapl/transport/move.hpp"

namespace dapple {

class Greeting;
class Stream;
class TcpLink;

struct Services : Pinned {
    Services(const TransportHost& host, const Transport& its_transport);
    ~Services();

    Engine& engine;
    const Settings& settings;
    const Regions& regions;
    const Transport& transport;
    std::vector<Mover*> movers; ///< the best first

    BufferPool buffers;
    TcpLink* busy_link = nullptr; ///< the one that was last ready to read
    List<Stream, Stream> draining;

    // A move takes a second descriptor for a moment, so only a few are offered at a time.
    int open_offers = 0;
    List<Greeting, Greeting> waiting_to_offer;
};

} // namespace dapple
