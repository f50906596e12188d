#include "tools/command/commands.hpp"
#include "tools/command/survey.hpp"
#include "tools/command/text.hpp"

namespace dapple {
namespace {

/// Prints `words` after `label`, on as many lines as they need.
void print_field(std::string_view label, const std::vector<std::string>& words) {
    constexpr std::size_t width = 84;
    std::string line;
    for (const std::string& word : words) {
        if (!line.empty() && line.size() + word.size() >= width)
            fmt::print("  {:<13}{}\n", std::exchange(label, ""), std::exchange(line, ""));
        line += ' ' + printable(word);
    }
    if (!line.empty()) fmt::print("  {:<13}{}\n", label, line);
}

void print_adapter(const Json& adapter) {
    fmt::print("\n{} ({}, DAT {}): {}\n", printable(adapter["name"]), origin_of(adapter),
               plain(adapter["api"]), adapter["opens"] ? "opens" : "does not open");
    const bool loaded = adapter.value("library_path", Json()).is_string();
    print_field("library", {plain(adapter[loaded ? "library_path" : "library"])});
    for (const char* key : {"error", "transport", "fallback", "address", "extension",
                            "capabilities", "settings", "limits"}) {
        const Json field = adapter.value(key, Json());
        std::vector<std::string> words;
        for (const auto& [name, value] : field.items())
            words.push_back(field.is_object() ? name + '=' + plain(value) : plain(value));
        print_field(key, words);
    }
    for (const Json& message : adapter["messages"]) print_field("message", {plain(message)});
}

} // namespace

int info(const std::string& adapter, Format format) {
    const Json report = survey(adapter);
    const Json& adapters = report["adapters"];
    const std::string file = printable(report["file"]);

    if (format == Format::json) {
        fmt::print("{}\n", to_text(report));
    } else {
        fmt::print("dat.conf: {}\n", file);
        for (const Json& problem : report["problems"]) {
            const unsigned line = problem["line"];
            print_field(line == 0 ? "problem" : fmt::format("line {}", line),
                        {plain(problem["cause"])});
        }
        for (const Json& each : adapters) print_adapter(each);
    }
    return std::ranges::any_of(adapters, [](const Json& each) { return each["opens"] == true; })
               ? 0
               : 1;
}

} // namespace dapple
