// What lies around the API: Dapple's settings and its log.
#pragma once

#include <cstdio>
#include <cstdlib>

#include "test/conformance/harness/check.hpp"

namespace dapple::conformance {

struct Adapter;

// As a fixture's first base, it sets one of Dapple's variables before the adapter opens.
struct Setting {
    Setting(const char* variable, const char* value) { setenv(variable, value, 1); }
};

// For tests of DAT's rule on the remote triplet's length, whatever the entry says.
struct DatLengths : Setting {
    DatLengths() : Setting("DAPPLE_COMPAT", "off") {}
};

// Collects this process's standard error while it lasts.
class Warnings {
public:
    Warnings();
    Warnings(const Warnings&) = delete;
    Warnings& operator=(const Warnings&) = delete;
    ~Warnings();

    // Exactly `count` warnings must contain `words`. Nothing is asked of an adapter that is not
    // Dapple's, or whose level is not the default.
    void expect(const Adapter& adapter, int count, std::string_view words,
                Where where = here()) const;

private:
    std::FILE* file_ = std::tmpfile();
    int saved_;
};

} // namespace dapple::conformance
