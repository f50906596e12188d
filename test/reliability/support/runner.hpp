// Cases and their verdicts. Each case runs in a process of its own, under a watchdog.
#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <string>

namespace dapple::reliability {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

struct Options {
    std::string ia = "tcp"; // also the DAPPLE_PATH of a connection that nothing hinders
    std::uint64_t seed = 1;
    bool long_form = false;
    Seconds duration = 10min; // of a long form that goes by the clock
};

const Options& options();

template <class T>
T by_form(T in_short_form, T in_long_form) {
    return options().long_form ? in_long_form : in_short_form;
}

struct Where {
    const char* file;
    int line;
};

constexpr Where here(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
    return {file, line};
}

// These end the whole case, from any of its threads or processes.
[[noreturn]] void fail(std::string_view what, Where where = here());
[[noreturn]] void skip(std::string_view missing_capability);

/// Tells the watchdog that the case is getting on. Half a minute without it is a hang.
void heartbeat();

void print_note(fmt::string_view format, fmt::format_args arguments);
/// Prints a figure that the case has measured.
template <class... Args>
void note(fmt::format_string<const Args&...> format, const Args&... arguments) {
    print_note(format, fmt::make_format_args(arguments...));
}

/// Prints a time. Only the long form, which has the machine to itself, holds it to its limit.
void note_time(std::string_view what, Seconds taken, Seconds limit, Where where = here());

/// SplitMix64: the same numbers from a seed with any standard library.
class Random {
public:
    explicit Random(std::uint64_t stream) : state_(mix(options().seed) ^ mix(~stream)) {}

    static constexpr std::uint64_t mix(std::uint64_t value) {
        value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9;
        value = (value ^ (value >> 27)) * 0x94d049bb133111eb;
        return value ^ (value >> 31);
    }

    std::uint64_t next() { return mix(state_ += 0x9e3779b97f4a7c15); }
    std::size_t below(std::size_t limit) { return next() % limit; }
    bool one_in(std::size_t chances) { return below(chances) == 0; }
    /// From 1 to 2 to the `bits`, with each order of magnitude as likely as any other.
    std::size_t magnitude(int bits) { return 1 + below(std::size_t{1} << below(bits + 1)); }

private:
    std::uint64_t state_;
};

bool add_case(const char* name, void (*body)()) noexcept;

} // namespace dapple::reliability

#define CHECK(...) ((__VA_ARGS__) ? void() : fail(#__VA_ARGS__))

#define CHECK_EQ(left, right)                                                 \
    [](auto actual, auto expected) {                                          \
        if (actual != static_cast<decltype(actual)>(expected)) {              \
            fail(fmt::format("{} is {}, not {}", #left, +actual, +expected)); \
        }                                                                     \
    }(left, right)

#define CASE(area, name)                                                         \
    void area##_##name();                                                        \
    const bool area##_##name##_added = add_case(#area "." #name, area##_##name); \
    void area##_##name()
