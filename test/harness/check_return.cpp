// Apart from the other checks, which a program that is not linked with libdat2 can use.
#include <fmt/core.h>

#include <algorithm>

#include "test/harness/check.hpp"

namespace dapple::test {
namespace {

std::string name_of(DAT_RETURN code) {
    const char* type = nullptr;
    const char* subtype = nullptr;
    if (dat_strerror(code, &type, &subtype) != DAT_SUCCESS) return fmt::format("{:#x}", code);
    return *subtype != '\0' ? fmt::format("{} ({})", type, subtype) : type;
}

} // namespace

void check_return(DAT_RETURN actual, std::initializer_list<DAT_RETURN_TYPE> allowed,
                  const char* text, Where where) {
    if (std::count(allowed.begin(), allowed.end(), DAT_GET_TYPE(actual)) != 0) return;
    std::string expected;
    for (const DAT_RETURN_TYPE type : allowed) {
        expected += (expected.empty() ? "" : " or ") + name_of(type);
    }
    fail(fmt::format("{} returned {}, not {}", text, name_of(actual), expected), where);
}

} // namespace dapple::test
