// The link between two runners, each of which runs one side of every test of two processes.
#pragma once

#include <chrono>
#include <optional>
#include <stdexcept>

#include "test/harness/process.hpp"

namespace dapple::test {

// How a test ended for one host. `running` means that it was cut short, at that line.
struct Outcome {
    Verdict verdict = Verdict::passed;
    std::string file;
    int line = 0;
    std::string why;
};

// Every function throws `Lost` if the other runner is gone, silent for too long, or makes no sense.
// From then on they all do.
class OtherHost {
public:
    struct Lost : std::runtime_error {
        using runtime_error::runtime_error;
    };

    // The caller runs the active sides. It waits a while for the other to start listening.
    static OtherHost call(const std::string& host, const std::string& port);
    static OtherHost await_caller(const std::string& port);

    bool runs_active_sides() const { return !called_; }

    // Both runners call this. Control characters in the answer are replaced.
    std::string exchange(std::string_view text);
    void agree_on(std::string_view test);

    // Carries the side channel between `channel` and the other host, until `wake` is readable or
    // `time` has passed. Returns the other's outcome if that has come.
    const std::optional<Outcome>& relay(int channel, int wake, std::chrono::milliseconds time);
    // Ends the test here, and waits for it to end there.
    Outcome conclude(int channel, const Outcome& own);

private:
    enum class Kind : std::uint32_t { text = 0x4443'0001, side_channel, outcome };

    OtherHost(int socket, bool called);

    void send(Kind kind, std::string_view payload);
    Kind receive(std::string& payload);
    void receive_bytes(void* data, std::size_t size);
    std::string receive_text();
    void pass_on_from(int channel);
    void take_one_for(int channel);
    [[noreturn]] void lose(std::string_view why);

    int socket_; // It lasts as long as the process.
    bool called_;
    std::optional<Outcome> outcome_;
    std::string lost_because_;
};

// Empty when all tests run on this host.
std::optional<OtherHost>& other_host();

} // namespace dapple::test
