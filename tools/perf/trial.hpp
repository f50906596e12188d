// What one measurement does, and what it finds.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

namespace dapple {

enum class Operation : std::uint8_t { send, write, read, datagram };

enum class Test : std::uint8_t {
    latency, ///< One message at a time: a ping-pong, or for Read one round trip.
    stream,  ///< A window of messages in flight, one way.
};

enum class Wait : std::uint8_t {
    poll,   ///< Call dat_evd_dequeue in a loop.
    block,  ///< Call dat_evd_wait.
    memory, ///< Watch the message's last byte and call nothing.
};

/// The names of the values above, in order.
inline constexpr std::array operation_names{"send", "write", "read", "datagram"};
inline constexpr std::array test_names{"latency", "stream"};
inline constexpr std::array wait_names{"poll", "block", "memory"};

struct Trial {
    static constexpr std::uint32_t max_size = 256 << 20;
    static constexpr std::uint32_t max_count = 100'000'000;
    static constexpr std::uint32_t max_window = 1024;

    Operation operation = Operation::send;
    Test test = Test::latency;
    Wait wait = Wait::poll;
    bool check = false;        ///< Give each message its own content, and compare every byte.
    std::uint32_t size = 8;    ///< Bytes in a message.
    std::uint32_t count = 1;   ///< Timed messages; a tenth as many go first, untimed.
    std::uint32_t window = 32; ///< Requests outstanding at most.

    std::uint32_t warm_up() const { return count / 10 + 1; }

    /// Whether each message takes a receive.
    bool sends() const { return operation == Operation::send || operation == Operation::datagram; }

    bool valid() const {
        return operation <= Operation::datagram && test <= Test::stream && wait <= Wait::memory &&
               size >= 1 && size <= max_size && count >= 1 && count <= max_count && window >= 1 &&
               window <= max_window;
    }
};

struct Latency {
    double median_us = 0;
    double p99_us = 0;
    double mean_us = 0;
    double p999_us = 0;
};

struct Measurement {
    Trial trial;
    std::string path;
    double seconds = 0;
    std::optional<Latency> latency; ///< One way for Send and Write, there and back for Read.

    double messages_per_second() const {
        return latency ? 1e6 / latency->mean_us : trial.count / seconds;
    }
    double mib_per_second() const { return messages_per_second() * trial.size / (1 << 20); }
};

} // namespace dapple
