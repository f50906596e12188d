// An 8-byte ping-pong on a bare loopback TCP socket: the floor under each way of waiting.
// Prints the mean time one way, in microseconds.
//
//   bench-bare-tcp poll|block|thread COUNT
//
// With `thread`, a second thread blocks in recv and stores what it gets, and the first spins on
// that memory, as the target of an RDMA Write does.

#include <err.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <thread>

namespace {

std::uint64_t receive(int fd, int flags) {
    std::uint64_t message = 0;
    ssize_t size = 0;
    do {
        size = recv(fd, &message, sizeof message, flags);
    } while (size < 0 && errno == EAGAIN);
    if (size != sizeof message) errx(1, "the peer has gone");
    return message;
}

/// Returns the microseconds that the last `count` round trips took.
double play(int fd, std::string_view mode, bool serves, std::uint64_t count) {
    const int on = 1;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    const std::uint64_t warm_up = count / 10 + 1;
    const bool threaded = mode == "thread";
    const int flags = mode == "poll" ? MSG_DONTWAIT : 0;

    std::atomic<std::uint64_t> arrived = 0;
    std::jthread receiver;
    if (threaded) {
        receiver = std::jthread([&] {
            while (arrived != warm_up + count) arrived = receive(fd, 0);
        });
    }
    const auto await = [&](std::uint64_t number) {
        if (!threaded) receive(fd, flags);
        while (threaded && arrived.load(std::memory_order_acquire) != number) continue;
    };

    std::chrono::steady_clock::time_point start;
    for (std::uint64_t number = 1; number <= warm_up + count; ++number) {
        if (number == warm_up + 1) start = std::chrono::steady_clock::now();
        if (!serves) await(number);
        if (send(fd, &number, sizeof number, 0) < 0) err(1, "send");
        if (serves) await(number);
    }
    return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
        .count();
}

} // namespace

int main(int argc, char** argv) {
    const std::string_view mode = argc == 3 ? argv[1] : "";
    const std::uint64_t count = argc == 3 ? std::strtoull(argv[2], nullptr, 10) : 0;
    if (count == 0 || (mode != "poll" && mode != "block" && mode != "thread"))
        errx(2, "usage: poll|block|thread COUNT");

    sockaddr_in loopback{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    auto* address = reinterpret_cast<sockaddr*>(&loopback);
    socklen_t size = sizeof loopback;
    const int listener = socket(AF_INET, SOCK_STREAM, 0);
    const int near = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, address, size) != 0 || listen(listener, 1) != 0 ||
        getsockname(listener, address, &size) != 0 || connect(near, address, size) != 0)
        err(1, "connect");
    const int far = accept(listener, nullptr, nullptr);

    const pid_t child = fork();
    if (child < 0) err(1, "fork");
    close(child == 0 ? near : far);
    const double microseconds = play(child == 0 ? far : near, mode, child != 0, count);
    if (child == 0) return 0;
    waitpid(child, nullptr, 0);
    std::printf("%.3f\n", microseconds / double(count) / 2);
}
