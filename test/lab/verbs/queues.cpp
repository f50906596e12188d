// Work that has no place on the device yet, and the end of a queue pair.
#include "test/lab/verbs/fixtures.hpp"

namespace dapple::test {
namespace {

struct Queues : Side {
    Endpoint default_ep() const {
        Endpoint made = with_evds({});
        OK(dat_ep_create(ia, pz, made.receives, made.requests, made.connections, nullptr,
                         &made.handle));
        return made;
    }
};

PAIR_TEST(Queues, a_default_endpoint_takes_all_that_it_reports_in_order) {
    ep = default_ep();
    establish(ep);
    const Cookie count = ep.query().ep_attr.max_recv_dtos;
    const Buffer words = make_buffer(8 * count);
    for (const auto flags : {no_flags, DAT_COMPLETION_SUPPRESS_FLAG}) {
        active ? words.fill(flags) : words;
        for (Cookie i = 0; passive && i < count; ++i) OK(ep.post_recv(words.slice(8 * i, 8), i));
        meet();
        for (Cookie i = 0; active && i < count; ++i)
            OK(ep.post_send(words.slice(8 * i, 8), i, i + 1 < count ? flags : no_flags));
        for (Cookie i = 0; passive && i < count; ++i) ep.expect_receive(i);
        for (Cookie i = flags ? count - 1 : 0; active && i < count; ++i) ep.expect_request(i);
        CHECK(words.holds(flags));
    }
}

PAIR_TEST(Queues, a_bind_waits_its_turn_and_a_disconnect_flushes_what_waits) {
    need_held_sends();
    constexpr Cookie count = 40;
    ep = default_ep();
    establish(ep);
    const Buffer word = make_buffer(8).fill();
    DAT_RMR_TRIPLET window = word.remote();
    for (Cookie i = 0; active && i < count; ++i) OK(ep.post_send(word, i));
    if (active) {
        DAT_LMR_TRIPLET range = word.local();
        OK(dat_rmr_bind(make_rmr(), word.lmr, &range, DAT_MEM_PRIV_REMOTE_READ_FLAG, DAT_VA_TYPE_VA,
                        ep, cookie_of(0), no_flags, &window.rmr_context));
    }
    meet();
    for (Cookie i = 0; passive && i < count; ++i) OK(ep.post_recv(word, i));
    for (Cookie i = 0; i < count; ++i) active ? ep.expect_request(i) : ep.expect_receive(i);
    if (active) expect_event(ep.requests, DAT_RMR_BIND_COMPLETION_EVENT);
    window = exchange(window);
    if (passive) {
        const Buffer copy = make_buffer(8);
        ep.read(copy, window);
        CHECK(copy.holds());
    }
    meet();
    for (Cookie i = 0; active && i < count; ++i) OK(ep.post_send(word, i));
    if (active) OK(dat_ep_disconnect(ep, DAT_CLOSE_ABRUPT_FLAG));
    ep.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
    if (active) CHECK_EQ(ep.drain_requests(count), 0U);
}

PAIR_TEST(Queues, a_queue_full_of_scattered_reads_completes) {
    establish(ep);
    const DAT_COUNT pieces = limits.max_iov_segments_per_rdma_read;
    const std::size_t size = 8 * pieces;
    const DAT_RMR_TRIPLET remote = from_passive(make_buffer(size).fill().remote());
    if (passive) return;
    const Buffer sink = make_buffer(size * queue_depth);
    for (Cookie i = 0; i < queue_depth; ++i) {
        std::vector<DAT_LMR_TRIPLET> list(pieces);
        for (std::size_t at = 0; at < list.size(); ++at)
            list[at] = sink.slice(i * size + 8 * at, 8).local();
        OK(dat_ep_post_rdma_read(ep, pieces, list.data(), cookie_of(i), &remote, no_flags));
    }
    CHECK_EQ(ep.drain_requests(queue_depth), Cookie{queue_depth});
    for (Cookie i = 0; i < queue_depth; ++i) CHECK(sink.slice(i * size, size).holds());
}

PAIR_TEST(Queues, an_answer_may_be_longer_than_a_request_on_infiniband_and_roce) {
    need(!over_tcp(), "padded private data (an iWARP device)");
    for (const bool accepting : {false, true}) {
        ep = make_ep();
        std::string most = pattern(accepting ? 188 : 136);
        DAT_CR_HANDLE cr = request(ep).cr_handle;
        const auto answer = [&](std::string data) {
            return accepting ? ep.accept(cr, data)
                             : dat_cr_reject(cr, static_cast<DAT_COUNT>(data.size()), data.data());
        };
        if (passive) {
            RETURNS(answer(most + "x"), DAT_INVALID_PARAMETER);
            OK(answer(most));
            continue;
        }
        const DAT_CONNECTION_EVENT_DATA event = ep.expect(
            accepting ? DAT_CONNECTION_EVENT_ESTABLISHED : DAT_CONNECTION_EVENT_PEER_REJECTED);
        CHECK_TEXT(std::string(static_cast<char*>(event.private_data), event.private_data_size),
                   most);
    }
}

struct Verbose : Log {
    Verbose() : Log("info") {}
};
struct Endings : Verbose, Side {};

PAIR_TEST(Endings, the_device_flushes_a_pair_before_it_is_destroyed) {
    const Buffer word = make_buffer(8);
    for (Cookie i = 0; i < queue_depth; ++i) OK(ep.post_recv(word, i));
    establish(ep);
    if (active) OK(dat_ep_disconnect(ep, DAT_CLOSE_ABRUPT_FLAG));
    ep.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
    CHECK(says("connected to") && !says("has not flushed"));
}

} // namespace
} // namespace dapple::test
