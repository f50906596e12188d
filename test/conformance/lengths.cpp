// The remote triplet's length: DAT's rule, and OFA's under the setting `compat`.
#include <dat2/dat_ib_extensions.h>

#include "test/harness/side.hpp"

namespace dapple::test {
namespace {

struct Lengths : Setting, Side {
    explicit Lengths(const char* compat = "off") : Setting("DAPPLE_COMPAT", compat) {
        establish(ep);
    }

    // The peer's whole region, described as if it had `length` bytes.
    DAT_RMR_TRIPLET claiming(DAT_SEG_LENGTH length) const {
        return {remote.virtual_address, length, remote.rmr_context};
    }

    static constexpr std::size_t size = 4096;
    const Buffer region = make_buffer(size);
    const DAT_RMR_TRIPLET remote = exchange(region.remote());
};

PAIR_TEST(Lengths, a_sink_smaller_than_the_source_is_refused_and_the_first_names_compat) {
    const Log log;
    const Buffer buffer = make_buffer(65);
    ep.write(buffer, remote);
    log.expect_warnings(*this, 0, "compat=ofa");
    RETURNS(ep.post_write(buffer, claiming(64)), DAT_LENGTH_ERROR);
    RETURNS(ep.post_write(buffer, claiming(0)), DAT_LENGTH_ERROR);
    RETURNS(ep.post_read(buffer, claiming(66)), DAT_LENGTH_ERROR);
    log.expect_warnings(*this, 1, "compat=ofa");
    expect_working(ep);
}

PAIR_TEST(Lengths, a_read_moves_the_remote_length_and_the_first_cut_short_names_compat) {
    const Log log;
    region.fill();
    meet();
    for (const DAT_SEG_LENGTH length : {64, 8}) {
        const Buffer sink = make_buffer(size);
        CHECK_EQ(ep.read(sink, claiming(length)).transfered_length, length);
        CHECK(sink.slice(0, length).holds() && sink.slice(length, size - length).blank());
    }
    log.expect_warnings(*this, 1, "compat=ofa");
}

struct OfaLengths : Lengths {
    OfaLengths() : Lengths("ofa") {
        need(provider_attribute("DAPPLE_SETTING_COMPAT") == "ofa", "the setting compat");
    }

    static constexpr DAT_SEG_LENGTH wrong_lengths[] = {64, 0, size + 1, UINT32_MAX};
};

// The dtest of RHEL 6 and 7 advertises 64 bytes and moves 65,536.
PAIR_TEST(OfaLengths, a_write_moves_the_local_total) {
    for (const DAT_SEG_LENGTH length : wrong_lengths) {
        const std::size_t start = length % 251;
        const Buffer source = make_buffer(size).fill(start);
        if (active) CHECK_EQ(ep.write(source, claiming(length)).transfered_length, size);
        settle(ep);
        if (passive) CHECK(region.holds(start));
        meet();
    }
}

PAIR_TEST(OfaLengths, a_read_moves_the_local_total) {
    const Log log;
    region.fill();
    meet();
    for (const DAT_SEG_LENGTH length : wrong_lengths) {
        const Buffer sink = make_buffer(size);
        CHECK_EQ(ep.read(sink, claiming(length)).transfered_length, size);
        CHECK(sink.holds());
    }
    log.expect_warnings(*this, 0, "compat");
}

PAIR_TEST(OfaLengths, a_write_with_immediate_moves_the_local_total) {
    need(provider_attribute(DAT_IB_ATTR_IMMED_DATA) == "TRUE", DAT_IB_ATTR_IMMED_DATA);
    DAT_LMR_TRIPLET source = make_buffer(size).fill().local();
    DAT_RMR_TRIPLET sink = claiming(64);
    OK(ep.post_recv({}));
    meet();
    OK(dat_ib_post_rdma_write_immed(ep, 1, &source, {}, &sink, 7, no_flags));
    expect_event(ep.receives, DAT_IB_DTO_EVENT);
    CHECK(region.holds());
}

PAIR_TEST(OfaLengths, a_write_is_still_held_to_the_targets_region) {
    if (active) OK(ep.post_write(make_buffer(size + 1).fill(), claiming(64)));
    expect_broken(ep); // The guard bytes are checked at the end.
}

PAIR_TEST(OfaLengths, a_read_is_still_held_to_the_targets_region) {
    const Buffer sink = make_buffer(size + 1);
    if (active) OK(ep.post_read(sink, claiming(64)));
    expect_broken(ep);
    if (active) CHECK_EQ(ep.drain_requests(1), 0);
    CHECK(sink.slice(size, 1).blank());
}

} // namespace
} // namespace dapple::test
