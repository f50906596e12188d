#include "udapl/settings.hpp"

#include "udapl/os/error.hpp"
#include "udapl/os/process.hpp"

#include <fmt/format.h>
#include <algorithm>
#include <array>
#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/predicate.hpp>
#include <charconv>
#include <climits>
#include <cstdlib>
#include <optional>
#include <utility>

namespace dapple {
namespace {

constexpr int max_seconds = 86400;
constexpr std::string_view word_separators = " \t,;";

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
    std::vector<std::string_view> words;
    for (std::size_t end = 0;;) {
        const std::size_t start = text.find_first_not_of(separators, end);
        if (start == std::string_view::npos) return words;
        end = text.find_first_of(separators, start);
        words.push_back(text.substr(start, end - start));
    }
}

/// Like `split`, but the commas of `allow=A,B` stay in its word.
std::vector<std::string_view> words_of(std::string_view field) {
    std::vector<std::string_view> words;
    for (const std::string_view word : split(field, word_separators)) {
        const bool continues = !words.empty() && boost::istarts_with(words.back(), "allow=") &&
                               *words.back().end() == ',' && word.find('=') == word.npos;
        if (continues) {
            words.back() = {words.back().begin(), word.end()};
        } else {
            words.push_back(word);
        }
    }
    return words;
}

std::optional<int> number_in(std::string_view text, int least, int most) {
    const bool hexadecimal = text.starts_with("0x");
    if (hexadecimal) text.remove_prefix(2);
    int number = 0;
    const auto [end, error] =
        std::from_chars(text.begin(), text.end(), number, hexadecimal ? 16 : 10);
    if (error != std::errc() || end != text.end() || number < least || number > most) return {};
    return number;
}

// Each type of value has a `parse`, which changes nothing if it fails, and a `show`. `valid` is
// what a user is told of the values.

/// `valid` lists the words for 0, 1 and so on, separated by `|`.
template <class Choice>
bool parse(std::string_view text, std::string_view valid, Choice& value) {
    const auto choices = split(valid, "|");
    const auto choice = std::ranges::find(choices, text);
    if (choice != choices.end()) value = static_cast<Choice>(choice - choices.begin());
    return choice != choices.end();
}

template <class Choice>
std::string show(Choice value, std::string_view valid) {
    return std::string(split(valid, "|").at(static_cast<std::size_t>(value)));
}

/// `valid` starts with "LEAST to MOST".
bool parse(std::string_view text, std::string_view valid, int& value) {
    const auto words = split(valid, word_separators);
    const auto bound = [&](std::size_t word) { return number_in(words[word], 0, INT_MAX).value(); };
    const auto number = number_in(text, bound(0), bound(2));
    value = number.value_or(value);
    return number.has_value();
}

std::string show(int value, std::string_view valid) {
    return valid.find("0x") == valid.npos ? std::to_string(value) : fmt::format("{:#x}", value);
}

bool parse(std::string_view text, std::string_view valid, std::optional<int>& value) {
    int number = 0;
    if (text != "auto" && !parse(text, valid, number)) return false;
    value = text == "auto" ? std::nullopt : std::optional(number);
    return true;
}

std::string show(std::optional<int> value, std::string_view valid) {
    return value ? show(*value, valid) : "auto";
}

/// `valid` starts with the least number.
bool parse(std::string_view text, std::string_view valid, std::chrono::seconds& value) {
    int least = 0;
    std::from_chars(valid.begin(), valid.end(), least);
    const auto number = number_in(text, least, max_seconds);
    if (number) value = std::chrono::seconds(*number);
    return number.has_value();
}

std::string show(std::chrono::seconds value, std::string_view) {
    return std::to_string(value.count());
}

bool parse(std::string_view text, std::string_view, std::optional<PortRange>& value) {
    if (text == "any") {
        value.reset();
        return true;
    }
    const std::size_t dash = text.find('-');
    if (dash == std::string_view::npos) return false;
    const auto low = number_in(text.substr(0, dash), 1, UINT16_MAX);
    const auto high = number_in(text.substr(dash + 1), 1, UINT16_MAX);
    if (!low || !high || *low > *high) return false;
    value = PortRange{static_cast<std::uint16_t>(*low), static_cast<std::uint16_t>(*high)};
    return true;
}

std::string show(std::optional<PortRange> value, std::string_view) {
    return value ? fmt::format("{}-{}", value->low, value->high) : "any";
}

/// A file's name.
bool parse(std::string_view text, std::string_view, std::string& value) {
    if (!text.empty()) value = text == "none" ? "" : text;
    return !text.empty();
}

std::string show(const std::string& value, std::string_view) {
    return value.empty() ? "none" : value;
}

bool parse(std::string_view text, std::string_view, std::vector<os::Subnet>& value) {
    std::vector<os::Subnet> subnets;
    if (text != "everyone") {
        for (const std::string_view word : split(text, word_separators)) {
            const auto host = os::Address::parse(word);
            const auto subnet = host ? os::Subnet{*host, host->family() == AF_INET ? 32U : 128U}
                                     : os::Subnet::parse(word);
            if (!subnet) return false;
            subnets.push_back(*subnet);
        }
        if (subnets.empty()) return false;
    }
    value = std::move(subnets);
    return true;
}

std::string show(const std::vector<os::Subnet>& value, std::string_view) {
    std::string text;
    for (const auto& [base, length] : value) text += fmt::format(",{}/{}", base, length);
    return value.empty() ? "everyone" : text.substr(1);
}

/// Where a device's setting has an effect.
enum class Scope { any_device, not_iwarp, rdma_cm, socket_cm };

struct Setting {
    /// Makes OFA's variables of those names set it too.
    constexpr Setting ofa(std::string_view names, Scope where) const {
        Setting result = *this;
        result.ofa_variables = names;
        result.scope = where;
        return result;
    }

