// What only two looks can show: rates, and hangs.
#pragma once

#include <map>

#include "tools/command/look.hpp"

namespace dapple {

class History {
public:
    /// Gives each connection that the last call saw too its rates, and each adapter its `hangs`:
    /// what waited then, and has not moved since. The busiest connections and adapters come first.
    void compare(std::vector<Sighting>& sightings);

private:
    using Time = std::chrono::steady_clock::time_point;

    struct Traffic {
        Time time;
        std::uint64_t operations;
        std::uint64_t bytes;
    };
    struct Standstill {
        Time since;
        std::uint64_t progress;
    };
    /// The keys start with the adapter's socket.
    struct Memory {
        std::map<std::string, Traffic> traffic;
        std::map<std::string, Standstill> standstills;
    };

    void add_rates(Sighting& sighting, Memory& next) const;
    void add_hangs(Sighting& sighting, Memory& next) const;

    Memory last_;
};

// A connection's totals.
std::uint64_t operations_of(const Json& connection);
std::uint64_t bytes_out(const Json& connection);
std::uint64_t bytes_in(const Json& connection);

} // namespace dapple
