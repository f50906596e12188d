#include "udapl/settings.hpp"

#include <algorithm>
#include <array>
#include <boost/algorithm/string/case_conv.hpp>
#include <charconv>
#include <cstdlib>
#include <optional>

namespace dapple {
namespace {

constexpr int max_seconds = 86400;

/// Every value is a number underneath: the position of a word in `choices`, or seconds.
struct Setting {
    std::string_view key;
    std::string_view default_value;
    std::string_view choices; ///< separated by `|`; empty for seconds
    int least_seconds;
    std::string_view help;
    void (*store)(Settings&, int);
    int (*load)(const Settings&);
};

template <auto Member>
constexpr Setting setting(std::string_view key, std::string_view default_value,
                          std::string_view choices, std::string_view help, int least_seconds = 0) {
    using Value = std::remove_reference_t<decltype(std::declval<Settings&>().*Member)>;
    const auto store = [](Settings& settings, int number) { settings.*Member = Value(number); };
    const auto load = [](const Settings& settings) {
        if constexpr (std::is_same_v<Value, std::chrono::seconds>) {
            return static_cast<int>((settings.*Member).count());
        } else {
            return static_cast<int>(settings.*Member);
        }
    };
    return {key, default_value, choices, least_seconds, help, store, load};
}

constexpr std::array all_settings{
    setting<&Settings::fallback>("fallback", "on", "off|on",
                                 "use the software transport when there is no usable device"),
    setting<&Settings::crc>("crc", "on", "off|on", "ask for MPA checksums"),
    setting<&Settings::shm>("shm", "on", "off|on",
                            "use shared memory between processes of one user on one host"),
    setting<&Settings::mpa>("mpa", "p2p", "p2p|2|1", "what an MPA initiator offers"),
    setting<&Settings::compat>("compat", "off", "off|ofa",
                               "depart from the specification where OFA's library does"),
    setting<&Settings::write_completion>("write_completion", "placed", "placed|sent",
                                         "when a Write completes in software"),
    setting<&Settings::linger>("linger", "5", "", "how long a closing connection may drain"),
    setting<&Settings::peer_timeout>("peer_timeout", "30", "",
                                     "how long the peer's kernel may be silent", 1),
    setting<&Settings::extension>("extension", "auto", "auto|ib|iw",
                                  "what extension_supported reports"),
    setting<&Settings::log>("log", "warn", "off|error|warn|info|debug",
                            "what is written to standard error"),
};

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
    std::vector<std::string_view> words;
    for (std::size_t end = 0;;) {
        const std::size_t start = text.find_first_not_of(separators, end);
        if (start == std::string_view::npos) return words;
        end = text.find_first_of(separators, start);
        words.push_back(text.substr(start, end - start));
    }
}

std::optional<int> number_in(std::string_view text, int least, int most) {
    int number = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    if (error != std::errc() || end != text.end() || number < least || number > most) return {};
    return number;
}

std::optional<int> parse(const Setting& setting, std::string_view value) {
    if (setting.choices.empty()) return number_in(value, setting.least_seconds, max_seconds);
    const auto choices = split(setting.choices, "|");
    const auto choice = std::ranges::find(choices, value);
    if (choice == choices.end()) return std::nullopt;
    return static_cast<int>(choice - choices.begin());
}

std::string lower(std::string_view text) {
    return boost::to_lower_copy(std::string(text), std::locale::classic());
}

std::string upper(std::string_view text) {
    return boost::to_upper_copy(std::string(text), std::locale::classic());
}

/// Applies settings, and keeps its complaints until it is known whether anyone wants them.
class Reader {
public:
    explicit Reader(Settings& settings) : settings_(settings) {}

    void set(const Setting& setting, std::string_view value, std::string_view source) {
        if (const auto number = parse(setting, lower(value))) {
            return setting.store(settings_, *number);
        }
        const std::string valid =
            setting.choices.empty()
                ? fmt::format("{} to {} seconds", setting.least_seconds, max_seconds)
                : std::string(setting.choices);
        complaints_.push_back(fmt::format("{}: ignoring {}={:.64}; valid values are {} ({})",
                                          source, setting.key, value, valid, setting.help));
    }

    /// False if `word` is not of the form key=value.
    bool set(std::string_view word) {
        const std::size_t equals = word.find('=');
        if (equals == std::string_view::npos) return false;
        const std::string key = lower(word.substr(0, equals));
        if (const auto* known = std::ranges::find(all_settings, key, &Setting::key);
            known != all_settings.end()) {
            set(*known, word.substr(equals + 1), "dat.conf");
        } else {
            std::string keys;
            for (const Setting& setting : all_settings) keys.append(" ").append(setting.key);
            complaints_.push_back(fmt::format(
                "dat.conf: ignoring unknown setting {:.64}; valid ones are{}", key, keys));
        }
        return true;
    }

    void complain() const {
        for (const std::string& complaint : complaints_) log::warn("{}", complaint);
    }

private:
    Settings& settings_;
    std::vector<std::string> complaints_;
};

} // namespace

Settings::Settings(std::string_view instance_data, std::string_view platform_data) {
    constexpr std::string_view separators = " \t,;";
    Reader reader(*this);
    for (const Setting& setting : all_settings)
        reader.set(setting, setting.default_value, "default");

    // OFA's registry drops field 8, so settings may stand in field 7 too.
    for (const std::string_view word : split(instance_data, separators)) {
        if (reader.set(word)) continue;
        if (const auto port = number_in(word, 0, 255)) {
            device_port = *port;
        } else if (device.empty()) {
            device = word;
        }
    }
    for (const std::string_view word : split(platform_data, separators)) reader.set(word);
    for (const Setting& setting : all_settings) {
        const std::string variable = "DAPPLE_" + upper(setting.key);
        const char* value = secure_getenv(variable.c_str());
        if (value && *value) reader.set(setting, value, variable);
    }
    log::set_level(log);
    reader.complain();
}

std::vector<NamedValue> Settings::attributes() const {
    std::vector<NamedValue> result;
    for (const Setting& setting : all_settings) {
        const int number = setting.load(*this);
        result.push_back({"DAPPLE_SETTING_" + upper(setting.key),
                          setting.choices.empty()
                              ? std::to_string(number)
                              : std::string(split(setting.choices, "|").at(number))});
    }
    return result;
}

} // namespace dapple
