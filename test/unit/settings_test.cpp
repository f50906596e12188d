#include "udapl/settings.hpp"
#include "test/wire/host.hpp"

#include <gtest/gtest.h>

namespace dapple::rig {
namespace {

std::string values_of(const Settings& settings) {
    std::string values;
    for (const NamedValue& attribute : settings.attributes()) values += attribute.value + ' ';
    return values;
}

constexpr std::string_view defaults = "on on on p2p 5 30 auto warn ";

TEST(Settings, have_their_defaults) {
    const Settings settings("", "");
    EXPECT_EQ(values_of(settings), defaults);
    EXPECT_EQ(settings.attributes()[5].name, "DAPPLE_SETTING_PEER_TIMEOUT");
    EXPECT_TRUE(settings.fallback && settings.crc && settings.shm);
    EXPECT_EQ(settings.mpa, MpaMode::peer_to_peer);
    EXPECT_EQ(settings.device, "");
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
    EXPECT_EQ(settings.device, "mlx5_0");
    EXPECT_EQ(settings.device_port, 2);
    EXPECT_FALSE(settings.crc);
}

TEST(Settings, the_environment_overrides_field_8_which_overrides_field_7) {
    EXPECT_EQ(Settings("linger=1", "linger=2").linger, 2s);
    const Variable linger("DAPPLE_LINGER", "3");
    const Variable empty("DAPPLE_CRC", "");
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

TEST(Settings, log_off_silences_even_an_earlier_complaint) {
    testing::internal::CaptureStderr();
    EXPECT_EQ(Settings("", "crc=maybe log=off").log, log::Level::off);
    EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

} // namespace
} // namespace dapple::rig
