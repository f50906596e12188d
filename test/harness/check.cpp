#include "test/harness/check.hpp"

#include <fmt/core.h>
#include <sched.h>
#include <unistd.h>

#include <stdexcept>

#include "test/harness/process.hpp"

namespace dapple::test {
namespace {

Report unread_report; // Of a process that the runner did not start.

void store(Report::Text& field, std::string_view text) {
    field[text.copy(field.data(), field.size() - 1)] = '\0';
}

[[noreturn]] void conclude(Verdict verdict, std::string_view why, Where where) {
    Report& report = *this_process().report;
    if (&report == &unread_report) {
        throw std::runtime_error(fmt::format("{}:{}: {}", where.file, where.line, why));
    }
    // What other threads and children say after the first verdict is only its echo.
    if (!report.concluding.exchange(true)) {
        const auto& last_words = this_process().before_failing;
        if (verdict == Verdict::failed && last_words) last_words();
        store(report.reason, why);
        report.concluded_at = where;
        report.verdict = verdict;
    }
    while (!report.concluded()) sched_yield();
    _exit(1);
}

} // namespace

Options& options() {
    static Options instance;
    return instance;
}

Process& this_process() {
    static Process instance{.report = &unread_report};
    return instance;
}

void heartbeat() {
    this_process().report->beat.store(true, std::memory_order_relaxed);
}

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
    conclude(Verdict::failed, why, where);
}

void skip(std::string_view missing_capability) {
    const Report& report = *this_process().report;
    conclude(Verdict::skipped, fmt::format("lacks {}", missing_capability),
             {report.file, report.line});
}

void need(bool available, std::string_view capability) {
    if (!available) skip(capability);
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

} // namespace dapple::test
