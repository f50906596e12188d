// No wake-up is lost, and bytes land in order. A stranded message shows as a hang.
#include <poll.h>

#include <atomic>
#include <ctime>
#include <thread>

#include "test/harness/host.hpp"

namespace dapple::test {
namespace {

/// Lets a spinning test share a processor with the thread that it waits for.
void spin_until(const auto& condition) {
    for (unsigned turn = 1; !condition(); ++turn) {
        if (turn % 1024 == 0) std::this_thread::sleep_for(1us);
    }
    heartbeat();
}

template <class T>
T load(const Buffer& buffer, std::size_t offset) {
    return std::atomic_ref(*reinterpret_cast<T*>(&buffer.data[offset])).load();
}

/// One thread's side of a connection over which bursts go to and fro. It picks a way of waiting
/// for each, and calls nothing between the last post of its burst and that wait.
class Rally {
public:
    Rally(const Channel& peer, Host& host, std::uint64_t number)
        : serves_(peer.active),
          random_(2 * number + peer.active),
          endpoint_(host.establish(peer)),
          memory_(host.make_buffer(filler_offset + 2 * longest_filler)),
          peers_filler_(peer.exchange(
              memory_.slice(filler_offset + longest_filler, longest_filler).remote())) {
        OK(dat_cno_fd_create(host.ia, &descriptor_, &cno_));
        OK(dat_evd_modify_cno(endpoint_.receives, cno_));
    }

    void play(std::uint64_t rounds) {
        for (std::uint64_t round = 1; round <= rounds; ++round) {
            OK(endpoint_.post_recv(memory_.slice(inbox_offset, sizeof round)));
            if (serves_) send_burst(round);
            await_ball(round);
            if (!serves_) send_burst(round);
        }
    }

private:
    enum Way { polling, blocking, on_cno, on_descriptor, on_memory, ways };

    static constexpr std::size_t inbox_offset = 0;
    static constexpr std::size_t outbox_offset = 64;
    static constexpr std::size_t filler_offset = 128;
    static constexpr std::size_t longest_filler = mib; // more than a ring holds

    void send_burst(std::uint64_t round) {
        // Spins, batches and leases run out at between 50 µs and 2 ms.
        if (random_.one_in(4)) std::this_thread::sleep_for(random_.magnitude(12) * 1us);
        for (; outstanding_ > 0; --outstanding_) next_success(endpoint_.requests);

        const std::size_t size = random_.one_in(16) ? random_.magnitude(20) : 8;
        const std::size_t writes = size > 8 ? 1 : random_.magnitude(6) - 1;
        for (; outstanding_ < writes; ++outstanding_) {
            OK(endpoint_.post_write(memory_.slice(filler_offset, size), peers_filler_));
        }
        *reinterpret_cast<std::uint64_t*>(&memory_.data[outbox_offset]) = round;
        OK(endpoint_.post_send(memory_.slice(outbox_offset, sizeof round)));
        ++outstanding_;
    }

    void await_ball(std::uint64_t round) {
        // Keeping to one way for a while lets the policy adapt to it.
        if (random_.one_in(4)) way_ = static_cast<Way>(random_.below(ways));
        const auto landed = [&] { return load<std::uint64_t>(memory_, inbox_offset) == round; };
        const auto dequeued = [&] { return !is_empty(endpoint_.receives); };
        DAT_EVD_HANDLE evd = nullptr;
        switch (way_) {
        case polling: spin_until(dequeued); break;
        case blocking: next_success(endpoint_.receives); break;
        case on_cno:
            while (!dequeued()) OK(dat_cno_wait(cno_, DAT_TIMEOUT_INFINITE, &evd));
            break;
        case on_descriptor:
            for (pollfd source{descriptor_, POLLIN}; !dequeued(); OK(dat_cno_trigger(cno_, &evd))) {
                CHECK_EQ(poll(&source, 1, -1), 1);
            }
            break;
        default: spin_until(landed); CHECK(dequeued());
        }
        CHECK(landed());
    }

