// The plain TCP connection on which two doctors tell each other where their adapters are. It is
// apart from DAT, so that they can still talk when the adapters cannot.
#pragma once

#include <sys/socket.h>

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "tools/command/descriptor.hpp"
#include "tools/command/json.hpp"

namespace dapple {

/// An address in numbers, with IPv4 as IPv4 even where the socket maps it.
std::string numeric(const sockaddr& address);
/// Empty unless `text` is an address in numbers.
std::optional<sockaddr_storage> parse_numeric(const std::string& text);
bool is_loopback(const std::string& numeric_address);

/// Carries one JSON document a line. Failures are thrown.
class Meeting {
public:
    /// Throws std::system_error if the host is known but does not answer.
    static Meeting call(const std::string& host, std::uint16_t port);
    /// A socket that listens on every address.
    static Descriptor listen(std::uint16_t port);
    static Meeting accept(const Descriptor& listener);

    void send(const Json& document) const;
    Json receive(std::chrono::seconds patience) const;

    std::string near_address() const;
    std::string far_address() const;

private:
    explicit Meeting(Descriptor socket) : socket_(std::move(socket)) {}

    Descriptor socket_;
};

} // namespace dapple