    std::string_view key;
    std::string_view default_value;
    std::string_view valid;
    std::string_view help;
    bool (*parse)(std::string_view text, std::string_view valid, Settings&);
    std::string (*show)(const Settings&, std::string_view valid);
    std::string_view ofa_variables{};
    Scope scope{};
};

template <auto Member>
constexpr Setting setting(std::string_view key, std::string_view default_value,
                          std::string_view valid, std::string_view help) {
    const auto parse_member = [](std::string_view text, std::string_view values, Settings& into) {
        return parse(text, values, into.*Member);
    };
    const auto show_member = [](const Settings& from, std::string_view values) {
        return show(from.*Member, values);
    };
    return {key, default_value, valid, help, parse_member, show_member};
}

constexpr std::array all_settings{
    setting<&Settings::fallback>(
        "fallback", "on", "off|on",
        "use the software transport where no device can, or need, be used"),
    setting<&Settings::crc>("crc", "on", "off|on", "ask for MPA checksums"),
    setting<&Settings::shm>("shm", "on", "off|on",
                            "use shared memory between processes of one user on one host"),
    setting<&Settings::mpa>("mpa", "p2p", "p2p|2|1", "what an MPA initiator offers"),
    setting<&Settings::cm>("cm", "auto", "auto|rdmacm|socket",
                           "how a device's connections are set up"),
    setting<&Settings::compat>("compat", "off", "off|ofa",
                               "depart from the specification where OFA's library does"),
    setting<&Settings::write_completion>("write_completion", "placed", "placed|sent",
                                         "when a Write completes in software"),
    setting<&Settings::ports>("ports", "any", "any or LOW-HIGH, from 1 to 65535",
                              "where Dapple listens when it chooses the port"),
    setting<&Settings::linger>("linger", "5", "0 to 86400 seconds",
                               "how long a closing connection may drain"),
    setting<&Settings::peer_timeout>("peer_timeout", "30", "1 to 86400 seconds",
                                     "the longest outage that a connection survives"),
    setting<&Settings::extension>("extension", "auto", "auto|ib|iw",
                                  "what extension_supported reports"),
    setting<&Settings::log>("log", "warn", "off|error|warn|info|debug",
                            "what is written to standard error"),
    setting<&Settings::key_file>("key_file", "none", "none or a file's name",
                                 "the key that peers must hold"),
    setting<&Settings::allow>("allow", "everyone", "everyone or subnets, as in 192.0.2.0/24,::1",
                              "who may connect"),
    setting<&Settings::multipath>("multipath", "off", "off|on", "use Multipath TCP"),
    setting<&Settings::pkey>("pkey", "0", "0 to 0xffff", "the partition key")
        .ofa("DAPL_IB_PKEY", Scope::not_iwarp),
    setting<&Settings::service_level>("service_level", "auto", "0 to 15, or auto",
                                      "the service level")
        .ofa("DAPL_IB_SL", Scope::not_iwarp),
    setting<&Settings::traffic_class>("traffic_class", "auto", "0 to 255, or auto",
                                      "the traffic class or type of service")
        .ofa("DAPL_TCLASS DAPL_CM_TOS", Scope::any_device),
    setting<&Settings::mtu>("mtu", "auto", "auto|256|512|1024|2048|4096", "the largest packet")
        .ofa("DAPL_IB_MTU", Scope::socket_cm),
    setting<&Settings::ack_timer>("ack_timer", "auto", "0 to 31, or auto",
                                  "the wait for an acknowledgement, as a power of 2 times 4.096 us")
        .ofa("DAPL_ACK_TIMER", Scope::not_iwarp),
    setting<&Settings::ack_retry>("ack_retry", "7", "0 to 7",
                                  "how often an unacknowledged packet is sent again")
        .ofa("DAPL_ACK_RETRY", Scope::not_iwarp),
    setting<&Settings::rnr_timer>("rnr_timer", "12", "0 to 31",
                                  "the code for the wait of a Send that finds no receive")
        .ofa("DAPL_RNR_TIMER", Scope::not_iwarp),
    setting<&Settings::rnr_retry>("rnr_retry", "7", "0 to 7",
                                  "how often such a Send is tried again; 7 is for ever")
        .ofa("DAPL_RNR_RETRY", Scope::not_iwarp),
    setting<&Settings::max_inline>("max_inline", "64", "0 to 4096 bytes",
                                   "the longest Send or Write that goes inline")
        .ofa("DAPL_MAX_INLINE", Scope::any_device),
    setting<&Settings::address_timeout_ms>("address_timeout_ms", "4000", "1 to 600000",
                                           "how long one try at resolving an address takes")
        .ofa("DAPL_CM_ARP_TIMEOUT_MS", Scope::rdma_cm),
    setting<&Settings::address_retries>("address_retries", "15", "0 to 1000",
                                        "how often it is tried again")
        .ofa("DAPL_CM_ARP_RETRY_COUNT", Scope::rdma_cm),
    setting<&Settings::route_timeout_ms>("route_timeout_ms", "4000", "1 to 600000",
                                         "how long one try at resolving a route takes")
        .ofa("DAPL_CM_ROUTE_TIMEOUT_MS", Scope::rdma_cm),
    setting<&Settings::route_retries>("route_retries", "15", "0 to 1000",
                                      "how often it is tried again")
        .ofa("DAPL_CM_ROUTE_RETRY_COUNT", Scope::rdma_cm),
};

std::string lower(std::string_view text) {
    return boost::to_lower_copy(std::string(text), std::locale::classic());
}

std::string upper(std::string_view text) {
    return boost::to_upper_copy(std::string(text), std::locale::classic());
}

/// What OFA's masks ask for. Their lowest bit is errors, which are on by default there too.
log::Level level_asked_of_ofa() {
    unsigned long mask = 0;
    for (const char* variable : {"DAT_DBG_TYPE", "DAPL_DBG_TYPE"}) {
        mask |= std::strtoul(std::string(os::environment(variable)).c_str(), nullptr, 0);
    }
    if (mask > 3) return log::Level::debug;
    return mask > 1 ? log::Level::info : log::Level::off;
}

/// Whether `key` is, or was meant to be, a setting that keeps strangers out.
bool guards(std::string_view key) {
    return key.starts_with("key") || key.starts_with("allow");
}

/// Applies settings, and keeps its complaints until it is known whether anyone wants them.
class Reader {
public:
    explicit Reader(Settings& settings) : settings_(settings) {}

