// Processes that a test starts for itself, and what the system says about them.
#pragma once

#include <sys/resource.h>
#include <unistd.h>

#include <functional>
#include <optional>
#include <utility>

#include "test/harness/load.hpp"
#include "test/harness/timing.hpp"

namespace dapple::test {

class Descriptor {
public:
    // `number` is what the call that made it returned.
    explicit Descriptor(int number, Where where = here());
    Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
    ~Descriptor() {
        if (number_ >= 0) close(number_);
    }

    operator int() const { return number_; }

private:
    int number_;
};

// A forked process, the passive side to its parent. It ends with `exit`, or with its parent.
class Child {
public:
    explicit Child(const std::function<void(const Channel&)>& body);
    Child(const Child&) = delete;
    ~Child();

    const Channel& peer() const { return peer_; }
    pid_t pid() const { return pid_; }

    bool has_ended();
    // Returns the wait status.
    int wait();
    void kill();
    // Returns once all its threads have stopped.
    void stop() const;
    void resume() const;

private:
    Channel peer_{};
    pid_t pid_;
    std::optional<int> status_;
};

// Runs `body` in this process and in a child. Both sides run each line that `active` does not
// guard.
void run_pair(const std::function<void(const Channel&)>& body);

// Gives up root, and skips the test if this process has no other user to become.
void become_nobody();
void set_limit(int resource, rlim_t value);

int count_descriptors();
int count_threads();
int count_shared_segments();
std::size_t resident_bytes();
std::string read_file(const std::string& path);

} // namespace dapple::test
