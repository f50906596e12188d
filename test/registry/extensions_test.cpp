// What the extensions' headers and Dapple's providers do together, beyond what DAT asks of all.
#include <dat2/dat_ib_extensions.h>
#include <dat2/dat_iw_extensions.h>

#include <fstream>

#include "test/registry/fixture.hpp"

namespace {

struct RealAdapter : testing::Test {
    void SetUp() override {
        ia = open_adapter("tcp");
        const auto streams = DAT_EVD_FLAGS(DAT_EVD_CR_FLAG | DAT_EVD_CONNECTION_FLAG);
        ASSERT_EQ(dat_pz_create(ia, &pz), DAT_SUCCESS);
        ASSERT_EQ(dat_evd_create(ia, 8, nullptr, streams, &evd), DAT_SUCCESS);
        ASSERT_EQ(dat_ep_create(ia, pz, nullptr, nullptr, evd, nullptr, &ep), DAT_SUCCESS);
    }
    void TearDown() override { EXPECT_EQ(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG), DAT_SUCCESS); }

    DAT_HANDLE ia = nullptr, pz = nullptr, evd = nullptr, ep = nullptr;
};

/// One end of a connection on loopback. The other stays in the listener's backlog.
int connected_socket() {
    sockaddr_in loopback{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    auto* address = reinterpret_cast<sockaddr*>(&loopback);
    socklen_t size = sizeof loopback;
    const int listener = socket(AF_INET, SOCK_STREAM, 0);
    const int caller = socket(AF_INET, SOCK_STREAM, 0);
    EXPECT_TRUE(bind(listener, address, size) == 0 && listen(listener, 1) == 0 &&
                getsockname(listener, address, &size) == 0 && connect(caller, address, size) == 0);
    return caller;
}

TEST_F(RealAdapter, EachIwarpCallRefusesEveryOtherTypeOfHandle) {
    const int fd = connected_socket();
    DAT_IW_SSP_HANDLE ssp = nullptr;
    ASSERT_EQ(dat_iw_ssp_create(ia, fd, ep, evd, nullptr, 0, &ssp), DAT_SUCCESS);

    DAT_IW_SSP_HANDLE second = nullptr;
    DAT_IW_SSP_PARAM param{};
    for (DAT_HANDLE wrong : {ep, ssp, pz, DAT_HANDLE_NULL}) {
        EXPECT_EQ(DAT_GET_TYPE(dat_iw_ssp_create(wrong, fd, ep, evd, nullptr, 0, &second)),
                  DAT_INVALID_HANDLE);
    }
    for (DAT_HANDLE wrong : {ssp, ia, pz, DAT_HANDLE_NULL}) {
        EXPECT_EQ(DAT_GET_TYPE(dat_iw_ssp_create(ia, fd, wrong, evd, nullptr, 0, &second)),
                  DAT_INVALID_HANDLE);
        EXPECT_EQ(DAT_GET_TYPE(dat_iw_socket_connect(wrong, fd, 1, 0, nullptr)),
                  DAT_INVALID_HANDLE);
    }
    for (DAT_HANDLE wrong : {ep, ia, pz, DAT_HANDLE_NULL}) {
        EXPECT_EQ(DAT_GET_TYPE(dat_iw_ssp_query(wrong, DAT_IW_SSP_FIELD_ALL, &param)),
                  DAT_INVALID_HANDLE);
        EXPECT_EQ(DAT_GET_TYPE(dat_iw_ssp_free(wrong)), DAT_INVALID_HANDLE);
    }
    EXPECT_EQ(dat_iw_ssp_query(ssp, DAT_IW_SSP_FIELD_ALL, &param), DAT_SUCCESS);
    EXPECT_EQ(param.ssp_state, DAT_IW_SSP_STATE_OPERATIONAL);
    EXPECT_EQ(dat_iw_ssp_free(ssp), DAT_SUCCESS);
}

TEST_F(RealAdapter, EachCounterIsPrintedUnderItsNameInTheHeader) {
    std::ifstream header(COUNTERS_HEADER);
    for (DAT_HANDLE object : {ia, ep, evd}) {
        int index = 0;
        for (std::string line; std::getline(header, line) && !line.ends_with("_ALL_COUNTERS");) {
            if (!line.starts_with("    DCNT_")) continue;
            const std::string printed = stderr_of([&] { dat_ib_print_counters(object, index, 0); });
            EXPECT_EQ(printed.substr(0, printed.find(" = ")),
                      "dapple: " + line.substr(4, line.find(',') - 4));
            ++index;
        }
        EXPECT_GE(index, DCNT_EVD_ALL_COUNTERS);
    }
}

TEST_F(RealAdapter, PrintingAllCountersLeavesOutTheZeros) {
    EXPECT_EQ(stderr_of([&] { dat_ib_print_counters(ia, DCNT_IA_ALL_COUNTERS, 0); }),
              "dapple: DCNT_IA_PZ_CREATE = 1\n"
              "dapple: DCNT_IA_EVD_CREATE = 2\n"
              "dapple: DCNT_IA_EP_CREATE = 1\n");
}

} // namespace
