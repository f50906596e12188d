// Bytes as the tests of the wire and of the codecs write them.
#pragma once

#include "test/harness/check.hpp"
#include "udapl/os/bytes.hpp"

#include <vector>

namespace dapple::test {

using Data = std::vector<std::byte>;

/// Blanks are ignored.
Data hex(std::string_view digits);
Data text(std::string_view characters);
Data noise(std::size_t size, unsigned seed = 1);
void operator+=(Data& front, Bytes back);
Data operator+(Data front, Bytes back);

/// For CHECK_EQ.
void check_equal(Bytes actual, Bytes expected, const char* text, Where where);

} // namespace dapple::test