    void set(const Setting& setting, std::string_view value, std::string_view source) {
        const std::string text = setting.key == "key_file" ? std::string(value) : lower(value);
        if (setting.parse(text, setting.valid, settings_)) return;
        object_to(setting.key, source,
                  fmt::format("{}={:.64}; valid values are {} ({})", setting.key, value,
                              setting.valid, setting.help));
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
            object_to(key, "dat.conf",
                      fmt::format("unknown setting {:.64}; valid ones are{}", key, keys));
        }
        return true;
    }

    /// Takes a word of field 8 that is no setting, and so is another vendor's.
    void pass_over(std::string_view word) {
        if (guards(lower(word))) object_to(lower(word), "dat.conf", "a setting that lacks its =");
    }

    /// Takes a word of field 7 or of its override: a candidate, or the last one's port number.
    void add_place(std::string_view word, std::string_view source) {
        if (const auto port = number_in(word, 0, 255)) {
            (settings_.places.empty() ? leading_port_ : settings_.places.back().port) = *port;
            return;
        }
        // It stays a candidate that no host has, because an empty list would mean any network.
        if (word.find('/') != std::string_view::npos && !os::Subnet::parse(word)) {
            complaints_.push_back(fmt::format(
                "{}: {:.64} is not a subnet, such as 192.0.2.0/24 or 2001:db8::/32", source, word));
        }
        settings_.places.push_back({std::string(word), std::exchange(leading_port_, 0)});
    }

