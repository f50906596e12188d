#pragma once

#include "test/wire/peer.hpp"

namespace dapple::test::fuzz {

struct FuzzTarget {
    std::string_view name;
    /// Takes any bytes, and throws if Dapple breaks a promise.
    void (*run)(Bytes input);
    std::vector<Data> (*seeds)();
};

extern const FuzzTarget conf, startup, stream, control_target, ring, scm_target;

/// Also makes Dapple quiet, and quick to give up a closing connection.
inline const FuzzTarget& prepare(std::string_view name) {
    setenv("DAPPLE_LOG", "off", 0);
    setenv("DAPPLE_LINGER", "0", 0);
    for (const FuzzTarget* target :
         {&conf, &startup, &stream, &control_target, &ring, &scm_target}) {
        if (target->name == name) return *target;
    }
    throw std::invalid_argument("the targets are conf, startup, stream, control, ring and scm");
}

/// Reads an input as a series of values. Past its end there are zeros.
class Script {
public:
    explicit Script(Bytes input) : rest_(input) {}

    bool empty() const { return rest_.empty(); }

    template <class T = std::uint8_t>
    T number() {
        T value{};
        std::ranges::copy(take(sizeof value), mutable_bytes_of(value).begin());
        return value;
    }
    /// A length, and that many bytes.
    Bytes chunk() { return take(number()); }

private:
    Bytes take(std::size_t size) {
        const Bytes bytes = rest_.first(std::min(size, rest_.size()));
        rest_ = rest_.subspan(bytes.size());
        return bytes;
    }

    Bytes rest_;
};

/// Writes what `Script` reads.
template <class... Numbers>
Data numbers(Numbers... values) {
    return (Data() + ... + bytes_of(values));
}

inline Data chunk(Bytes bytes) {
    return numbers(static_cast<std::uint8_t>(bytes.size())) + bytes;
}

using U8 = std::uint8_t;
using U16 = std::uint16_t;
using U32 = std::uint32_t;

/// Writes a chunk of the script over part of a segment's rings.
inline void scribble(Script& script, shm::Layout& layout) {
    const MutableBytes rings = mutable_bytes_of(layout.rings);
    const MutableBytes place = rings.subspan(script.number<U16>() % rings.size());
    const Bytes bytes = script.chunk();
    publish(place.data(), bytes.first(std::min(bytes.size(), place.size())));
}

} // namespace dapple::test::fuzz
