// What is logged when a connection breaks, and for whom.
#include "test/wire/peer.hpp"

namespace dapple::test {
namespace {

std::string log_of_a_reset(const Server& host) {
    const ScopedEndpoint endpoint(host);
    Peer peer = Peer::established(host, endpoint);
    const Log log;
    peer.reset();
    CHECK_EQ(endpoint.next_connection_event(), broken);
    return log.text();
}

BARE_TEST(Log, gives_the_cause_of_a_broken_connection_at_its_own_entrys_level) {
    const Server usual("tcp");
    const Setting off("DAPPLE_LOG", "off");
    const Server silent("tcp-nocrc");
    CHECK(log_of_a_reset(usual).find("Connection reset by peer") != std::string::npos);
    CHECK_TEXT(log_of_a_reset(silent), "");
}

} // namespace
} // namespace dapple::test
