// The IB extension: immediate data, atomics, counters and the query without an open.
#include <dat2/dat_ib_extensions.h>
#include <dat2/dat_iw_extensions.h> // for DAT_EXTENSION_ATTR
#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <set>

#include "test/harness/side.hpp"

namespace dapple::test {
namespace {

constexpr auto atomic_rights =
    DAT_MEM_PRIV_ALL_FLAG | static_cast<DAT_MEM_PRIV_FLAGS>(DAT_IB_MEM_PRIV_REMOTE_ATOMIC);

struct IbExtension : DatLengths, Side {
    struct Result {
        Completion completion;
        DAT_IB_EXTENSION_EVENT_DATA extension;
    };

    void need_attribute(const char* name) const { need(provider_attribute(name) == "TRUE", name); }

    static Result expect_done(DAT_EVD_HANDLE evd, DAT_IB_EXT_TYPE type, Cookie cookie,
                              Where where = here()) {
        const DAT_EVENT event = expect_event(evd, DAT_IB_DTO_EVENT, where);
        Result result{event.event_data.dto_completion_event_data};
        std::memcpy(&result.extension, event.event_extension_data, sizeof result.extension);
        check_equal(result.completion.status, DAT_DTO_SUCCESS, "the status", where);
        check_equal(result.completion.user_cookie.as_64, cookie, "the cookie", where);
        check_equal(result.extension.type, type, "the extension's type", where);
        return result;
    }

    DAT_RETURN post_immediate(const Buffer& source, DAT_RMR_TRIPLET sink, DAT_UINT32 value) const {
        DAT_LMR_TRIPLET local = source.local();
        return dat_ib_post_rdma_write_immed(ep, source.size != 0, &local, cookie_of(1), &sink,
                                            value, no_flags);
    }

    // Sets `word` to `initial`, and `remote` to the passive side's word.
    void prepare_atomics(DAT_UINT64 initial, DAT_MEM_PRIV_FLAGS rights = atomic_rights) {
        need_attribute(DAT_IB_ATTR_FETCH_AND_ADD);
        need_attribute(DAT_IB_ATTR_CMP_AND_SWAP);
        word = allocate(16);
        std::memcpy(word.data, &initial, sizeof initial);
        OK(create_lmr(word, DAT_MEM_TYPE_VIRTUAL, {word.data}, rights));
        remote = from_passive(word.slice(0, 8).remote());
        establish(ep);
    }

    static DAT_UINT64 value_in(const Buffer& buffer) {
        DAT_UINT64 value = 0;
        std::memcpy(&value, buffer.data, sizeof value);
        return value;
    }

    DAT_RETURN post_add(const Endpoint& through, DAT_UINT64 addend, const Buffer& result) {
        DAT_LMR_TRIPLET local = result.local();
        return dat_ib_post_fetch_and_add(through, addend, &local, cookie_of(2), &remote, no_flags);
    }

    DAT_UINT64 compare_and_swap(DAT_UINT64 expected, DAT_UINT64 replacement) {
        DAT_LMR_TRIPLET local = original.local();
        OK(dat_ib_post_cmp_and_swap(ep, expected, replacement, &local, cookie_of(3), &remote,
                                    no_flags));
        CHECK_EQ(expect_done(ep.requests, DAT_IB_CMP_AND_SWAP, 3).completion.transfered_length, 8);
        return value_in(original);
    }

    void expect_atomic_refused() {
        if (active) OK(post_add(ep, 1, original));
        expect_broken(ep);
        if (active) {
            CHECK(next_event(ep.requests).event_data.dto_completion_event_data.status !=
                  DAT_DTO_SUCCESS);
        }
        CHECK(word.blank());
    }

    static DAT_UINT64 counter(DAT_HANDLE handle, int index, int reset = 0) {
        DAT_UINT64 values[DCNT_IA_ALL_COUNTERS] = {};
        OK(dat_ib_query_counters(handle, index, values, reset));
        return values[0];
    }

