// What a completion says about the peer's memory, to a program that passes the news on by other
// means: a second connection, a pipe or a file.
#include "test/harness/side.hpp"

namespace dapple::test {
namespace {

constexpr DAT_COMPLETION_FLAGS suppressed = DAT_COMPLETION_SUPPRESS_FLAG;

struct Placement : Side {
    // An iWARP device completes a Write once it has sent it.
    Placement() { need(in_software() || !over_tcp(), "Writes that complete when they are placed"); }

    // Each round, `writing` returns on the active side once a completion stands for the Write.
    void expect_placed(std::size_t size, int rounds,
                       const std::function<void(Buffer, DAT_RMR_TRIPLET)>& writing) {
        const Buffer buffer = make_buffer(size).fill(rounds);
        const DAT_RMR_TRIPLET remote = exchange(buffer.remote());
        for (int round = 0; round < rounds; ++round) {
            if (active) writing(buffer.fill(round), remote);
            meet();
            if (passive) CHECK(buffer.watch(round)); // with no wait, since no byte is 0
            meet();
        }
    }

    void need_software() const { need(in_software(), "Dapple's software transport"); }
};

PAIR_TEST(Placement, a_completed_write_is_in_the_targets_memory) {
    establish(ep);
    const auto write = [&](Buffer source, DAT_RMR_TRIPLET sink) { ep.write(source, sink); };
    expect_placed(8, 50, write);
    expect_placed(600'000, 20, write);
    expect_placed(4'000'000, 4, write);
}

PAIR_TEST(Placement, a_later_completion_stands_for_a_suppressed_write) {
    constexpr int rounds = 10;
    for (int round = 0; passive && round < rounds; ++round) OK(ep.post_recv({}));
    establish(ep);
    expect_placed(600'000, rounds, [&](Buffer source, DAT_RMR_TRIPLET sink) {
        OK(ep.post_write(source, sink, 0, suppressed));
        ep.send({});
    });
    expect_placed(600'000, rounds, [&](Buffer source, DAT_RMR_TRIPLET sink) {
        OK(ep.post_write(source, sink, 0, suppressed));
        ep.write({}, sink);
    });
}

PAIR_TEST(Placement, a_write_and_what_follows_it_wait_for_a_stopped_target) {
    need_freezable_peer();
    need_software();
    const Buffer buffer = make_buffer(100);
    const DAT_RMR_TRIPLET remote = exchange(buffer.remote());
    // In shared memory, a region that has been written before can be written without its owner.
    const DAT_RMR_TRIPLET other = exchange(make_buffer(100).remote());
    DAT_RMR_HANDLE rmr = make_rmr();
    establish(ep);
    if (passive) return meet();

    DAT_LMR_TRIPLET range = buffer.local();
    DAT_RMR_CONTEXT context = 0;
    freeze_peer();
    OK(ep.post_write(buffer.fill(), remote, 0, suppressed));
    OK(dat_rmr_bind(rmr, buffer.lmr, &range, DAT_MEM_PRIV_REMOTE_READ_FLAG, DAT_VA_TYPE_VA, ep,
                    cookie_of(0), no_flags, &context));
    CHECK(stays_empty(ep.requests));
    thaw_peer();
    expect_event(ep.requests, DAT_RMR_BIND_COMPLETION_EVENT);

    freeze_peer();
    OK(ep.post_write(buffer, other));
    CHECK(stays_empty(ep.requests));
    thaw_peer();
    ep.expect_request();
    meet();
}

PAIR_TEST(Placement, the_target_may_free_its_region_once_it_hears_of_the_completion) {
    establish(ep);
    for (int round = 0; round < 10; ++round) {
        const Buffer buffer = make_buffer(600'000);
        const DAT_RMR_TRIPLET remote = exchange(buffer.remote());
        if (active) ep.write(buffer.fill(), remote);
        meet();
        OK(dat_lmr_free(buffer.lmr));
    }
    expect_working(ep);
}

PAIR_TEST(Placement, a_refused_write_fails_and_the_one_before_it_succeeds) {
    const Buffer buffer = make_buffer(100);
    const DAT_RMR_TRIPLET good = exchange(buffer.remote());
    const DAT_RMR_TRIPLET bad = exchange(make_buffer(100, local_rights).remote());
    establish(ep);
    if (active) {
        OK(ep.post_write(buffer, good, 0));
        OK(ep.post_write(buffer, bad, 1));
        OK(ep.post_write(buffer, good, 2));
        ep.expect_request(0);
        ep.expect_request(1, DAT_DTO_ERR_REMOTE_ACCESS);
        ep.expect_request(2, DAT_DTO_ERR_FLUSHED);
    }
    meet();
}

PAIR_TEST(Placement, a_write_succeeds_though_its_target_disconnects_on_seeing_it) {
    need_software();
    for (int round = 0; round < 10; ++round) {
        const Buffer buffer = make_buffer(100);
        const DAT_RMR_TRIPLET remote = exchange(buffer.remote());
        ep = make_ep();
        if (active) OK(ep.post_recv({}));
        establish(ep);
        if (active) {
            ep.expect_receive();
            ep.write(buffer.fill(), remote);
        } else {
            ep.send({});
            CHECK(buffer.watch());
            OK(dat_ep_disconnect(ep, DAT_CLOSE_ABRUPT_FLAG));
        }
        ep.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
    }
}

PAIR_TEST(Placement, suppressed_writes_need_no_room_once_they_are_sent) {
    need_software();
    const Buffer buffer = make_buffer(8);
    const DAT_RMR_TRIPLET remote = exchange(buffer.remote());
    establish(ep);
    if (active) {
        freeze_peer();
        for (int i = 0; i < 2 * queue_depth; ++i) OK(ep.post_write(buffer, remote, 0, suppressed));
        thaw_peer();
    }
    meet();
}

// On InfiniBand these programs would wait for ever.

PAIR_TEST(Placement, a_write_is_placed_though_the_send_before_it_never_finds_a_receive) {
    need_software();
    establish(ep);
    expect_placed(1000, 5, [&](Buffer source, DAT_RMR_TRIPLET sink) {
        ep.send({});
        ep.write(source, sink);
    });
    for (int round = 0; passive && round < 5; ++round) {
        OK(ep.post_recv({}));
        ep.expect_receive();
    }
}

PAIR_TEST(Placement, a_write_completes_though_sends_with_no_receive_fill_the_connection) {
    need_software();
    constexpr std::size_t size = 4 * mib;
    const Buffer message = make_buffer(size);
    const Buffer buffer = make_buffer(8);
    const DAT_RMR_TRIPLET remote = exchange(buffer.remote());
    establish(ep);
    if (active) {
        ep.send(message.fill());
        ep.write(buffer.fill(), remote);
    }
    meet();
    if (active) return;
    OK(ep.post_recv(message));
    ep.expect_receive();
    CHECK(message.holds());
    CHECK(buffer.watch());
}

} // namespace
} // namespace dapple::test
