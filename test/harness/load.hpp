// For tests of faults and load: their two forms, their figures and their random numbers.
#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <chrono>

#include "test/harness/process.hpp"

namespace dapple::test {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

template <class T>
T by_form(T in_short_form, T in_long_form) {
    return options().long_form ? in_long_form : in_short_form;
}

// Prints a figure that the test has measured.
template <class... Args>
void print_figure(fmt::format_string<const Args&...> format, const Args&... arguments) {
    std::puts(("    " + fmt::vformat(format, fmt::make_format_args(arguments...))).c_str());
}

// Prints a time. Only the long form, which has the machine to itself, holds it to its limit.
inline void check_time(std::string_view what, Seconds taken, Seconds limit, Where where = here()) {
    print_figure("{}: {:.3f} s (limit {} s)", what, taken.count(), limit.count());
    if (options().long_form && taken > limit) fail("that is too long", where);
}

// SplitMix64: the same numbers from a seed with any standard library.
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
    // From 1 to 2 to the `bits`, with each order of magnitude as likely as any other.
    std::size_t magnitude(int bits) { return 1 + below(std::size_t{1} << below(bits + 1)); }

private:
    std::uint64_t state_;
};

} // namespace dapple::test
