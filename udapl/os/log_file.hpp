// Where the lines of the log and the trace go, and how they say whose they are. The registry and
// the providers each have a copy of this. Nothing here allocates, locks, or keeps a descriptor that
// a program could close or a child inherit.
#pragma once

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <string_view>

namespace dapple::lines {

/// Text of at most `Size - 1` characters.
template <std::size_t Size>
class ShortText {
public:
    template <class... Args>
    explicit ShortText(fmt::format_string<Args...> format, Args&&... arguments) {
        *fmt::format_to_n(text_.data(), Size - 1, format, std::forward<Args>(arguments)...).out = 0;
    }

    const char* get() const { return text_.data(); }

private:
    std::array<char, Size> text_;
};

/// Letters, digits, dots and dashes stay. So the result can stand in a file's name, a line or JSON.
inline ShortText<HOST_NAME_MAX + 1> plain_name(std::string_view name) {
    std::array<char, HOST_NAME_MAX + 1> plain{};
    std::ranges::transform(name.substr(0, HOST_NAME_MAX), plain.begin(), [](char c) {
        const bool is_letter = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
        return is_letter || (c >= '0' && c <= '9') || c == '.' || c == '-' ? c : '_';
    });
    return ShortText<HOST_NAME_MAX + 1>("{}", plain.data());
}

inline auto host_name() {
    std::array<char, HOST_NAME_MAX + 1> name{};
    gethostname(name.data(), HOST_NAME_MAX);
    return plain_name(name.data());
}

inline long thread_number() {
    return syscall(SYS_gettid);
}

/// `2027-01-31T23:59:59.123456Z HOST PROCESS/THREAD`, which sorts by time.
inline ShortText<128> origin() {
    namespace chrono = std::chrono;
    const auto now = chrono::floor<chrono::microseconds>(chrono::system_clock::now());
    const auto day = chrono::floor<chrono::days>(now);
    const chrono::year_month_day date(day);
    const chrono::hh_mm_ss time(now - day);
    return ShortText<128>("{}-{:02}-{:02}T{:02}:{:02}:{:02}.{:06}Z {} {}/{}", int(date.year()),
                          unsigned(date.month()), unsigned(date.day()), time.hours().count(),
                          time.minutes().count(), time.seconds().count(), time.subseconds().count(),
                          host_name().get(), getpid(), thread_number());
}

/// DAPPLE_LOG_FILE, or null. Only the program's threads may ask: ours would race with a setenv.
inline const char* file_prefix() {
    const char* prefix = secure_getenv("DAPPLE_LOG_FILE");
    return prefix && *prefix ? prefix : nullptr;
}

/// Adds `line` to this process's file in one piece. Without a `prefix`, or if that fails, the line
/// goes to standard error.
inline void put(const char* prefix, std::string_view line) {
    const auto put_whole = [](int file, std::string_view text) {
        return ::write(file, text.data(), text.size()) == std::ssize(text);
    };
    if (prefix) {
        const ShortText<PATH_MAX + 1> path("{}.{}.{}", prefix, host_name().get(), getpid());
        // The name can be foreseen, and a trace holds the contexts of the program's memory.
        const int file = open(path.get(), O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC,
                              S_IRUSR | S_IWUSR);
        const bool written = file >= 0 && put_whole(file, line);
        const int error = errno;
        if (file >= 0) close(file);
        if (written) return;
        static constinit std::atomic<bool> warned;
        if (!warned.exchange(true)) {
            std::array<char, 64> unknown{};
            const ShortText<256> warning("dapple: warning: cannot write to DAPPLE_LOG_FILE: {}\n",
                                         strerror_r(error, unknown.data(), unknown.size()));
            put_whole(STDERR_FILENO, warning.get());
        }
    }
    put_whole(STDERR_FILENO, line);
}

} // namespace dapple::lines
