// Each capability and limit that dat_ia_query reports is true.
#include <algorithm>
#include <climits>
#include <vector>

#include "test/harness/side.hpp"

namespace dapple::test {
namespace {

struct Limits : Side {
    // Only --exhaustive goes all the way to limits that cost seconds or gigabytes.
    template <class T>
    static T sample(T reported, T usual) {
        return options().exhaustive ? reported : std::min(reported, usual);
    }

    static DAT_COUNT above(DAT_COUNT limit) {
        need(limit < INT_MAX, "a limit that can be exceeded");
        return limit + 1;
    }

    // Makes objects up to the limit, counting those that the fixture already holds.
    static void expect_room_for(DAT_COUNT limit, DAT_COUNT held,
                                const std::function<void()>& make) {
        CHECK(limit > held);
        for (DAT_COUNT count = held; count < sample(limit, 200); ++count) make();
    }

    void expect_too_large(DAT_COUNT DAT_EP_ATTR::*field, DAT_COUNT limit, Where where = here()) {
        DAT_EP_ATTR attributes = usual_attributes();
        attributes.*field = above(limit);
        DAT_EP_HANDLE made = nullptr;
        check_return(dat_ep_create(ia, pz, ep.receives, ep.requests, nullptr, &attributes, &made),
                     {DAT_INVALID_PARAMETER, DAT_INSUFFICIENT_RESOURCES}, "dat_ep_create", where);
    }

    void connect_with_most_segments() {
        DAT_EP_ATTR attributes = usual_attributes();
        attributes.max_recv_iov = attributes.max_request_iov = limits.max_iov_segments_per_dto;
        attributes.max_rdma_read_iov = limits.max_iov_segments_per_rdma_read;
        attributes.max_rdma_write_iov = limits.max_iov_segments_per_rdma_write;
        ep = make_ep(attributes);
        establish(ep);
    }

