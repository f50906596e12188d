#include "test/conformance/harness/environment.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <sstream>

#include "test/conformance/harness/side.hpp"

namespace dapple::conformance {

Warnings::Warnings() : saved_(dup(STDERR_FILENO)) {
    CHECK(file_ != nullptr && dup2(fileno(file_), STDERR_FILENO) >= 0);
}

Warnings::~Warnings() {
    dup2(saved_, STDERR_FILENO);
    close(saved_);
    std::fclose(file_);
}

void Warnings::expect(const Adapter& adapter, int count, std::string_view words,
                      Where where) const {
    if (adapter.provider_attribute("DAPPLE_SETTING_LOG") != "warn") return;
    std::string text(16 * kib, '\0');
    const ssize_t size = pread(fileno(file_), text.data(), text.size(), 0);
    check(size >= 0, "'the log can be read'", where);
    text.resize(size);
    int found = 0;
    std::istringstream lines(text);
    for (std::string line; std::getline(lines, line);) {
        if (line.find("warning: ") != line.npos && line.find(words) != line.npos) ++found;
    }
    if (found == count) return;
    fail(fmt::format("{} warnings say \"{}\", not {}:\n{}", found, words, count, text), where);
}

} // namespace dapple::conformance
