// Asking running programs about their adapters. udapl/stat/census.hpp describes the answer.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "tools/command/json.hpp"
#include "tools/command/text.hpp"

namespace dapple {

/// One adapter of one process, at one moment.
struct Sighting {
    std::string socket; ///< Tells adapters apart, and lasts as long as they do.
    std::chrono::steady_clock::time_point time;
    /// What `--json` prints: `pid`, `command`, and either `error` or the adapter's fields and
    /// lists.
    Json adapter;
};

/// Looks at `process`, or else at every process in this network namespace that the user may see.
/// It waits only briefly for one that does not answer.
std::vector<Sighting> look(std::optional<pid_t> process);

/// Lets `look` reach a process in another network namespace, or throws the reason why it cannot.
void approach(pid_t process);

// A program may be of another release, so any field may be absent or of another type.

inline std::uint64_t number(const Json& object, const char* key) {
    const auto found = object.find(key);
    return found != object.end() && found->is_number_unsigned() ? found->get<std::uint64_t>() : 0;
}

inline bool is_true(const Json& object, const char* key) {
    const auto found = object.find(key);
    return found != object.end() && *found == true;
}

inline std::string word(const Json& object, const char* key) {
    const auto found = object.find(key);
    return found == object.end() ? "-" : printable(plain(*found));
}

} // namespace dapple
