// Runs each test in children of its own. The runner never opens an adapter, so nothing that a
// provider does can reach it or the next test. Between two hosts, each runner has one side of a
// pair.
#include <fmt/core.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstring>
#include <optional>
#include <span>

#include "test/harness/other_host.hpp"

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
        if (split()) child_ended_ = signalfd(-1, &child_signal_, SFD_CLOEXEC);
    }

    void TearDown() override {
        for (const Report& report : reports_) {
            if (report.pid <= 0) continue;
            kill(report.pid, SIGKILL);
            waitpid(report.pid, nullptr, 0);
        }
        for (const int descriptor : {sockets_[0], sockets_[1], child_ended_}) close(descriptor);
        munmap(reports_.data(), shared_size);
    }

    bool split() const { return processes_ == 2 && other_host(); }
    static int far_side() { return other_host()->runs_active_sides() ? 0 : 1; }

    void TestBody() override {
        try {
            if (other_host()) keep_step();
        } catch (const OtherHost::Lost& error) {
            if (split()) return publish(outcome_at(Verdict::failed, where_, error.what()));
        }
        std::fflush(nullptr);
        for (int side = 0; side < processes_; ++side) {
            if (split() && side == far_side()) continue;
            reports_[side].file = where_.file;
            reports_[side].line = where_.line;
            const pid_t child = fork();
            ASSERT_GE(child, 0) << std::strerror(errno);
            if (child == 0) run(side);
            reports_[side].pid = child;
        }
        try {
            publish(split() ? with_other_hosts(supervise()) : supervise());
        } catch (const OtherHost::Lost& error) {
            publish(outcome_at(Verdict::failed, where_, error.what()));
        }
    }

    static void keep_step() {
        const testing::TestInfo& test = *testing::UnitTest::GetInstance()->current_test_info();
        other_host()->agree_on(fmt::format("{}.{}", test.test_suite_name(), test.name()));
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

    // Returns once every child has passed, or at the first of either host's that has not.
    Outcome supervise() {
        const auto limit =
            std::chrono::seconds(options().time_limit_seconds) * options().time_scale;
        auto deadline = Clock::now() + limit;
        for (int running = split() ? 1 : processes_; running > 0;) {
            int status = 0;
            const pid_t child = waitpid(-1, &status, WNOHANG | WUNTRACED);
            if (child <= 0) {
                for (Report& report : reports_) {
                    // A child of the test's own may have concluded it.
                    if (report.concluded()) return conclusion(report);
                    if (report.beat.exchange(false) && options().heartbeat_renews_time_limit) {
                        deadline = Clock::now() + limit;
                    }
                }
                const Report& stuck = reports_[0].pid != 0 ? reports_[0] : reports_[1];
                if (Clock::now() > deadline) {
                    return blame(stuck, fmt::format("still running after {} s", limit.count()));
                }
                if (!pause()) return outcome_at(Verdict::running, {stuck.file, stuck.line}, "");
                continue;
            }
            Report& report = child == reports_[0].pid ? reports_[0] : reports_[1];
            if (WIFSTOPPED(status)) {
                report.stopped = true;
                continue;
            }
            report.pid = 0;
            --running;
            if (report.concluded()) return conclusion(report);
            if (const auto why = fault(report, status)) return blame(report, *why);
        }
        return {};
    }

    // Waits a little for a child to end. Returns false if the other host has ended the test.
    bool pause() const {
        constexpr std::chrono::milliseconds tick(100);
        const timespec wait{0, split() ? 0 : std::chrono::nanoseconds(tick).count()};
        bool goes_on = true;
        if (split()) {
            const auto& theirs = other_host()->relay(sockets_[far_side()], child_ended_, tick);
            goes_on = !theirs || theirs->verdict == Verdict::passed;
        }
        sigtimedwait(&child_signal_, nullptr, &wait);
        return goes_on;
    }

    // Both hosts come to the same result. A side that skips may make the other fail.
    Outcome with_other_hosts(const Outcome& own) const {
        Outcome theirs = other_host()->conclude(sockets_[far_side()], own);
        if (own.verdict == Verdict::skipped) return own;
        if (theirs.verdict == Verdict::skipped) return theirs;
        Outcome result = own.verdict == Verdict::failed ? own : theirs;
        const Outcome& other = own.verdict == Verdict::failed ? theirs : own;
        if (other.verdict == Verdict::running) {
            result.why += fmt::format("\nThe other side had reached {}:{}", other.file, other.line);
        } else if (other.verdict == Verdict::failed) {
            result.why += fmt::format("\n{}:{}: {}", other.file, other.line, other.why);
        }
        return result;
    }

    static Outcome outcome_at(Verdict verdict, Where where, std::string why) {
        return {verdict, where.file, where.line, std::move(why)};
    }

    Outcome conclusion(const Report& report) const {
        if (report.verdict == Verdict::skipped && !options().skips_fail) {
            return outcome_at(Verdict::skipped, report.concluded_at, report.reason.data());
        }
        return blame(report, report.reason.data());
    }

    static void publish(const Outcome& outcome) {
        if (outcome.verdict == Verdict::passed) return;
        if (outcome.verdict == Verdict::skipped) GTEST_SKIP() << outcome.why;
        ADD_FAILURE_AT(outcome.file.c_str(), outcome.line) << outcome.why;
    }

    static std::optional<std::string> fault(const Report& report, int status) {
        const Verdict verdict = report.verdict;
        if (verdict == Verdict::dies_on_purpose) return std::nullopt;
        if (WIFSIGNALED(status)) return fmt::format("crashed: {}", strsignal(WTERMSIG(status)));
        if (verdict == Verdict::passed && WEXITSTATUS(status) == 0) return std::nullopt;
        return fmt::format("exited with status {}", WEXITSTATUS(status));
    }

    Outcome blame(const Report& report, std::string why) const {
        if (report.current_case[0] != '\0') why += fmt::format(" [{}]", report.current_case.data());
        const bool active = &report == reports_.data();
        if (processes_ == 2) why = fmt::format("{} side: {}", active ? "Active" : "Passive", why);
        if (processes_ == 2 && !split()) {
            const Report& other = reports_[active ? 1 : 0];
            why += fmt::format("\nThe other side had reached {}:{}", other.file.load(),
                               other.line.load());
        }
        const Where at = report.concluded() ? report.concluded_at : Where{report.file, report.line};
        return outcome_at(Verdict::failed, at, why);
    }

    int processes_;
    void (*body_)();
    Where where_;
    std::span<Report> reports_;
    int sockets_[2] = {-1, -1}; // Held open here, so that a child never meets an end of stream.
    sigset_t child_signal_{};
    int child_ended_ = -1; // That signal, as a descriptor.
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
