// Time-outs, and threads that block in a DAT call.
#pragma once

#include <pthread.h>

#include <atomic>
#include <functional>

#include "test/harness/check.hpp"

namespace dapple::test {

// How long to wait for what must happen, in microseconds. Only a failing test waits it out.
DAT_TIMEOUT patience();
// How long to watch for what must not happen. A slow machine makes it miss a fault, not invent one.
constexpr DAT_TIMEOUT moment = 20'000;

std::uint64_t microseconds_now();
void sleep_for(DAT_TIMEOUT microseconds);

class Deadline {
public:
    bool passed() const { return microseconds_now() > end_; }

private:
    std::uint64_t end_ = microseconds_now() + patience();
};

// These poll for something that the provider does in its own time.
bool eventually(const std::function<bool()>& condition);
void await(const std::function<bool()>& condition, Where where = here());

// Makes a blocking call in a thread. The constructor returns once that thread sleeps or is done.
class Sleeper {
public:
    explicit Sleeper(std::function<DAT_RETURN()> call);
    Sleeper(const Sleeper&) = delete;
    Sleeper& operator=(const Sleeper&) = delete;

    bool returned() const { return returned_; }
    bool sleeps_on() const;
    DAT_RETURN result();
    // Sends the thread a handled signal until its call returns.
    DAT_RETURN interrupt();
    // Cancels the thread and tells whether that is what ended it.
    bool cancel();

private:
    bool asleep() const;

    std::function<DAT_RETURN()> call_;
    pthread_t thread_{};
    std::atomic<pid_t> thread_id_ = 0;
    std::atomic<bool> returned_ = false;
    DAT_RETURN result_ = DAT_SUCCESS;
};

} // namespace dapple::test