    void complain() const {
        for (const std::string& complaint : complaints_) log::warn("{}", complaint);
        if (refusal_.empty()) return;
        log::error("{}", refusal_);
        fail(DAT_INVALID_PARAMETER);
    }

private:
    void object_to(std::string_view key, std::string_view source, std::string_view mistake) {
        if (guards(key)) {
            refusal_ = fmt::format("{}: not opening the adapter with {}", source, mistake);
        } else {
            complaints_.push_back(fmt::format("{}: ignoring {}", source, mistake));
        }
    }

    Settings& settings_;
    int leading_port_ = 0;
    std::vector<std::string> complaints_;
    std::string refusal_;
};

} // namespace

Settings::Settings(std::string_view instance_data, std::string_view platform_data) {
    Reader reader(*this);
    for (const Setting& setting : all_settings)
        reader.set(setting, setting.default_value, "default");

    const auto interface = split(os::environment("DAPPLE_INTERFACE"), word_separators);
    for (const std::string_view word : interface) reader.add_place(word, "DAPPLE_INTERFACE");
    // OFA's registry drops field 8, so settings may stand in field 7 too.
    for (const std::string_view word : words_of(instance_data)) {
        if (!reader.set(word) && interface.empty()) reader.add_place(word, "dat.conf");
    }
    for (const std::string_view word : words_of(platform_data)) {
        if (!reader.set(word)) reader.pass_over(word);
    }
    log = std::max(log, level_asked_of_ofa());
    for (const Setting& setting : all_settings) {
        const std::string variables =
            fmt::format("{} DAPPLE_{}", setting.ofa_variables, upper(setting.key));
        for (const std::string_view variable : split(variables, " ")) {
            const std::string_view value = os::environment(std::string(variable));
            if (!value.empty()) reader.set(setting, value, variable);
        }
    }
    log::set_level(log);
    reader.complain();
}

std::string Settings::ofa_variables(bool iwarp, Cm manager) {
    const bool by_socket = manager == Cm::socket;
    const Scope other_manager = by_socket ? Scope::rdma_cm : Scope::socket_cm;
    std::string names = by_socket ? "DAPL_DBG_TYPE DAPL_SCM_NETDEV" : "DAPL_DBG_TYPE";
    for (const Setting& setting : all_settings) {
        const bool idle =
            setting.scope == other_manager || (iwarp && setting.scope == Scope::not_iwarp);
        if (idle || setting.ofa_variables.empty()) continue;
        names.append(" ").append(setting.ofa_variables);
    }
    return names;
}

bool Settings::allows(const os::Address& peer) const {
    return allow.empty() || std::ranges::any_of(allow, [&](const os::Subnet& subnet) {
               return subnet.contains(peer);
           });
}

std::vector<NamedValue> Settings::attributes() const {
    std::vector<NamedValue> result;
    result.reserve(all_settings.size());
    for (const Setting& setting : all_settings) {
        result.push_back(
            {"DAPPLE_SETTING_" + upper(setting.key), setting.show(*this, setting.valid)});
    }
    return result;
}

} // namespace dapple
