#include "test/bench/instructions/stepper.hpp"

#include <dirent.h>
#include <fmt/core.h>
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>
#include <algorithm>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <vector>

namespace dapple::bench {
namespace {

enum class Party { dat, other, whoever_called };

struct Mapping {
    std::uintptr_t start, end, offset;
    std::string file;

    Party party() const {
        const auto is = [this](const char* word) { return file.find(word) != std::string::npos; };
        if (is("/libdat2") || is("/libdapl") || is("/libdapple-")) return Party::dat;
        const bool rdma_core = is("/libibverbs") || is("/librdmacm") || is("-rdmav");
        return rdma_core || is("/bench-instructions") ? Party::other : Party::whoever_called;
    }
};

std::vector<Mapping> mappings_of(pid_t process) {
    std::vector<Mapping> result;
    std::ifstream maps(fmt::format("/proc/{}/maps", process));
    for (std::string line; std::getline(maps, line);) {
        Mapping mapping{};
        int name = 0;
        std::sscanf(line.c_str(), "%lx-%lx %*s %lx %*s %*s %n", &mapping.start, &mapping.end,
                    &mapping.offset, &name);
        mapping.file = line.substr(name);
        result.push_back(mapping);
    }
    return result;
}

void check(long result, const char* call) {
    if (result >= 0) return;
    std::perror(call);
    std::exit(EXIT_FAILURE);
}

std::vector<pid_t> stop_other_threads(pid_t process) {
    std::vector<pid_t> threads;
    DIR* tasks = opendir(fmt::format("/proc/{}/task", process).c_str());
    while (const dirent* entry = readdir(tasks)) {
        const pid_t thread = std::atoi(entry->d_name);
        if (thread == 0 || thread == process) continue;
        check(ptrace(PTRACE_SEIZE, thread, nullptr, nullptr), "PTRACE_SEIZE");
        check(ptrace(PTRACE_INTERRUPT, thread, nullptr, nullptr), "PTRACE_INTERRUPT");
        check(waitpid(thread, nullptr, __WALL), "waitpid");
        threads.push_back(thread);
    }
    closedir(tasks);
    return threads;
}

/// A string constant of the child's, which lies at the same address here.
const char* volatile current_name = nullptr;

/// From one mark of `measure` to the next.
void step_through(pid_t child) {
    const auto* name = reinterpret_cast<const char*>(ptrace(PTRACE_PEEKDATA, child, &current_name));
    const std::vector<Mapping> mappings = mappings_of(child);
    Party party = Party::other;
    for (;;) {
        user_regs_struct registers{};
        check(ptrace(PTRACE_GETREGS, child, nullptr, &registers), "PTRACE_GETREGS");
        const std::uintptr_t at = registers.rip;
        const Mapping& in = *std::ranges::find_if(
            mappings, [at](const Mapping& one) { return one.start <= at && at < one.end; });
        if (in.party() != Party::whoever_called) party = in.party();
        if (party == Party::dat)
            fmt::print("{} {} {:#x}\n", name, in.file, at - in.start + in.offset);

        int status = 0;
        check(ptrace(PTRACE_SINGLESTEP, child, nullptr, nullptr), "PTRACE_SINGLESTEP");
        check(waitpid(child, &status, 0), "waitpid");
        if (!WIFSTOPPED(status)) std::exit(EXIT_FAILURE);
        if (WSTOPSIG(status) == SIGUSR1) return;
        if (WSTOPSIG(status) != SIGTRAP) std::exit(EXIT_FAILURE);
    }
}

} // namespace

void measure(const char* name, const std::function<void()>& step) {
    current_name = name;
    std::raise(SIGUSR1);
    step();
    std::raise(SIGUSR1);
}

int trace(const std::function<void()>& workload) {
    // Each step is then a switch on one processor, which an emulator does far more quickly.
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);

    const pid_t child = fork();
    check(child, "fork");
    if (child == 0) {
        check(ptrace(PTRACE_TRACEME, 0, nullptr, nullptr), "PTRACE_TRACEME");
        workload();
        std::exit(EXIT_SUCCESS);
    }
    int status = 0;
    while (waitpid(child, &status, 0) == child && WIFSTOPPED(status)) {
        long signal = WSTOPSIG(status);
        if (signal == SIGUSR1) {
            const std::vector<pid_t> threads = stop_other_threads(child);
            step_through(child);
            for (const pid_t thread : threads) ptrace(PTRACE_DETACH, thread, nullptr, nullptr);
            signal = 0;
        }
        check(ptrace(PTRACE_CONT, child, nullptr, signal), "PTRACE_CONT");
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE;
}

} // namespace dapple::bench
