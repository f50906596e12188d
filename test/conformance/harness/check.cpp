#include "test/conformance/harness/check.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "test/conformance/harness/process.hpp"

namespace dapple::conformance {
namespace {

std::string name_of(DAT_RETURN code) {
    const char* type = nullptr;
    const char* subtype = nullptr;
    if (dat_strerror(code, &type, &subtype) != DAT_SUCCESS) return fmt::format("{:#x}", code);
    return *subtype != '\0' ? fmt::format("{} ({})", type, subtype) : type;
}

void store(Report::Text& field, std::string_view text) {
    field[text.copy(field.data(), field.size() - 1)] = '\0';
}

[[noreturn]] void conclude(Verdict verdict, std::string_view why) {
    Report& report = *this_process().report;
    store(report.reason, why);
    report.verdict = verdict;
    _exit(0);
}

} // namespace

void reach(Where where) {
    // Relaxed, so that the trail does not order the threads that a race detector is watching.
    Report& report = *this_process().report;
    report.file.store(where.file, std::memory_order_relaxed);
    report.line.store(where.line, std::memory_order_relaxed);
}

void in_case(std::string_view description) {
    store(this_process().report->current_case, description);
}

void fail(std::string_view why, Where where) {
    reach(where);
    conclude(Verdict::failed, why);
}

void need(bool available, std::string_view capability) {
    if (!available) conclude(Verdict::skipped, fmt::format("lacks {}", capability));
}

void check(bool holds, const char* text, Where where) {
    if (!holds) fail(fmt::format("{} is false", text), where);
}

void check_equal(std::uint64_t actual, std::uint64_t expected, const char* text, Where where) {
    if (actual == expected) return;
    fail(fmt::format("{0} is {1} ({1:#x}), not {2} ({2:#x})", text,
                     static_cast<std::int64_t>(actual), static_cast<std::int64_t>(expected)),
         where);
}

void check_text(std::string_view actual, std::string_view expected, const char* text, Where where) {
    if (actual != expected)
        fail(fmt::format("{} is {:?}, not {:?}", text, actual, expected), where);
}

void check_return(DAT_RETURN actual, std::initializer_list<DAT_RETURN_TYPE> allowed,
                  const char* text, Where where) {
    if (std::count(allowed.begin(), allowed.end(), DAT_GET_TYPE(actual)) != 0) return;
    std::string expected;
    for (const DAT_RETURN_TYPE type : allowed) {
        expected += (expected.empty() ? "" : " or ") + name_of(type);
    }
    fail(fmt::format("{} returned {}, not {}", text, name_of(actual), expected), where);
}

} // namespace dapple::conformance
