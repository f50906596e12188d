// Runs each test in children of its own. The runner never opens an adapter, so nothing that a
// provider does can reach it or the next test.
#include <fmt/core.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstring>
#include <optional>
#include <span>

#include "test/harness/process.hpp"

namespace dapple::test {
namespace {

using Clock = std::chrono::steady_clock;

class IsolatedTest : public testing::Test {
public:
    IsolatedTest(int processes, void (*body)(), Where where)
        : processes_(processes), body_(body), where_(where) {}

private:
    static constexpr std::size_t shared_size = 2 * sizeof(Report);

    void SetUp() override {
        void* shared =
            mmap(nullptr, shared_size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        ASSERT_TRUE(shared != MAP_FAILED) << std::strerror(errno);
        reports_ = {static_cast<Report*>(shared), static_cast<std::size_t>(processes_)};
        ASSERT_EQ(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets_), 0) << std::strerror(errno);
        sigemptyset(&child_signal_);
        sigaddset(&child_signal_, SIGCHLD);
        sigprocmask(SIG_BLOCK, &child_signal_, nullptr);
    }

    void TearDown() override {
        for (const Report& report : reports_) {
            if (report.pid <= 0) continue;
            kill(report.pid, SIGKILL);
            waitpid(report.pid, nullptr, 0);
        }
        for (const int socket : sockets_) close(socket);
        munmap(reports_.data(), shared_size);
    }

    void TestBody() override {
        std::fflush(nullptr);
        for (int side = 0; side < processes_; ++side) {
            reports_[side].file = where_.file;
            reports_[side].line = where_.line;
            const pid_t child = fork();
            ASSERT_GE(child, 0) << std::strerror(errno);
            if (child == 0) run(side);
            reports_[side].pid = child;
        }
        supervise();
    }

    [[noreturn]] void run(int side) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        sigprocmask(SIG_UNBLOCK, &child_signal_, nullptr);
        Report* peer = processes_ == 2 ? &reports_[1 - side] : nullptr;
        this_process() = {side == 0, &reports_[side], peer, sockets_[side]};
        body_();
        Verdict unless_concluded = Verdict::running;
        reports_[side].verdict.compare_exchange_strong(unless_concluded, Verdict::passed);
        std::exit(0); // Not _exit: coverage and sanitizers do their work at exit.
    }

    // Returns once every child has passed, or at the first that has not.
    void supervise() {
        const auto limit =
            std::chrono::seconds(options().time_limit_seconds) * options().time_scale;
        auto deadline = Clock::now() + limit;
        for (int running = processes_; running > 0;) {
            int status = 0;
            const pid_t child = waitpid(-1, &status, WNOHANG | WUNTRACED);
            if (child <= 0) {
                for (Report& report : reports_) {
                    // A child of the test's own may have concluded it.
                    if (report.concluded()) return conclude(report);
                    if (report.beat.exchange(false) && options().heartbeat_renews_time_limit) {
                        deadline = Clock::now() + limit;
                    }
                }
                if (Clock::now() > deadline) {
                    const Report& stuck = reports_[0].pid != 0 ? reports_[0] : reports_[1];
                    return blame(stuck, fmt::format("still running after {} s", limit.count()));
                }
                const timespec tick{0, 100'000'000};
                sigtimedwait(&child_signal_, nullptr, &tick);
                continue;
            }
            Report& report = child == reports_[0].pid ? reports_[0] : reports_[1];
            if (WIFSTOPPED(status)) {
                report.stopped = true;
                continue;
            }
            report.pid = 0;
            --running;
            if (report.concluded()) return conclude(report);
            if (const auto why = fault(report, status)) return blame(report, *why);
        }
    }

    void conclude(const Report& report) const {
        if (report.verdict == Verdict::skipped && !options().skips_fail) {
            GTEST_SKIP() << report.reason.data();
        }
        blame(report, report.reason.data());
    }

    static std::optional<std::string> fault(const Report& report, int status) {
        const Verdict verdict = report.verdict;
        if (verdict == Verdict::dies_on_purpose) return std::nullopt;
        if (WIFSIGNALED(status)) return fmt::format("crashed: {}", strsignal(WTERMSIG(status)));
        if (verdict == Verdict::passed && WEXITSTATUS(status) == 0) return std::nullopt;
        return fmt::format("exited with status {}", WEXITSTATUS(status));
    }

    void blame(const Report& report, std::string why) const {
        if (report.current_case[0] != '\0') why += fmt::format(" [{}]", report.current_case.data());
        if (processes_ == 2) {
            const bool active = &report == reports_.data();
            const Report& other = reports_[active ? 1 : 0];
            why = fmt::format("{} side: {}\nThe other side had reached {}:{}",
                              active ? "Active" : "Passive", why, other.file.load(),
                              other.line.load());
        }
        const Where at = report.concluded() ? report.concluded_at : Where{report.file, report.line};
        ADD_FAILURE_AT(at.file, at.line) << why;
    }

    int processes_;
    void (*body_)();
    Where where_;
    std::span<Report> reports_;
    int sockets_[2] = {-1, -1}; // Held open here, so that a child never meets an end of stream.
    sigset_t child_signal_{};
};

} // namespace

bool add_test(const char* area, const char* name, int processes, void (*body)(),
              Where where) noexcept {
    // NOLINTNEXTLINE(bugprone-unhandled-exception-at-new): it runs later, outside this function
    const auto make = [=] { return new IsolatedTest(processes, body, where); };
    return testing::RegisterTest(area, name, nullptr, nullptr, where.file, where.line, make) !=
           nullptr;
}

} // namespace dapple::test
