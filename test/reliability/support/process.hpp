// The processes of a case, and what the system says about them.
#pragma once

#include <sys/resource.h>
#include <unistd.h>

#include <functional>
#include <optional>
#include <utility>

#include "test/reliability/support/runner.hpp"

namespace dapple::reliability {

class Descriptor {
public:
    /// `number` is what the call that made it returned.
    explicit Descriptor(int number, Where where = here());
    Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
    ~Descriptor() {
        if (number_ >= 0) close(number_);
    }

    operator int() const { return number_; }

private:
    int number_;
};

/// The other process, over a side channel.
struct Peer {
    template <class T>
    void tell(const T& value) const {
        CHECK_EQ(write(socket, &value, sizeof value), sizeof value);
    }
    template <class T>
    T hear() const {
        T value;
        if (read(socket, &value, sizeof value) != sizeof value) fail("the other process is gone");
        heartbeat();
        return value;
    }
    /// Both sides call these.
    template <class T>
    T exchange(const T& value) const {
        tell(value);
        return hear<T>();
    }
    void meet() const { exchange(true); }

    Descriptor socket;
    bool active; // whether this side is the one that connects
};

/// A forked process, the passive side to its parent. It ends with `exit`, or with its parent.
class Child {
public:
    explicit Child(const std::function<void(const Peer&)>& body);
    ~Child();

    const Peer& peer() const { return *peer_; }
    pid_t pid() const { return pid_; }

    bool has_ended();
    /// Returns the wait status.
    int wait();
    void kill();
    /// Returns once all its threads have stopped.
    void stop() const;
    void resume() const;

private:
    std::optional<Peer> peer_;
    pid_t pid_;
    std::optional<int> status_;
};

/// Runs `body` in this process and in a child. Both sides run each line that `active` does not
/// guard.
void run_pair(const std::function<void(const Peer&)>& body);

/// Gives up root, and skips the case if this process has no other user to become.
void become_nobody();
void set_limit(int resource, rlim_t value);

int count_descriptors();
int count_threads();
int count_shared_segments();
std::size_t resident_bytes();
std::string read_file(const std::string& path);

/// Polls for something that the provider does in its own time. The watchdog sets the limit.
void await(const std::function<bool()>& condition);

} // namespace dapple::reliability
