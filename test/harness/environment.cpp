#include "test/harness/environment.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <sstream>
#include <utility>

#include "test/harness/adapter.hpp"
#include "test/harness/process.hpp"

namespace dapple::test {

Log::Log(const char* level) : saved_(dup(STDERR_FILENO)) {
    if (level != nullptr) setenv("DAPPLE_LOG", level, 1);
    CHECK(file_ != nullptr && fcntl(fileno(file_), F_SETFL, O_APPEND) == 0);
    CHECK(dup2(fileno(file_), STDERR_FILENO) >= 0);
    outer_ = std::exchange(this_process().before_failing, [this] { show_end(); });
}

void Log::show_end() const {
    std::array<char, 2048> end{};
    const off_t start = std::max<off_t>(lseek(fileno(file_), 0, SEEK_END) - std::ssize(end), 0);
    const ssize_t size = pread(fileno(file_), end.data(), end.size(), start);
    if (size > 0) std::ignore = write(saved_, end.data(), size);
}

Log::~Log() {
    this_process().before_failing = std::move(outer_);
    dup2(saved_, STDERR_FILENO);
    close(saved_);
    std::fclose(file_);
}

std::string Log::text() const {
    std::string all(lseek(fileno(file_), 0, SEEK_END), '\0');
    check_equal(pread(fileno(file_), all.data(), all.size(), 0), all.size(), "the log's size",
                here());
    return all;
}

int Log::lines_with(std::string_view kind, std::string_view words) const {
    int found = 0;
    std::istringstream lines(text());
    for (std::string line; std::getline(lines, line);) {
        if (line.find(kind) != line.npos && line.find(words) != line.npos) ++found;
    }
    return found;
}

void Log::expect_reason_for_tcp(std::string_view reason, Where where) const {
    if (lines_with("dapple: info: ", reason) > 0) return;
    fail(fmt::format("the log does not give the reason \"{}\":\n{}", reason, text()), where);
}

void Log::expect_warnings(const Adapter& adapter, int count, std::string_view words,
                          Where where) const {
    if (adapter.provider_attribute("DAPPLE_SETTING_LOG") != "warn") return;
    const int found = lines_with("warning: ", words);
    if (found == count) return;
    fail(fmt::format("{} warnings say \"{}\", not {}:\n{}", found, words, count, text()), where);
}

} // namespace dapple::test
