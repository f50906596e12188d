// Assertions. The first that fails ends its process, so none needs a return value or an early exit.
#pragma once

#include <dat2/udat.h>

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>

namespace dapple::conformance {

struct Where {
    const char* file;
    int line;
};

// As a default argument, the place of the call. Clang 14 has no std::source_location.
constexpr Where here(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
    return {file, line};
}

// Leaves a trail, so that a crash or a hang can be reported with its line.
void reach(Where where);
// Names the case that a loop is at, for the failure message.
void in_case(std::string_view description);

[[noreturn]] void fail(std::string_view why, Where where = here());
// Skips the test unless the adapter has the named capability.
void need(bool available, std::string_view capability);

template <class T>
std::uint64_t as_number(T value) {
    if constexpr (std::is_pointer_v<T> || std::is_null_pointer_v<T>) {
        return reinterpret_cast<std::uintptr_t>(value);
    } else {
        return static_cast<std::uint64_t>(value);
    }
}

void check(bool holds, const char* text, Where where);
void check_equal(std::uint64_t actual, std::uint64_t expected, const char* text, Where where);
void check_text(std::string_view actual, std::string_view expected, const char* text, Where where);
void check_return(DAT_RETURN actual, std::initializer_list<DAT_RETURN_TYPE> allowed,
                  const char* text, Where where);

} // namespace dapple::conformance

#define CHECK(condition) (reach(here()), check((condition), #condition, here()))
#define CHECK_EQ(actual, expected) \
    (reach(here()), check_equal(as_number(actual), as_number(expected), #actual, here()))
#define CHECK_TEXT(actual, expected) (reach(here()), check_text(actual, expected, #actual, here()))
// The call's return code has the given type, or one of several where DAT leaves a choice.
#define RETURNS(call, ...) (reach(here()), check_return(call, {__VA_ARGS__}, #call, here()))
#define OK(call) (reach(here()), check_return(call, {DAT_SUCCESS}, #call, here()))
