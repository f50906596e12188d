// Send, Receive, RDMA Write and RDMA Read: data, order and completion flags.
#include <algorithm>
#include <thread>
#include <vector>

#include "test/harness/side.hpp"

namespace dapple::test {
namespace {

// Around the sizes at which transports pad, copy, and cut a message into packets.
constexpr std::size_t sizes[] = {1,    2,    3,     7,     8,      63,     64,     65,
                                 1000, 1449, 4'097, 9'001, 65'535, 65'537, mib + 3};

struct Transfer : DatLengths, Side {
    Transfer() { establish(ep); }

    // Runs `move` on a blank buffer of each size, at an odd address. The receiver then checks it.
    void for_each_size(bool receiver,
                       const std::function<void(const Buffer&, DAT_RMR_TRIPLET)>& move) {
        for (const std::size_t size : sizes) {
            in_case(std::to_string(size) + " bytes");
            const Buffer whole = make_buffer(size + 2);
            const Buffer buffer = whole.slice(1, size);
            if (!receiver) buffer.fill(size);
            move(buffer, from_passive(buffer.remote()));
            CHECK(buffer.holds(size) && whole.data[0] == 0 && whole.data[size + 1] == 0);
        }
    }

    // One message, held in separate LMRs whose sizes are `parts`.
    struct Scattered {
        std::vector<Buffer> buffers;
        std::vector<DAT_LMR_TRIPLET> list;

        DAT_COUNT count() const { return static_cast<DAT_COUNT>(list.size()); }
        void fill() const {
            for (std::size_t at = 0; const Buffer& part : buffers) at += part.fill(at).size;
        }
        bool holds() const {
            std::size_t at = 0;
            for (const Buffer& part : buffers) {
                if (!part.holds(at)) return false;
                at += part.size;
            }
            return true;
        }
    };

