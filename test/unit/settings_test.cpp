#include "udapl/settings.hpp"

#include "test/harness/environment.hpp"
#include "udapl/os/error.hpp"

#include <gtest/gtest.h>

namespace dapple::test {
namespace {

std::string values_of(const Settings& settings) {
    std::string values;
    for (const NamedValue& attribute : settings.attributes()) values += attribute.value + ' ';
    return values;
}

std::string places_of(const Settings& settings) {
    std::string text;
    for (const auto& [name, port] : settings.places) text += fmt::format("{}:{} ", name, port);
    return text;
}

constexpr std::string_view defaults =
    "on on on p2p auto off placed any 5 30 auto warn none everyone off "
    "0x0 auto auto auto auto 7 12 7 64 4000 15 4000 15 ";

TEST(Settings, have_their_defaults) {
    const Settings settings("", "");
    EXPECT_EQ(values_of(settings), defaults);
    EXPECT_EQ(settings.attributes()[9].name, "DAPPLE_SETTING_PEER_TIMEOUT");
    EXPECT_TRUE(settings.fallback && settings.crc && settings.shm);
    EXPECT_EQ(settings.mpa, MpaMode::peer_to_peer);
    EXPECT_TRUE(settings.places.empty());
}

TEST(Settings, are_read_in_either_case_with_any_separator) {
    const Settings settings(
        "", "fallback=off,CRC=Off; shm=off\tmpa=1  linger=0 peer_timeout=86400 extension=ib");
    EXPECT_FALSE(settings.fallback || settings.crc || settings.shm);
    EXPECT_EQ(settings.mpa, MpaMode::revision_1);
    EXPECT_EQ(settings.linger, 0s);
    EXPECT_EQ(settings.peer_timeout, 24h);
    EXPECT_EQ(settings.extension, DAT_EXTENSION_IB);
    EXPECT_EQ(Settings("", "mpa=2").mpa, MpaMode::revision_2);
    EXPECT_EQ(Settings("", "extension=iw").extension, DAT_EXTENSION_IW);
}

TEST(Settings, field_7_names_a_device_and_a_port) {
    const Settings settings("mlx5_0 2 crc=off", "");
    EXPECT_EQ(places_of(settings), "mlx5_0:2 ");
    EXPECT_FALSE(settings.crc);
    EXPECT_EQ(places_of(Settings("2 mlx5_0", "")), "mlx5_0:2 ");
}

TEST(Settings, field_7_is_a_list_that_the_environment_replaces) {
    EXPECT_EQ(places_of(Settings("ib0 0,mlx4_0 2; fd00::/8", "")), "ib0:0 mlx4_0:2 fd00::/8:0 ");
    const Setting interface("DAPPLE_INTERFACE", "eth1,10.0.0.0/8");
    const Settings settings("ib0 1 crc=off", "");
    EXPECT_EQ(places_of(settings), "eth1:0 10.0.0.0/8:0 ");
    EXPECT_FALSE(settings.crc);
}

TEST(Settings, ports_is_a_range_or_any) {
    EXPECT_EQ(Settings("", "ports=1-65535").attributes()[7].value, "1-65535");
    EXPECT_EQ(Settings("", "ports=7-7").attributes()[7].value, "7-7");
    EXPECT_FALSE(Settings("ports=7-8", "ports=Any").ports);
}

TEST(Settings, the_debug_masks_of_ofa_turn_logging_on) {
    for (const char* name : {"DAT_DBG_TYPE", "DAPL_DBG_TYPE"}) {
        const auto level = [&](const char* mask, const char* words) {
            const Setting variable(name, mask);
            return Settings("", words).log;
        };
        EXPECT_EQ(level("0xffff", "log=off"), log::Level::debug);
        EXPECT_EQ(level("3", ""), log::Level::info);
        EXPECT_EQ(level("3", "log=debug"), log::Level::debug);
        EXPECT_EQ(level("1", ""), log::Level::warn);
        EXPECT_EQ(level("none", ""), log::Level::warn);
        const Setting own("DAPPLE_LOG", "warn");
        EXPECT_EQ(level("0xffff", ""), log::Level::warn);
    }
}

TEST(Settings, a_variable_of_ofa_overrides_the_entry_and_yields_to_our_own) {
    EXPECT_EQ(Settings("", "ack_timer=0x10").ack_timer, 16);
    const Setting theirs("DAPL_ACK_TIMER", "20");
    EXPECT_EQ(Settings("", "ack_timer=16").ack_timer, 20);
    const Setting ours("DAPPLE_ACK_TIMER", "auto");
    EXPECT_FALSE(Settings("", "").ack_timer);
}

TEST(Subnet, holds_the_addresses_that_share_its_prefix) {
    const auto holds = [](const char* subnet, const char* address) {
        return os::Subnet::parse(subnet).value().contains(os::Address::parse(address).value());
    };
    EXPECT_TRUE(holds("10.1.2.3/15", "10.0.255.255"));
    EXPECT_FALSE(holds("10.1.2.3/15", "10.2.0.0"));
    EXPECT_TRUE(holds("10.1.2.3/32", "10.1.2.3"));
    EXPECT_FALSE(holds("10.1.2.3/32", "10.1.2.2"));
    EXPECT_TRUE(holds("0.0.0.0/0", "192.0.2.1"));
    EXPECT_FALSE(holds("0.0.0.0/0", "::1"));
    EXPECT_TRUE(holds("fc00::/7", "fd12::1"));
    EXPECT_FALSE(holds("fd00::2/128", "fd00::3"));
    for (const char* bad : {"10.0.0.0", "10.0.0.0/", "10.0.0.0/33", "10.0.0.0/-1", "10.0/8", "/8",
                            "::/129", "10.0.0.0/8/8", "eth0/8"}) {
        EXPECT_FALSE(os::Subnet::parse(bad)) << bad;
    }
}

TEST(Settings, the_environment_overrides_field_8_which_overrides_field_7) {
    EXPECT_EQ(Settings("linger=1", "linger=2").linger, 2s);
    const Setting linger("DAPPLE_LINGER", "3");
    const Setting empty("DAPPLE_CRC", "");
    const Settings settings("linger=1", "linger=2 crc=off");
    EXPECT_EQ(settings.linger, 3s);
    EXPECT_FALSE(settings.crc);
}

TEST(Settings, a_bad_one_changes_nothing_and_is_named_on_one_line) {
    const std::pair<std::string, const char*> words[] = {
        {"crc=maybe", "valid values are off|on"},
        {"crc=", "ignoring crc="},
        {"linger=-1", "0 to 86400 seconds"},
        {"linger=5s", "ignoring linger=5s"},
        {"linger=99999999999999999999", "ignoring linger="},
        {"peer_timeout=0", "1 to 86400 seconds"},
        {"ports=7000", "LOW-HIGH"},
        {"ports=0-9", "LOW-HIGH"},
        {"ports=9-8", "LOW-HIGH"},
        {"ports=1-65536", "LOW-HIGH"},
        {"ack_retry=8", "0 to 7"},
        {"pkey=0x10000", "0 to 0xffff"},
        {"mtu=1500", "auto|256|"},
        {"colour=red", "unknown setting colour"},
        {"mpa=\n\x1b[2J{}", "mpa=??[2J{}"},
        {"mpa=" + std::string(10'000, 'x'), "valid values are p2p|2|1"},
    };
    for (const auto& [word, complaint] : words) {
        testing::internal::CaptureStderr();
        const Settings settings("", word);
        const std::string log = testing::internal::GetCapturedStderr();
        EXPECT_EQ(values_of(settings), defaults);
        EXPECT_NE(log.find(complaint), log.npos) << log;
        EXPECT_EQ(log.find('\n'), log.size() - 1) << log;
    }
}

TEST(Settings, allow_takes_a_list_that_is_no_place) {
    const Settings settings("lo allow=192.0.2.0/24,2001:db8::/32,127.0.0.9,crc=off eth0", "");
    EXPECT_EQ(places_of(settings), "lo:0 eth0:0 ");
    EXPECT_FALSE(settings.crc);
    for (const char* in : {"192.0.2.255", "2001:db8::1", "127.0.0.9"}) {
        EXPECT_TRUE(settings.allows(*os::Address::parse(in))) << in;
    }
    for (const char* out : {"192.0.3.0", "::1", "127.0.0.1"}) {
        EXPECT_FALSE(settings.allows(*os::Address::parse(out))) << out;
    }
    EXPECT_TRUE(Settings("", "").allows(*os::Address::parse("192.0.3.0")));
}

TEST(Settings, a_key_files_name_keeps_its_case) {
    EXPECT_EQ(Settings("KEY_FILE=/Job/Key", "").key_file, "/Job/Key");
    EXPECT_FALSE(Settings("key_file=/k", "key_file=none").keyed());
}

TEST(Settings, a_mistake_in_one_that_keeps_strangers_out_throws) {
    for (const char* word :
         {"key_file=", "keyfile=/k", "key_file /k", "key-file=/k", "allow=", "allow=10.0.0.0/33",
          "allow=10.0.0.0/8,10.0.0", "allowed=10.0.0.0/8"}) {
        testing::internal::CaptureStderr();
        EXPECT_THROW(Settings("", word), Error) << word;
        const std::string log = testing::internal::GetCapturedStderr();
        EXPECT_NE(log.find("not opening the adapter"), log.npos) << log;
    }
}

TEST(Settings, log_off_silences_even_an_earlier_complaint) {
    testing::internal::CaptureStderr();
    EXPECT_EQ(Settings("", "crc=maybe log=off").log, log::Level::off);
    EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

} // namespace
} // namespace dapple::test
