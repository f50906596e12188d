// What keeps a copy by another process away from memory that is no longer its to touch.
#include "providers/socket/shm/loan.hpp"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>
#include <csignal>

#include "udapl/os/facilities.hpp"

namespace dapple::test {
namespace {

/// The loan is to this very process.
struct SelfLoan : testing::Test {
    void SetUp() override {
        if (landmark.address() == 0) GTEST_SKIP() << "a page at an address of our choice";
        if (!os::has(os::Facility::cross_memory)) GTEST_SKIP() << "process_vm_writev";
        loans.landmark = landmark.address();
        loan.open(bytes_of(word));
        ASSERT_TRUE(neighbour.copy(os::Direction::to_process, loans.sink, 0, 0, bytes_of(1)));
        ASSERT_EQ(std::exchange(word, 0), 1);
    }
    /// Makes the last call again, as it stands in the segment.
    int repeat_call(pid_t process) {
        return os::copy(os::Direction::to_process, process, bytes_of(2),
                        std::span(loans.sink.pieces).first(2));
    }
    static os::Socket hung_up_socket() {
        const std::string name = "dapple-test-" + std::to_string(getpid());
        os::Socket listener(AF_UNIX), caller(AF_UNIX);
        listener.bind(name);
        listener.listen();
        caller.connect(name);
        return listener.accept();
    }

    os::Landmark landmark;
    os::Socket socket = hung_up_socket();
    shm::Loans loans{};
    shm::Neighbour neighbour{socket, loans, loans};
    shm::Loan loan{loans.sink, neighbour};
    int word = 0;
};

TEST_F(SelfLoan, closing_spoils_a_call_that_has_yet_to_enter_the_kernel) {
    ++loans.sink.calls;
    loan.close();
    EXPECT_EQ(repeat_call(getpid()), EFAULT);
    EXPECT_EQ(word, 0);
}

TEST_F(SelfLoan, nothing_is_copied_beyond_it_or_with_another_key) {
    EXPECT_FALSE(neighbour.copy(os::Direction::to_process, loans.sink, 0, 1, bytes_of(1)));
    EXPECT_FALSE(neighbour.copy(os::Direction::to_process, loans.sink, 0, -1, bytes_of(1)));
    EXPECT_FALSE(neighbour.copy(os::Direction::to_process, loans.sink, 7, 0, bytes_of(1)));
    EXPECT_EQ(word, 0);
}

/// A forked child is the worst heir to a process id: it has the same memory at the same addresses.
TEST_F(SelfLoan, another_process_with_the_lenders_id_is_left_alone) {
    const pid_t heir = fork();
    if (heir == 0) {
        raise(SIGSTOP);
        _exit(std::atomic_ref(word));
    }
    int status = 0;
    waitpid(heir, &status, WUNTRACED);
    EXPECT_TRUE(os::is_at_rest(heir));
    EXPECT_FALSE(os::is_at_rest(getpid()));
    EXPECT_NE(repeat_call(heir), 0);
    kill(heir, SIGCONT);
    waitpid(heir, &status, 0);
    EXPECT_EQ(status, 0);
}

} // namespace
} // namespace dapple::test
