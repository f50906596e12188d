// How a test is defined, and what the runner and the processes that it forks for a test know of
// each other.
#pragma once

#include <sys/types.h>

#include <array>
#include <atomic>
#include <functional>
#include <string>
#include <utility>

#include "test/harness/check.hpp"

namespace dapple::test {

struct Options {
    std::string ia_name;
    std::string path;    // The DAPPLE_PATH of every connection; empty for any.
    std::string address; // The adapter's address; empty for any.
    double time_scale = 1;
    bool exhaustive = false;
    bool skips_fail = false;
    std::uint64_t seed = 1;
    bool long_form = false;
    double long_form_seconds = 600; // Of one that goes by the clock.

    // Each program's `main` chooses these.
    DAT_TIMEOUT patience = 30'000'000;
    bool signals_end_waits = false; // Otherwise next_event() waits on.
    int time_limit_seconds = 30;
    bool heartbeat_renews_time_limit = true;
};

Options& options();

enum class Verdict { running, passed, failed, skipped, dies_on_purpose };

// Shared with the runner, so that it outlasts a crash. A fork keeps `file` valid in both.
struct Report {
    using Text = std::array<char, 1024>;

    bool concluded() const { return verdict == Verdict::failed || verdict == Verdict::skipped; }

    std::atomic<pid_t> pid;
    std::atomic<bool> beat;
    std::atomic<bool> stopped; // Set by the runner once every thread has stopped.
    std::atomic<Verdict> verdict;
    std::atomic<const char*> file = "";
    std::atomic<int> line;
    Text current_case;
    std::atomic<bool> concluding; // Whoever sets it writes the next two, and then the verdict.
    Where concluded_at;
    Text reason;
};

struct Process {
    bool active;
    Report* report;
    Report* peer; // Null in a test of one process.
    int peer_socket;
    std::function<void()> before_failing{}; // Shows what would be lost with the process.
};

Process& this_process();

// The side channel to another process of the test.
struct Channel {
    void send(const void* data, std::size_t size, Where where) const;
    void receive(void* data, std::size_t size, Where where) const;

    template <class T>
    void tell(const T& value, Where where = here()) const {
        send(&value, sizeof value, where);
    }
    template <class T>
    T hear(Where where = here()) const {
        T value;
        receive(&value, sizeof value, where);
        return value;
    }
    // Both sides call these.
    template <class T>
    T exchange(const T& value, Where where = here()) const {
        tell(value, where);
        return hear<T>(where);
    }
    void meet(Where where = here()) const { exchange('m', where); }

    int socket;
    bool active; // Whether this side is the one that connects.
};

// Registers a test whose body runs in each of `processes` fresh children, one or two.
bool add_test(const char* area, const char* name, int processes, void (*body)(),
              Where where = here()) noexcept;

// A fixture with nothing to check after the body.
struct Fixture {
    void finish() {}
};

template <class Test, std::size_t Index>
void run_with_value() {
    Test test;
    test.body(Test::values[Index]);
    test.finish();
}

template <class Test, std::size_t... Index>
bool add_tests(const char* area, const std::string& name, std::index_sequence<Index...>,
               Where where = here()) {
    return (add_test(area, (name + '/' + std::to_string(Index)).c_str(), 1,
                     run_with_value<Test, Index>, where) &&
            ...);
}

} // namespace dapple::test

// A test with no fixture, for one that must act before any adapter opens or after all have closed.
#define BARE_TEST(area, name)                                                    \
    void area##_##name();                                                        \
    const bool area##_##name##_added = add_test(#area, #name, 1, area##_##name); \
    void area##_##name()

// As with GoogleTest's TEST_F, the body is a member of a class derived from the area's fixture.
#define DAPPLE_TEST(Area, name, processes)                                    \
    struct Area##_##name : public Area {                                      \
        void body();                                                          \
    };                                                                        \
    const bool Area##_##name##_added = add_test(#Area, #name, processes, [] { \
        Area##_##name side;                                                   \
        reach(here());                                                        \
        side.body();                                                          \
        side.finish();                                                        \
    });                                                                       \
    void Area##_##name::body()
#define SOLO_TEST(Area, name) DAPPLE_TEST(Area, name, 1)
#define PAIR_TEST(Area, name) DAPPLE_TEST(Area, name, 2)

// One test for each of the fixture's `values`, which the body gets as `value`.
#define SOLO_TEST_OF_EACH(Area, name)                                                            \
    struct Area##_##name : public Area {                                                         \
        void body(decltype(values)::value_type value);                                           \
    };                                                                                           \
    const bool Area##_##name##_added =                                                           \
        add_tests<Area##_##name>(#Area, #name, std::make_index_sequence<Area::values.size()>()); \
    void Area##_##name::body(decltype(values)::value_type value)
