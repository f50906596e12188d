// dat.conf: its syntax, what is said about it, and which entry serves a request.
#include <dat2/dapple.h>
#include <dat2/udat.h>
#include <sys/resource.h>

#include <random>

#include "dat/registry/conf.hpp"
#include "test/registry/fixture.hpp"

namespace {

using dapple::registry::alias_settings;
using dapple::registry::parse_conf;
using Names = std::vector<std::string>;

/// Everything that a text means, apart from line numbers.
std::string meaning(const std::string& text) {
    const auto conf = parse_conf(text);
    std::string shown;
    for (const auto& it : conf.entries)
        shown +=
            fmt::format("{}|{}.{}|{}|{}|{}|{};", it.name, it.interface.major, it.interface.minor,
                        it.interface.thread_safe, it.library, it.instance_data, it.platform_data);
    for (const auto& problem : conf.problems)
        shown += fmt::format("{}: {};", problem.line, problem.cause);
    return shown;
}

std::string with_library(const std::string& name, const std::string& library) {
    return fmt::format("{} u2.0 nonthreadsafe default \"{}\" m.2.0 \"x 0\" \"\"\n", name, library);
}

TEST(Syntax, FormsThatPeopleSaveMeanTheSame) {
    const std::string second = "b u1.2 threadsafe default m.so v.1.2 \"\" \"k=v\"";
    const std::string clean = "a|2.0|false|l.so|lo 0|;b|1.2|true|m.so||k=v;";
    for (const char* first : {
             "a u2.0 nonthreadsafe default l.so v.2.0 \"lo 0\" \"\"\n",
             "a u2.0 nonthreadsafe default l.so v.2.0 \"lo 0\" \"\"\r\n",
             "a u2.0 nonthreadsafe default l.so v.2.0 \"lo 0\" \"\"\r",
             "\uFEFFa u2.0 nonthreadsafe default l.so v.2.0 \"lo 0\" \"\"\n\uFEFF",
             "\t a\tu2.0\t\tnonthreadsafe default l.so v.2.0\t\"lo 0\"\t\"\" \t\n\n",
             "a U2.0 NonThreadSafe DEFAULT l.so V.2.0 \"lo 0\" \"\"\n",
             "a u2.0 nonthreadsafe default l.so v.2.0 \"lo 0\"\n",
             "# it's \"odd \xE9 \\\na u2.0 nonthreadsafe default l.so v.2.0 \"lo 0\" # note\n",
             "a\u00A0u2.0 nonthreadsafe default l.so v.2.0 \u201Clo 0\u201D \u201C\u201D\n",
             "a u2.0 nonthreadsafe default l.so v.2.0 'lo 0' ''\n\x1A\n",
             "\"a\" u2.0 nonthreadsafe default \"l.so\" a.b.2.0 lo\\ 0 \"\"\n",
             "a u2.0 nonthreadsafe default l.so .2.0 'lo 0'\nc k1.2 threadsafe default l .1.2 x\n",
         })
        EXPECT_EQ(meaning(first + second), clean) << first;
}

TEST(Syntax, QuotesKeepBlanksHashesAndEscapedQuotes) {
    EXPECT_EQ(meaning(R"(a#b u2.1 threadsafe default "/my libs/é.so" v.2.0 "# \"x\\" "it's")"),
              R"(a#b|2.1|true|/my libs/é.so|# "x\|it's;)");
}

TEST(Syntax, ABadLineIsExplainedAndHidesNoOther) {
    const std::string good = "g u2.0 threadsafe default l v.2.0 x y\n";
    const std::pair<std::string, std::string> cases[] = {
        {"a u2.0 threadsafe default l v.2.0", "it has 6 of the 8 fields"},
        {"a u2.0 threadsafe default l v.2.0 lo 0 \"\"", "more than 8 fields"},
        {"a u2.0 threadsafe default l v.2.0 \"lo 0", "a quote is not closed"},
        {"a u2.0 threadsafe default l \\", "must be on one line"},
        {std::string("a\0b", 3), "a control character"},
        {"\x1B[36m# a comment copied from a terminal", "colour code"},
        {"\"\" u2.0 threadsafe default l v.2.0 x", "field 1 is \"\""},
        {std::string(256, 'a') + " u2.0 threadsafe default l v.2.0 x", "1 to 255 bytes"},
        {"a 2.0 threadsafe default l v.2.0 x", "field 2 is \"2.0\""},
        {"a u2 threadsafe default l v.2.0 x", "field 2"},
        {"a u2.0x threadsafe default l v.2.0 x", "field 2"},
        {"a u4294967298.0 threadsafe default l v.2.0 x", "field 2"},
        {"a u2.0 thread\u009B default l v.2.0 x", "field 3 is \"thread\\x9b\""},
        {"a u2.0 threadsafe yes l v.2.0 x", "field 4"},
        {"a u2.0 threadsafe default \"\" v.2.0 x", "field 5"},
        {"a u2.0 threadsafe default l \"lo 0\" \"\"", "field 6 is \"lo 0\""},
    };
    for (const auto& [line, cause] : cases) {
        const auto conf = parse_conf(fmt::format("{0}{1}\r\n{0}", good, line));
        ASSERT_EQ(conf.problems.size(), 1U) << line;
        EXPECT_EQ(conf.problems[0].line, 2U);
        EXPECT_NE(conf.problems[0].cause.find(cause), cause.npos) << conf.problems[0].cause;
        ASSERT_EQ(conf.entries.size(), 2U) << line;
        EXPECT_EQ(conf.entries[1].line, 3U);
    }
}

TEST(Syntax, Utf16IsNamed) {
    EXPECT_EQ(meaning(std::string("\xFF\xFE#\0", 4)),
              "0: it is saved as UTF-16 or UTF-32; save it as UTF-8;");
}

TEST(Syntax, NoRubbishHidesTheNextLine) {
    std::mt19937 random(1);
    const std::string alphabet("\"'\\# \t\r\nu2.\xE2\x80\x9C\xEF\0", 16);
    for (int round = 0; round < 5000; ++round) {
        std::string text(random() % 24, ' ');
        for (char& c : text) c = alphabet[random() % alphabet.size()];
        const auto conf = parse_conf(text + "\ng u2.0 threadsafe default l v.2.0 x");
        ASSERT_EQ(conf.entries.size(), 1U) << fmt::format("{:?}", text);
    }
}

TEST(Syntax, OfasProvidersAlwaysGetAPort) {
    EXPECT_EQ(dapple::registry::with_port("ib0 0"), "ib0 0");
    EXPECT_EQ(dapple::registry::with_port(" mlx4_0\t 2"), "mlx4_0 2");
    EXPECT_EQ(dapple::registry::with_port("mlx4_0 "), "mlx4_0 1");
    EXPECT_EQ(dapple::registry::with_port(""), " 1");
}

TEST(Syntax, Aliases) {
    const char* aliases = "*-iwarp extension=iw crc=off; ofa-* extension=ib;;a\\ b\\;c;end\\";
    EXPECT_EQ(alias_settings(aliases, "ofa-iwarp"), "extension=iw crc=off");
    EXPECT_EQ(alias_settings(aliases, "ofa-ib0"), "extension=ib");
    EXPECT_EQ(alias_settings(aliases, "a b;c"), "");
    EXPECT_EQ(alias_settings(aliases, "other"), std::nullopt);
    EXPECT_EQ(alias_settings(aliases, ""), std::nullopt);
}

TEST(Messages, ABadLineIsLoggedOnceWithFileLineAndCause) {
    const std::string path = use_conf("oops u2.0\n" + entry("a"));
    EXPECT_EQ(
        stderr_of([] {
            EXPECT_EQ(listed(), Names{"a u2.0"});
            EXPECT_EQ(probe("a"), DAT_SUCCESS);
        }),
        "dapple: warning: line 1 of \"" + path + "\" is not used: it has 2 of the 8 fields\n");
}

TEST(Messages, AnUnknownNameLogsOneLine) {
    const std::string path = use_conf(entry("first") + entry("ofa-v2-ib0") + entry("last") +
                                      "off u2.0 threadsafe nondefault l v.2.0 x y\n");
    const auto said = [](const char* name) {
        return stderr_of([&] { EXPECT_EQ(probe(name), unknown_name); });
    };
    EXPECT_EQ(said("OFA-v2-ib\n"), "dapple: warning: no adapter \"OFA-v2-ib\\n\" in \"" + path +
                                       "\": the nearest name is \"ofa-v2-ib0\"; `dapple run --ia "
                                       "\"OFA-v2-ib\\n\"` serves it\n");
    EXPECT_NE(said("off").find("line 4 has that name, but it is marked nondefault"), path.npos);
    setenv("DAPPLE_LOG", "Error", 1);
    EXPECT_EQ(said("other"), "");
}

TEST(Messages, AMissingFileListsQuietlyAndIsNamedByAnOpen) {
    setenv("DAT_OVERRIDE", "/nonexistent/dat.conf", 1);
    EXPECT_EQ(stderr_of([] { EXPECT_EQ(listed(), Names{}); }), "");
    EXPECT_EQ(
        stderr_of([] { EXPECT_EQ(probe("a"), unknown_name); }),
        "dapple: warning: no adapter \"a\" in \"/nonexistent/dat.conf\": it cannot be read: No "
        "such file or directory; `dapple run --ia \"a\"` serves it\n");
}

TEST(Messages, AnEndlessFileIsRefused) {
    setenv("DAT_OVERRIDE", "/dev/zero", 1);
    EXPECT_EQ(stderr_of([] { EXPECT_EQ(listed(), Names{}); }), "");
    EXPECT_STREQ(dapple_registry_problem_at(0)->cause, "it is larger than 16 MiB");
}

TEST(Messages, AHugeFileOfDeadEntriesIsQuiet) {
    std::string text;
    for (int i = 0; i < 20000; ++i) text += with_library(fmt::format("dead{}", i), "/no/lib.so.2");
    use_conf(text + entry("alive"));
    EXPECT_EQ(stderr_of([] {
                  EXPECT_EQ(listed(30000).size(), 20001U);
                  for (int i = 0; i < 20000; i += 20)
                      EXPECT_EQ(probe(fmt::format("dead{}", i)), unknown_name);
                  EXPECT_EQ(probe("alive"), DAT_SUCCESS);
              }),
              "");
    setenv("DAPPLE_LOG", "info", 1);
    EXPECT_NE(stderr_of([] { probe("dead7"); }).find("does not load: /no/lib.so.2"), text.npos);
}

TEST(Messages, ManyBadLinesAreCounted) {
    std::string text;
    for (int i = 0; i < 3000; ++i) text += "bad\n";
    use_conf(text + entry("a"));
    const std::string said = stderr_of([] { EXPECT_EQ(probe("a"), DAT_SUCCESS); });
    EXPECT_EQ(std::ranges::count(said, '\n'), 6);
    EXPECT_NE(said.find("2995 more lines"), said.npos);
}

TEST(Listing, ShowsEachEntryForThisVersionOnceInFileOrder) {
    use_conf(entry("z") + entry("old", "", "u1.2 nonthreadsafe") + entry("a") + entry("z") +
             entry("z", "", "u2.0 threadsafe"));
    EXPECT_EQ(listed(), (Names{"z u2.0", "a u2.0", "z u2.0 threadsafe"}));
    EXPECT_EQ(listed(1), Names{"z u2.0"});
    EXPECT_EQ(take_calls(), Calls{});
}

TEST(Listing, ChecksItsArguments) {
    use_conf(entry("a") + entry("b"));
    DAT_COUNT count = 0;
    DAT_PROVIDER_INFO info{};
    DAT_PROVIDER_INFO* list[] = {&info, nullptr};
    EXPECT_EQ(dat_registry_list_providers(0, &count, list),
              error(DAT_INVALID_PARAMETER, DAT_INVALID_ARG1));
    EXPECT_EQ(count, 2);
    EXPECT_EQ(dat_registry_list_providers(2, nullptr, list),
              error(DAT_INVALID_PARAMETER, DAT_INVALID_ARG2));
    for (auto* bad : {list, static_cast<DAT_PROVIDER_INFO**>(nullptr)})
        EXPECT_EQ(dat_registry_list_providers(2, &count, bad),
                  error(DAT_INVALID_PARAMETER, DAT_INVALID_ARG3));
}

TEST(Choice, AMismatchSaysWhatIsMissing) {
    use_conf(entry("old", "", "u1.2 nonthreadsafe") + entry("a", "", "u1.2 nonthreadsafe") +
             entry("a"));
    const std::string said = stderr_of([] {
        EXPECT_EQ(probe("old"), error(DAT_PROVIDER_NOT_FOUND, DAT_MAJOR_NOT_FOUND));
        EXPECT_EQ(probe("old", 1, 2), error(DAT_PROVIDER_NOT_FOUND, DAT_MAJOR_NOT_FOUND));
        EXPECT_EQ(probe("a", 2, 1), error(DAT_PROVIDER_NOT_FOUND, DAT_MINOR_NOT_FOUND));
        EXPECT_EQ(probe("a", 2, 0, DAT_TRUE),
                  error(DAT_PROVIDER_NOT_FOUND, DAT_THREAD_SAFETY_NOT_FOUND));
    });
    EXPECT_TRUE(
        said.ends_with("is u2.0 nonthreadsafe, but the program asks for u2.0 threadsafe\n"));
    EXPECT_EQ(take_calls(), Calls{});
}

TEST(Choice, TheRequestedThreadFlagComesFirstAndThreadsafeServesAll) {
    use_conf(entry("a", "safe", "u2.0 threadsafe") + entry("a", "plain") +
             entry("b", "safe", "u2.0 threadsafe"));
    probe("a");
    EXPECT_EQ(take_calls().at(0), "init(a u2.0, 'plain', 'k=v')");
    probe("a", 2, 0, DAT_TRUE);
    EXPECT_EQ(take_calls().at(0), "init(a u2.0 threadsafe, 'safe', 'k=v')");
    probe("b");
    EXPECT_EQ(take_calls().at(0), "init(b u2.0 threadsafe, 'safe', 'k=v')");
}

TEST(Choice, DuplicatesAreTriedInOrder) {
    use_conf(with_library("a", "libmissing.so") + with_library("a", "libc.so.6") +
             entry("a", "silent 0") + entry("a", "good") + entry("a", "later"));
    EXPECT_EQ(probe("a"), DAT_SUCCESS);
    EXPECT_EQ(take_calls(), (Calls{"init(a u2.0, 'silent 0', 'k=v')", "init(a u2.0, 'good', 'k=v')",
                                   "ia_open(a)", "ia_close(0x0)", "fini(a)"}));
}

TEST(Choice, AnAliasOpensTheFirstEntryButIsNotListed) {
    use_conf(entry("a") + entry("ofa-real", "own"));
    setenv("DAPPLE_ALIASES", "ofa-* extension=ib", 1);
    EXPECT_EQ(probe("ofa-v2-ib0", 2, 0, DAT_TRUE), DAT_SUCCESS);
    EXPECT_EQ(take_calls().at(0), "init(ofa-v2-ib0 u2.0 threadsafe, 'x 0', 'k=v extension=ib')");
    EXPECT_EQ(probe("ofa-real"), DAT_SUCCESS);
    EXPECT_EQ(take_calls().at(0), "init(ofa-real u2.0, 'own', 'k=v')");
    EXPECT_EQ(probe("other"), unknown_name);
    EXPECT_EQ(listed(), (Names{"a u2.0", "ofa-real u2.0"}));
}

TEST(Choice, AShortageOfDescriptorsIsNotRemembered) {
#ifdef __SANITIZE_ADDRESS__
    GTEST_SKIP() << "lacks a sanitizer that can check an object's type without opening a pipe";
#endif
    use_conf(entry("a") + with_library("b", "libmissing.so.2"));
    const auto probe_without_descriptors = [](const char* name) {
        rlimit limit{};
        getrlimit(RLIMIT_NOFILE, &limit);
        const rlimit none{0, limit.rlim_max};
        setrlimit(RLIMIT_NOFILE, &none);
        const DAT_RETURN result = probe(name);
        setrlimit(RLIMIT_NOFILE, &limit);
        return DAT_GET_TYPE(result);
    };
    EXPECT_EQ(probe_without_descriptors("a"), DAT_INSUFFICIENT_RESOURCES);
    EXPECT_EQ(probe("a"), DAT_SUCCESS);
    EXPECT_EQ(probe_without_descriptors("b"), DAT_INSUFFICIENT_RESOURCES);
}

TEST(Inspection, GivesEntriesProblemsAndLibraries) {
    const std::string path = use_conf("bad\n" + entry("a") + with_library("b", "libc.so.6"));
    EXPECT_EQ(dapple_registry_file(), path);
    const DAPPLE_REGISTRY_ENTRY& first = *dapple_registry_entry_at(0);
    EXPECT_EQ(fmt::format("{} {} {} {} {}", first.line, first.info.ia_name, first.library,
                          first.instance_data, first.platform_data),
              "2 a " MOCK_PATH " x 0 k=v");
    EXPECT_EQ(dapple_registry_entry_at(2), nullptr);
    EXPECT_EQ(dapple_registry_problem_at(0)->line, 1U);
    EXPECT_EQ(dapple_registry_problem_at(1), nullptr);
    EXPECT_EQ(dapple_registry_platform_data(&first.info), nullptr);

    const char* text = nullptr;
    EXPECT_EQ(dapple_registry_load_library(0, &text), DAT_SUCCESS);
    EXPECT_TRUE(std::string(text).ends_with("libdapple-mock.so.2")) << text;
    EXPECT_EQ(dapple_registry_load_library(1, &text), unknown_name);
    EXPECT_TRUE(std::string(text).ends_with("is not a DAT provider")) << text;
    EXPECT_EQ(DAT_GET_TYPE(dapple_registry_load_library(2, &text)), DAT_INVALID_PARAMETER);
    EXPECT_EQ(DAT_GET_TYPE(dapple_registry_load_library(0, nullptr)), DAT_INVALID_PARAMETER);
    EXPECT_EQ(take_calls(), Calls{});
}

} // namespace
