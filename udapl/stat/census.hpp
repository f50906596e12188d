// The state of an adapter as text, which `dapple stat` reads.
//
// Each object is a line: its kind, then fields, with a tab before each. A field is `key:text`, or
// `key=value` for a whole number, `true` or `false`. The adapter comes first, and `end` last. The
// tool may be of another release, so fields and kinds are only ever added.
#pragma once

#include "udapl/os/clock.hpp"

#include <string>
#include <string_view>

namespace dapple {

class Adapter;
class Cr;
class Ep;
class Evd;
class Srq;
struct Observation;

class Census {
public:
    /// Under all locks.
    static std::string of(Adapter& adapter);

private:
    Census() = default;

    template <class T>
    void list_all(Adapter& adapter);
    void list(Adapter& adapter);
    void list(Ep& ep);
    void list(const Evd& evd);
    void list(Srq& srq);
    void list(const Cr& cr);
    void add_traffic(const Ep& ep);
    void add_observation(const Observation& seen);

    template <class T>
    void add(std::string_view key, const T& value);

    const Time now_ = Clock::now();
    std::string text_;
};

} // namespace dapple
