// The command line and the report of the installed suite, and of programs like it.
#include <fmt/core.h>
#include <getopt.h>
#include <gtest/gtest.h>

#include <cerrno>
#include <charconv>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <map>

#include "test/harness/facts.hpp"
#include "test/harness/other_host.hpp"

namespace dapple::test {
namespace {

constexpr const char* usage = R"(Usage: dapple-conformance --ia NAME [OPTION]...
Test a DAT 2.0 provider. All traffic stays on this host, or between it and --peer.

  --ia NAME         the adapter, as dat.conf names it
  --listen          be one of two hosts, and wait for the other
  --peer HOST       be the other. Its filter, --time-scale and --exhaustive hold for both
  --port NUMBER     the TCP port on which the two meet (18516)
  --report FILE     also write the device, firmware, driver, versions and results, for a bug report
  --junit FILE      also write the results as JUnit XML
  --time-scale X    multiply every time-out by X, for slow or busy machines
  --no-skips        count a skipped test as failed
  --path PATH       require this DAPPLE_PATH of every connection: tcp, shm or verbs
  --address IP      require this address of the adapter
  --exhaustive      try reported sizes and counts in full, not up to a sample
  --gtest_filter=PATTERN, --gtest_list_tests, --gtest_brief=1 and GoogleTest's other options

Exit status: 0 if tests ran and none failed, 1 if not, 2 if none could be started.
)";

// The options that no test needs.
struct Request {
    bool listens = false;
    std::string peer;
    std::string port = "18516";
    std::string report;
};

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

std::string port_number(std::string_view text) {
    std::uint16_t port = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), port);
    if (port != 0 && end == text.data() + text.size()) return std::to_string(port);
    refuse(fmt::format("--port takes a number from 1 to 65535, not '{}'", text));
}

