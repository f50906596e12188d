// What is logged when a connection breaks, and for whom.
#include "test/wire/peer.hpp"

#include <gtest/gtest.h>

namespace dapple::rig {
namespace {

std::string log_of_a_reset(const Host& host) {
    const Endpoint endpoint(host);
    Peer peer = Peer::established(host, endpoint);
    testing::internal::CaptureStderr();
    peer.reset();
    EXPECT_EQ(endpoint.next_change(), broken);
    return testing::internal::GetCapturedStderr();
}

TEST(Log, gives_the_cause_of_a_broken_connection_at_its_own_entrys_level) {
    const Host usual("tcp");
    const Variable off("DAPPLE_LOG", "off");
    const Host silent("tcp-nocrc");
    EXPECT_NE(log_of_a_reset(usual).find("Connection reset by peer"), std::string::npos);
    EXPECT_EQ(log_of_a_reset(silent), "");
}

} // namespace
} // namespace dapple::rig
