#include "tools/command/process.hpp"

#include <dat2/dapple.h>
#include <dlfcn.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <filesystem>
#include <system_error>

#include "tools/command/text.hpp"

namespace dapple {
namespace {

namespace fs = std::filesystem;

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

std::string find_program(const std::string& name) {
    const char* path = std::getenv("PATH");
    if (name.find('/') != std::string::npos) path = "";
    for (const std::string& folder : split(path != nullptr ? path : "/bin:/usr/bin", ':')) {
        std::error_code ignored;
        const fs::path file = fs::absolute(fs::path(folder) / name, ignored);
        if (fs::is_regular_file(file, ignored) && access(file.c_str(), X_OK) == 0) return file;
    }
    return {};
}

std::vector<DatLibrary> dat_libraries_of(const std::string& program) {
    const Outcome listing = run_apart([&]() -> std::string {
        execlp("ldd", "ldd", program.c_str(), nullptr);
        throw std::system_error(errno, std::generic_category(), "ldd");
    });
    std::vector<DatLibrary> libraries;
    // A line is "\tNAME => PATH (ADDRESS)" or "\tNAME => not found".
    for (const std::string& line : split(listing.output, '\n')) {
        const std::size_t arrow = line.find(" => ");
        const bool dat = line.starts_with("\tlibdat.so") || line.starts_with("\tlibdat2.so");
        if (!dat || arrow == std::string::npos) continue;
        DatLibrary library{.name = line.substr(1, arrow - 1)};
        if (const std::size_t address = line.rfind(" (0x"); address != std::string::npos)
            library.path = line.substr(arrow + 4, address - arrow - 4);
        std::error_code ignored;
        library.ours =
            fs::equivalent(library.path, fs::path(library_folder()) / library.name, ignored);
        libraries.push_back(library);
    }
    return libraries;
}

std::string library_folder() {
    Dl_info registry{};
    dladdr(reinterpret_cast<void*>(&dapple_registry_file), &registry);
    return fs::canonical(registry.dli_fname).parent_path();
}

} // namespace dapple