    Buffer word;
    Buffer original = make_buffer(8);
    DAT_RMR_TRIPLET remote{};
};

PAIR_TEST(IbExtension, write_with_immediate_places_the_data_and_uses_one_receive) {
    need_attribute(DAT_IB_ATTR_IMMED_DATA);
    const Buffer untouched = make_buffer(8);
    establish(ep);
    for (const std::size_t size : {100'000UL, 1UL, 0UL}) {
        const Buffer buffer = make_buffer(size + 1).slice(0, size);
        if (passive) OK(ep.post_recv(untouched, 7));
        remote = from_passive(buffer.remote());
        if (active) OK(post_immediate(buffer.fill(), remote, 0x8765'4321));
        const Result done = active ? expect_done(ep.requests, DAT_IB_RDMA_WRITE_IMMED, 1)
                                   : expect_done(ep.receives, DAT_IB_RDMA_WRITE_IMMED_DATA, 7);
        CHECK(done.completion.ep_handle == ep && done.completion.transfered_length == size);
        if (passive) CHECK_EQ(done.extension.val.immed.data, 0x8765'4321);
        CHECK(buffer.holds() && untouched.blank());
    }
}

PAIR_TEST(IbExtension, immediate_data_is_held_and_ordered_like_a_send) {
    need_attribute(DAT_IB_ATTR_IMMED_DATA);
    need_held_sends();
    remote = from_passive(original.remote());
    establish(ep);
    if (active) {
        OK(ep.post_send({}));
        OK(post_immediate(original.fill(), remote, 9));
        OK(ep.post_send({}));
    }
    meet();
    if (active) return;
    CHECK(stays_empty(ep.connections));
    for (const Cookie cookie : {1, 2, 3}) OK(ep.post_recv({}, cookie));
    ep.expect_receive(1);
    CHECK_EQ(expect_done(ep.receives, DAT_IB_RDMA_WRITE_IMMED_DATA, 2).completion.transfered_length,
             8);
    ep.expect_receive(3);
}

PAIR_TEST(IbExtension, fetch_and_add_returns_the_old_value_and_carries_across_64_bits) {
    prepare_atomics(0xFFFF'FFFF);
    if (active) {
        OK(post_add(ep, 0x1'0000'0001, original));
        CHECK_EQ(expect_done(ep.requests, DAT_IB_FETCH_AND_ADD, 2).completion.transfered_length, 8);
        CHECK_EQ(value_in(original), 0xFFFF'FFFF);
    }
    settle(ep);
    if (passive) CHECK_EQ(value_in(word), 0x2'0000'0000);
}

PAIR_TEST(IbExtension, compare_and_swap_swaps_only_on_a_match) {
    constexpr DAT_UINT64 initial = 0x0102'0304'0506'0708;
    prepare_atomics(initial);
    if (active) {
        CHECK_EQ(compare_and_swap(initial ^ (1ULL << 63), 1), initial);
        CHECK_EQ(compare_and_swap(initial, ~initial), initial);
        CHECK_EQ(compare_and_swap(initial, 2), ~initial);
    }
    settle(ep);
    if (passive) CHECK_EQ(value_in(word), ~initial);
}

PAIR_TEST(IbExtension, atomics_from_two_connections_never_see_the_same_value) {
    constexpr std::size_t count = 64;
    prepare_atomics(0);
    const Endpoint both[] = {ep, make_ep()};
    establish(both[1]);
    if (passive) return;
    const Buffer results = make_buffer(8 * count);
    std::set<DAT_UINT64> seen;
    for (std::size_t i = 0; i < count; ++i) OK(post_add(both[i % 2], 1, results.slice(8 * i, 8)));
    for (std::size_t i = 0; i < count; ++i) {
        expect_done(both[i % 2].requests, DAT_IB_FETCH_AND_ADD, 2);
        seen.insert(value_in(results.slice(8 * i, 8)));
    }
    CHECK(seen.size() == count && *seen.rbegin() == count - 1);
}

PAIR_TEST(IbExtension, an_atomic_without_the_right_breaks_the_connection) {
    prepare_atomics(0, local_rights | DAT_MEM_PRIV_REMOTE_READ_FLAG);
    expect_atomic_refused();
}

PAIR_TEST(IbExtension, an_atomic_past_the_end_breaks_the_connection) {
    prepare_atomics(0);
    remote.virtual_address += word.size;
    expect_atomic_refused();
}

PAIR_TEST(IbExtension, a_misaligned_atomic_changes_nothing) {
    prepare_atomics(0);
    remote.virtual_address += 4;
    const DAT_RETURN result = active ? post_add(ep, 1, original) : DAT_RETURN{DAT_SUCCESS};
    RETURNS(result, DAT_SUCCESS, DAT_INVALID_PARAMETER);
    if (exchange(result) == DAT_SUCCESS && result == DAT_SUCCESS) expect_broken(ep);
    CHECK(word.blank());
}

PAIR_TEST(IbExtension, posts_are_checked_like_any_other) {
    need_attribute(DAT_IB_ATTR_IMMED_DATA);
    prepare_atomics(0);
    DAT_LMR_TRIPLET local = original.local();
    RETURNS(post_add(make_ep(), 1, original), DAT_INVALID_STATE);
    RETURNS(post_add(ep, 1, original.slice(0, 4)), DAT_LENGTH_ERROR, DAT_INVALID_PARAMETER);
    RETURNS(post_add(ep, 1, make_buffer(8, DAT_MEM_PRIV_READ_FLAG)), DAT_PRIVILEGES_VIOLATION);
    RETURNS(dat_ib_post_fetch_and_add(ep, 1, nullptr, {}, &remote, no_flags),
            DAT_INVALID_PARAMETER);
    RETURNS(dat_ib_post_cmp_and_swap(ep, 1, 2, &local, {}, nullptr, no_flags),
            DAT_INVALID_PARAMETER);
    RETURNS(post_immediate(word, remote, 0), DAT_LENGTH_ERROR);
    expect_working(ep);
}

PAIR_TEST(IbExtension, counters_count_objects_posts_and_events) {
    need_attribute(DAT_IB_ATTR_COUNTERS);
    establish(ep);
    expect_working(ep);
    CHECK_EQ(counter(ia, DCNT_IA_EP_CREATE), 1);
    CHECK_EQ(counter(ia, DCNT_IA_SP_CR_ACCEPTED), passive);
    CHECK_EQ(counter(ep, DCNT_EP_CONNECT), active);
    CHECK_EQ(counter(ep, DCNT_EP_POST_SEND), 1);
    CHECK_EQ(counter(ep.receives, DCNT_EVD_WAIT), 1);
    DAT_UINT64 all[DCNT_EP_ALL_COUNTERS] = {};
    OK(dat_ib_query_counters(ep, DCNT_EP_ALL_COUNTERS, all, 0));
    CHECK(all[DCNT_EP_POST_SEND_DATA] == 200 && all[DCNT_EP_RECV_DATA] == 200);
    CHECK(all[DCNT_EP_POST_RECV] == 1 && all[DCNT_EP_RECV] == 1 && all[DCNT_EP_POST_READ] == 0);
}

SOLO_TEST(IbExtension, a_counter_can_be_reset_and_a_bad_one_is_refused) {
    need_attribute(DAT_IB_ATTR_COUNTERS);
    CHECK_EQ(counter(ia, DCNT_IA_PZ_CREATE, 1), 1);
    CHECK_EQ(counter(ia, DCNT_IA_PZ_CREATE), 0);
    CHECK_EQ(counter(ia, DCNT_IA_EP_CREATE), 1);
    DAT_UINT64 value = 0;
    RETURNS(dat_ib_query_counters(ep, DCNT_EP_ALL_COUNTERS + 1, &value, 0), DAT_INVALID_PARAMETER);
    RETURNS(dat_ib_query_counters(ep, -1, &value, 0), DAT_INVALID_PARAMETER);
    RETURNS(dat_ib_query_counters(ep, 0, nullptr, 0), DAT_INVALID_PARAMETER);
    RETURNS(dat_ib_query_counters(pz, 0, &value, 0), DAT_INVALID_HANDLE);
}

SOLO_TEST(IbExtension, starting_and_stopping_counters_needs_an_ia) {
    need_attribute(DAT_IB_ATTR_COUNTERS);
    OK(dat_ib_start_counter(ia, DCNT_IA_CM));
    OK(dat_ib_stop_counter(ia, DCNT_IA_CM));
    RETURNS(dat_ib_start_counter(pz, DCNT_IA_CM), DAT_INVALID_HANDLE);
}

SOLO_TEST(IbExtension, print_counters_prints_and_can_reset) {
    need_attribute(DAT_IB_ATTR_COUNTERS);
    for (int count = 1; count < 37; ++count) make_pz();
    const int capture = fileno(std::tmpfile());
    const int output = dup(STDOUT_FILENO);
    const int errors = dup(STDERR_FILENO);
    CHECK(dup2(capture, STDOUT_FILENO) >= 0 && dup2(capture, STDERR_FILENO) >= 0);
    OK(dat_ib_print_counters(ia, DCNT_IA_PZ_CREATE, 1));
    std::fflush(nullptr);
    CHECK(dup2(output, STDOUT_FILENO) >= 0 && dup2(errors, STDERR_FILENO) >= 0);
    std::string text(8192, '\0');
    CHECK(pread(capture, text.data(), text.size(), 0) > 0);
    CHECK(text.find("37") != std::string::npos);
    CHECK_EQ(counter(ia, DCNT_IA_PZ_CREATE), 0);
}

SOLO_TEST(IbExtension, open_query_reports_what_an_open_would) {
    need(provider_attribute(DAT_EXTENSION_ATTR) == "TRUE", "dat_extension_op");
    DAT_IA_HANDLE queried = nullptr;
    DAT_IA_ATTR its_limits{};
    DAT_PROVIDER_ATTR its_provider{};
    OK(dat_ib_open_query(options().ia_name.data(), &queried, DAT_IA_FIELD_ALL, &its_limits,
                         DAT_PROVIDER_FIELD_ALL, &its_provider));
    CHECK_EQ(its_limits.max_dto_per_ep, limits.max_dto_per_ep);
    CHECK_TEXT(its_provider.provider_name, provider.provider_name);
    OK(dat_ib_close_query(queried));
    RETURNS(dat_ib_open_query(options().ia_name.data(), &queried, DAT_IA_FIELD_ALL, nullptr, 0,
                              nullptr),
            DAT_INVALID_PARAMETER);
    char unknown[] = "no-such-adapter";
    RETURNS(dat_ib_open_query(unknown, &queried, 0, nullptr, 0, nullptr), DAT_PROVIDER_NOT_FOUND);
}

SOLO_TEST(IbExtension, what_is_not_advertised_is_refused_clearly) {
    need(provider_attribute(DAT_EXTENSION_ATTR) == "TRUE", "dat_extension_op");
    DAT_EP_ATTR attributes = usual_attributes();
    attributes.service_type = static_cast<DAT_SERVICE_TYPE>(DAT_IB_SERVICE_TYPE_UD);
    DAT_EP_HANDLE made = nullptr;
    if (provider_attribute(DAT_IB_ATTR_UD) != "TRUE") {
        RETURNS(dat_ep_create(ia, pz, ep.receives, ep.requests, ep.connections, &attributes, &made),
                DAT_MODEL_NOT_SUPPORTED);
    }
    if (provider_attribute(DAT_IB_COLL_BARRIER) != "TRUE") {
        RETURNS(dat_extension_op(ia, DAT_IB_COLLECTIVE_BARRIER_OP), DAT_MODEL_NOT_SUPPORTED,
                DAT_NOT_IMPLEMENTED);
    }
}

} // namespace
} // namespace dapple::test
