// What the connections of one software transport share.
#pragma once

#include "providers/socket/iwarp/backlog.hpp"
#include "providers/socket/tcp/buffer.hpp"
#include "providers/socket/tls/keyring.hpp"
#include "udapl/paths/downgrades.hpp"
#include "udapl/paths/notes.hpp"
#include "udapl/progress/sources.hpp"
#include "udapl/refusals.hpp"
#include "udapl/settings.hpp"
#include "udapl/transport/move.hpp"

namespace dapple {

class PathChange;
class Stream;

struct Services : Pinned {
    Services(const TransportHost& host, const Transport& its_transport);
    ~Services();

    Strand& strand;
    const Settings& settings;
    const Transport& transport;
    std::vector<Mover*> movers; ///< the best first

    std::optional<tls::Keyring> keyring; ///< with one, every TCP connection runs inside TLS
    Refusals refusals;
    bool multipath; ///< asked for, and to be had

    BufferPool buffers;
    Backlog backlog{settings.keyed()};
    List<Stream, Stream> streams;

    int open_offers = 0;
    List<PathChange, PathChange> waiting_to_offer;
    Downgrades downgrades;
};

} // namespace dapple