    bool serves_;
    Random random_;
    Endpoint endpoint_;
    Buffer memory_;
    DAT_RMR_TRIPLET peers_filler_;
    DAT_CNO_HANDLE cno_ = nullptr;
    DAT_FD descriptor_ = -1;
    Way way_ = blocking;
    std::size_t outstanding_ = 0;
};

void run_rallies(std::size_t threads, std::uint64_t rounds) {
    // The timer that watches a silent peer would rescue a sleeper.
    setenv("DAPPLE_PEER_TIMEOUT", "3600", 1);
    run_pair([&](const Channel& peer) {
        Host host;
        std::vector<Rally> rallies;
        while (rallies.size() < threads) rallies.emplace_back(peer, host, rallies.size());
        std::vector<std::thread> players;
        players.reserve(threads);
        for (Rally& rally : rallies) players.emplace_back([&] { rally.play(rounds); });
        for (std::thread& player : players) player.join();
        peer.meet();
    });
    print_figure("{} round trips", threads * rounds);
}

BARE_TEST(wakeups, one_thread_mixes_every_way_of_waiting) {
    run_rallies(1, by_form(1500, 100'000));
}

BARE_TEST(wakeups, several_threads_mix_every_way_of_waiting) {
    run_rallies(4, by_form(400, 25'000));
}

/// Its posts keep the lock from its helper, and it makes no other call.
BARE_TEST(wakeups, a_side_that_only_posts_still_hears_its_peer) {
    run_pair([](const Channel& peer) {
        constexpr std::size_t size = 64 * kib;
        Host host;
        const Endpoint endpoint = host.establish(peer);
        const Buffer own = host.make_buffer(size + 16);
        const Buffer peers = peer.exchange(own);
        for (std::uint64_t round = 1; round <= by_form(100U, 10'000U); ++round) {
            if (!peer.active) {
                *reinterpret_cast<std::uint64_t*>(&own.data[size + 8]) = round;
                OK(endpoint.post_write(own.slice(size + 8, 8), peers.slice(size, 8).remote()));
                next_success(endpoint.requests);
            }
            while (peer.active && load<std::uint64_t>(own, size) != round) {
                const DAT_RETURN result = endpoint.post_write(own.slice(0, size), peers.remote(), 0,
                                                              DAT_COMPLETION_SUPPRESS_FLAG);
                if (result != DAT_SUCCESS) RETURNS(result, DAT_INSUFFICIENT_RESOURCES);
            }
            peer.meet();
            heartbeat();
        }
    });
}

BARE_TEST(wakeups, an_agent_that_waits_sleeps) {
    struct Errand {
        DAT_EVD_HANDLE silent;
        std::atomic<long> processor_ms = -1;
    };
    const auto agent = [](void* data, DAT_EVD_HANDLE) {
        Errand& errand = *static_cast<Errand*>(data);
        DAT_EVENT event;
        DAT_COUNT more = 0;
        const std::clock_t start = std::clock();
        RETURNS(dat_evd_wait(errand.silent, 200'000, 1, &event, &more), DAT_TIMEOUT_EXPIRED);
        errand.processor_ms = (std::clock() - start) * 1000 / CLOCKS_PER_SEC;
    };
    Host host;
    const Loop loop(host);
    Errand errand{host.make_evd(DAT_EVD_DTO_FLAG)};
    DAT_CNO_HANDLE cno = nullptr;
    OK(dat_cno_create(host.ia, {&errand, agent}, &cno));
    OK(dat_evd_modify_cno(loop.far.receives, cno));
    OK(loop.far.post_recv(loop.buffer.slice(0, 8)));
    std::this_thread::sleep_for(20ms); // the lease lapses
    OK(loop.near.post_send(loop.buffer.slice(64, 8)));
    while (errand.processor_ms < 0) std::this_thread::sleep_for(50ms);
    CHECK(errand.processor_ms < 100); // a busy machine only lowers it
}

/// The passive side watches the last byte of a message. The rest of it, and the Write that went
/// before it, must be there as soon as that byte is.
void watch_last_bytes(const Channel& peer) {
    constexpr int size_bits = 18;
    constexpr std::size_t room = (std::size_t{1} << size_bits) + 64;
    Host host;
    const Endpoint endpoint = host.establish(peer);
    const Buffer own = host.make_buffer(2 * room);
    const Buffer peers = peer.exchange(own);
    Random random(0);
    for (std::uint64_t round = 0; round < by_form(500U, 100'000U); ++round) {
        const std::size_t first_size = random.magnitude(size_bits);
        const std::size_t offset = room + random.below(64);
        const std::size_t size = random.magnitude(size_bits);
        const bool as_send = random.one_in(2);
        const Buffer first = own.slice(0, first_size);
        const Buffer second = own.slice(offset, size);
        if (peer.active) {
            first.fill(2 * round);
            second.fill(2 * round + 1);
            peer.hear<bool>();
            OK(endpoint.post_write(first, peers.remote()));
            OK(as_send ? endpoint.post_send(second)
                       : endpoint.post_write(second, peers.slice(offset, size).remote()));
            next_success(endpoint.requests);
            next_success(endpoint.requests);
            continue;
        }
        second.bytes().back() = 0;
        // The call also orders this thread's accesses before the provider's next.
        OK(as_send ? endpoint.post_recv(second) : dat_lmr_sync_rdma_write(host.ia, nullptr, 0));
        peer.tell(true);
        spin_until([&] { return load<std::uint8_t>(second, size - 1) != 0; });
        CHECK(second.holds(2 * round + 1) && first.holds(2 * round));
        if (as_send) CHECK(!is_empty(endpoint.receives));
    }
    peer.meet();
}

BARE_TEST(order, the_last_byte_lands_last) {
    run_pair(watch_last_bytes);
}

// Over TCP, long payloads are then read straight into place.
BARE_TEST(order, the_last_byte_lands_last_without_checksums) {
    setenv("DAPPLE_CRC", "off", 1);
    run_pair(watch_last_bytes);
}

} // namespace
} // namespace dapple::test
