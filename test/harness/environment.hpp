// What lies around the API: Dapple's settings and its log.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <functional>

#include "test/harness/check.hpp"

namespace dapple::test {

struct Adapter;

// Sets one of Dapple's variables while it lasts: as a fixture's first base, before the adapter
// opens.
class Setting {
public:
    Setting(const char* variable, const char* value) : variable_(variable) {
        setenv(variable, value, 1);
    }
    Setting(const Setting&) = delete;
    ~Setting() { unsetenv(variable_); }

private:
    const char* variable_;
};

// For tests of DAT's rule on the remote triplet's length, whatever the entry says.
struct DatLengths : Setting {
    DatLengths() : Setting("DAPPLE_COMPAT", "off") {}
};

// Collects the standard error of this process and its later children, while it lasts. A failure
// shows the end of it.
class Log {
public:
    // A level holds for the adapters that open later.
    explicit Log(const char* level = nullptr);
    Log(const Log&) = delete;
    ~Log();

    std::string text() const;
    bool empty() const { return text().empty(); }
    bool says(std::string_view words) const { return text().find(words) != std::string::npos; }

    // Some line must say that a connection stays on TCP, and give `reason`.
    void expect_reason_for_tcp(std::string_view reason, Where where = here()) const;
    // Exactly `count` warnings must contain `words`. Nothing is asked of an adapter that is not
    // Dapple's, or whose level is not the default.
    void expect_warnings(const Adapter& adapter, int count, std::string_view words,
                         Where where = here()) const;

private:
    void show_end() const;
    int lines_with(std::string_view kind, std::string_view words) const;

    std::FILE* file_ = std::tmpfile();
    int saved_;
    std::function<void()> outer_;
};

} // namespace dapple::test
