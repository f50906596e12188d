#include "test/harness/system.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstring>

namespace dapple::test {
namespace {

int count_entries(const char* path) {
    DIR* folder = opendir(path);
    CHECK(folder != nullptr);
    int count = 0;
    while (const dirent* entry = readdir(folder)) count += entry->d_name[0] != '.';
    closedir(folder);
    return count;
}

void end_with(pid_t parent) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) _exit(1);
}

} // namespace

Descriptor::Descriptor(int number, Where where) : number_(number) {
    if (number < 0) fail(std::strerror(errno), where);
}

Child::Child(const std::function<void(const Channel&)>& body) {
    std::array<int, 2> ends{};
    CHECK(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) == 0);
    const pid_t parent = getpid();
    pid_ = fork();
    CHECK(pid_ >= 0);
    const bool active = pid_ != 0;
    close(ends[!active]);
    peer_ = {ends[active], active};
    if (active) return;
    end_with(parent);
    body(peer_);
    std::exit(0);
}

Child::~Child() {
    if (!status_) kill();
    close(peer_.socket);
}

bool Child::has_ended() {
    if (int status = 0; !status_ && waitpid(pid_, &status, WNOHANG) == pid_) status_ = status;
    return status_.has_value();
}

int Child::wait() {
    if (!status_) CHECK_EQ(waitpid(pid_, &status_.emplace(), 0), pid_);
    return *status_;
}

void Child::kill() {
    ::kill(pid_, SIGKILL);
    wait();
}

void Child::stop() const {
    int status = 0;
    CHECK(::kill(pid_, SIGSTOP) == 0 && waitpid(pid_, &status, WUNTRACED) == pid_);
    CHECK(WIFSTOPPED(status));
}

void Child::resume() const {
    CHECK(::kill(pid_, SIGCONT) == 0);
}

void run_pair(const std::function<void(const Channel&)>& body) {
    Child child(body);
    body(child.peer());
    CHECK_EQ(child.wait(), 0);
}

void become_nobody() {
    constexpr uid_t nobody = 65534;
    const pid_t parent = getppid();
    if (geteuid() != 0 || setgid(nobody) != 0 || setuid(nobody) != 0) {
        skip("the right to become another user");
    }
    // A change of user resets both of these.
    prctl(PR_SET_DUMPABLE, 1);
    end_with(parent);
}

void set_limit(int resource, rlim_t value) {
    rlimit limit{};
    CHECK(getrlimit(resource, &limit) == 0);
    limit = {value, std::max(value, limit.rlim_max)};
    if (setrlimit(resource, &limit) != 0) skip(fmt::format("a resource limit of {}", value));
}

int count_descriptors() {
    return count_entries("/proc/self/fd");
}

int count_threads() {
    return count_entries("/proc/self/task");
}

int count_shared_segments() {
    const std::string maps = read_file("/proc/self/maps");
    int count = 0;
    for (std::size_t at = 0; (at = maps.find("memfd:dapple", at + 1)) != std::string::npos;)
        ++count;
    return count;
}

std::size_t resident_bytes() {
    const std::string pages = read_file("/proc/self/statm");
    return std::stoul(pages.substr(pages.find(' '))) * getpagesize();
}

std::string read_file(const std::string& path) {
    const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    std::string text;
    std::array<char, 4096> block;
    for (ssize_t size = 0; (size = read(file, block.data(), block.size())) > 0;) {
        text.append(block.data(), size);
    }
    return text;
}

} // namespace dapple::test
