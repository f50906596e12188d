// Assertions. The first that fails ends the test, from any of its threads or processes, so none
// needs a return value or an early exit. Outside the runner, as in a fuzzer, it throws instead.
#pragma once

#include <dat2/udat.h>

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>

namespace dapple::test {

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
// Tells the runner that a long test is getting on.
void heartbeat();
// Names the case that a loop is at, for the failure message.
void in_case(std::string_view description);

[[noreturn]] void fail(std::string_view why, Where where = here());
[[noreturn]] void skip(std::string_view missing_capability);
// Skips the test unless the named capability is there.
void need(bool available, std::string_view capability);

template <class T>
std::uint64_t as_number(T value) {
    if constexpr (std::is_pointer_v<T> || std::is_null_pointer_v<T>) {
        return reinterpret_cast<std::uintptr_t>(value);
    } else {
        return static_cast<std::uint64_t>(value);
    }
}

inline bool is(DAT_RETURN result, DAT_RETURN_TYPE type) {
    return DAT_GET_TYPE(result) == static_cast<DAT_RETURN>(type);
}

void check(bool holds, const char* text, Where where = here());
void check_equal(std::uint64_t actual, std::uint64_t expected, const char* text, Where where);
template <class A, class E>
requires std::is_scalar_v<A> && std::is_scalar_v<E>
void check_equal(A actual, E expected, const char* text, Where where) {
    check_equal(as_number(actual), as_number(expected), text, where);
}
void check_text(std::string_view actual, std::string_view expected, const char* text, Where where);
void check_return(DAT_RETURN actual, std::initializer_list<DAT_RETURN_TYPE> allowed,
                  const char* text, Where where);

} // namespace dapple::test

#define CHECK(...) (reach(here()), check(static_cast<bool>(__VA_ARGS__), #__VA_ARGS__, here()))
#define CHECK_EQ(actual, expected) (reach(here()), check_equal(actual, expected, #actual, here()))
#define CHECK_TEXT(actual, expected) (reach(here()), check_text(actual, expected, #actual, here()))
// The call's return code has the given type, or one of several where DAT leaves a choice.
#define RETURNS(call, ...) (reach(here()), check_return(call, {__VA_ARGS__}, #call, here()))
#define OK(call) OK_AT(call, here())
// For a helper, whose calls are reported at the line of the test that used it.
#define OK_AT(call, where) (reach(where), check_return(call, {DAT_SUCCESS}, #call, where))
