#include "providers/socket/services.hpp"

#include "providers/socket/iwarp/path_change.hpp"

namespace dapple {

Services::Services(const TransportHost& host, const Transport& its_transport)
    : strand(host.strand), settings(host.settings), transport(its_transport) {}

/// Those that are left were still draining.
Services::~Services() {
    while (!streams.empty()) delete &streams.front();
}

} // namespace dapple