    // Cuts the start of `buffer` into `count` segments of 8 bytes.
    static std::vector<DAT_LMR_TRIPLET> cut(const Buffer& buffer, DAT_COUNT count) {
        std::vector<DAT_LMR_TRIPLET> list(count);
        for (DAT_COUNT i = 0; i < count; ++i) list[i] = buffer.slice(i * 8, 8).local();
        return list;
    }
};

SOLO_TEST(Limits, the_floors_of_the_specification_are_met) {
    CHECK(provider.max_private_data_size >= (in_software() ? 64 : 56));
    CHECK(provider.optimal_buffer_alignment > 0 && 256 % provider.optimal_buffer_alignment == 0);
    CHECK_EQ(provider.lmr_mem_types_supported, DAT_MEM_TYPE_LMR | DAT_MEM_TYPE_SHARED_VIRTUAL);
    CHECK(limits.max_rdma_read_in >= limits.max_rdma_read_per_ep_in);
    CHECK(limits.max_rdma_read_out >= limits.max_rdma_read_per_ep_out);
    const Buffer buffer = allocate(1);
    CHECK(limits.max_lmr_virtual_address >= as_number(buffer.data));
    CHECK(!has_rmrs() || limits.max_rmr_target_address >= as_number(buffer.data));
}

SOLO_TEST(Limits, evd_streams_merge_as_the_matrix_says) {
    constexpr DAT_EVD_FLAGS streams[] = {DAT_EVD_SOFTWARE_FLAG, DAT_EVD_CR_FLAG,
                                         DAT_EVD_DTO_FLAG,      DAT_EVD_CONNECTION_FLAG,
                                         DAT_EVD_RMR_BIND_FLAG, DAT_EVD_ASYNC_FLAG};
    for (int row = 0; row < 6; ++row) {
        for (int column = 0; column < 6; ++column) {
            in_case("streams " + std::to_string(row) + " and " + std::to_string(column));
            const bool merges = provider.evd_stream_merging_supported[row][column] == DAT_TRUE;
            CHECK(merges || row != column);
            DAT_EVD_HANDLE evd = nullptr;
            RETURNS(dat_evd_create(ia, 4, nullptr, streams[row] | streams[column], &evd),
                    merges ? DAT_SUCCESS : DAT_INVALID_PARAMETER);
        }
    }
}

SOLO_TEST(Limits, qos_and_multipath_are_accepted_only_as_reported) {
    Target target = listen();
    const auto connect = [&](DAT_QOS qos, DAT_CONNECT_FLAGS flags) {
        return dat_ep_connect(make_ep(ep), target.address(), target.qualifier, patience(), 0,
                              nullptr, qos, flags);
    };
    for (const DAT_QOS qos :
         {DAT_QOS_HIGH_THROUGHPUT, DAT_QOS_LOW_LATENCY, DAT_QOS_ECONOMY, DAT_QOS_PREMIUM}) {
        RETURNS(connect(qos, DAT_CONNECT_DEFAULT_FLAG),
                (provider.dat_qos_supported & qos) != 0 ? DAT_SUCCESS : DAT_MODEL_NOT_SUPPORTED);
    }
    RETURNS(connect(DAT_QOS_BEST_EFFORT, DAT_CONNECT_MULTIPATH_REQUIRED_FLAG),
            provider.supports_multipath ? DAT_SUCCESS : DAT_MODEL_NOT_SUPPORTED);
}

SOLO_TEST(Limits, optional_objects_are_made_only_as_reported) {
    DAT_HANDLE made = nullptr;
    DAT_SRQ_ATTR attributes{4, 1, DAT_SRQ_LW_DEFAULT};
    CHECK_EQ(dat_rmr_create(pz, &made) == DAT_SUCCESS, has_rmrs());
    CHECK_EQ(dat_srq_create(ia, pz, &attributes, &made) == DAT_SUCCESS, has_srqs());
    RETURNS(dat_psp_create(ia, vacant_target().qualifier, arrivals, DAT_PSP_PROVIDER_FLAG, &made),
            makes_endpoints() ? DAT_SUCCESS : DAT_MODEL_NOT_SUPPORTED);
    Buffer buffer = allocate(64);
    RETURNS(create_lmr(buffer, DAT_MEM_TYPE_VIRTUAL, {buffer.data}, DAT_MEM_PRIV_ALL_FLAG,
                       DAT_VA_TYPE_ZB),
            limits.zb_supported ? DAT_SUCCESS : DAT_MODEL_NOT_SUPPORTED);
}

PAIR_TEST(Limits, max_private_data_size_arrives_whole_and_more_is_refused) {
    std::string most = pattern(provider.max_private_data_size);
    std::string more = most + "x";
    RETURNS(ep.connect(vacant_target(), more), DAT_INVALID_PARAMETER);
    for (const bool accepting : {false, true}) {
        ep = make_ep();
        DAT_CR_HANDLE cr = request(ep, most).cr_handle;
        if (active) {
            const DAT_CONNECTION_EVENT_DATA answer = ep.expect(
                accepting ? DAT_CONNECTION_EVENT_ESTABLISHED : DAT_CONNECTION_EVENT_PEER_REJECTED);
            expect_private_data(answer.private_data, answer.private_data_size, most);
            continue;
        }
        const DAT_COUNT size = provider.max_private_data_size;
        expect_private_data(query(cr).private_data, query(cr).private_data_size, most);
        // InfiniBand's answers have more room than its requests, up to 196 bytes.
        if (!over_tcp()) more.resize(197);
        RETURNS(ep.accept(cr, more), DAT_INVALID_PARAMETER);
        RETURNS(dat_cr_reject(cr, static_cast<DAT_COUNT>(more.size()), more.data()),
                DAT_INVALID_PARAMETER);
        OK(accepting ? ep.accept(cr, most) : dat_cr_reject(cr, size, most.data()));
    }
}

SOLO_TEST(Limits, max_evd_qlen_is_held_and_more_is_refused) {
    const DAT_COUNT length = sample(limits.max_evd_qlen, 10'000);
    DAT_EVD_HANDLE evd = make_evd(DAT_EVD_SOFTWARE_FLAG, length);
    for (DAT_COUNT i = 0; i < length; ++i) OK(post_software_event(evd));
    RETURNS(dat_evd_resize(evd, above(limits.max_evd_qlen)), DAT_INSUFFICIENT_RESOURCES,
            DAT_INVALID_PARAMETER);
    RETURNS(dat_evd_create(ia, above(limits.max_evd_qlen), nullptr, DAT_EVD_DTO_FLAG, &evd),
            DAT_INSUFFICIENT_RESOURCES);
}

PAIR_TEST(Limits, max_dto_per_ep_is_held_and_more_is_refused) {
    expect_too_large(&DAT_EP_ATTR::max_recv_dtos, limits.max_dto_per_ep);
    expect_too_large(&DAT_EP_ATTR::max_request_dtos, limits.max_dto_per_ep);
    const DAT_COUNT depth = sample(limits.max_dto_per_ep, 1000);
    DAT_EP_ATTR attributes = usual_attributes();
    attributes.max_recv_dtos = attributes.max_request_dtos = depth;
    ep = make_ep(attributes, {.receives = make_evd(DAT_EVD_DTO_FLAG, depth),
                              .requests = make_evd(DAT_EVD_DTO_FLAG, depth)});
    for (DAT_COUNT i = 0; passive && i < depth; ++i) OK(ep.post_recv({}, i));
    establish(ep);
    for (DAT_COUNT i = 0; active && i < depth; ++i) OK(ep.post_send({}, i));
    for (DAT_COUNT i = 0; i < depth; ++i) active ? ep.expect_request(i) : ep.expect_receive(i);
}

SOLO_TEST(Limits, a_full_receive_queue_is_insufficient_resources) {
    for (DAT_COUNT i = ep.query().ep_attr.max_recv_dtos; i > 0; --i) OK(ep.post_recv({}));
    DAT_RETURN result = DAT_SUCCESS;
    for (DAT_COUNT i = 0; i <= limits.max_dto_per_ep && result == DAT_SUCCESS; ++i) {
        result = ep.post_recv({});
    }
    RETURNS(result, DAT_INSUFFICIENT_RESOURCES);
}

PAIR_TEST(Limits, a_full_request_queue_is_insufficient_resources_and_loses_nothing) {
    need_freezable_peer();
    const Buffer sink = make_buffer(8);
    const DAT_RMR_TRIPLET remote = exchange(sink.remote());
    establish(ep);
    if (passive) return;
    const DAT_COUNT depth = ep.query().ep_attr.max_request_dtos;
    freeze_peer();
    for (DAT_COUNT i = 0; i < depth; ++i) OK(ep.post_read(sink, remote, i));
    RETURNS(ep.post_read(sink, remote), DAT_INSUFFICIENT_RESOURCES);
    thaw_peer();
    CHECK_EQ(ep.drain_requests(depth), depth);
}

PAIR_TEST(Limits, max_iov_segments_per_dto_are_sent_and_received_and_more_are_refused) {
    const DAT_COUNT most = limits.max_iov_segments_per_dto;
    expect_too_large(&DAT_EP_ATTR::max_recv_iov, most);
    expect_too_large(&DAT_EP_ATTR::max_request_iov, most);
    connect_with_most_segments();
    const Buffer buffer = make_buffer(8 * above(most));
    std::vector<DAT_LMR_TRIPLET> list = cut(active ? buffer.fill() : buffer, most + 1);
    const auto post = active ? dat_ep_post_send : dat_ep_post_recv;
    RETURNS(post(ep, most + 1, list.data(), {}, no_flags), DAT_INVALID_PARAMETER);
    if (active) meet();
    OK(post(ep, most, list.data(), {}, no_flags));
    if (passive) meet();
    CHECK_EQ((active ? ep.expect_request() : ep.expect_receive()).transfered_length, 8 * most);
    CHECK(buffer.slice(0, 8 * most).holds());
}

PAIR_TEST(Limits, max_iov_segments_per_rdma_are_moved_and_more_are_refused) {
    connect_with_most_segments();
    for (const bool reading : {false, true}) {
        const DAT_COUNT most = reading ? limits.max_iov_segments_per_rdma_read
                                       : limits.max_iov_segments_per_rdma_write;
        const Buffer buffer = make_buffer(8 * above(most));
        if (active != reading) buffer.fill();
        DAT_RMR_TRIPLET remote = from_passive(buffer.remote());
        if (active) {
            std::vector<DAT_LMR_TRIPLET> list = cut(buffer, most + 1);
            const auto post = reading ? dat_ep_post_rdma_read : dat_ep_post_rdma_write;
            RETURNS(post(ep, most + 1, list.data(), {}, &remote, no_flags), DAT_INVALID_PARAMETER);
            remote.segment_length -= 8;
            OK(post(ep, most, list.data(), {}, &remote, no_flags));
            ep.expect_request();
        }
        settle(ep);
        CHECK(buffer.slice(0, 8 * most).holds());
    }
}

PAIR_TEST(Limits, the_reported_read_depths_can_be_outstanding_and_more_are_refused) {
    expect_too_large(&DAT_EP_ATTR::max_rdma_read_in, limits.max_rdma_read_per_ep_in);
    expect_too_large(&DAT_EP_ATTR::max_rdma_read_out, limits.max_rdma_read_per_ep_out);
    const DAT_COUNT depth =
        std::min(limits.max_rdma_read_per_ep_in, limits.max_rdma_read_per_ep_out);
    DAT_EP_ATTR attributes = usual_attributes();
    attributes.max_rdma_read_in = attributes.max_rdma_read_out = depth;
    attributes.max_request_dtos = depth;
    ep = make_ep(attributes, {.requests = make_evd(DAT_EVD_DTO_FLAG, depth)});
    const Buffer sink = make_buffer(16 * kib);
    const DAT_RMR_TRIPLET remote = exchange(make_buffer(sink.size).fill().remote());
    establish(ep);
    for (DAT_COUNT i = 0; i < depth; ++i) OK(ep.post_read(sink, remote, i));
    CHECK_EQ(ep.drain_requests(depth), depth);
    CHECK(sink.holds());
}

PAIR_TEST(Limits, a_smaller_incoming_read_depth_slows_the_reader_down) {
    DAT_EP_ATTR attributes = usual_attributes();
    if (passive) attributes.max_rdma_read_in = 1;
    need(in_software(), "negotiation of read depths that the consumer has set");
    ep = make_ep(attributes);
    const Buffer sink = make_buffer(100 * kib);
    const DAT_RMR_TRIPLET remote = from_passive(sink.remote());
    establish(ep);
    for (Cookie i = 0; active && i < 8; ++i) OK(ep.post_read(sink, remote, i));
    if (active) CHECK_EQ(ep.drain_requests(8), 8);
}

PAIR_TEST(Limits, max_message_size_is_sent) {
    const Buffer buffer = make_buffer(sample<std::size_t>(limits.max_message_size, 8 * mib));
    if (passive) OK(ep.post_recv(buffer));
    if (active) buffer.fill();
    establish(ep);
    CHECK_EQ((active ? ep.send(buffer) : ep.expect_receive()).transfered_length, buffer.size);
    CHECK(buffer.holds());
}

PAIR_TEST(Limits, max_rdma_size_is_written_and_read) {
    const Buffer buffer = make_buffer(sample<std::size_t>(limits.max_rdma_size, 8 * mib));
    const DAT_RMR_TRIPLET remote = from_passive(buffer.remote());
    if (active) buffer.fill();
    establish(ep);
    if (passive) return;
    ep.write(buffer, remote);
    buffer.scribble();
    CHECK_EQ(ep.read(buffer, remote).transfered_length, buffer.size);
    CHECK(buffer.holds());
}

SOLO_TEST(Limits, max_lmr_block_size_is_registered) {
    make_buffer(sample<std::size_t>(limits.max_lmr_block_size, 16 * mib));
}

SOLO_TEST(Limits, max_pzs_are_created) {
    expect_room_for(limits.max_pzs, 1, [&] { make_pz(); });
}

SOLO_TEST(Limits, max_evds_are_created) {
    expect_room_for(limits.max_evds, 5, [&] { make_evd(DAT_EVD_DTO_FLAG, 1); });
}

SOLO_TEST(Limits, max_eps_are_created) {
    DAT_EP_ATTR attributes = usual_attributes();
    attributes.max_recv_dtos = attributes.max_request_dtos = 1;
    expect_room_for(limits.max_eps, 1, [&] { make_ep(attributes, ep); });
}

SOLO_TEST(Limits, max_lmrs_are_created) {
    Buffer buffer = allocate(8);
    expect_room_for(limits.max_lmrs, 0,
                    [&] { OK(create_lmr(buffer, DAT_MEM_TYPE_VIRTUAL, {buffer.data})); });
}

SOLO_TEST(Limits, max_rmrs_are_created) {
    make_rmr();
    expect_room_for(limits.max_rmrs, 1, [&] { make_rmr(); });
}

SOLO_TEST(Limits, max_srqs_are_created) {
    make_srq(1);
    expect_room_for(limits.max_srqs, 1, [&] { make_srq(1); });
}

SOLO_TEST(Limits, max_ep_per_srq_can_join) {
    DAT_SRQ_HANDLE srq = make_srq();
    DAT_EP_ATTR attributes = usual_attributes();
    attributes.max_recv_dtos = attributes.max_request_dtos = 1;
    OK(dat_ep_free(ep));
    expect_room_for(limits.max_ep_per_srq, 0, [&] {
        OK(dat_ep_create_with_srq(ia, pz, ep.receives, ep.requests, ep.connections, srq,
                                  &attributes, &ep.handle));
    });
}

SOLO_TEST(Limits, max_recv_per_srq_is_held_and_more_is_refused) {
    const DAT_COUNT length = sample(limits.max_recv_per_srq, 1000);
    DAT_SRQ_HANDLE srq = make_srq(length);
    for (DAT_COUNT i = 0; i < length; ++i) OK(dat_srq_post_recv(srq, 0, nullptr, {}));
    DAT_SRQ_ATTR attributes{above(limits.max_recv_per_srq), 1, DAT_SRQ_LW_DEFAULT};
    RETURNS(dat_srq_resize(srq, attributes.max_recv_dtos), DAT_INVALID_PARAMETER,
            DAT_INSUFFICIENT_RESOURCES);
    RETURNS(dat_srq_create(ia, pz, &attributes, &srq), DAT_INVALID_PARAMETER,
            DAT_INSUFFICIENT_RESOURCES);
}

PAIR_TEST(Limits, the_segment_list_is_the_consumers_again_if_so_reported) {
    need(provider.iov_ownership_on_return == DAT_IOV_CONSUMER, "consumer-owned segment lists");
    const Buffer buffer = make_buffer(mib);
    DAT_LMR_TRIPLET list = (active ? buffer.fill() : buffer).local();
    if (passive) OK(dat_ep_post_recv(ep, 1, &list, {}, no_flags));
    if (passive) list = {};
    establish(ep);
    if (active) OK(dat_ep_post_send(ep, 1, &list, {}, no_flags));
    list = {};
    active ? ep.expect_request() : ep.expect_receive();
    CHECK(buffer.holds());
}

} // namespace
} // namespace dapple::test
