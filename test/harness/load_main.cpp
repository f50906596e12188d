// The command line of the programs that test faults and load.
#include <getopt.h>
#include <gtest/gtest.h>

#include "test/harness/load.hpp"

namespace dapple::test {
namespace {

constexpr auto load_usage =
    "usage: {} [--ia NAME] [--path PATH] [--seed NUMBER] [--time-limit SECONDS]\n"
    "       [--long [--seconds NUMBER]] [PREFIX...]\n"
    "Runs the tests whose names start with a PREFIX. With none, lists the tests.\n";

bool read_options(int argc, char** argv) {
    static constexpr option known[] = {{"ia", required_argument, nullptr, 'i'},
                                       {"path", required_argument, nullptr, 'p'},
                                       {"seed", required_argument, nullptr, 's'},
                                       {"seconds", required_argument, nullptr, 't'},
                                       {"time-limit", required_argument, nullptr, 'x'},
                                       {"long", no_argument, nullptr, 'l'},
                                       {}};
    for (;;) {
        switch (getopt_long(argc, argv, "", known, nullptr)) {
        case 'i': options().ia_name = optarg; break;
        case 'p': options().path = optarg; break;
        case 's': options().seed = std::stoull(optarg); break;
        case 't': options().long_form_seconds = std::stod(optarg); break;
        case 'x': options().time_limit_seconds = std::stoi(optarg); break;
        case 'l': options().long_form = true; break;
        case -1: return optind < argc;
        default: return false;
        }
    }
}

int run_tests(int argc, char** argv) {
    std::setvbuf(stdout, nullptr, _IOLBF, 0);
    options().ia_name = "tcp";
    // A wait that timed out could hide a lost wake-up. The runner sees a hang.
    options().patience = DAT_TIMEOUT_INFINITE;
    testing::InitGoogleTest(&argc, argv);
    if (!read_options(argc, argv)) {
        fmt::print(load_usage, argv[0]);
        GTEST_FLAG_SET(list_tests, true);
        std::ignore = RUN_ALL_TESTS();
        return 2;
    }
    std::string filter;
    for (int word = optind; word < argc; ++word) filter += fmt::format("{}*:", argv[word]);
    GTEST_FLAG_SET(filter, filter);
    fmt::print("--ia {} --seed {}\n", options().ia_name, options().seed);

    const testing::UnitTest& run = *testing::UnitTest::GetInstance();
    if (RUN_ALL_TESTS() != 0 || run.test_to_run_count() == 0) return 1;
    for (int i = 0; i < run.total_test_suite_count(); ++i) {
        const testing::TestSuite& area = *run.GetTestSuite(i);
        for (int j = 0; j < area.total_test_count(); ++j) {
            const testing::TestResult& result = *area.GetTestInfo(j)->result();
            if (result.Skipped()) fmt::print("SKIP: {}\n", result.GetTestPartResult(0).message());
        }
    }
    return run.skipped_test_count() > 0 ? 77 : 0;
}

} // namespace
} // namespace dapple::test

int main(int argc, char** argv) try {
    return dapple::test::run_tests(argc, argv);
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s: %s\n", argv[0], error.what());
    return 2;
}
