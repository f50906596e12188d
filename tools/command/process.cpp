#include "tools/command/process.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>

#include "tools/command/descriptor.hpp"

namespace dapple {
namespace {

constexpr unsigned patience_seconds = 60;

/// What a child writes and its parent reads.
struct Capture {
    Capture() {
        std::array<int, 2> ends{};
        checked(pipe2(ends.data(), O_CLOEXEC), "pipe");
        reading = Descriptor(ends[0]);
        writing = Descriptor(ends[1]);
    }

    /// Takes what is there, if `events` says that something is.
    void take(short events) {
        if (events == 0) return;
        std::array<char, 4096> block{};
        const ssize_t size = checked(read(reading.get(), block.data(), block.size()), "read");
        text.append(block.data(), std::size_t(size));
        if (size == 0) reading = Descriptor();
    }

    Descriptor reading, writing;
    std::string text;
};

/// Reads both to their ends. Silence for longer than the child may live ends them too.
void collect(Capture& result, Capture& output) {
    result.writing = Descriptor();
    output.writing = Descriptor();
    for (int ready = 1; ready > 0 && (result.reading.get() >= 0 || output.reading.get() >= 0);) {
        std::array<pollfd, 2> ends{
            {{result.reading.get(), POLLIN}, {output.reading.get(), POLLIN}}};
        ready = checked(poll(ends.data(), ends.size(), (patience_seconds + 1) * 1000), "poll");
        result.take(ends[0].revents);
        output.take(ends[1].revents);
    }
}

[[noreturn]] void be_child(const std::function<std::string()>& job, int result_fd, int output_fd) {
    dup2(output_fd, STDOUT_FILENO);
    dup2(output_fd, STDERR_FILENO);
    alarm(patience_seconds);
    int status = 0;
    std::string result;
    try {
        result = job();
    } catch (const std::exception& error) {
        result = error.what();
        status = 1;
    }
    std::fflush(nullptr);
    _exit(write(result_fd, result.data(), result.size()) < 0 ? 1 : status);
}

} // namespace

Outcome run_apart(const std::function<std::string()>& job) {
    Capture result, output;
    const auto inherited = std::signal(SIGCHLD, SIG_DFL); // if ignored, there is no status to read
    std::fflush(nullptr);
    const pid_t child = checked(fork(), "fork");
    if (child == 0) be_child(job, result.writing.get(), output.writing.get());
    collect(result, output);
    int status = -1;
    waitpid(child, &status, 0);
    std::signal(SIGCHLD, inherited);

    Outcome outcome{status == 0, result.text, output.text};
    if (WIFSIGNALED(status)) {
        outcome.result = WTERMSIG(status) == SIGALRM
                             ? fmt::format("no answer in {} seconds", patience_seconds)
                             : fmt::format("crashed: {}", strsignal(WTERMSIG(status)));
    } else if (status != 0 && outcome.result.empty()) {
        outcome.result = fmt::format("exited with status {}", WEXITSTATUS(status));
    }
    return outcome;
}

} // namespace dapple
