#include "providers/socket/services.hpp"

#include "providers/socket/iwarp/greeting.hpp"

namespace dapple {

Services::Services(const TransportHost& host, const Transport& its_transport)
    : engine(host.engine),
      settings(host.settings),
      regions(host.regions),
      transport(its_transport) {}

Services::~Services() {
    while (!draining.empty()) delete &draining.front();
}

} // namespace dapple
