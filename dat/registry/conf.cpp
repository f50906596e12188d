#include "dat/registry/conf.hpp"

#include <dat2/udat.h>
#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <charconv>
#include <tuple>
#include <utility>

namespace dapple::registry {
namespace {

enum Field { name, api, threads, activity, library, version, instance, platform, field_count };

constexpr std::string_view blanks = " \t\f\v\x1A"; // the last is DOS's end-of-file mark

std::string_view& skip_blanks(std::string_view& text) {
    text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
    return text;
}

/// Undoes what editors and web pages do to text, and ends every line with a line feed.
std::string plain_text(std::string_view text) {
    static constexpr std::pair<std::string_view, std::string_view> replacements[] = {
        {"\r\n", "\n"},   {"\r", "\n"},     {"\uFEFF", ""},  {"\u200B", ""}, {"\u00A0", " "},
        {"\u201C", "\""}, {"\u201D", "\""}, {"\u2018", "'"}, {"\u2019", "'"}};
    const auto ordinary = [](unsigned char c) { return c != '\r' && c < 0x80; };

    std::string plain;
    plain.reserve(text.size() + 1);
    while (!text.empty()) {
        const auto run = std::ranges::find_if_not(text, ordinary) - text.begin();
        std::string_view from = text.substr(0, std::max<std::size_t>(run, 1));
        std::string_view to = from;
        for (const auto& replacement : replacements) {
            if (!text.starts_with(replacement.first)) continue;
            std::tie(from, to) = replacement;
            break;
        }
        plain += to;
        text.remove_prefix(from.size());
    }
    return plain += '\n';
}

/// Removes one field from the front of `line`. A backslash takes the next character literally.
/// Gives null, or what is wrong.
const char* take_field(std::string_view& line, std::string& field) {
    const char quote = line[0] == '"' || line[0] == '\'' ? line[0] : '\0';
    for (std::size_t i = quote ? 1 : 0; i < line.size(); ++i) {
        if (quote ? line[i] == quote : blanks.find(line[i]) != blanks.npos) {
            line.remove_prefix(i + 1);
            return nullptr;
        }
        if (line[i] == '\\' && ++i == line.size())
            return "it ends with a backslash, but an entry must be on one line";
        if (static_cast<unsigned char>(line[i]) < ' ' && line[i] != '\t')
            return "it contains a control character, such as a terminal's colour code";
        field += line[i];
    }
    line = {};
    return quote ? "a quote is not closed" : nullptr;
}

/// Splits a line, up to any comment. Gives null, or what is wrong.
const char* split(std::string_view line, std::vector<std::string>& fields) {
    for (;;) {
        if (skip_blanks(line).empty() || line[0] == '#') return nullptr;
        if (fields.size() == field_count)
            return "it has more than 8 fields; put quotes around a field that contains blanks";
        if (const char* fault = take_field(line, fields.emplace_back())) return fault;
    }
}

/// Whether `field` starts with `keyword`, in either case and whatever the locale.
bool is(std::string_view field, std::string_view keyword) {
    return std::ranges::equal(field.substr(0, keyword.size()), keyword,
                              [](char given, char lower) { return (given | 0x20) == lower; });
}

/// Reads exactly "major.minor".
std::optional<Interface> parse_version(std::string_view text) {
    Interface parsed;
    const char* end = text.data() + text.size();
    const auto major = std::from_chars(text.data(), end, parsed.major);
    if (major.ec != std::errc{} || major.ptr == end || *major.ptr != '.') return {};
    const auto minor = std::from_chars(major.ptr + 1, end, parsed.minor);
    if (minor.ec != std::errc{} || minor.ptr != end) return {};
    return parsed;
}

bool is_provider_version(std::string_view text) {
    const std::size_t last_dot = text.rfind('.');
    const std::size_t id_end = text.substr(0, last_dot).rfind('.');
    return id_end != text.npos && parse_version(text.substr(id_end + 1));
}

/// Gives what is wrong with the fields of a line, or nothing.
std::string check(const std::vector<std::string>& fields) {
    const auto expected = [&](Field field, std::string_view what) {
        return fmt::format("field {} is {:?}, but should be {}", field + 1,
                           std::string_view(fields[field]).substr(0, 40), what);
    };
    if (fields.size() < platform) return fmt::format("it has {} of the 8 fields", fields.size());
    if (fields[name].empty() || fields[name].size() >= DAT_NAME_MAX_LENGTH)
        return expected(name, "a name of 1 to 255 bytes");
    if (!(is(fields[api], "u") || is(fields[api], "k")) || !parse_version(fields[api].substr(1)))
        return expected(api, "an API version such as u2.0");
    if (!is(fields[threads], "threadsafe") && !is(fields[threads], "nonthreadsafe"))
        return expected(threads, "threadsafe or nonthreadsafe");
    if (!is(fields[activity], "default") && !is(fields[activity], "nondefault"))
        return expected(activity, "default or nondefault");
    if (fields[library].empty()) return expected(library, "a library");
    if (!is_provider_version(fields[version]))
        return expected(version, "a provider version such as dapple.2.0");
    return {};
}

void parse_line(std::string_view line, unsigned number, Conf& conf) {
    std::vector<std::string> fields;
    const char* fault = split(line, fields);
    if (fields.empty()) return;

    const auto note = [&](std::vector<Problem>& list, std::string cause) {
        if (list.size() < max_problems) list.push_back({number, fields[name], std::move(cause)});
    };
    if (std::string cause = fault ? fault : check(fields); !cause.empty()) {
        ++conf.problem_count;
        return note(conf.problems, std::move(cause));
    }
    if (is(fields[api], "k")) return note(conf.inactive, "it is for the kernel");
    if (is(fields[activity], "nondefault")) return note(conf.inactive, "it is marked nondefault");

    Interface interface = *parse_version(fields[api].substr(1));
    interface.thread_safe = is(fields[threads], "threadsafe");
    fields.resize(field_count);
    conf.entries.push_back({number, std::move(fields[name]), interface, std::move(fields[library]),
                            std::move(fields[instance]), std::move(fields[platform])});
}

/// Removes and returns what precedes the first of `ends` that no backslash protects.
std::string_view take_until(std::string_view& text, std::string_view ends) {
    std::size_t size = 0;
    while (size < text.size() && ends.find(text[size]) == ends.npos)
        size += text[size] == '\\' ? 2 : 1;
    const std::string_view taken = text.substr(0, size);
    text.remove_prefix(std::min(size + 1, text.size()));
    return taken;
}

/// The words of field 7 or 8 that are, or are not, of the form key=value.
std::vector<std::string_view> words_of(std::string_view field, bool settings) {
    std::vector<std::string_view> words;
    while (!field.empty()) {
        const std::string_view word = take_until(field, " \t,;");
        if (!word.empty() && (word.find('=') != word.npos) == settings) words.push_back(word);
    }
    return words;
}

std::string joined(const std::vector<std::string_view>& words) {
    std::string text;
    for (const std::string_view word : words) text.append(text.empty() ? "" : " ").append(word);
    return text;
}

} // namespace

Conf parse_conf(std::string_view text) {
    if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))
        return {.problems = {{.cause = "it is saved as UTF-16 or UTF-32; save it as UTF-8"}},
                .problem_count = 1};

    Conf conf;
    const std::string plain = plain_text(text);
    unsigned number = 0;
    for (std::string_view rest = plain; !rest.empty();) {
        const std::string_view line = rest.substr(0, rest.find('\n'));
        parse_line(line, ++number, conf);
        rest.remove_prefix(line.size() + 1);
    }
    return conf;
}

std::string with_port(std::string_view instance_data) {
    const std::string_view device = take_until(skip_blanks(instance_data), blanks);
    const std::string_view port = skip_blanks(instance_data);
    return fmt::format("{} {}", device, port.empty() ? "1" : port);
}

std::string place_in(std::string_view instance_data) {
    return joined(words_of(instance_data, false));
}

std::string settings_in(std::string_view instance_data) {
    return joined(words_of(instance_data, true));
}

std::string setting_of(const Entry& entry, std::string_view key) {
    const std::string fields = entry.instance_data + ' ' + entry.platform_data;
    std::string value;
    for (const std::string_view word : words_of(fields, true))
        if (word.find('=') == key.size() && is(word, key)) value = word.substr(key.size() + 1);
    return value;
}

std::optional<std::string> alias_settings(std::string_view aliases, const std::string& name) {
    while (!aliases.empty()) {
        std::string_view item = take_until(aliases, ";");
        const std::string pattern(take_until(skip_blanks(item), blanks));
        if (!pattern.empty() && fnmatch(pattern.c_str(), name.c_str(), 0) == 0)
            return std::string(item);
    }
    return {};
}

} // namespace dapple::registry
