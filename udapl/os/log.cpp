#include "udapl/os/log.hpp"

#include "udapl/os/cancellation.hpp"
#include "udapl/os/log_file.hpp"

#include <fmt/format.h>
#include <algorithm>
#include <array>
#include <cerrno>

namespace dapple::log {
namespace {

constexpr std::array level_names{"", "error", "warning", "info", "debug"};

std::atomic<const char*> chosen_prefix;

bool is_control(unsigned char c) {
    return c < ' ' || c == 0x7f;
}

} // namespace

void choose_file() noexcept {
    static std::array<char, PATH_MAX + 1> copy;
    static constinit std::atomic<bool> asked;
    const char* prefix = asked.exchange(true) ? nullptr : lines::file_prefix();
    if (!prefix) return;
    std::string_view(prefix).copy(copy.data(), PATH_MAX);
    chosen_prefix = copy.data();
}

/// Never inlined: each flattened function that can log would get a copy of all of fmt.
[[gnu::cold, gnu::noinline]] void write(Level level, fmt::string_view format,
                                        fmt::format_args arguments) noexcept try {
    if (level > threshold) return;
    const os::Uncancellable uncancellable;
    const int saved_errno = errno;
    std::array<char, 1024> line;
    char* end = fmt::format_to(line.data(), "dapple: {}: ", level_names[static_cast<int>(level)]);
    const char* prefix = chosen_prefix;
    if (prefix) end = fmt::format_to(end, "{} ", lines::origin().get());
    end = fmt::vformat_to_n(end, &line.back() - end, format, arguments).out;
    // Names from dat.conf or the environment must not start a new line or steer a terminal.
    std::replace_if(line.data(), end, is_control, '?');
    *end++ = '\n';
    lines::put(prefix, {line.data(), end});
    errno = saved_errno;
} catch (...) {
    // Formats are checked when they are compiled, and a lost line must not end the program.
}

} // namespace dapple::log
