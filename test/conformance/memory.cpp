// Protection zones and LMRs, and what happens to an access that they forbid.
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "test/harness/side.hpp"

namespace dapple::test {
namespace {

struct Memory : Side {
    static DAT_LMR_PARAM param_of(const Buffer& buffer) {
        DAT_LMR_PARAM param{};
        OK(dat_lmr_query(buffer.lmr, DAT_LMR_FIELD_ALL, &param));
        return param;
    }

    DAT_RETURN share(Buffer& buffer) {
        DAT_REGION_DESCRIPTION region{.for_shared_memory = {buffer.data, &sharing_id}};
        return create_lmr(buffer, DAT_MEM_TYPE_SHARED_VIRTUAL, region);
    }

    // The active side writes the pattern to the passive side's `buffer`, at `remote`.
    void expect_writable(const Buffer& buffer, DAT_RMR_TRIPLET remote) {
        remote = from_passive(remote);
        establish(ep);
        if (active) ep.write(make_buffer(remote.segment_length).fill(), remote);
        settle(ep);
        if (passive) CHECK(buffer.holds());
    }

    char sharing_id[DAT_LMR_COOKIE_SIZE] = "dapple-conformance";
};

SOLO_TEST(Memory, a_pz_reports_its_adapter) {
    DAT_PZ_PARAM param{};
    OK(dat_pz_query(pz, DAT_PZ_FIELD_ALL, &param));
    CHECK_EQ(param.ia_handle, ia);
}

SOLO_TEST(Memory, a_pz_cannot_be_freed_under_an_ep_or_lmr) {
    RETURNS(dat_pz_free(pz), DAT_INVALID_STATE);
    OK(dat_ep_free(ep));
    const Buffer buffer = make_buffer(64);
    RETURNS(dat_pz_free(pz), DAT_INVALID_STATE);
    OK(dat_lmr_free(buffer.lmr));
    OK(dat_pz_free(pz));
}

SOLO_TEST(Memory, create_and_query_report_a_range_that_covers_the_request) {
    Buffer buffer = allocate(10'000).slice(3, 9000);
    DAT_VLEN size = 0;
    DAT_VADDR start = 0;
    OK(dat_lmr_create(ia, DAT_MEM_TYPE_VIRTUAL, {buffer.data}, buffer.size, pz,
                      DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, &buffer.lmr, &buffer.lmr_context,
                      &buffer.rmr_context, &size, &start));
    CHECK(start <= as_number(buffer.data) && start + size >= as_number(buffer.data + buffer.size));
    const DAT_LMR_PARAM param = param_of(buffer);
    CHECK(param.ia_handle == ia && param.pz_handle == pz);
    CHECK(param.mem_type == DAT_MEM_TYPE_VIRTUAL && param.va_type == DAT_VA_TYPE_VA);
    CHECK(param.region_desc.for_va == buffer.data && param.length == buffer.size);
    CHECK_EQ(param.mem_priv, DAT_MEM_PRIV_ALL_FLAG);
    CHECK(param.lmr_context == buffer.lmr_context && param.rmr_context == buffer.rmr_context);
    CHECK(param.registered_address == start && param.registered_size == size);
}

SOLO_TEST(Memory, the_outputs_of_create_other_than_the_handle_are_optional) {
    Buffer buffer = allocate(64);
    OK(dat_lmr_create(ia, DAT_MEM_TYPE_VIRTUAL, {buffer.data}, buffer.size, pz, local_rights,
                      DAT_VA_TYPE_VA, &buffer.lmr, nullptr, nullptr, nullptr, nullptr));
    CHECK_EQ(param_of(buffer).length, buffer.size);
}

SOLO_TEST(Memory, there_is_an_rmr_context_only_with_a_remote_right) {
    CHECK_EQ(make_buffer(64, local_rights).rmr_context, 0);
    CHECK(make_buffer(64, DAT_MEM_PRIV_READ_FLAG).rmr_context != 0);
}

SOLO_TEST(Memory, create_refuses_a_bad_type_right_or_range) {
    Buffer buffer = allocate(64);
    RETURNS(create_lmr(buffer, static_cast<DAT_MEM_TYPE>(0x40), {buffer.data}),
            DAT_INVALID_PARAMETER);
    RETURNS(create_lmr(buffer, DAT_MEM_TYPE_VIRTUAL, {buffer.data},
                       static_cast<DAT_MEM_PRIV_FLAGS>(0x4000)),
            DAT_INVALID_PARAMETER);
    RETURNS(create_lmr(buffer, DAT_MEM_TYPE_VIRTUAL, {buffer.data}, local_rights,
                       static_cast<DAT_VA_TYPE>(7)),
            DAT_INVALID_PARAMETER);
    RETURNS(create_lmr(buffer, DAT_MEM_TYPE_VIRTUAL, {nullptr}), DAT_INVALID_PARAMETER);
    buffer.size = SIZE_MAX;
    RETURNS(create_lmr(buffer, DAT_MEM_TYPE_VIRTUAL, {buffer.data}), DAT_INVALID_PARAMETER,
            DAT_LENGTH_ERROR, DAT_INSUFFICIENT_RESOURCES);
    buffer.size = 0;
    RETURNS(create_lmr(buffer, DAT_MEM_TYPE_VIRTUAL, {nullptr}), DAT_LENGTH_ERROR);
}

PAIR_TEST(Memory, type_lmr_registers_the_same_memory_with_another_zone_and_rights) {
    const Buffer original = make_buffer(300, local_rights, make_pz());
    Buffer again = original.slice(0, 1); // The length is ignored.
    OK(create_lmr(again, DAT_MEM_TYPE_LMR, {.for_lmr_handle = original.lmr}));
    again.size = original.size;
    CHECK_EQ(param_of(again).mem_type, DAT_MEM_TYPE_LMR);
    CHECK(param_of(again).registered_size >= original.size);
    OK(dat_lmr_free(original.lmr));
    expect_writable(again, again.remote());
}

PAIR_TEST(Memory, type_shared_virtual_registers_shared_memory) {
    void* mapping = mmap(nullptr, 8192, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    Buffer buffer{static_cast<std::uint8_t*>(mapping), 8192};
    OK(share(buffer));
    const DAT_LMR_PARAM param = param_of(buffer);
    CHECK_EQ(param.mem_type, DAT_MEM_TYPE_SHARED_VIRTUAL);
    CHECK_EQ(std::memcmp(param.region_desc.for_shared_memory.shared_memory_id, sharing_id,
                         sizeof sharing_id),
             0);
    expect_writable(buffer, buffer.remote());
}

SOLO_TEST(Memory, type_shared_virtual_refuses_private_memory) {
    Buffer buffer = allocate(64);
    RETURNS(share(buffer), DAT_INVALID_STATE);
}

SOLO_TEST(Memory, a_region_with_a_page_inside_that_cannot_be_written_is_refused) {
    const std::size_t page = getpagesize();
    void* mapping =
        mmap(nullptr, 5 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    Buffer buffer{static_cast<std::uint8_t*>(mapping), 5 * page};
    const auto enrol_with = [&](int protection) {
        CHECK_EQ(mprotect(buffer.data + 2 * page, page, protection), 0);
        return create_lmr(buffer, DAT_MEM_TYPE_VIRTUAL, {buffer.data});
    };
    CHECK(enrol_with(PROT_READ) != DAT_SUCCESS);
    CHECK(enrol_with(PROT_NONE) != DAT_SUCCESS);
    OK(enrol_with(PROT_READ | PROT_WRITE));
}

PAIR_TEST(Memory, a_zero_based_lmr_is_addressed_from_zero) {
    need(limits.zb_supported == DAT_TRUE, "zero-based addressing");
    Buffer buffer = allocate(300);
    OK(create_lmr(buffer, DAT_MEM_TYPE_VIRTUAL, {buffer.data}, DAT_MEM_PRIV_ALL_FLAG,
                  DAT_VA_TYPE_ZB));
    CHECK_EQ(param_of(buffer).va_type, DAT_VA_TYPE_ZB);
    expect_writable(buffer.slice(100, 200), {100, 200, buffer.rmr_context});
    CHECK(buffer.slice(0, 100).blank());
}

SOLO_TEST(Memory, the_sync_calls_check_ranges_and_may_mix_zones) {
    const Buffer first = make_buffer(64);
    const Buffer second = make_buffer(64, DAT_MEM_PRIV_ALL_FLAG, make_pz());
    const DAT_LMR_TRIPLET inside[] = {first.local(), second.slice(8, 8).local()};
    const DAT_LMR_TRIPLET outside[] = {first.local(), second.slice(1, 64).local()};
    for (const auto sync : {dat_lmr_sync_rdma_read, dat_lmr_sync_rdma_write}) {
        OK(sync(ia, inside, 2));
        RETURNS(sync(ia, outside, 2), DAT_INVALID_PARAMETER);
        RETURNS(sync(ia, nullptr, 1), DAT_INVALID_PARAMETER);
    }
}

struct Protection : Side {
    // Every kind of post must refuse `buffer`, and leave the connection working.
    void expect_posts_refused(const Buffer& buffer, DAT_RETURN_TYPE error) {
        const DAT_RMR_TRIPLET remote = exchange(make_buffer(1024).remote());
        establish(ep);
        RETURNS(ep.post_recv(buffer), error);
        RETURNS(ep.post_send(buffer), error);
        RETURNS(ep.post_write(buffer, remote), error);
        RETURNS(ep.post_read(buffer, {remote.virtual_address, 8, remote.rmr_context}), error);
        expect_working(ep);
        CHECK(is_empty(ep.requests) && is_empty(ep.receives));
    }

    // The passive side offers `remote`. A Write there must end the connection and place nothing.
    void expect_write_refused(DAT_RMR_TRIPLET remote) {
        remote = from_passive(remote);
        establish(ep);
        if (active) OK(ep.post_write(make_buffer(remote.segment_length).fill(), remote));
        expect_broken(ep);
        if (active) ep.drain_requests(1);
        CHECK(region.blank());
    }

    void expect_read_refused(DAT_RMR_TRIPLET remote) {
        region.fill();
        remote = from_passive(remote);
        const Buffer sink = make_buffer(remote.segment_length);
        establish(ep);
        if (active) OK(ep.post_read(sink, remote));
        expect_broken(ep);
        if (active && in_software()) ep.expect_request(0, DAT_DTO_ERR_REMOTE_ACCESS);
        if (active && !in_software()) CHECK_EQ(ep.drain_requests(1), 0);
        CHECK(sink.blank());
    }

    DAT_RMR_TRIPLET wrong_key() const {
        return {as_number(region.data), 64, region.rmr_context ^ 0x5A5A};
    }

    DAT_RMR_TRIPLET wrapping_range() const { return {~DAT_VADDR{7}, 64, region.rmr_context}; }

    DAT_RMR_TRIPLET freed_region() const {
        OK(dat_lmr_free(region.lmr));
        return region.remote();
    }

    DAT_RMR_TRIPLET region_with(DAT_MEM_PRIV_FLAGS rights, DAT_PZ_HANDLE zone = nullptr) {
        region = make_buffer(256, rights, zone);
        return region.remote();
    }

    Buffer region = make_buffer(256);
};

PAIR_TEST(Protection, a_post_outside_its_lmr_is_an_invalid_parameter) {
    expect_posts_refused(region.slice(1, region.size), DAT_INVALID_PARAMETER);
}

PAIR_TEST(Protection, a_post_from_another_zone_is_a_protection_violation) {
    expect_posts_refused(make_buffer(64, DAT_MEM_PRIV_ALL_FLAG, make_pz()),
                         DAT_PROTECTION_VIOLATION);
}

PAIR_TEST(Protection, a_post_with_an_unknown_lmr_is_a_privileges_violation) {
    region.lmr_context ^= 0x5A5A5A;
    expect_posts_refused(region, DAT_PRIVILEGES_VIOLATION);
}

PAIR_TEST(Protection, a_sink_without_local_write_is_a_privileges_violation) {
    const Buffer read_only = make_buffer(256, DAT_MEM_PRIV_LOCAL_READ_FLAG);
    const DAT_RMR_TRIPLET remote = exchange(region.remote());
    establish(ep);
    RETURNS(ep.post_recv(read_only), DAT_PRIVILEGES_VIOLATION);
    RETURNS(ep.post_read(read_only, remote), DAT_PRIVILEGES_VIOLATION);
}

PAIR_TEST(Protection, a_write_with_a_wrong_key_breaks_the_connection) {
    expect_write_refused(wrong_key());
}

PAIR_TEST(Protection, a_write_past_the_end_breaks_the_connection) {
    expect_write_refused(region.slice(1, region.size).remote());
}

PAIR_TEST(Protection, a_write_before_the_start_breaks_the_connection) {
    expect_write_refused({as_number(region.data) - 1, 64, region.rmr_context});
}

PAIR_TEST(Protection, a_write_that_wraps_around_breaks_the_connection) {
    expect_write_refused(wrapping_range());
}

PAIR_TEST(Protection, a_write_without_the_right_breaks_the_connection) {
    expect_write_refused(region_with(local_rights | DAT_MEM_PRIV_REMOTE_READ_FLAG));
}

PAIR_TEST(Protection, a_write_to_another_zone_breaks_the_connection) {
    expect_write_refused(region_with(DAT_MEM_PRIV_ALL_FLAG, make_pz()));
}

PAIR_TEST(Protection, a_write_to_a_freed_lmr_breaks_the_connection) {
    expect_write_refused(freed_region());
}

PAIR_TEST(Protection, a_local_context_gives_no_remote_access) {
    region_with(local_rights);
    expect_write_refused({as_number(region.data), 64, region.lmr_context});
}

PAIR_TEST(Protection, a_read_with_a_wrong_key_breaks_the_connection) {
    expect_read_refused(wrong_key());
}

PAIR_TEST(Protection, a_read_past_the_end_breaks_the_connection) {
    expect_read_refused(region.slice(1, region.size).remote());
}

PAIR_TEST(Protection, a_read_that_wraps_around_breaks_the_connection) {
    expect_read_refused(wrapping_range());
}

PAIR_TEST(Protection, a_read_without_the_right_breaks_the_connection) {
    expect_read_refused(region_with(local_rights | DAT_MEM_PRIV_REMOTE_WRITE_FLAG));
}

PAIR_TEST(Protection, a_read_from_another_zone_breaks_the_connection) {
    expect_read_refused(region_with(DAT_MEM_PRIV_ALL_FLAG, make_pz()));
}

PAIR_TEST(Protection, a_read_from_a_freed_lmr_breaks_the_connection) {
    expect_read_refused(freed_region());
}

PAIR_TEST(Protection, a_long_write_that_runs_past_the_end_changes_nothing_outside) {
    region = make_buffer(200 * kib);
    const DAT_RMR_TRIPLET remote = from_passive(region.slice(0, region.size + 100).remote());
    establish(ep);
    if (active) OK(ep.post_write(make_buffer(remote.segment_length).fill(), remote));
    expect_broken(ep);
    CHECK(guards_intact());
}

PAIR_TEST(Protection, a_send_longer_than_its_receive_fails_it_and_breaks_the_connection) {
    if (passive) OK(ep.post_recv(region.slice(0, 100), 1));
    if (passive) OK(ep.post_recv(region.slice(128, 128), 2));
    establish(ep);
    if (active) OK(ep.post_send(region.slice(0, 101).fill()));
    expect_broken(ep);
    if (active) return;
    ep.expect_receive(1, DAT_DTO_ERR_LOCAL_LENGTH);
    ep.expect_receive(2, DAT_DTO_ERR_FLUSHED);
    CHECK(region.slice(100, 156).blank());
}

PAIR_TEST(Protection, a_receive_into_a_freed_lmr_fails_and_places_nothing) {
    if (passive) OK(ep.post_recv(region));
    if (passive) OK(dat_lmr_free(region.lmr));
    establish(ep);
    if (active) OK(ep.post_send(region.fill()));
    if (active) return;
    ep.expect_receive(0, DAT_DTO_ERR_LOCAL_PROTECTION);
    CHECK(region.blank());
}

PAIR_TEST(Protection, once_lmr_free_returns_a_stream_of_writes_touches_nothing) {
    region = make_buffer(64 * kib).fill();
    const DAT_RMR_TRIPLET remote = from_passive(region.remote());
    establish(ep);
    if (active) {
        for (const Deadline deadline; is_empty(ep.connections) && !deadline.passed();) {
            for (Cookie i = 0; i < 8; ++i) OK(ep.post_write(region, remote, i));
            ep.drain_requests(8);
        }
        return;
    }
    sleep_for(2000);
    OK(dat_lmr_free(region.lmr));
    region.fill(1);
    expect_broken(ep);
    CHECK(region.holds(1));
}

PAIR_TEST(Protection, a_violation_spares_the_adapters_other_connections) {
    const Endpoint bystander = make_ep();
    establish(bystander);
    expect_write_refused(wrong_key());
    expect_working(bystander);
}

} // namespace
} // namespace dapple::test
