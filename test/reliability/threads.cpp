// Threads get workers of their own, and whatever they share keeps its meaning.
#include <atomic>
#include <csignal>
#include <list>
#include <thread>

#include "test/harness/host.hpp"

namespace dapple::test {
namespace {

/// Well beyond what makes an EVD migrate to its caller.
constexpr int many_calls = 2000;

void claim(DAT_EVD_HANDLE evd) {
    for (int call = 0; call < many_calls; ++call) CHECK(is_empty(evd));
}

/// Runs `body` in `count` threads, which all last until the last has finished.
void in_threads(int count, const std::function<void(int)>& body) {
    std::atomic<int> running = count;
    std::list<std::thread> threads;
    for (int number = 0; number < count; ++number) {
        threads.emplace_back([&, number] {
            body(number);
            for (--running; running > 0;) std::this_thread::sleep_for(1ms);
        });
    }
    for (std::thread& thread : threads) thread.join();
}

/// Puts the two EVDs on different workers.
void part(DAT_EVD_HANDLE first, DAT_EVD_HANDLE second) {
    const int threads_before = count_threads();
    std::atomic<int> claimed = 0;
    in_threads(2, [&](int number) {
        DAT_EVD_HANDLE own = number == 0 ? first : second;
        claim(own);
        for (++claimed; claimed < 2;) is_empty(own); // so that its worker is not found idle
        claim(own);
    });
    CHECK(count_threads() > threads_before);
}

BARE_TEST(threads, one_thread_with_a_thousand_evds_needs_nothing_more) {
    const Host host;
    const int threads = count_threads();
    const int descriptors = count_descriptors();
    for (int made = 0; made < 1000; ++made) {
        DAT_EVD_HANDLE evd = host.make_evd(DAT_EVD_DTO_FLAG);
        for (int call = 0; call < 70; ++call) CHECK(is_empty(evd));
    }
    CHECK_EQ(count_threads(), threads);
    CHECK_EQ(count_descriptors(), descriptors);
}

BARE_TEST(threads, sixty_four_of_them_all_get_through_on_a_few_workers) {
    Host host;
    std::vector<Loop> loops;
    while (loops.size() < 64) loops.emplace_back(host);
    const int threads = count_threads();
    in_threads(64, [&](int number) {
        for (int round = 0; round < by_form(100, 5000); ++round) loops[number].expect_working();
    });
    await([&] { return count_threads() < threads + 2 * int(std::thread::hardware_concurrency()); });
    CHECK(count_threads() > threads);
}

BARE_TEST(threads, a_shared_connection_evd_and_cno_hear_from_every_worker) {
    Host host;
    const std::array loops{Loop(host), Loop(host)};
    DAT_CNO_HANDLE cno = nullptr;
    OK(dat_cno_create(host.ia, {}, &cno));
    part(loops[0].far.receives, loops[1].far.receives);
    for (int round = 0; round < 3; ++round) {
        for (const Loop& loop : loops) {
            DAT_EVD_HANDLE triggering = nullptr;
            OK(dat_evd_modify_cno(loop.far.receives, cno));
            OK(loop.far.post_recv(loop.buffer.slice(0, 8)));
            OK(loop.near.post_send(loop.buffer.slice(64, 8)));
            OK(dat_cno_wait(cno, DAT_TIMEOUT_INFINITE, &triggering));
            CHECK(triggering == loop.far.receives);
            next_success(triggering);
        }
    }
    for (const Loop& loop : loops) {
        OK(dat_ep_disconnect(loop.near.handle, DAT_CLOSE_GRACEFUL_FLAG));
        loop.far.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
        loop.near.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
    }
}

BARE_TEST(threads, an_endpoint_may_join_evds_on_which_threads_of_two_workers_sleep) {
    Host host;
    const Buffer buffer = host.make_buffer(8);
    Endpoint joining{.receives = host.make_evd(DAT_EVD_DTO_FLAG),
                     .requests = host.make_evd(DAT_EVD_DTO_FLAG),
                     .connections = host.make_evd(DAT_EVD_CONNECTION_FLAG)};
    part(joining.receives, joining.requests);
    std::thread receiver([&] { next_success(joining.receives); });
    std::thread sender([&] { next_success(joining.requests); });
    std::this_thread::sleep_for(50ms);

    OK(dat_ep_create(host.ia, host.pz, joining.receives, joining.requests, joining.connections,
                     nullptr, &joining.handle));
    const Endpoint other = host.make_ep();
    OK(joining.connect(host.listen()));
    host.accept(other);
    joining.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
    OK(joining.post_recv(buffer.slice(0, 0)));
    OK(other.post_send(buffer.slice(0, 0)));
    OK(joining.post_write(buffer.slice(0, 4), buffer.slice(4, 4).remote()));
    receiver.join();
    sender.join();
}

BARE_TEST(threads, no_worker_touches_a_region_once_it_is_freed) {
    Host host;
    for (int round = 0; round < 5; ++round) {
        const std::array loops{Loop(host), Loop(host)};
        const Buffer source = host.make_buffer(64 * kib).fill(1);
        const Buffer sink = host.make_buffer(2 * source.size);
        std::atomic<int> writes = 0;
        std::thread freeing([&] {
            await([&] { return writes > 500; });
            OK(dat_lmr_free(sink.lmr));
            std::ranges::fill(sink.bytes(), 0);
        });
        in_threads(2, [&](int number) {
            const Loop& loop = loops[number];
            const DAT_RMR_TRIPLET half = sink.slice(number * source.size, source.size).remote();
            for (auto status = DAT_DTO_SUCCESS; status == DAT_DTO_SUCCESS; ++writes) {
                CHECK(is_empty(loop.far.receives));
                OK(loop.near.post_write(source, half));
                status = loop.near.next_request().status;
            }
        });
        freeing.join();
        CHECK(sink.blank());
    }
}

BARE_TEST(threads, an_agent_may_wait_for_a_read_and_holds_up_no_other_traffic) {
    struct Errand {
        Loop loop;
        std::atomic<bool> has_read = false;
        std::atomic<bool> may_return = false;
    };
    const auto agent = [](void* data, DAT_EVD_HANDLE) {
        Errand& errand = *static_cast<Errand*>(data);
        const Loop& loop = errand.loop;
        OK(loop.far.post_read(loop.buffer.slice(0, 8), loop.buffer.slice(64, 8).remote()));
        next_success(loop.far.requests);
        errand.has_read = true;
        await([&] { return errand.may_return.load(); });
    };
    Host host;
    Errand errand{Loop(host)};
    const Loop& loop = errand.loop;
    DAT_CNO_HANDLE cno = nullptr;
    OK(dat_cno_create(host.ia, {&errand, agent}, &cno));
    OK(dat_evd_modify_cno(loop.far.receives, cno));
    std::thread bystander([&] { loop.far.expect(DAT_CONNECTION_EVENT_DISCONNECTED); });
    std::this_thread::sleep_for(20ms);

    OK(loop.far.post_recv(loop.buffer.slice(0, 0)));
    OK(loop.near.post_send(loop.buffer.slice(0, 0)));
    await([&] { return errand.has_read.load(); });
    // No call is made until the data is there.
    const Buffer word = host.make_buffer(8);
    OK(loop.near.post_read(word, loop.buffer.slice(128, 8).fill(3).remote()));
    await([&] { return std::atomic_ref(*reinterpret_cast<std::uint64_t*>(word.data)) != 0; });
    errand.may_return = true;
    OK(dat_ep_disconnect(loop.near.handle, DAT_CLOSE_ABRUPT_FLAG));
    bystander.join();
    host.close();
}

BARE_TEST(signals, one_ends_a_wait_that_is_moving_other_traffic) {
    run_pair([](const Channel& peer) {
        Host host;
        const Endpoint endpoint = host.establish(peer);
        const Buffer buffer = host.make_buffer(256 * kib);
        const DAT_RMR_TRIPLET remote = peer.exchange(buffer.remote());
        if (!peer.active) {
            while (is_empty(endpoint.connections)) {
                OK(endpoint.post_write(buffer, remote));
                next_event(endpoint.requests);
            }
            return;
        }
        std::signal(SIGUSR1, [](int) {});
        for (int round = 0; round < 20; ++round) {
            std::thread signaller([waiter = pthread_self(), evd = endpoint.receives] {
                // Only an EVD with a waiter refuses this.
                DAT_EVENT event;
                await([&] { return is(dat_evd_dequeue(evd, &event), DAT_INVALID_STATE); });
                std::this_thread::sleep_for(20ms);
                pthread_kill(waiter, SIGUSR1);
            });
            DAT_EVENT event;
            DAT_COUNT more = 0;
            RETURNS(dat_evd_wait(endpoint.receives, 10'000'000, 1, &event, &more),
                    DAT_INTERRUPTED_CALL);
            signaller.join();
        }
        OK(dat_ep_disconnect(endpoint.handle, DAT_CLOSE_ABRUPT_FLAG));
    });
}

/// Not the rings of shared memory, which a connection has whether or not Sends wait.
std::size_t private_bytes() {
    const std::string status = read_file("/proc/self/status");
    return std::stoul(status.substr(status.find("RssAnon:") + 8)) * kib;
}

BARE_TEST(backlog, sends_with_no_receive_hold_64_mib_at_most_and_give_it_back) {
    constexpr std::size_t connections = 200;
    constexpr std::size_t size = 6 * mib; // more than one connection may ever hold
    run_pair([](const Channel& peer) {
        Host host;
        const Buffer buffer = host.make_buffer(size).fill(peer.active);
        std::vector<Endpoint> endpoints;
        while (endpoints.size() < connections) endpoints.push_back(host.establish(peer));
        const std::size_t before = private_bytes();
        peer.meet();
        if (peer.active) {
            for (const Endpoint& endpoint : endpoints) OK(endpoint.post_send(buffer));
            peer.meet();
            for (const Endpoint& endpoint : endpoints) next_success(endpoint.requests);
            return peer.meet();
        }
        peer.meet();
        await([&] { return private_bytes() > before + 32 * mib; });
        std::this_thread::sleep_for(500ms);
        const std::size_t held = private_bytes() - before;
        // The last has had the least, and must not depend on the others.
        for (auto endpoint = endpoints.rbegin(); endpoint != endpoints.rend(); ++endpoint) {
            OK(endpoint->post_recv(buffer));
            next_success(endpoint->receives);
        }
        const std::size_t kept = std::max(private_bytes(), before) - before;
        print_figure("{} MiB held, {} MiB kept", held / mib, kept / mib);
        CHECK(buffer.holds(1) && held <= 64 * mib && kept <= 8 * mib);
        peer.meet();
    });
}

} // namespace
} // namespace dapple::test
