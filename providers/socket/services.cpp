#include "providers/socket/services.hpp"

#include "providers/socket/iwarp/path_change.hpp"
#include "udapl/os/tcp.hpp"

namespace dapple {
namespace {

bool has_multipath() {
    const int refusal = os::tcp::multipath_refusal();
    if (refusal != 0) {
        log::warn("using plain TCP, since Multipath TCP is refused ({}); see `dapple doctor`",
                  os::describe(refusal));
    }
    return refusal == 0;
}

} // namespace

Services::Services(const TransportHost& host, const Transport& its_transport)
    : strand(host.strand),
      settings(host.settings),
      transport(its_transport),
      multipath(settings.multipath && has_multipath()) {
    if (settings.keyed()) keyring.emplace(settings.key_file);
}

/// Those that are left were still draining.
Services::~Services() {
    while (!streams.empty()) delete &streams.front();
}

} // namespace dapple
