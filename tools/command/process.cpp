#include "tools/command/process.hpp"

#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <system_error>

namespace dapple {
namespace {

constexpr unsigned patience_seconds = 60;

/// A file in memory that a child writes and its parent reads afterwards.
class Capture {
public:
    Capture() : fd_(memfd_create("dapple", MFD_CLOEXEC)) {
        if (fd_ < 0) throw std::system_error(errno, std::generic_category(), "memfd_create");
    }
    Capture(const Capture&) = delete;
    Capture& operator=(const Capture&) = delete;
    ~Capture() { close(fd_); }

    int fd() const { return fd_; }
    std::string text() const {
        std::string text(lseek(fd_, 0, SEEK_END), '\0');
        text.resize(std::max<ssize_t>(pread(fd_, text.data(), text.size(), 0), 0));
        return text;
    }

private:
    int fd_;
};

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
    const Capture result, output;
    const auto inherited = std::signal(SIGCHLD, SIG_DFL); // if ignored, there is no status to read
    std::fflush(nullptr);
    const pid_t child = fork();
    if (child < 0) throw std::system_error(errno, std::generic_category(), "fork");
    if (child == 0) be_child(job, result.fd(), output.fd());
    int status = -1;
    waitpid(child, &status, 0);
    std::signal(SIGCHLD, inherited);

    Outcome outcome{status == 0, result.text(), output.text()};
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
