// OFA's stock names, what a program with no adapter is told, and the symbols for bindings.
#include <dat2/dat_iw_extensions.h>
#include <dlfcn.h>

#include <fstream>
#include <sstream>

#include "dat/registry/conf.hpp"
#include "dat/registry/stock.hpp"
#include "test/registry/fixture.hpp"

namespace {

using dapple::registry::stock_place;

std::string dead(const std::string& name) {
    return name + " u2.0 nonthreadsafe default /no/" + name + ".so.2 m.2.0 x\n";
}

TEST(Stock, NamesSpellTheirPlace) {
    EXPECT_EQ(stock_place("ofa-v2-ib0"), "ib0 0");
    EXPECT_EQ(stock_place("ofa-v2-mlx5_1-2u"), "mlx5_1 2");
    EXPECT_EQ(stock_place("ofa-v2-cma-roe-eth3"), "eth3 0");
    EXPECT_EQ(stock_place("OpenIB-cma-1"), "ib1 0");
    EXPECT_EQ(stock_place("OpenIB-mthca0-2"), "mthca0 2");
    EXPECT_EQ(stock_place("ofa-v2-x crc=off"), "");
    EXPECT_EQ(stock_place("ofa-v2-"), "");
}

TEST(Stock, NamesMeanWhatTheyDoInOfasFile) {
    std::stringstream text;
    text << std::ifstream("/etc/dat.conf").rdbuf();
    const auto entries = dapple::registry::parse_conf(text.str()).entries;
    if (entries.size() != 62) GTEST_SKIP() << "SKIP: /etc/dat.conf is not Debian's";
    for (const auto& it : entries) EXPECT_EQ(stock_place(it.name), it.instance_data) << it.name;
    for (const auto& it : entries) {
        const bool scm = it.library == "libdaploscm.so.2";
        EXPECT_EQ(dapple::registry::is_stock_scm(it.name), scm) << it.name;
        EXPECT_EQ(dapple::registry::is_scm_library("/usr/lib/" + it.library), scm) << it.name;
    }
}

TEST(Failures, AnEntryThatIsAskedForByNameIsExplainedAtOnce) {
    use_conf(entry("a") + dead("b") + entry("c"));
    EXPECT_NE(stderr_of([] { probe("b"); }).find("does not load: /no/b.so.2"), std::string::npos);
    EXPECT_EQ(stderr_of([] { probe("b"); }), "");
}

TEST(Failures, ASearchIsExplainedWhenTheEntriesRunOut) {
    use_conf(dead("a") + dead("b") + dead("c"));
    EXPECT_EQ(stderr_of([] { probe("a"), probe("b"); }), "");
    const std::string said = stderr_of([] { probe("c"); });
    EXPECT_EQ(std::ranges::count(said, '\n'), 1);
    for (const char* part : {"/no/a.so.2", "/no/c.so.2", "3 opens failed"})
        EXPECT_NE(said.find(part), said.npos) << said;
}

TEST(Failures, ARetryIsNoSearch) {
    use_conf(dead("a") + entry("b"));
    EXPECT_EQ(stderr_of([] { probe("a"); }), "");
    EXPECT_NE(stderr_of([] { probe("a"); }).find("/no/a.so.2"), std::string::npos);
}

/// Calls what libdat2 exports under `name`, as a binding would.
template <typename... Args>
DAT_RETURN call_symbol(const char* name, Args... args) {
    void* symbol = dlsym(RTLD_DEFAULT, name);
    if (!symbol) return error(DAT_NOT_IMPLEMENTED);
    return reinterpret_cast<DAT_RETURN (*)(Args...)>(symbol)(args...);
}

TEST(Bindings, TheSymbolsReachTheProvider) {
    use_conf(entry("a"));
    DAT_EVD_HANDLE async_evd = nullptr;
    DAT_IA_HANDLE ia = nullptr;
    ASSERT_EQ(call_symbol("dat_ia_open", "a", 8, &async_evd, &ia), DAT_SUCCESS);
    take_calls();

    DAT_IW_SSP_HANDLE ssp = nullptr;
    DAT_IW_SSP_PARAM param{};
    const char* text = "text";
    EXPECT_EQ(call_symbol("dat_iw_ssp_create", ia, 5, ia, ia, text, 4, &ssp), DAT_SUCCESS);
    EXPECT_EQ(call_symbol("dat_iw_ssp_query", ia, DAT_IW_SSP_FIELD_ALL, &param), DAT_SUCCESS);
    EXPECT_EQ(call_symbol("dat_iw_socket_connect", ia, 5, 7, 4, text), DAT_SUCCESS);
    EXPECT_EQ(call_symbol("dat_iw_ssp_free", ia), DAT_SUCCESS);
    Calls calls = take_calls();
    std::erase_if(calls, [](const std::string& call) { return !call.starts_with("extension"); });
    ASSERT_EQ(calls.size(), 4U);
    calls.pop_back(); // the mock shows a first argument, which the free does not have
    EXPECT_EQ(calls, (Calls{fmt::format("extension(0x0, {})", ia), "extension(0x2, 0x1f)",
                            "extension(0x3, 0x5)"}));
}

} // namespace
