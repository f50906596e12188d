#pragma once

#include <fcntl.h>
#include <sys/mman.h>

#include <cstdlib>

#include "test/reliability/support/process.hpp"

namespace dapple::reliability {

/// Collects standard error from this process and its later children.
/// Make it before any adapter is opened.
class Log {
public:
    explicit Log(const char* level = "info") {
        setenv("DAPPLE_LOG", level, 1);
        CHECK(dup2(file_, STDERR_FILENO) >= 0);
    }
    ~Log() { dup2(saved_, STDERR_FILENO); }

    bool empty() const { return lseek(file_, 0, SEEK_END) == 0; }
    std::string text() const { return read_file(path(made_)); }

    /// Some line must say that a connection stays on TCP, and give `reason`.
    void expect_reason_for_tcp(std::string_view reason, Where where = here()) const {
        const std::string all = text();
        for (std::size_t at = 0; (at = all.find("dapple: info: staying on TCP", at)) != all.npos;
             ++at) {
            if (all.find(reason, at) < all.find('\n', at)) return;
        }
        fail(fmt::format("the log does not give the reason \"{}\":\n{}", reason, all), where);
    }

private:
    static std::string path(int descriptor) { return fmt::format("/proc/self/fd/{}", descriptor); }

    Descriptor saved_{dup(STDERR_FILENO)};
    Descriptor made_{memfd_create("log", MFD_CLOEXEC)};
    Descriptor file_{open(path(made_).c_str(), O_WRONLY | O_APPEND | O_CLOEXEC)};
};

} // namespace dapple::reliability
