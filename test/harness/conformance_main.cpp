// The command line and the closing table of the installed suite, and of programs like it.
#include <fmt/core.h>
#include <getopt.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <map>

#include "test/harness/process.hpp"

namespace dapple::test {
namespace {

constexpr const char* usage = R"(Usage: dapple-conformance --ia NAME [OPTION]...
Test a DAT 2.0 provider. All traffic stays on this host.

  --ia NAME         the adapter, as dat.conf names it
  --junit FILE      also write the results as JUnit XML
  --time-scale X    multiply every time-out by X, for slow or busy machines
  --no-skips        count a skipped test as failed
  --path PATH       require this DAPPLE_PATH of every connection: tcp, shm or verbs
  --address IP      require this address of the adapter
  --exhaustive      try reported sizes and counts in full, not up to a sample
  --gtest_filter=PATTERN, --gtest_list_tests, --gtest_brief=1 and GoogleTest's other options

Exit status: 0 if tests ran and none failed, 1 if not, 2 for a mistake in the options.
)";

[[noreturn]] void refuse(std::string_view why) {
    fmt::print(stderr, "dapple-conformance: {}\nTry 'dapple-conformance --help'.\n", why);
    std::exit(2);
}

double positive_number(const char* text) {
    char* end = nullptr;
    const double number = std::strtod(text, &end);
    if (*end == '\0' && number > 0 && number <= 100) return number;
    refuse(fmt::format("--time-scale takes a number above 0, up to 100, not '{}'", text));
}

void parse(int argc, char** argv) {
    static constexpr option known[] = {{"ia", required_argument, nullptr, 'i'},
                                       {"junit", required_argument, nullptr, 'j'},
                                       {"time-scale", required_argument, nullptr, 't'},
                                       {"no-skips", no_argument, nullptr, 'n'},
                                       {"path", required_argument, nullptr, 'p'},
                                       {"address", required_argument, nullptr, 'a'},
                                       {"exhaustive", no_argument, nullptr, 'e'},
                                       {"help", no_argument, nullptr, 'h'},
                                       {}};
    for (int letter = 0; (letter = getopt_long(argc, argv, "-:h", known, nullptr)) != -1;) {
        const std::string_view word = argv[optind - 1];
        switch (letter) {
        case 'i': options().ia_name = optarg; break;
        case 'j': GTEST_FLAG_SET(output, std::string("xml:") + optarg); break;
        case 't': options().time_scale = positive_number(optarg); break;
        case 'n': options().skips_fail = true; break;
        case 'p': options().path = optarg; break;
        case 'a': options().address = optarg; break;
        case 'e': options().exhaustive = true; break;
        case 'h': fmt::print(usage); std::exit(0);
        case ':': refuse(fmt::format("{} needs a value", word));
        default:
            if (!word.starts_with("--gtest_")) refuse(fmt::format("unknown option '{}'", word));
        }
    }
}

void print_row(std::string_view area, int passed, int failed, int skipped) {
    fmt::print("{:<16}{:>8}{:>8}{:>8}\n", area, passed, failed, skipped);
}

void print_skip_reasons(const testing::TestSuite& area) {
    std::map<std::string, int> reasons;
    for (int i = 0; i < area.total_test_count(); ++i) {
        const testing::TestResult& result = *area.GetTestInfo(i)->result();
        if (result.Skipped()) ++reasons[result.GetTestPartResult(0).message()];
    }
    for (const auto& [reason, count] : reasons) fmt::print("    {} skipped: {}\n", count, reason);
}

void print_table(const testing::UnitTest& run) {
    fmt::print("\nAdapter {}\n", options().ia_name);
    fmt::print("{:<16}{:>8}{:>8}{:>8}\n", "Area", "Passed", "Failed", "Skipped");
    for (int i = 0; i < run.total_test_suite_count(); ++i) {
        const testing::TestSuite& area = *run.GetTestSuite(i);
        if (!area.should_run()) continue;
        print_row(area.name(), area.successful_test_count(), area.failed_test_count(),
                  area.skipped_test_count());
        print_skip_reasons(area);
    }
    print_row("Total", run.successful_test_count(), run.failed_test_count(),
              run.skipped_test_count());
}

} // namespace

} // namespace dapple::test

int main(int argc, char** argv) try {
    using namespace dapple::test;
    options().patience = 5'000'000;
    options().signals_end_waits = true;
    options().time_limit_seconds = 20;
    options().heartbeat_renews_time_limit = false;
    parse(argc, argv);
    testing::InitGoogleTest(&argc, argv);
    if (GTEST_FLAG_GET(list_tests)) return RUN_ALL_TESTS();
    if (options().ia_name.empty()) refuse("name an adapter with --ia");

    const int status = RUN_ALL_TESTS();
    const testing::UnitTest& run = *testing::UnitTest::GetInstance();
    print_table(run);
    return run.test_to_run_count() == 0 ? 1 : status;
} catch (const std::exception& error) {
    std::fprintf(stderr, "dapple-conformance: %s\n", error.what());
    return 2;
}
