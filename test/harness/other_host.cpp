#include "test/harness/other_host.hpp"

#include <fmt/core.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cctype>
#include <cerrno>
#include <cstring>
#include <memory>
#include <utility>

#include "test/harness/timing.hpp"

namespace dapple::test {
namespace {

constexpr std::size_t longest_payload = 1 << 16;
constexpr int calls = 100;
constexpr DAT_TIMEOUT between_calls = 100'000;
constexpr auto stranger = "it is not the same release of this program";

// Followed by the outcome's file and its reason, as texts.
struct OutcomeHead {
    Verdict verdict;
    int line;
};

using Addresses = std::unique_ptr<addrinfo, void (*)(addrinfo*)>;

// With no host, every address of this one.
Addresses resolve(const char* host, const std::string& port) {
    const addrinfo wanted{.ai_flags = AI_PASSIVE | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    if (const int error = getaddrinfo(host, port.c_str(), &wanted, &found)) {
        throw OtherHost::Lost(fmt::format("{}: {}", host ? host : port, gai_strerror(error)));
    }
    return {found, freeaddrinfo};
}

void set_option(int socket, int level, int name, int value) {
    setsockopt(socket, level, name, &value, sizeof value);
}

// The other runner speaks at least once for each test, and a test has a time limit.
void limit_waits(int socket) {
    const double seconds = 10 + 2 * options().time_limit_seconds * options().time_scale;
    const timeval limit{.tv_sec = static_cast<time_t>(seconds)};
    for (const int name : {SO_RCVTIMEO, SO_SNDTIMEO}) {
        setsockopt(socket, SOL_SOCKET, name, &limit, sizeof limit);
    }
}

// IPv6's socket takes IPv4's callers too.
int listen_on(const std::string& port) {
    const Addresses addresses = resolve(nullptr, port);
    for (const int family : {AF_INET6, AF_INET}) {
        const addrinfo* at = addresses.get();
        while (at && at->ai_family != family) at = at->ai_next;
        const int listener = at ? socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0) : -1;
        if (listener < 0) continue;
        set_option(listener, SOL_SOCKET, SO_REUSEADDR, 1);
        if (family == AF_INET6) set_option(listener, IPPROTO_IPV6, IPV6_V6ONLY, 0);
        if (bind(listener, at->ai_addr, at->ai_addrlen) == 0 && listen(listener, 1) == 0) {
            return listener;
        }
        break;
    }
    throw OtherHost::Lost(fmt::format("cannot listen on port {}: {}", port, std::strerror(errno)));
}

} // namespace

std::optional<OtherHost>& other_host() {
    static std::optional<OtherHost> instance;
    return instance;
}

OtherHost::OtherHost(int socket, bool called) : socket_(socket), called_(called) {
    set_option(socket_, IPPROTO_TCP, TCP_NODELAY, 1);
}

OtherHost OtherHost::call(const std::string& host, const std::string& port) {
    const Addresses addresses = resolve(host.c_str(), port);
    int error = ECONNREFUSED;
    for (int call = 0; call < calls * options().time_scale && error == ECONNREFUSED; ++call) {
        if (call > 0) sleep_for(between_calls);
        error = 0;
        for (const addrinfo* at = addresses.get(); at; at = at->ai_next) {
            const int link = socket(at->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
            limit_waits(link);
            if (connect(link, at->ai_addr, at->ai_addrlen) == 0) return {link, true};
            if (error != ECONNREFUSED) error = errno == EINPROGRESS ? ETIMEDOUT : errno;
            close(link);
        }
    }
    throw Lost(fmt::format("cannot reach port {} of {}: {}. Run this program there with --listen",
                           port, host, std::strerror(error)));
}

OtherHost OtherHost::await_caller(const std::string& port) {
    const int listener = listen_on(port);
    fmt::print("Waiting on port {} for the other host\n", port);
    std::fflush(stdout);
    const int link = accept4(listener, nullptr, nullptr, SOCK_CLOEXEC);
    if (link < 0) throw Lost(fmt::format("accept: {}", std::strerror(errno)));
    close(listener);
    return {link, false};
}

std::string OtherHost::exchange(std::string_view text) {
    limit_waits(socket_); // The caller's time scale may have come since.
    send(Kind::text, text);
    return receive_text();
}

void OtherHost::agree_on(std::string_view test) {
    const std::string theirs = exchange(test);
    if (theirs != test) lose(fmt::format("it is at {}, and this one at {}", theirs, test));
}

const std::optional<Outcome>& OtherHost::relay(int channel, int wake,
                                               std::chrono::milliseconds time) {
    // After its outcome, the other runner speaks only of the next test.
    pollfd sources[] = {{channel, POLLIN}, {outcome_ ? -1 : socket_, POLLIN}, {wake, POLLIN}};
    poll(sources, std::size(sources), static_cast<int>(time.count()));
    pass_on_from(channel);
    if (sources[1].revents != 0) take_one_for(channel);
    return outcome_;
}

Outcome OtherHost::conclude(int channel, const Outcome& own) {
    pass_on_from(channel);
    const OutcomeHead head{own.verdict, own.line};
    send(Kind::outcome, {reinterpret_cast<const char*>(&head), sizeof head});
    send(Kind::text, own.file);
    send(Kind::text, own.why);
    while (!outcome_) take_one_for(channel);
    return std::exchange(outcome_, std::nullopt).value();
}

void OtherHost::pass_on_from(int channel) {
    static char message[longest_payload];
    for (ssize_t size = 0; (size = recv(channel, message, sizeof message, MSG_DONTWAIT)) > 0;) {
        send(Kind::side_channel, {message, static_cast<std::size_t>(size)});
    }
}

void OtherHost::take_one_for(int channel) {
    std::string payload;
    const Kind kind = receive(payload);
    if (kind == Kind::side_channel) {
        // The channel fills only if the test has stopped reading it.
        ::send(channel, payload.data(), payload.size(), MSG_DONTWAIT);
        return;
    }
    OutcomeHead head{};
    if (kind != Kind::outcome || payload.size() != sizeof head) lose(stranger);
    std::memcpy(&head, payload.data(), sizeof head);
    std::string file = receive_text();
    outcome_ = {head.verdict, std::move(file), head.line, receive_text()};
}

void OtherHost::send(Kind kind, std::string_view payload) {
    if (!lost_because_.empty()) throw Lost(lost_because_);
    payload = payload.substr(0, longest_payload);
    const std::uint32_t head[] = {static_cast<std::uint32_t>(kind),
                                  static_cast<std::uint32_t>(payload.size())};
    std::string frame(reinterpret_cast<const char*>(head), sizeof head);
    frame += payload;
    const ssize_t sent = ::send(socket_, frame.data(), frame.size(), MSG_NOSIGNAL);
    if (sent != std::ssize(frame)) lose(sent < 0 ? std::strerror(errno) : "it has stopped reading");
}

OtherHost::Kind OtherHost::receive(std::string& payload) {
    std::uint32_t head[2] = {};
    receive_bytes(head, sizeof head);
    const auto kind = static_cast<Kind>(head[0]);
    if (kind < Kind::text || kind > Kind::outcome || head[1] > longest_payload) lose(stranger);
    payload.resize(head[1]);
    receive_bytes(payload.data(), payload.size());
    return kind;
}

void OtherHost::receive_bytes(void* data, std::size_t size) {
    for (std::size_t done = 0; done < size;) {
        const ssize_t count = recv(socket_, static_cast<char*>(data) + done, size - done, 0);
        if (count > 0) {
            done += count;
        } else if (count == 0) {
            lose("it has closed the connection");
        } else if (errno != EINTR) {
            lose(errno == EAGAIN ? "it has been silent for too long" : std::strerror(errno));
        }
    }
}

std::string OtherHost::receive_text() {
    std::string text;
    if (receive(text) != Kind::text) lose(stranger);
    for (char& letter : text) {
        if (letter != '\n' && std::iscntrl(static_cast<unsigned char>(letter))) letter = '?';
    }
    return text;
}

void OtherHost::lose(std::string_view why) {
    lost_because_ = fmt::format("lost the other host: {}", why);
    shutdown(socket_, SHUT_RDWR);
    throw Lost(lost_because_);
}

} // namespace dapple::test
