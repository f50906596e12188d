// A bare TCP socket: the floor under each way of waiting. The server is started first, and the
// client prints the mean time one way in microseconds, or for a stream MiB/s.
//
//   bench-bare-tcp poll|block|thread|stream[+crc] BYTES COUNT [SERVER]
//
// With `thread`, a second thread blocks in recv and counts what it gets, and the first spins on
// that memory, as the target of an RDMA Write does. A stream polls. With `+crc`, each side also
// does what MPA's CRC asks of it: it sums a copy of the bytes, in a buffer of its own.

#include <arpa/inet.h>
#include <err.h>
#include <isa-l/crc.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include <algorithm>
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

/// In mid-page, as Dapple's own buffers are: see providers/socket/tcp/buffer.hpp.
class Buffer {
public:
    explicit Buffer(std::size_t size) : pages_(size / sizeof(Page) + 2), size_(size) {}
    std::span<char> bytes() { return {&pages_[0].bytes[sizeof(Page) / 2], size_}; }

private:
    struct alignas(4096) Page {
        std::array<char, 4096> bytes;
    };
    std::vector<Page> pages_;
    std::size_t size_;
};

/// What fills two of the kernel's packets.
constexpr std::size_t summed_piece = 128'000;

void sum(std::span<char> bytes) {
    crc32_iscsi(reinterpret_cast<unsigned char*>(bytes.data()), static_cast<int>(bytes.size()), 0);
}

void send_summed(int fd, std::span<char> rest, std::span<char> own, int flags) {
    for (; !rest.empty(); rest = rest.subspan(own.size())) {
        own = own.first(std::min(own.size(), rest.size()));
        std::copy_n(rest.begin(), own.size(), own.begin());
        sum(own);
        transfer(send, fd, own, flags);
    }
}

void receive_summed(int fd, std::span<char> rest, std::span<char> own, int flags) {
    for (; !rest.empty(); rest = rest.subspan(own.size())) {
        own = own.first(std::min(own.size(), rest.size()));
        transfer(recv, fd, own, flags);
        sum(own);
        std::ranges::copy(own, rest.begin());
    }
}

struct Trial {
    std::string_view mode;
    bool crc;
    std::size_t size;
    std::uint64_t count;
};

/// Returns the microseconds that each of the last `count` turns took.
double play(int fd, const Trial& trial, bool begins) {
    const std::string_view mode = trial.mode;
    const int on = 1;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    const std::uint64_t warm_up = trial.count / 10 + 1;
    const std::uint64_t last = warm_up + trial.count;
    const bool threaded = mode == "thread";
    const int flags = threaded || mode == "block" ? 0 : MSG_DONTWAIT;
    Buffer in(trial.size), out(trial.size), own_in(summed_piece), own_out(summed_piece);
    const auto give = [&] {
        trial.crc ? send_summed(fd, out.bytes(), own_out.bytes(), flags)
                  : transfer(send, fd, out.bytes(), flags);
    };
    const auto take = [&] {
        trial.crc ? receive_summed(fd, in.bytes(), own_in.bytes(), flags)
                  : transfer(recv, fd, in.bytes(), flags);
    };

    std::atomic<std::uint64_t> arrived = 0;
    std::jthread receiver;
    if (threaded) {
        receiver = std::jthread([&] {
            for (; arrived != last; ++arrived) take();
        });
    }
    const auto await = [&](std::uint64_t number) {
        if (!threaded) take();
        while (threaded && arrived.load(std::memory_order_acquire) < number) continue;
    };

    std::chrono::steady_clock::time_point start;
    for (std::uint64_t number = 1; number <= last; ++number) {
        if (number == warm_up + 1) start = std::chrono::steady_clock::now();
        const bool answered = mode != "stream" || number == warm_up || number == last;
        if (!begins) await(number);
        if (begins || answered) give();
        if (begins && answered) await(number);
    }
    const auto taken = std::chrono::steady_clock::now() - start;
    return std::chrono::duration<double, std::micro>(taken).count() / double(trial.count);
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
    std::string_view mode = argc == 4 || argc == 5 ? argv[1] : "";
    constexpr std::string_view suffix = "+crc";
    const bool crc = mode.ends_with(suffix);
    if (crc) mode.remove_suffix(suffix.size());
    if (mode != "poll" && mode != "block" && mode != "thread" && mode != "stream")
        errx(2, "usage: poll|block|thread|stream[+crc] BYTES COUNT [SERVER]");
    const std::size_t size = std::strtoull(argv[2], nullptr, 10);
    const std::uint64_t count = std::strtoull(argv[3], nullptr, 10);
    const double turn = play(meet(argv[4]), {mode, crc, size, count}, argc == 5);
    std::printf("%.3f\n", mode == "stream" ? double(size) / (1 << 20) / turn * 1e6 : turn / 2);
}