    Scattered scatter(std::initializer_list<std::size_t> parts) const {
        need(std::ssize(parts) <= limits.max_iov_segments_per_dto, "posts of four segments");
        Scattered message;
        for (const std::size_t size : parts) {
            // The other fields of an empty segment must be ignored.
            const Buffer junk{reinterpret_cast<std::uint8_t*>(8), 0, nullptr, 0xBAD};
            message.buffers.push_back(size != 0 ? make_buffer(size) : junk);
            message.list.push_back(message.buffers.back().local());
        }
        return message;
    }
};

PAIR_TEST(Transfer, a_send_of_any_size_fills_a_receive) {
    for_each_size(passive, [&](const Buffer& buffer, DAT_RMR_TRIPLET) {
        if (passive) OK(ep.post_recv(buffer.slice(0, buffer.size + 1)));
        meet();
        const Completion done = active ? ep.send(buffer) : ep.expect_receive();
        CHECK_EQ(done.transfered_length, buffer.size);
    });
}

PAIR_TEST(Transfer, a_write_of_any_size_is_in_place_when_a_later_send_arrives) {
    for_each_size(passive, [&](const Buffer& buffer, DAT_RMR_TRIPLET remote) {
        if (active) ep.write(buffer, remote);
        settle(ep);
    });
    CHECK(is_empty(ep.receives) && is_empty(ep.requests)); // The target gets no event.
}

PAIR_TEST(Transfer, a_read_of_any_size_fetches_the_data) {
    for_each_size(active, [&](const Buffer& buffer, DAT_RMR_TRIPLET remote) {
        if (active) ep.read(buffer, remote);
    });
}

PAIR_TEST(Transfer, completions_name_their_operation) {
    const Buffer buffer = make_buffer(8);
    OK(ep.post_recv({}));
    const DAT_RMR_TRIPLET remote = exchange(make_buffer(8).remote());
    CHECK_EQ(ep.write(buffer, remote).operation, DAT_DTO_RDMA_WRITE);
    CHECK_EQ(ep.read(buffer, remote).operation, DAT_DTO_RDMA_READ);
    CHECK_EQ(ep.send({}).operation, DAT_DTO_SEND);
    CHECK_EQ(ep.expect_receive().operation, DAT_DTO_RECEIVE);
}

PAIR_TEST(Transfer, no_segments_make_an_empty_message) {
    const Buffer buffer = make_buffer(8);
    OK(ep.post_recv(buffer));
    const DAT_RMR_TRIPLET remote = exchange(buffer.slice(0, 0).remote());
    CHECK_EQ(ep.write({}, remote).transfered_length, 0);
    CHECK_EQ(ep.read({}, remote).transfered_length, 0);
    CHECK_EQ(ep.send({}).transfered_length, 0);
    CHECK_EQ(ep.expect_receive().transfered_length, 0);
    CHECK(buffer.blank());
}

PAIR_TEST(Transfer, a_send_gathers_and_a_receive_scatters_in_array_order) {
    Scattered message = active ? scatter({5, 0, 100'000, 70}) : scatter({70'001, 1, 0, 30'073});
    if (passive) OK(dat_ep_post_recv(ep, message.count(), message.list.data(), {}, no_flags));
    meet();
    if (active) {
        message.fill();
        OK(dat_ep_post_send(ep, message.count(), message.list.data(), {}, no_flags));
    }
    CHECK_EQ((active ? ep.expect_request() : ep.expect_receive()).transfered_length, 100'075);
    CHECK(message.holds());
}

PAIR_TEST(Transfer, a_write_gathers_and_moves_the_local_total) {
    const Buffer sink = make_buffer(100'100);
    const DAT_RMR_TRIPLET remote = from_passive(sink.remote());
    Scattered source = scatter({5, 100'000, 0, 70});
    source.fill();
    if (active) {
        OK(dat_ep_post_rdma_write(ep, source.count(), source.list.data(), {}, &remote, no_flags));
        CHECK_EQ(ep.expect_request().transfered_length, 100'075);
    }
    settle(ep);
    if (passive) CHECK(sink.slice(0, 100'075).holds() && sink.slice(100'075, 25).blank());
}

PAIR_TEST(Transfer, a_read_scatters_and_moves_the_remote_length) {
    need(limits.max_iov_segments_per_rdma_read >= 4, "RDMA Reads into several segments");
    const DAT_RMR_TRIPLET remote = exchange(make_buffer(100'010).fill().remote());
    Scattered sink = scatter({5, 0, 100'000, 70});
    OK(dat_ep_post_rdma_read(ep, sink.count(), sink.list.data(), {}, &remote, no_flags));
    CHECK_EQ(ep.expect_request().transfered_length, 100'010);
    CHECK(sink.buffers[3].slice(5, 65).blank());
    sink.buffers[3].size = 5;
    CHECK(sink.holds());
}

PAIR_TEST(Transfer, a_read_needs_no_remote_right_on_its_sink_unless_reported) {
    const DAT_MEM_PRIV_FLAGS rights = provider.rdma_write_for_rdma_read_req
                                          ? DAT_MEM_PRIV_WRITE_FLAG
                                          : DAT_MEM_PRIV_LOCAL_WRITE_FLAG;
    const Buffer sink = make_buffer(64, rights);
    ep.read(sink, exchange(make_buffer(64).fill().remote()));
    CHECK(sink.holds());
}

PAIR_TEST(Transfer, posts_refuse_malformed_lists) {
    DAT_LMR_TRIPLET local = make_buffer(8).local();
    const DAT_RMR_TRIPLET remote = exchange(make_buffer(8).remote());
    for (const auto post : {dat_ep_post_send, dat_ep_post_recv}) {
        RETURNS(post(ep, -1, &local, {}, no_flags), DAT_INVALID_PARAMETER);
        RETURNS(post(ep, 1, nullptr, {}, no_flags), DAT_INVALID_PARAMETER);
    }
    for (const auto post : {dat_ep_post_rdma_write, dat_ep_post_rdma_read}) {
        RETURNS(post(ep, -1, &local, {}, &remote, no_flags), DAT_INVALID_PARAMETER);
        RETURNS(post(ep, 1, nullptr, {}, &remote, no_flags), DAT_INVALID_PARAMETER);
        RETURNS(post(ep, 1, &local, {}, nullptr, no_flags), DAT_INVALID_PARAMETER);
    }
    expect_working(ep);
}

PAIR_TEST(Transfer, receives_complete_in_the_order_of_the_sends) {
    const Buffer area = make_buffer(queue_depth * kib);
    const auto message = [&](Cookie i) { return area.slice(i * kib, 1 + i * 397 % kib); };
    const Cookie wide = 0xFFFF'0000'0000'0000;
    for (Cookie i = 0; passive && i < queue_depth; ++i) OK(ep.post_recv(message(i), wide + i));
    meet();
    for (Cookie i = 0; active && i < queue_depth; ++i)
        OK(ep.post_send(message(i).fill(i), wide + i));
    for (Cookie i = 0; i < queue_depth; ++i) {
        const Completion done = active ? ep.expect_request(wide + i) : ep.expect_receive(wide + i);
        CHECK(done.transfered_length == message(i).size && message(i).holds(i));
    }
}

PAIR_TEST(Transfer, requests_complete_in_posting_order_even_behind_a_long_read) {
    const Buffer large = make_buffer(mib);
    const Buffer small = make_buffer(8);
    OK(ep.post_recv({}));
    const DAT_RMR_TRIPLET source = exchange(make_buffer(mib).remote());
    const DAT_RMR_TRIPLET sink = exchange(make_buffer(8).remote());
    OK(ep.post_read(large, source, 0));
    OK(ep.post_send({}, 1));
    OK(ep.post_write(small, sink, 2));
    CHECK_EQ(ep.drain_requests(3), 3);
}

PAIR_TEST(Transfer, a_read_sees_the_writes_before_it) {
    const Buffer source = make_buffer(100'000).fill();
    const Buffer sink = make_buffer(100'000);
    const DAT_RMR_TRIPLET remote = exchange(make_buffer(100'000).remote());
    OK(ep.post_write(source, remote, 0));
    OK(ep.post_read(sink, remote, 1));
    CHECK_EQ(ep.drain_requests(2), 2);
    CHECK(sink.holds());
}

PAIR_TEST(Transfer, reads_beyond_the_outgoing_depth_wait_their_turn) {
    const Buffer sinks = make_buffer(queue_depth * kib);
    const DAT_RMR_TRIPLET source = exchange(make_buffer(sinks.size).fill().remote());
    for (Cookie i = 0; i < queue_depth; ++i) {
        OK(ep.post_read(sinks.slice(i * kib, kib),
                        {source.virtual_address + i * kib, kib, source.rmr_context}, i));
    }
    CHECK_EQ(ep.drain_requests(queue_depth), queue_depth);
    CHECK(sinks.holds());
}

PAIR_TEST(Transfer, polling_alone_carries_a_ping_pong) {
    const auto poll = [](DAT_EVD_HANDLE evd) {
        for (const Deadline deadline; is_empty(evd); sched_yield()) CHECK(!deadline.passed());
    };
    const Buffer buffer = make_buffer(queue_depth * 8);
    for (Cookie i = 0; i < queue_depth; ++i) OK(ep.post_recv(buffer.slice(i * 8, 8)));
    const Buffer source = make_buffer(buffer.size).fill();
    meet();
    for (Cookie i = 0; i < queue_depth; ++i) {
        if (passive) poll(ep.receives);
        OK(ep.post_send(source.slice(i * 8, 8)));
        poll(ep.requests);
        if (active) poll(ep.receives);
    }
    CHECK(buffer.holds());
}

PAIR_TEST(Transfer, threads_share_an_adapter) {
    constexpr std::size_t size = 20'000;
    std::vector<std::thread> threads;
    std::vector<std::pair<Endpoint, DAT_RMR_TRIPLET>> links;
    for (int i = 0; i < 4; ++i) {
        links.emplace_back(make_ep(), exchange(make_buffer(size).remote()));
        establish(links.back().first);
    }
    threads.reserve(links.size());
    for (const auto& link : links) {
        threads.emplace_back([&link, source = make_buffer(size), sink = make_buffer(size)] {
            for (std::size_t round = 0; round < 20; ++round) {
                link.first.write(source.fill(round), link.second);
                link.first.read(sink, link.second);
                CHECK(sink.holds(round));
            }
        });
    }
    for (std::thread& thread : threads) thread.join();
}

struct Flags : Side {
    void connect_with(DAT_COMPLETION_FLAGS DAT_EP_ATTR::*queue, DAT_COMPLETION_FLAGS mode) {
        need((provider.completion_flags_supported & mode) != 0,
             mode == unsignalled ? "unsignalled completions" : "solicited completions");
        DAT_EP_ATTR attributes = usual_attributes();
        attributes.*queue = mode;
        ep = make_ep(attributes);
        establish(ep);
    }

    Sleeper start_waiter(DAT_EVD_HANDLE evd) {
        return Sleeper([=, this] { return dat_evd_wait(evd, patience(), 1, &event, &more); });
    }

    // The waiter must wake for the second completion, and be given the first.
    void expect_first_of_two(Sleeper& waiter) const {
        OK(waiter.result());
        CHECK(event.event_data.dto_completion_event_data.user_cookie.as_64 == 1 && more == 1);
    }

    static constexpr DAT_COMPLETION_FLAGS unsignalled = DAT_COMPLETION_UNSIGNALLED_FLAG;
    static constexpr DAT_COMPLETION_FLAGS solicited = DAT_COMPLETION_SOLICITED_WAIT_FLAG;
    Buffer buffer = make_buffer(64);
    DAT_RMR_TRIPLET remote = exchange(make_buffer(64).remote());
    DAT_EVENT event{};
    DAT_COUNT more = 0;
};

PAIR_TEST(Flags, suppress_gives_no_event_on_success_and_frees_the_slot) {
    constexpr DAT_COMPLETION_FLAGS suppress = DAT_COMPLETION_SUPPRESS_FLAG;
    OK(ep.post_recv({}));
    establish(ep);
    OK(ep.post_send({}, 1, suppress));
    OK(ep.post_read(make_buffer(64), remote, 1, suppress));
    for (int batch = 0; batch < 4; ++batch) {
        for (int i = 0; i < queue_depth - 3; ++i) OK(ep.post_write(buffer, remote, 1, suppress));
        ep.write(buffer, remote);
    }
    ep.expect_receive();
    CHECK(is_empty(ep.requests));
}

PAIR_TEST(Flags, posts_refuse_flags_that_do_not_apply) {
    establish(ep);
    RETURNS(ep.post_recv(buffer, 0, DAT_COMPLETION_SUPPRESS_FLAG), DAT_INVALID_PARAMETER);
    RETURNS(ep.post_recv(buffer, 0, unsignalled), DAT_INVALID_PARAMETER);
    RETURNS(ep.post_send(buffer, 0, unsignalled), DAT_INVALID_PARAMETER);
    RETURNS(ep.post_send(buffer, 0, static_cast<DAT_COMPLETION_FLAGS>(0x4000)),
            DAT_INVALID_PARAMETER);
}

// NetPIPE passes both, on an EP with the usual attributes.
PAIR_TEST(Flags, a_suppressed_request_may_also_be_marked_unsignalled) {
    establish(ep);
    OK(ep.post_write(buffer, remote, 1, DAT_COMPLETION_SUPPRESS_FLAG | unsignalled));
    ep.write(buffer, remote);
}

PAIR_TEST(Flags, an_unsignalled_request_is_queued_and_wakes_no_waiter) {
    connect_with(&DAT_EP_ATTR::request_completion_flags, unsignalled);
    RETURNS(dat_evd_wait(ep.requests, 0, 2, &event, &more), DAT_INVALID_STATE);
    Sleeper waiter = start_waiter(ep.requests);
    OK(ep.post_write(buffer, remote, 1, unsignalled));
    CHECK(waiter.sleeps_on());
    OK(ep.post_write(buffer, remote, 2));
    expect_first_of_two(waiter);
}

PAIR_TEST(Flags, an_unsignalled_receive_triggers_no_cno_unless_it_fails) {
    connect_with(&DAT_EP_ATTR::recv_completion_flags, unsignalled);
    DAT_CNO_HANDLE cno = make_cno();
    DAT_EVD_HANDLE hint = nullptr;
    OK(dat_evd_modify_cno(ep.receives, cno));
    for (int i = 0; i < 2; ++i) OK(ep.post_recv({}, 0, unsignalled));
    meet();
    ep.send({});
    CHECK(eventually([&] { return !is_empty(ep.receives); }));
    RETURNS(dat_cno_wait(cno, 0, &hint), DAT_QUEUE_EMPTY);
    meet();
    OK(dat_ep_disconnect(ep, DAT_CLOSE_ABRUPT_FLAG));
    OK(dat_cno_wait(cno, patience(), &hint));
}

PAIR_TEST(Flags, only_a_solicited_send_wakes_a_solicited_waiter) {
    need(in_software() || !over_tcp(), "notification of solicited messages alone (siw)");
    connect_with(&DAT_EP_ATTR::recv_completion_flags, solicited);
    RETURNS(dat_evd_wait(ep.receives, 0, 2, &event, &more), DAT_INVALID_STATE);
    for (const Cookie cookie : {1, 2}) OK(ep.post_recv({}, cookie));
    Sleeper waiter = start_waiter(ep.receives);
    meet();
    ep.send({});
    meet();
    CHECK(waiter.sleeps_on());
    meet();
    OK(ep.post_send({}, 0, solicited));
    expect_first_of_two(waiter);
}

PAIR_TEST(Flags, a_fenced_request_starts_after_earlier_reads_finish) {
    const Buffer sink = make_buffer(4 * mib);
    const DAT_RMR_TRIPLET source = from_passive(make_buffer(sink.size).fill().remote());
    establish(ep);
    if (passive) return;
    OK(ep.post_read(sink, source, 0));
    OK(ep.post_write(buffer, {source.virtual_address + sink.size - 64, 64, source.rmr_context}, 1,
                     DAT_COMPLETION_BARRIER_FENCE_FLAG));
    CHECK_EQ(ep.drain_requests(2), 2);
    CHECK(sink.holds());
}

} // namespace
} // namespace dapple::test
