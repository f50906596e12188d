// Tests that go wrong in each way. CTest checks that the runner counts them and carries on.
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "test/harness/side.hpp"

namespace dapple::test {
namespace {

struct Mishap : Side {};

PAIR_TEST(Mishap, fails) {
    if (passive) OK(dat_pz_free(nullptr));
}

PAIR_TEST(Mishap, crashes) {
    if (active) raise(SIGKILL);
}

SOLO_TEST(Mishap, hangs) {
    pause();
}

SOLO_TEST(Mishap, exits_early) {
    std::exit(0);
}

SOLO_TEST(Mishap, fails_at_exit_as_under_a_sanitizer) {
    std::atexit([] { _exit(66); });
}

SOLO_TEST(Mishap, overruns_a_buffer) {
    make_buffer(8).slice(1, 8).fill();
}

BARE_TEST(Mishap, fails_in_a_child_of_its_own) {
    if (fork() == 0) fail("on purpose");
    wait(nullptr);
}

PAIR_TEST(Mishap, skips) {
    need(passive, "a capability");
}

PAIR_TEST(Mishap, passes) {
    CHECK(exchange(active) == passive);
}

} // namespace
} // namespace dapple::test
