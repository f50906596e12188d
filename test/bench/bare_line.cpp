// A ping-pong of one cache line between two threads: the floor under shared memory. Prints the mean
// time one way, in microseconds.
//
//   bench-bare-line COUNT

#include <err.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>

int main(int argc, char** argv) {
    const std::uint64_t count = argc == 2 ? std::strtoull(argv[1], nullptr, 10) : 0;
    if (count == 0) errx(2, "usage: COUNT");
    const std::uint64_t warm_up = count / 10 + 1;

    alignas(4096) static std::atomic<std::uint64_t> ping;
    alignas(4096) static std::atomic<std::uint64_t> pong;
    const std::jthread peer([last = warm_up + count] {
        for (std::uint64_t number = 1; number <= last; ++number) {
            while (ping != number) continue;
            pong = number;
        }
    });

    std::chrono::steady_clock::time_point start;
    for (std::uint64_t number = 1; number <= warm_up + count; ++number) {
        if (number == warm_up + 1) start = std::chrono::steady_clock::now();
        ping = number;
        while (pong != number) continue;
    }
    const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
    std::printf("%.3f\n", time.count() / double(count) / 2);
}