Request parse(int argc, char** argv) {
    Request request;
    static constexpr option known[] = {{"ia", required_argument, nullptr, 'i'},
                                       {"listen", no_argument, nullptr, 'l'},
                                       {"peer", required_argument, nullptr, 'c'},
                                       {"port", required_argument, nullptr, 'o'},
                                       {"report", required_argument, nullptr, 'r'},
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
        case 'l': request.listens = true; break;
        case 'c':
            if (*optarg == '\0') refuse("--peer needs a host");
            request.peer = optarg;
            break;
        case 'o': request.port = port_number(optarg); break;
        case 'r': request.report = optarg; break;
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
    if (request.listens && !request.peer.empty()) refuse("give --listen or --peer, not both");
    return request;
}

// Two hosts pass structures as they are in memory, so they need the same tests and the same layout.
std::string fingerprint(const testing::UnitTest& run) {
    std::uint64_t sum = sizeof(void*);
    for (int i = 0; i < run.total_test_suite_count(); ++i) {
        const testing::TestSuite& area = *run.GetTestSuite(i);
        for (int j = 0; j < area.total_test_count(); ++j) {
            const testing::TestInfo& test = *area.GetTestInfo(j);
            for (const char letter : std::string_view(test.name())) sum = sum * 31 + letter;
            sum = sum * 31 + test.line();
        }
    }
    return std::to_string(sum);
}

void meet_other_host(const Request& request, const testing::UnitTest& run) {
    OtherHost& other =
        other_host().emplace(request.listens ? OtherHost::await_caller(request.port)
                                             : OtherHost::call(request.peer, request.port));
    if (other.exchange(fingerprint(run)) != fingerprint(run)) {
        throw std::runtime_error("the other host has other tests. Use the same release on both");
    }
    const auto callers = [&](const std::string& own) {
        std::string theirs = other.exchange(own);
        return request.listens ? theirs : own;
    };
    GTEST_FLAG_SET(filter, callers(GTEST_FLAG_GET(filter)));
    GTEST_FLAG_SET(repeat, std::atoi(callers(std::to_string(GTEST_FLAG_GET(repeat))).c_str()));
    options().time_scale =
        positive_number(callers(fmt::format("{}", options().time_scale)).c_str());
    options().exhaustive = callers(options().exhaustive ? "yes" : "no") == "yes";
}

std::string row(std::string_view area, int passed, int failed, int skipped) {
    return fmt::format("{:<16}{:>8}{:>8}{:>8}\n", area, passed, failed, skipped);
}

std::string skip_reasons(const testing::TestSuite& area) {
    std::map<std::string, int> reasons;
    for (int i = 0; i < area.total_test_count(); ++i) {
        const testing::TestResult& result = *area.GetTestInfo(i)->result();
        if (result.Skipped()) ++reasons[result.GetTestPartResult(0).message()];
    }
    std::string text;
    for (const auto& [why, count] : reasons)
        text += fmt::format("    {} skipped: {}\n", count, why);
    return text;
}

std::string table(const testing::UnitTest& run) {
    std::string text =
        fmt::format("{:<16}{:>8}{:>8}{:>8}\n", "Area", "Passed", "Failed", "Skipped");
    for (int i = 0; i < run.total_test_suite_count(); ++i) {
        const testing::TestSuite& area = *run.GetTestSuite(i);
        if (!area.should_run()) continue;
        text += row(area.name(), area.successful_test_count(), area.failed_test_count(),
                    area.skipped_test_count());
        text += skip_reasons(area);
    }
    return text + row("Total", run.successful_test_count(), run.failed_test_count(),
                      run.skipped_test_count());
}

std::string failures(const testing::UnitTest& run) {
    std::string text;
    for (int i = 0; i < run.total_test_suite_count(); ++i) {
        const testing::TestSuite& area = *run.GetTestSuite(i);
        for (int j = 0; j < area.total_test_count(); ++j) {
            const testing::TestInfo& test = *area.GetTestInfo(j);
            if (!test.result()->Failed()) continue;
            const testing::TestPartResult& failure = test.result()->GetTestPartResult(0);
            text += fmt::format("\n{}.{}\n{}:{}: {}\n", area.name(), test.name(),
                                failure.file_name() ? failure.file_name() : "",
                                failure.line_number(), failure.message());
        }
    }
    return text;
}

int run_suite(const Request& request) {
    const testing::UnitTest& run = *testing::UnitTest::GetInstance();
    std::ofstream report;
    const auto check_report = [&] {
        if (report || request.report.empty()) return;
        throw std::runtime_error(
            fmt::format("cannot write {}: {}", request.report, std::strerror(errno)));
    };
    if (!request.report.empty()) report.open(request.report);
    check_report();

    const std::string facts = gather_facts();
    std::string hosts = "== This host\n" + facts;
    if (request.listens || !request.peer.empty()) {
        meet_other_host(request, run);
        hosts += "\n== The other host\n" + other_host()->exchange(facts);
    }
    // Should a driver take the host down, this much is there.
    report << hosts << std::flush;

    const int status = RUN_ALL_TESTS();
    fmt::print("\n{}\n\n{}", facts.substr(0, facts.find("\n\n")), table(run));
    report << fmt::format("\n== Results of {}, at time scale {}{}\n", GTEST_FLAG_GET(filter),
                          options().time_scale, options().exhaustive ? ", exhaustive" : "")
           << table(run) << failures(run) << std::flush;
    check_report();
    return run.test_to_run_count() == 0 ? 1 : status;
}

} // namespace

} // namespace dapple::test

int main(int argc, char** argv) try {
    using namespace dapple::test;
    options().patience = 5'000'000;
    options().signals_end_waits = true;
    options().time_limit_seconds = 20;
    options().heartbeat_renews_time_limit = false;
    const Request request = parse(argc, argv);
    testing::InitGoogleTest(&argc, argv);
    if (GTEST_FLAG_GET(list_tests)) return RUN_ALL_TESTS();
    if (options().ia_name.empty()) refuse("name an adapter with --ia");
    return run_suite(request);
} catch (const std::exception& error) {
    std::fprintf(stderr, "dapple-conformance: %s\n", error.what());
    return 2;
}
