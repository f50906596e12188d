#include <dat2/udat.h>

#include "test/registry/fixture.hpp"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>

std::string use_conf(const std::string& text) {
    const int fd = memfd_create("dat.conf", 0);
    EXPECT_EQ(write(fd, text.data(), text.size()), std::ssize(text));
    std::string path = fmt::format("/proc/self/fd/{}", fd);
    setenv("DAT_OVERRIDE", path.c_str(), 1);
    return path;
}

std::string entry(const std::string& name, const std::string& manner,
                  const std::string& interface) {
    return fmt::format("{} {} default \"{}\" mock.2.0 \"{}\" \"k=v\"\n", name, interface, MOCK_PATH,
                       manner);
}

/// Runs each test, or those whose name contains the argument, in a child process.
int main(int argc, char** argv) { // NOLINT(bugprone-exception-escape): one would fail the run
    for (const char* variable : {"DAPPLE_LOG", "DAPPLE_TRACE", "DAPPLE_LOG_FILE", "DAPPLE_TIMELINE",
                                 "DAPPLE_ALIASES", "DAPPLE_RUN", "DAT_DBG_TYPE", "DAPL_DBG_TYPE"})
        unsetenv(variable);
    const testing::UnitTest& all = *testing::UnitTest::GetInstance();
    int ran = 0;
    int failed = 0;
    for (int s = 0; s < all.total_test_suite_count(); ++s) {
        const testing::TestSuite& suite = *all.GetTestSuite(s);
        for (int t = 0; t < suite.total_test_count(); ++t) {
            const std::string name =
                fmt::format("{}.{}", suite.name(), suite.GetTestInfo(t)->name());
            if (argc > 1 && name.find(argv[1]) == name.npos) continue;
            std::fflush(stdout);
            if (fork() == 0) {
                testing::InitGoogleTest();
                GTEST_FLAG_SET(filter, name);
                return RUN_ALL_TESTS();
            }
            int status = -1;
            wait(&status);
            ++ran;
            if (status != 0) fmt::print("{}. FAILED: {}, status {:#x}\n", ++failed, name, status);
        }
    }
    fmt::print("{} of {} tests passed\n", ran - failed, ran);
    return ran == 0 || failed > 0;
}
