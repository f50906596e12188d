// A bare TCP socket: the floor under each way of waiting. The server is started first, and the
// client prints the mean time one way in microseconds, or for a stream MiB/s.
//
//   bench-bare-tcp poll|block|thread|stream BYTES COUNT [SERVER]
//
// With `thread`, a second thread blocks in recv and counts what it gets, and the first spins on
// that memory, as the target of an RDMA Write does. A stream polls.

#include <arpa/inet.h>
#include <err.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <span>
#include <string_view>
#include <thread>
#include <vector>

namespace {

template <class Call>
void transfer(Call call, int fd, std::span<char> rest, int flags) {
    while (!rest.empty()) {
        const ssize_t size = call(fd, rest.data(), rest.size(), flags);
        if (size == 0 || (size < 0 && errno != EAGAIN)) errx(1, "the peer has gone");
        if (size > 0) rest = rest.subspan(size);
    }
}

/// Returns the microseconds that each of the last `count` turns took.
double play(int fd, std::string_view mode, bool begins, std::size_t size, std::uint64_t count) {
    const int on = 1;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    const std::uint64_t warm_up = count / 10 + 1;
    const std::uint64_t last = warm_up + count;
    const bool threaded = mode == "thread";
    const int flags = threaded || mode == "block" ? 0 : MSG_DONTWAIT;
    // In mid-page, as Dapple's own buffers are: see providers/socket/tcp/buffer.hpp.
    struct alignas(4096) Page {
        std::array<char, 4096> bytes;
    };
    std::vector<Page> in_pages(size / sizeof(Page) + 2), out_pages(in_pages);
    const std::span in(&in_pages[0].bytes[2048], size), out(&out_pages[0].bytes[2048], size);

    std::atomic<std::uint64_t> arrived = 0;
    std::jthread receiver;
    if (threaded) {
        receiver = std::jthread([&] {
            for (; arrived != last; ++arrived) transfer(recv, fd, in, 0);
        });
    }
    const auto await = [&](std::uint64_t number) {
        if (!threaded) transfer(recv, fd, in, flags);
        while (threaded && arrived.load(std::memory_order_acquire) < number) continue;
    };

    std::chrono::steady_clock::time_point start;
    for (std::uint64_t number = 1; number <= last; ++number) {
        if (number == warm_up + 1) start = std::chrono::steady_clock::now();
        const bool answered = mode != "stream" || number == warm_up || number == last;
        if (!begins) await(number);
        if (begins || answered) transfer(send, fd, out, flags);
        if (begins && answered) await(number);
    }
    const auto taken = std::chrono::steady_clock::now() - start;
    return std::chrono::duration<double, std::micro>(taken).count() / double(count);
}

/// Listens if there is no `server`.
int meet(const char* server) {
    sockaddr_in place{.sin_family = AF_INET, .sin_port = htons(18700)};
    const auto* address = reinterpret_cast<sockaddr*>(&place);
    const int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (server) {
        if (inet_pton(AF_INET, server, &place.sin_addr) != 1) errx(2, "%s is no address", server);
        if (connect(fd, address, sizeof place) != 0) err(1, "connect");
        return fd;
    }
    if (bind(fd, address, sizeof place) != 0 || listen(fd, 1) != 0) err(1, "listen");
    return accept(fd, nullptr, nullptr);
}

} // namespace

int main(int argc, char** argv) {
    const std::string_view mode = argc == 4 || argc == 5 ? argv[1] : "";
    if (mode != "poll" && mode != "block" && mode != "thread" && mode != "stream")
        errx(2, "usage: poll|block|thread|stream BYTES COUNT [SERVER]");
    const std::size_t size = std::strtoull(argv[2], nullptr, 10);
    const std::uint64_t count = std::strtoull(argv[3], nullptr, 10);
    const double turn = play(meet(argv[4]), mode, argc == 5, size, count);
    std::printf("%.3f\n", mode == "stream" ? double(size) / (1 << 20) / turn * 1e6 : turn / 2);
}
