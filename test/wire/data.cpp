#include "test/wire/data.hpp"

#include <fmt/format.h>
#include <boost/algorithm/hex.hpp>
#include <random>

namespace dapple::test {

Data hex(std::string_view digits) {
    std::string packed(digits);
    std::erase(packed, ' ');
    return text(boost::algorithm::unhex(packed));
}

Data text(std::string_view characters) {
    return Data() + std::as_bytes(std::span(characters));
}

Data noise(std::size_t size, unsigned seed) {
    std::mt19937 random(seed);
    Data data(size);
    for (std::byte& byte : data) byte = std::byte(random());
    return data;
}

void operator+=(Data& front, Bytes back) {
    front.insert(front.end(), back.begin(), back.end());
}

Data operator+(Data front, Bytes back) {
    front += back;
    return front;
}

void check_equal(Bytes actual, Bytes expected, const char* text, Where where) {
    if (std::ranges::equal(actual, expected)) return;
    const std::size_t at = std::ranges::mismatch(actual, expected).in1 - actual.begin();
    const auto sample = [&](Bytes bytes) {
        const Bytes rest = bytes.subspan(at, std::min<std::size_t>(bytes.size() - at, 32));
        return fmt::format("[{:02x}] of {} bytes", fmt::join(rest, ""), bytes.size());
    };
    fail(fmt::format("from byte {}, {} is {}, not {}", at, text, sample(actual), sample(expected)),
         where);
}

} // namespace dapple::test
