// The syntax of dat.conf and of DAPPLE_ALIASES. Nothing here does I/O.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace dapple::registry {

/// The interface that an entry offers or a program asks for.
struct Interface {
    unsigned major = 0;
    unsigned minor = 0;
    bool thread_safe = false;

    bool operator==(const Interface&) const = default;
};

/// A usable line. Its name fits a DAT_PROVIDER_INFO, and no field holds a zero byte.
struct Entry {
    unsigned line = 0; ///< 0 for one that `dapple run` adds
    std::string name;
    Interface interface;
    std::string library;
    std::string instance_data;
    std::string platform_data;
    bool stands_in = false;   ///< `dapple run` serves it in place of another vendor's adapter
    bool for_dat_1_2 = false; ///< a 1.2 program is opening it
};

/// A line that gives no entry or, with line 0, a fault of the whole file.
struct Problem {
    unsigned line = 0;
    std::string name; ///< the line's first field
    std::string cause;
};

struct Conf {
    std::vector<Entry> entries;
    std::vector<Problem> problems; ///< the first `max_problems`
    std::vector<Problem> inactive; ///< likewise: sound lines that are nondefault or for the kernel
    std::size_t problem_count = 0;
};

inline constexpr std::size_t max_problems = 1000;

/// Accepts any bytes, in time and memory proportional to their number.
Conf parse_conf(std::string_view text);

/// Field 7 as OFA's providers insist on having it: a device, one space and a port, by default 1.
std::string with_port(std::string_view instance_data);

/// The words of field 7 that say where, and those that are settings.
std::string place_in(std::string_view instance_data);
std::string settings_in(std::string_view instance_data);

/// The last value that fields 7 and 8 give a setting, or an empty string.
std::string setting_of(const Entry& entry, std::string_view key);

/// Finds the first of the items `PATTERN [settings]`, separated by semicolons, whose pattern
/// matches `name`, and gives its settings.
std::optional<std::string> alias_settings(std::string_view aliases, const std::string& name);

} // namespace dapple::registry
