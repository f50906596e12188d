#include "test/harness/timing.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <ctime>

#include "test/harness/process.hpp"

namespace dapple::test {

DAT_TIMEOUT patience() {
    return static_cast<DAT_TIMEOUT>(options().patience * options().time_scale);
}

std::uint64_t microseconds_now() {
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1'000'000 + now.tv_nsec / 1000;
}

void sleep_for(DAT_TIMEOUT microseconds) {
    usleep(microseconds);
}

bool eventually(const std::function<bool()>& condition) {
    for (const Deadline deadline; !condition(); sleep_for(200)) {
        if (deadline.passed()) return false;
    }
    return true;
}

void await(const std::function<bool()>& condition, Where where) {
    reach(where);
    check(eventually(condition), "'the awaited condition'", where);
    heartbeat();
}

Sleeper::Sleeper(std::function<DAT_RETURN()> call) : call_(std::move(call)) {
    const auto run = [](void* argument) -> void* {
        Sleeper& self = *static_cast<Sleeper*>(argument);
        self.thread_id_ = static_cast<pid_t>(syscall(SYS_gettid));
        self.result_ = self.call_();
        self.returned_ = true;
        return nullptr;
    };
    CHECK_EQ(pthread_create(&thread_, nullptr, run, this), 0);
    // One look could catch the thread queueing for a lock on its way in.
    int looks = 0;
    CHECK(eventually([&] {
        looks = asleep() ? looks + 1 : 0;
        return returned_ || looks == 5;
    }));
}

bool Sleeper::asleep() const {
    const std::string path = "/proc/self/task/" + std::to_string(thread_id_) + "/stat";
    std::FILE* file = std::fopen(path.c_str(), "r");
    if (file == nullptr) return false;
    char state = 0;
    const int fields = std::fscanf(file, "%*d (%*[^)]) %c", &state);
    std::fclose(file);
    return fields == 1 && state == 'S';
}

bool Sleeper::sleeps_on() const {
    sleep_for(moment);
    return !returned_;
}

DAT_RETURN Sleeper::result() {
    pthread_join(thread_, nullptr);
    return result_;
}

DAT_RETURN Sleeper::interrupt() {
    struct sigaction action {};
    action.sa_handler = [](int) {};
    CHECK_EQ(sigaction(SIGUSR1, &action, nullptr), 0);
    CHECK(eventually([&] {
        pthread_kill(thread_, SIGUSR1);
        return returned();
    }));
    return result();
}

bool Sleeper::cancel() {
    void* outcome = nullptr;
    pthread_cancel(thread_);
    pthread_join(thread_, &outcome);
    return outcome == PTHREAD_CANCELED;
}

} // namespace dapple::test
