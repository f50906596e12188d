// Big-endian fields, one after another. The caller has checked that they fit.
#pragma once

#include "udapl/os/bytes.hpp"

#include <boost/endian/conversion.hpp>
#include <cstdint>
#include <cstring>

namespace dapple::wire {

class Writer {
public:
    explicit Writer(std::byte* start) : next_(start) {}

    template <class... Fields>
    Writer& put(Fields... fields) {
        (put_one(boost::endian::native_to_big(fields)), ...);
        return *this;
    }
    std::byte* end() const { return next_; }

private:
    void put_one(auto field) {
        std::memcpy(next_, &field, sizeof field);
        next_ += sizeof field;
    }

    std::byte* next_;
};

class Reader {
public:
    explicit Reader(const std::byte* start) : next_(start) {}

    template <class Field>
    Field get() {
        Field field;
        std::memcpy(&field, next_, sizeof field);
        next_ += sizeof field;
        return boost::endian::big_to_native(field);
    }
    template <class... Fields>
    void get(Fields&... fields) {
        ((fields = get<Fields>()), ...);
    }

private:
    const std::byte* next_;
};

} // namespace dapple::wire
