// One line per message on standard error, or in the process's log file. Logging never fails and
// never allocates.
#pragma once

#include <fmt/core.h>

namespace dapple::log {

enum class Level { off, error, warn, info, debug };

/// That of the adapter which this thread works for. Taking an adapter's lock sets it.
[[gnu::tls_model("initial-exec")]] inline thread_local constinit Level threshold = Level::warn;

inline void set_level(Level level) noexcept {
    threshold = level;
}

/// Reads DAPPLE_LOG_FILE, the first time that it is called. Call it on a thread of the program's.
void choose_file() noexcept;

void write(Level level, fmt::string_view format, fmt::format_args arguments) noexcept;

/// fmt 9 has only the conversion, and 12 deprecates it.
template <class Format>
fmt::string_view text_of(const Format& format) noexcept {
    if constexpr (requires { format.get(); }) {
        return format.get();
    } else {
        return format;
    }
}

template <class... Args>
void error(fmt::format_string<const Args&...> format, const Args&... arguments) noexcept {
    write(Level::error, text_of(format), fmt::make_format_args(arguments...));
}

template <class... Args>
void warn(fmt::format_string<const Args&...> format, const Args&... arguments) noexcept {
    write(Level::warn, text_of(format), fmt::make_format_args(arguments...));
}

template <class... Args>
void info(fmt::format_string<const Args&...> format, const Args&... arguments) noexcept {
    write(Level::info, text_of(format), fmt::make_format_args(arguments...));
}

template <class... Args>
void debug(fmt::format_string<const Args&...> format, const Args&... arguments) noexcept {
    write(Level::debug, text_of(format), fmt::make_format_args(arguments...));
}

} // namespace dapple::log
