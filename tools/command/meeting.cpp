#include "tools/command/meeting.hpp"

#include <netdb.h>
#include <netinet/in.h>
#include <poll.h>

#include <cstring>
#include <memory>

namespace dapple {
namespace {

constexpr timeval call_patience{.tv_sec = 10};
constexpr std::size_t longest_line = 4096;

using Addresses = std::unique_ptr<addrinfo, decltype(&freeaddrinfo)>;

std::string address_by(decltype(&getsockname) get, int socket) {
    sockaddr_storage address{};
    socklen_t size = sizeof address;
    checked(get(socket, reinterpret_cast<sockaddr*>(&address), &size), "the peer's address");
    return numeric(reinterpret_cast<sockaddr&>(address));
}

void set_option(const Descriptor& socket, int level, int option, const auto& value) {
    checked(setsockopt(socket.get(), level, option, &value, sizeof value), "setsockopt");
}

} // namespace

std::string numeric(const sockaddr& address) {
    char host[NI_MAXHOST] = "";
    getnameinfo(&address, address.sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6),
                host, sizeof host, nullptr, 0, NI_NUMERICHOST);
    const std::string_view text = host;
    constexpr std::string_view mapped = "::ffff:";
    return std::string(text.substr(text.starts_with(mapped) ? mapped.size() : 0));
}

std::optional<sockaddr_storage> parse_numeric(const std::string& text) {
    const addrinfo hints{.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
    addrinfo* first = nullptr;
    if (getaddrinfo(text.c_str(), nullptr, &hints, &first) != 0) return {};
    const Addresses owner(first, freeaddrinfo);
    sockaddr_storage address{};
    std::memcpy(&address, first->ai_addr, first->ai_addrlen);
    return address;
}

bool is_loopback(const std::string& numeric_address) {
    return numeric_address.starts_with("127.") || numeric_address == "::1";
}

Meeting Meeting::call(const std::string& host, std::uint16_t port) {
    const addrinfo hints{.ai_socktype = SOCK_STREAM};
    addrinfo* first = nullptr;
    if (const int error = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &first))
        throw std::runtime_error(gai_strerror(error));
    const Addresses owner(first, freeaddrinfo);

    int error = 0;
    for (const addrinfo* each = first; each != nullptr; each = each->ai_next) {
        Descriptor socket(::socket(each->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
        if (socket.get() >= 0) {
            set_option(socket, SOL_SOCKET, SO_SNDTIMEO, call_patience);
            if (connect(socket.get(), each->ai_addr, each->ai_addrlen) == 0)
                return Meeting(std::move(socket));
        }
        if (error != ECONNREFUSED) error = errno == EINPROGRESS ? ETIMEDOUT : errno;
    }
    throw std::system_error(error, std::generic_category());
}

Descriptor Meeting::listen(std::uint16_t port) {
    const auto bound = [](Descriptor socket, const auto& address) {
        set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
        checked(bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address),
                "cannot listen on that --port");
        checked(::listen(socket.get(), 8), "listen");
        return socket;
    };
    if (Descriptor both(socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0)); both.get() >= 0) {
        set_option(both, IPPROTO_IPV6, IPV6_V6ONLY, 0);
        return bound(std::move(both), sockaddr_in6{AF_INET6, htons(port)});
    }
    return bound(Descriptor(checked(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket")),
                 sockaddr_in{AF_INET, htons(port)});
}

Meeting Meeting::accept(const Descriptor& listener) {
    return Meeting(
        Descriptor(checked(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC), "accept")));
}

void Meeting::send(const Json& document) const {
    const std::string line = document.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
    checked(::send(socket_.get(), line.data(), line.size(), MSG_NOSIGNAL), "send");
}

Json Meeting::receive(std::chrono::seconds patience) const {
    using namespace std::chrono;
    const auto deadline = steady_clock::now() + patience;
    for (std::string line; line.size() < longest_line;) {
        const auto left = duration_cast<milliseconds>(deadline - steady_clock::now()).count();
        pollfd input{socket_.get(), POLLIN};
        if (left <= 0 || checked(poll(&input, 1, int(left)), "poll") == 0)
            throw std::runtime_error("it does not answer");
        char c = 0;
        if (checked(recv(socket_.get(), &c, 1, 0), "recv") == 0)
            throw std::runtime_error("it hung up");
        if (c == '\n') return Json::parse(line, nullptr, false);
        line += c;
    }
    return {};
}

std::string Meeting::near_address() const {
    return address_by(getsockname, socket_.get());
}

std::string Meeting::far_address() const {
    return address_by(getpeername, socket_.get());
}

} // namespace dapple
