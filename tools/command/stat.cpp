// `dapple stat` looks twice, or goes on looking, and prints what it saw last.

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <span>
#include <thread>

#include "tools/command/commands.hpp"
#include "tools/command/history.hpp"
#include "tools/command/prometheus.hpp"

namespace dapple {
namespace {

using Lines = std::vector<std::string>;

constexpr std::chrono::milliseconds first_interval{500};
constexpr std::chrono::milliseconds watch_interval{1000};
constexpr std::size_t most_hangs_shown = 10;

/// At most five characters, as in 999 or 12.3M.
std::string brief(std::uint64_t amount) {
    if (amount < 10'000) return std::to_string(amount);
    double scaled = double(amount) / 1000;
    const char* unit = "kMGTPE";
    for (; scaled >= 999.5; ++unit) scaled /= 1000;
    return fmt::format("{:.{}f}{}", scaled, scaled < 99.95 ? 1 : 0, *unit);
}

struct Column {
    const char* heading;
    const char* needs; ///< The field without which it shows a dash.
    std::string (*show)(const Json& connection);
};

const std::array<Column, 15> connection_columns{{
    {"PEER", "peer", [](const Json& each) { return word(each, "peer"); }},
    {"PATH", "path", [](const Json& each) { return word(each, "path"); }},
    {"STATE", "state", [](const Json& each) { return word(each, "state"); }},
    {"TLS", "encrypted",
     [](const Json& each) { return std::string(is_true(each, "encrypted") ? "yes" : "no"); }},
    {"REQUESTS", "queued_requests",
     [](const Json& each) {
         return word(each, "queued_requests") + '/' + word(each, "max_requests");
     }},
    {"RECEIVES", "queued_receives",
     [](const Json& each) {
         return word(each, "queued_receives") + '/' +
                (each.contains("srq") ? "SRQ" : word(each, "max_receives"));
     }},
    {"OLDEST", "oldest_request_ms",
     [](const Json& each) {
         return fmt::format("{:.1f}s", double(number(each, "oldest_request_ms")) / 1000);
     }},
    {"OPS", "sends", [](const Json& each) { return brief(operations_of(each)); }},
    {"OUT", "send_bytes", [](const Json& each) { return brief(bytes_out(each)); }},
    {"IN", "receive_bytes", [](const Json& each) { return brief(bytes_in(each)); }},
    {"OPS/S", "operations_per_s",
     [](const Json& each) { return brief(number(each, "operations_per_s")); }},
    {"BYTES/S", "bytes_per_s", [](const Json& each) { return brief(number(each, "bytes_per_s")); }},
    {"RTT", "round_trip_us", [](const Json& each) { return word(each, "round_trip_us") + "us"; }},
    {"RETRANS", "retransmissions", [](const Json& each) { return word(each, "retransmissions"); }},
    {"EP", "ep", [](const Json& each) { return word(each, "ep"); }},
}};

void add_table(const Json& connections, Lines& lines) {
    Lines rows(connections.size() + 1);
    for (const Column& column : connection_columns) {
        Lines cells{column.heading};
        for (const Json& each : connections)
            cells.push_back(each.contains(column.needs) ? column.show(each) : "-");
        const bool is_last = &column == &connection_columns.back();
        const std::size_t width =
            is_last ? 0 : std::ranges::max(cells, {}, &std::string::size).size();
        for (std::size_t row = 0; row < rows.size(); ++row)
            rows[row] += fmt::format("  {:{}}", cells[row], std::max<std::size_t>(width, 1));
    }
    lines.insert(lines.end(), rows.begin(), rows.end());
}

void add_adapter(const Json& adapter, Lines& lines) {
    const std::string process = word(adapter, "pid") + ' ' + word(adapter, "command");
    if (adapter.contains("error")) return lines.push_back(process + ": " + word(adapter, "error"));

    std::uint64_t backlog = 0;
    for (const Json& evd : adapter["evds"]) backlog += number(evd, "events");
    lines.push_back(fmt::format(
        "{}: adapter {} on {}; connections {}, LMRs {}, registered bytes {}, EVD backlog {}",
        process, word(adapter, "adapter"), word(adapter, "address"), adapter["connections"].size(),
        word(adapter, "regions"), brief(number(adapter, "registered_bytes")), backlog));

    const Json& hangs = adapter["hangs"];
    for (std::size_t index = 0; index < std::min(hangs.size(), most_hangs_shown); ++index)
        lines.push_back("  ! " + word(hangs[index], "message"));
    if (hangs.size() > most_hangs_shown)
        lines.push_back(fmt::format("  ! --json shows {} more.", hangs.size() - most_hangs_shown));
    if (!adapter["connections"].empty()) add_table(adapter["connections"], lines);
}

/// On a terminal, a watch replaces what it showed before with as much as fits.
void print_text(const std::vector<Sighting>& sightings, bool watch) {
    Lines lines;
    for (const Sighting& sighting : sightings) {
        if (!lines.empty()) lines.emplace_back();
        add_adapter(sighting.adapter, lines);
    }
    if (lines.empty()) lines.emplace_back("No program that you may look at has an adapter open.");

    winsize window{};
    const bool on_screen = watch && ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 &&
                           window.ws_row > 0 && window.ws_col > 0;
    if (on_screen) fmt::print("\033[H\033[J");
    std::size_t rows = 0;
    for (const std::string& line : lines) {
        if (on_screen && (rows += 1 + line.size() / window.ws_col) >= window.ws_row) break;
        fmt::print("{}\n", line);
    }
    if (watch && !on_screen) fmt::print("\n");
}

void print_json(std::vector<Sighting> sightings, bool watch) {
    Json adapters = Json::array();
    for (Sighting& sighting : sightings) adapters.push_back(std::move(sighting.adapter));
    fmt::print("{}\n", watch ? to_line(adapters) : to_text(adapters));
}

bool has_answered(const Sighting& sighting) {
    return !sighting.adapter.contains("error");
}

} // namespace

int show_stat(const StatOptions& options) {
    if (options.process) approach(*options.process);
    std::vector<Sighting> sightings = look(options.process);
    if (options.process && sightings.empty()) {
        throw std::runtime_error(fmt::format(
            "process {} has no adapter of Dapple's open; if it is a launcher, leave out the PID",
            *options.process));
    }
    History history;
    history.compare(sightings);
    for (auto interval = first_interval;; interval = watch_interval) {
        if (options.watch || std::ranges::any_of(sightings, has_answered)) {
            std::this_thread::sleep_for(interval);
            std::vector<Sighting> later = look(options.process);
            if (options.process && later.empty() && options.watch) return 0;
            // If all have ended meanwhile, the first look is still an answer.
            if (!later.empty() || options.watch) history.compare(sightings = std::move(later));
        }
        const bool failed = options.process && !std::ranges::all_of(sightings, has_answered);
        switch (options.format) {
        case Format::json: print_json(std::move(sightings), options.watch); break;
        case Format::prometheus: print_metrics(sightings); break;
        default: print_text(sightings, options.watch);
        }
        if (!options.watch || std::fflush(stdout) != 0) return failed ? 1 : 0;
        sightings.clear();
    }
}

} // namespace dapple
