#include "udapl/os/log.hpp"

#include "udapl/os/cancellation.hpp"

#include <fmt/format.h>
#include <unistd.h>
#include <algorithm>
#include <array>
#include <cerrno>

namespace dapple::log {
namespace {

constexpr std::array level_names{"", "error", "warning", "info", "debug"};

bool is_control(unsigned char c) {
    return c < ' ' || c == 0x7f;
}

} // namespace

void write(Level level, fmt::string_view format, fmt::format_args arguments) noexcept try {
    if (level > threshold) return;
    const os::Uncancellable uncancellable;
    const int saved_errno = errno;
    std::array<char, 1024> line;
    char* end = fmt::format_to(line.data(), "dapple: {}: ", level_names[static_cast<int>(level)]);
    end = fmt::vformat_to_n(end, &line.back() - end, format, arguments).out;
    // Names from dat.conf or the environment must not start a new line or steer a terminal.
    std::replace_if(line.data(), end, is_control, '?');
    *end++ = '\n';
    [[maybe_unused]] const ssize_t written = ::write(STDERR_FILENO, line.data(), end - line.data());
    errno = saved_errno;
} catch (...) {
    // Formats are checked when they are compiled, and a lost line must not end the program.
}

} // namespace dapple::log
