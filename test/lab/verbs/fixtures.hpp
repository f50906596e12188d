#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

#include "test/conformance/harness/side.hpp"

namespace dapple::conformance {

// As a base class ahead of `Side` or `Adapter`, chooses the adapter that it opens.
struct Choosing {
    explicit Choosing(std::string name) { options().ia_name = std::move(name); }
};

struct NamedAdapter : Choosing, Adapter {
    using Choosing::Choosing;
};

// Takes over this process's standard error.
class Log {
public:
    Log() { CHECK(dup2(file_, STDERR_FILENO) >= 0); }

    std::string text() const {
        std::string all(4096, '\0');
        all.resize(pread(file_, all.data(), all.size(), 0));
        return all;
    }
    bool says(std::string_view words) const { return text().find(words) != std::string::npos; }

private:
    int file_ = memfd_create("log", 0);
};

} // namespace dapple::conformance
