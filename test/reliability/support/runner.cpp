#include "test/reliability/support/runner.hpp"

#include <getopt.h>
#include <sys/mman.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <thread>
#include <vector>

#include "test/reliability/support/process.hpp"

namespace dapple::reliability {
namespace {

constexpr auto usage =
    "usage: {} [--ia tcp|shm] [--seed NUMBER] [--long [--seconds NUMBER]] [PREFIX...]\n"
    "Runs the cases whose names start with a PREFIX. With none, lists the cases.\n";
constexpr auto longest_silence = 30s;

/// The values are exit codes.
enum class Verdict { passed = 0, failed = 1, skipped = 77 };

struct Case {
    std::string_view name;
    void (*body)();
};

/// Shared by the watchdog and every process of a case.
struct Board {
    std::atomic<bool> beat;
    std::atomic<Verdict> verdict;
};

Options chosen;
Board* board;

std::vector<Case>& cases() {
    static std::vector<Case> all;
    return all;
}

[[noreturn]] void end_case(Verdict verdict, const std::string& message) {
    // What the other processes say after the first verdict is only its echo.
    static std::atomic_flag speaking;
    if (!speaking.test_and_set() && board->verdict == Verdict::passed) {
        std::puts(message.c_str());
        board->verdict = verdict;
    }
    while (board->verdict == Verdict::passed) std::this_thread::yield();
    _exit(static_cast<int>(verdict));
}

Verdict run(const Case& test) {
    board->verdict = Verdict::passed;
    Child child([&](const Peer&) { test.body(); });
    auto last_beat = Clock::now();
    while (board->verdict == Verdict::passed && !child.has_ended()) {
        std::this_thread::sleep_for(10ms);
        if (board->beat.exchange(false)) last_beat = Clock::now();
        if (Clock::now() - last_beat > longest_silence) {
            note("the watchdog saw no progress for {} s", longest_silence.count());
            return Verdict::failed;
        }
    }
    if (board->verdict != Verdict::passed) return board->verdict;
    const int status = child.wait();
    if (status != 0) note("its process ended with wait status {:#x}", status);
    return status == 0 ? Verdict::passed : Verdict::failed;
}

bool read_options(int argc, char** argv) {
    constexpr std::array<option, 5> known{{{"ia", required_argument, nullptr, 'i'},
                                           {"seed", required_argument, nullptr, 's'},
                                           {"seconds", required_argument, nullptr, 't'},
                                           {"long", no_argument, nullptr, 'l'}}};
    for (;;) {
        switch (getopt_long(argc, argv, "", known.data(), nullptr)) {
        case 'i': chosen.ia = optarg; break;
        case 's': chosen.seed = std::stoull(optarg); break;
        case 't': chosen.duration = Seconds(std::stod(optarg)); break;
        case 'l': chosen.long_form = true; break;
        case -1: return optind < argc;
        default: return false;
        }
    }
}

Verdict run_all(const std::vector<std::string_view>& prefixes) {
    int passed = 0;
    int failed = 0;
    int skipped = 0;
    for (const Case& test : cases()) {
        const auto selects = [&](std::string_view prefix) { return test.name.starts_with(prefix); };
        if (std::none_of(prefixes.begin(), prefixes.end(), selects)) continue;
        fmt::print("{} (--ia {} --seed {})\n", test.name, chosen.ia, chosen.seed);
        const auto start = Clock::now();
        const Verdict verdict = run(test);
        ++(verdict == Verdict::passed ? passed : verdict == Verdict::failed ? failed : skipped);
        note("{} in {:.1f} s", verdict == Verdict::failed ? "FAILED" : "done",
             Seconds(Clock::now() - start).count());
    }
    fmt::print("{} passed, {} failed, {} skipped\n", passed, failed, skipped);
    if (failed > 0 || passed + skipped == 0) return Verdict::failed;
    return skipped > 0 ? Verdict::skipped : Verdict::passed;
}

} // namespace

const Options& options() {
    return chosen;
}

void fail(std::string_view what, Where where) {
    end_case(Verdict::failed, fmt::format("    {}:{}: {}", where.file, where.line, what));
}

void skip(std::string_view missing_capability) {
    end_case(Verdict::skipped, fmt::format("SKIP: {}", missing_capability));
}

void heartbeat() {
    board->beat.store(true, std::memory_order_relaxed);
}

void print_note(fmt::string_view format, fmt::format_args arguments) {
    fmt::print("    {}\n", fmt::vformat(format, arguments));
}

void note_time(std::string_view what, Seconds taken, Seconds limit, Where where) {
    note("{}: {:.3f} s (limit {} s)", what, taken.count(), limit.count());
    if (chosen.long_form && taken > limit) fail("that is too long", where);
}

bool add_case(const char* name, void (*body)()) noexcept {
    cases().push_back({name, body});
    return true;
}

} // namespace dapple::reliability

int main(int argc, char** argv) try {
    using namespace dapple::reliability;
    std::setvbuf(stdout, nullptr, _IOLBF, 0);
    if (!read_options(argc, argv)) {
        fmt::print(usage, argv[0]);
        for (const Case& test : cases()) note("{}", test.name);
        return 2;
    }
    board = new (mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
                      -1, 0)) Board();
    return static_cast<int>(run_all({argv + optind, argv + argc}));
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s: %s\n", argv[0], error.what());
    return 2;
}
