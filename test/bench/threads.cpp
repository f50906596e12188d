// How threads on one adapter compare with processes. Each plays ping-pong with itself, over a
// connection and EVDs of its own that the main thread has set up. Prints a JSON object.
//
//   bench-threads ADAPTER threads|processes COUNT poll|block SECONDS

#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <list>
#include <numeric>
#include <stdexcept>
#include <thread>

#include "tools/perf/link.hpp"

namespace dapple {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

class Player {
public:
    Player(const Adapter& adapter, const Listener& listener, const Trial& trial)
        : near_(adapter, trial, Role::initiator), far_(adapter, trial, Role::target) {
        start_connect(near_.endpoint(), listener.service(), {});
        check(dat_cr_accept(listener.next_request(), far_.endpoint().get(), 0, nullptr), "accept");
        expect(near_.connection_events(), DAT_CONNECTION_EVENT_ESTABLISHED);
        expect(far_.connection_events(), DAT_CONNECTION_EVENT_ESTABLISHED);
    }

    /// Returns the number of messages.
    double play(Clock::time_point start, Clock::time_point end) {
        std::this_thread::sleep_until(start);
        std::uint32_t number = 0;
        for (; number % 16 != 0 || Clock::now() < end; ++number) {
            pass(near_, far_, number);
            pass(far_, near_, number);
        }
        return 2.0 * number;
    }

private:
    static void pass(Link& from, Link& to, std::uint32_t number) {
        from.post(number);
        to.await_message(number);
        to.replenish();
    }

    Link near_;
    Link far_;
};

void play_in_threads(const std::string& name, const Trial& trial, Clock::time_point start,
                     Clock::time_point end, std::span<double> messages) {
    const Adapter adapter(name);
    const Listener listener(adapter, 0);
    std::list<Player> players;
    while (players.size() < messages.size()) players.emplace_back(adapter, listener, trial);
    if (Clock::now() > start) throw std::runtime_error("the set-up took too long");
    std::list<std::thread> threads;
    for (Player& player : players) {
        threads.emplace_back(
            [&, own = threads.size()] { messages[own] = player.play(start, end); });
    }
    for (std::thread& thread : threads) thread.join();
}

void run(const std::string& name, bool processes, std::size_t count, Wait wait, Seconds duration) {
    void* shared = mmap(nullptr, count * sizeof(double), PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED) throw std::runtime_error("no memory");
    const std::span messages(static_cast<double*>(shared), count);
    const Clock::time_point start = Clock::now() + std::chrono::milliseconds(100 + 3 * count);
    const auto end = start + std::chrono::duration_cast<Clock::duration>(duration);
    const std::size_t each = processes ? 1 : count;
    for (std::size_t first = 0; first < count; first += each) {
        if (fork() != 0) continue;
        return play_in_threads(name, {.wait = wait}, start, end, messages.subspan(first, each));
    }
    for (int status = 0; ::wait(&status) > 0;) {
        if (status != 0) throw std::runtime_error("a player failed");
    }
    const double total = std::accumulate(messages.begin(), messages.end(), 0.0);
    fmt::print(R"({{"msgs_per_s": {}, "least_share": {}}})"
               "\n",
               total / duration.count(), std::ranges::min(messages) * double(count) / total);
}

} // namespace
} // namespace dapple

int main(int argc, char** argv) try {
    using namespace dapple;
    const std::vector<std::string> words(argv, argv + argc);
    if (argc != 6)
        throw std::runtime_error("usage: ADAPTER threads|processes COUNT poll|block SECONDS");
    run(words[1], words[2] == "processes", std::stoul(words[3]),
        words[4] == "poll" ? Wait::poll : Wait::block, Seconds(std::stod(words[5])));
} catch (const std::exception& error) {
    std::fprintf(stderr, "bench-threads: %s\n", error.what());
    return 1;
}
