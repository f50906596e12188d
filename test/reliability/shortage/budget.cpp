// What the library uses, and how it gets by with less.
#include "test/harness/network.hpp"
#include "test/reliability/shortage/supply.hpp"

namespace dapple::test {
namespace {

BARE_TEST(allocation, a_small_message_allocates_nothing) {
    run_pair([](const Channel& peer) {
        Host host;
        const Endpoint endpoint = host.establish(peer);
        const Buffer buffer = host.make_buffer(256);
        const DAT_RMR_TRIPLET peers = peer.exchange(buffer.slice(64, 64).remote());
        const auto rally = [&](int rounds) {
            for (int round = 0; round < rounds; ++round) {
                OK(endpoint.post_recv(buffer.slice(0, 64)));
                peer.meet(); // a Send that finds no receive is kept on the heap
                OK(endpoint.post_write(buffer.slice(128, 64), peers));
                OK(endpoint.post_read(buffer.slice(192, 64), peers));
                OK(endpoint.post_send(buffer.slice(128, 64)));
                for (int request = 0; request < 3; ++request) next_success(endpoint.requests);
                if (round % 2 == 0) {
                    next_success(endpoint.receives);
                } else {
                    while (is_empty(endpoint.receives)) std::this_thread::yield();
                }
            }
            peer.meet();
        };
        // The pools grow to the most that is ever in flight, which depends on timing.
        for (int extra = 0; extra < 8; ++extra)
            OK(endpoint.post_read(buffer.slice(192, 64), peers));
        for (int extra = 0; extra < 8; ++extra) next_success(endpoint.requests);
        rally(100);
        const long before = heap.requests();
        CHECK(before > 0);
        rally(by_form(500, 100'000));
        CHECK_EQ(heap.requests(), before);
    });
}

// This program's allocator aborts if it is asked to free what is not its own.
BARE_TEST(allocation, a_replaced_allocator_gets_back_only_its_own) {
    run_pair([](const Channel& peer) {
        Host host;
        stream(peer, host, host.establish(peer), 200);
    });
}

BARE_TEST(shortage, a_listener_with_no_descriptors_does_not_spin) {
    Host host;
    Loop loop(host);
    const Endpoint near = host.make_ep();
    const Endpoint far = host.make_ep();
    const Target target = host.listen();
    descriptors.run_out_after(1, true); // the one is for connecting
    const auto start = Clock::now();
    OK(near.connect(target));
    await([] { return descriptors.refusals() > 0; });
    loop.expect_working();
    std::this_thread::sleep_for(200ms);
    descriptors.restore();
    const auto milliseconds = (Clock::now() - start) / 1ms;
    print_figure("{} calls of accept in {} ms", descriptors.refusals(), milliseconds);
    CHECK(descriptors.refusals() <= milliseconds / 5); // a busy machine only lowers the count

    host.accept(far);
    for (const Endpoint& end : {near, far}) end.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
    near.expect_path();
}

// A socket that is polled for long leaves epoll, and has to get back in for the helper to hear it.
BARE_TEST(epoll, a_polled_socket_is_heard_again_even_if_epoll_refuses_it_at_first) {
    Host host;
    const Loop loop(host);
    const Buffer from = loop.buffer.slice(0, 1);
    const Buffer to = loop.buffer.slice(64, 1);
    epoll_watches.run_out_after(0, false);
    // On a busy machine the caller may lose its lease before the socket has left.
    for (int attempt = 0; attempt < 50 && epoll_watches.refusals() == 0; ++attempt) {
        for (int message = 0; message < 200; ++message) {
            OK(loop.far.post_recv(to));
            for (int poll = 0; poll < 10; ++poll) CHECK(is_empty(loop.far.receives));
            OK(loop.near.post_send(from));
            while (is_empty(loop.far.receives)) continue;
            next_success(loop.near.requests);
        }
        std::this_thread::sleep_for(20ms); // the lease lapses
        to.data[0] = 0;
        OK(loop.near.post_write(from.fill(attempt), to.remote()));
        next_success(loop.near.requests);
        await([&] { return std::atomic_ref(to.data[0]) != 0; });
    }
    // A poll that takes 10 µs asks epoll every time, and never reads the socket directly.
    if (epoll_watches.refusals() == 0) skip("polls quick enough to take a socket out of epoll");
}

BARE_TEST(pages, no_memory_for_a_segment_means_tcp) {
    for (const bool active_lacks : {true, false}) {
        const Log log("info");
        run_pair([&](const Channel& peer) {
            if (peer.active == active_lacks) shared_pages.run_out_after(0, true);
            Host host;
            stream(peer, host, host.establish(peer, "tcp"), 50);
            CHECK_EQ(count_shared_segments(), 0);
            shared_pages.restore();
        });
        log.expect_reason_for_tcp("no memory");
    }
}

BARE_TEST(pages, long_messages_get_through_when_a_segment_cannot_grow) {
    run_pair([](const Channel& peer) {
        Host host;
        const Endpoint endpoint = host.establish(peer);
        shared_pages.run_out_after(0, true);
        stream(peer, host, endpoint, 100);
        CHECK(!peer.active || shared_pages.refusals() > 0);
    });
}

} // namespace
} // namespace dapple::test
