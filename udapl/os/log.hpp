// One line per message on standard error. Logging never fails and never allocates.
#pragma once

#include <fmt/core.h>

namespace dapple::log {

enum class Level { off, error, warn, info, debug };

/// The level is the process's: the adapter that was opened last sets it.
void set_level(Level level) noexcept;
void write(Level level, fmt::string_view format, fmt::format_args arguments) noexcept;

template <class... Args>
void error(fmt::format_string<const Args&...> format, const Args&... arguments) noexcept {
    write(Level::error, format, fmt::make_format_args(arguments...));
}

template <class... Args>
void warn(fmt::format_string<const Args&...> format, const Args&... arguments) noexcept {
    write(Level::warn, format, fmt::make_format_args(arguments...));
}

template <class... Args>
void info(fmt::format_string<const Args&...> format, const Args&... arguments) noexcept {
    write(Level::info, format, fmt::make_format_args(arguments...));
}

template <class... Args>
void debug(fmt::format_string<const Args&...> format, const Args&... arguments) noexcept {
    write(Level::debug, format, fmt::make_format_args(arguments...));
}

} // namespace dapple::log
