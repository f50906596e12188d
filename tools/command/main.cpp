// The command line of the dapple tool.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <boost/program_options.hpp>
#include <charconv>
#include <span>
#include <sstream>

#include "tools/command/commands.hpp"
#include "tools/command/text.hpp"

namespace dapple {
namespace {

namespace po = boost::program_options;
using Words = std::vector<std::string>;

constexpr int exit_failure = 1;
constexpr int exit_usage = 2;

/// One command's options. Bad ones are thrown as po::error.
class Syntax {
public:
    explicit Syntax(std::string_view usage) : usage_(usage) { add()("help,h", "show this help"); }

    po::options_description_easy_init add() { return options_.add_options(); }

    /// Returns false if the user asked for help, and got it.
    bool parse(const Words& words, std::size_t most_operands) {
        po::command_line_parser parser(words);
        parser.options(options_).style(po::command_line_style::unix_style ^
                                       po::command_line_style::allow_guessing);
        const po::parsed_options parsed = parser.run();
        operands_ = po::collect_unrecognized(parsed.options, po::include_positional);
        if (operands_.size() > most_operands)
            throw po::error(fmt::format("unexpected argument '{}'", operands_[most_operands]));
        po::store(parsed, values_);
        po::notify(values_);
        if (!given("help")) return true;
        std::ostringstream options;
        options << options_;
        fmt::print("Usage: dapple {}\n\n{}", usage_, options.str());
        return false;
    }

    /// Whether `word` is an option whose value is the next word.
    bool takes_value(const std::string& word) const {
        const auto* option =
            word.starts_with("--") ? options_.find_nothrow(word.substr(2), false) : nullptr;
        return option != nullptr && option->semantic()->min_tokens() > 0;
    }
    bool given(const char* option) const {
        return values_.count(option) != 0 && !values_[option].defaulted();
    }
    void forbid_both(const char* one, const char* other) const {
        if (given(one) && given(other))
            throw po::error(fmt::format("--{} and --{} exclude each other", one, other));
    }
    std::string operand() const { return operands_.empty() ? "" : operands_.front(); }
    Format format() const {
        return given("json") ? Format::json : given("csv") ? Format::csv : Format::text;
    }

private:
    std::string_view usage_;
    po::options_description options_{"Options", 100};
    po::variables_map values_;
    Words operands_;
};

/// The values that a list such as "send,read" names.
template <typename Enum>
std::vector<Enum> choices(const char* option, const std::string& list,
                          std::span<const char* const> names) {
    std::vector<Enum> values;
    for (const std::string& word : split(list, ',')) {
        const auto found = std::find(names.begin(), names.end(), word);
        if (found == names.end())
            throw po::error(
                fmt::format("--{} takes {}, not '{}'", option, fmt::join(names, ", "), word));
        values.push_back(Enum(found - names.begin()));
    }
    return values;
}

/// A number from 1 to `most`, with an optional K or M for 1024 or its square.
std::uint32_t quantity(const char* option, std::string_view text, std::uint32_t most) {
    std::uint32_t number = 0;
    const char* rest = std::from_chars(text.begin(), text.end(), number).ptr;
    const std::string_view unit(rest, text.end());
    const std::uint64_t scale = unit.empty()                 ? 1
                                : unit == "K" || unit == "k" ? 1 << 10
                                : unit == "M" || unit == "m" ? 1 << 20
                                                             : 0;
    if (number * scale < 1 || number * scale > most)
        throw po::error(fmt::format("--{} takes 1 to {}, not '{}'", option, most, text));
    return std::uint32_t(number * scale);
}

/// The sizes in a list such as "8,1K:64K", where a range doubles.
std::vector<std::uint32_t> sizes(const std::string& list) {
    std::vector<std::uint32_t> values;
    for (const std::string& range : split(list, ',')) {
        const Words ends = split(range, ':');
        const std::uint32_t first = quantity("size", ends.front(), Trial::max_size);
        const std::uint32_t last = quantity("size", ends.back(), Trial::max_size);
        if (ends.size() > 2 || first > last)
            throw po::error(fmt::format("--size takes ranges such as 8:1M, not '{}'", range));
        for (std::uint32_t size = first; size <= last; size *= 2) values.push_back(size);
    }
    return values;
}

int info_command(const Words& words) {
    Syntax syntax("info [OPTION]...\n\nShows the dat.conf in use, and each adapter in it.");
    std::string adapter;
    syntax.add()("ia", po::value(&adapter)->value_name("NAME"), "show this adapter alone");
    syntax.add()("json", "print JSON");
    return syntax.parse(words, 0) ? info(adapter, syntax.format()) : 0;
}

void add_interface(Syntax& syntax, std::string& interface) {
    const auto check = [](const std::string& list) {
        if (list.find_first_not_of(" \t,;") == list.npos || list.find('=') != list.npos)
            throw po::error("--interface takes interfaces, subnets, addresses or devices");
    };
    syntax.add()("interface", po::value(&interface)->value_name("LIST")->notifier(check),
                 "the first of these interfaces, subnets or devices that the host has");
}

void add_job_options(Syntax& syntax, JobOptions& options) {
    syntax.add()("ia", po::value(&options.adapters)->value_name("NAME"),
                 "make this name open Dapple too; may be repeated");
    add_interface(syntax, options.interface);
    const auto check = [](const std::string& path) {
        if (path.empty()) throw po::error("--key-file takes a file");
    };
    syntax.add()("key-file", po::value(&options.key_file)->value_name("FILE")->notifier(check),
                 "let in only peers that hold this key, and encrypt TCP");
    syntax.add()("trace", po::bool_switch(&options.trace), "print each DAT call and its result");
    syntax.add()("log-file", po::value(&options.log_file)->value_name("PREFIX"),
                 "write each process's log and trace to PREFIX.HOST.PID");
    syntax.add()("timeline", po::value(&options.timeline)->value_name("FILE"),
                 "record each operation in the Chrome trace format");
}

int doctor_command(const Words& words) {
    Syntax syntax(
        "doctor [OPTION]... [PROGRAM]\n\nLooks for mistakes in the set-up and gives their remedies."
        "\nWith PROGRAM, also shows which DAT library it would load.");
    DoctorOptions options;
    std::string port;
    auto add = syntax.add();
    add("ia", po::value(&options.adapter)->value_name("NAME"), "examine this adapter alone");
    add_interface(syntax, options.interface);
    add("peer", po::value(&options.peer)->value_name("HOST"), "prove the way to HOST and back");
    add("listen", po::bool_switch(&options.listen), "wait for another host's --peer");
    add("port", po::value(&port)->value_name("N")->default_value("18601"),
        "the TCP port on which the two meet");
    add("json", "print JSON");
    if (!syntax.parse(words, 1)) return 0;
    syntax.forbid_both("peer", "listen");
    if (syntax.given("peer") && options.peer.empty()) throw po::error("--peer takes a host");
    options.program = syntax.operand();
    options.port = std::uint16_t(quantity("port", port, 65535));
    options.format = syntax.format();
    return doctor(options);
}

int run_command(const Words& words) {
    Syntax syntax(
        "run [OPTION]... -- PROGRAM [ARGUMENT]...\n\nRuns an existing DAT program on Dapple."
        "\nThe names in the site's dat.conf open Dapple, as do ofa-v2-* and OpenIB-*.");
    JobOptions options;
    add_job_options(syntax, options);

    // Our options end at "--" or at the program's name. The rest is not ours to parse.
    auto end = words.begin();
    while (end != words.end() && end->starts_with('-') && *end != "--")
        end += syntax.takes_value(*end) && end + 1 != words.end() ? 2 : 1;
    if (!syntax.parse({words.begin(), end}, 0)) return 0;
    Words command(end != words.end() && *end == "--" ? end + 1 : end, words.end());
    if (command.empty()) throw po::error("no program to run");
    return run(options, std::move(command));
}

int env_command(const Words& words) {
    Syntax syntax(
        "env [OPTION]...\n\nPrints the variables that 'dapple run' sets, for a shell or a "
        "module file.\nUse it as: eval \"$(dapple env)\"");
    JobOptions options;
    std::string shell;
    add_job_options(syntax, options);
    syntax.add()("shell", po::value(&shell)->value_name("KIND")->default_value("sh"),
                 "sh, csh or module");
    if (!syntax.parse(words, 0)) return 0;
    const std::vector<Shell> shells = choices<Shell>("shell", shell, shell_names);
    if (shells.size() > 1) throw po::error("--shell takes one kind");
    return env(options, shells.front());
}

int keygen_command(const Words& words) {
    Syntax syntax(
        "keygen FILE\n\nWrites a new key to FILE, for key_file= or 'dapple run --key-file'.");
    if (!syntax.parse(words, 1)) return 0;
    if (syntax.operand().empty()) throw po::error("no file for the key");
    return keygen(syntax.operand());
}

int stat_command(const Words& words) {
    Syntax syntax(
        "stat [OPTION]... [PID]\n\nShows the connections of running programs, and what they are "
        "stuck on.\nWithout PID, it shows all of yours; for root, everyone's.");
    StatOptions options;
    auto add = syntax.add();
    add("watch", po::bool_switch(&options.watch), "look again every second");
    add("json", "print JSON; with --watch, one line for each look");
    add("prometheus", "print metrics in Prometheus's text format");
    if (!syntax.parse(words, 1)) return 0;
    syntax.forbid_both("prometheus", "json");
    syntax.forbid_both("prometheus", "watch");
    options.format = syntax.given("prometheus") ? Format::prometheus : syntax.format();
    if (const std::string text = syntax.operand(); !text.empty()) {
        const char* end = text.data() + text.size();
        if (std::from_chars(text.data(), end, options.process.emplace()).ptr != end ||
            options.process <= 0)
            throw po::error(fmt::format("'{}' is no process's number", text));
    }
    return show_stat(options);
}

int perf_command(const Words& words) {
    Syntax syntax(
        "perf [OPTION]...\n\nMeasures latency, bandwidth and message rate between two local "
        "processes,\nor between a --server and a --client. Lists are separated by commas.");
    PerfOptions options;
    std::string tests, operations, waits, size_list, count, window, port;
    double seconds = 0;
    const auto text = [](std::string& value, const char* name, const char* preset = nullptr) {
        auto* semantic = po::value(&value)->value_name(name);
        return preset != nullptr ? semantic->default_value(preset) : semantic;
    };
    auto add = syntax.add();
    add("ia", text(options.adapter, "NAME"), "the adapter; by default the first that opens");
    add("test", text(tests, "LIST", "latency,stream"), "one message at a time, or a stream");
    add("op", text(operations, "LIST", "send,write,read"), "the operations; also datagram");
    add("wait", text(waits, "LIST", "poll"), "ways to wait: poll, block, memory");
    add("size", text(size_list, "LIST", "8,512,4K,64K,1M"), "bytes; a range such as 8:1M doubles");
    add("time", po::value(&seconds)->value_name("SECONDS")->default_value(0.2, "0.2"),
        "about how long each row runs");
    add("count", text(count, "N"), "messages in each row, in place of --time");
    add("window", text(window, "N", "32"), "requests in flight at most");
    add("check", "compare every byte, within the time measured");
    add("expect-path", text(options.expected_path, "PATH"), "fail unless it is tcp, shm or verbs");
    add("server", po::bool_switch(&options.server), "serve one client, which chooses the rows");
    add("client", text(options.client_of, "HOST"), "measure against the server on HOST");
    add("port", text(port, "N", "18600"), "the server's port");
    add("csv", "print CSV");
    add("json", "print JSON");
    if (!syntax.parse(words, 0)) return 0;

    syntax.forbid_both("server", "client");
    syntax.forbid_both("time", "count");
    syntax.forbid_both("csv", "json");
    if (!(seconds > 0)) throw po::error("--time takes a positive number");
    options.format = syntax.format();
    options.port = std::uint16_t(quantity("port", port, 65535));

    Trial trial{.check = syntax.given("check"),
                .window = quantity("window", window, Trial::max_window)};
    if (syntax.given("count")) {
        trial.count = quantity("count", count, Trial::max_count);
    } else {
        options.seconds = seconds;
    }
    for (const Test test : choices<Test>("test", tests, test_names))
        for (const Operation operation : choices<Operation>("op", operations, operation_names))
            for (const Wait wait : choices<Wait>("wait", waits, wait_names))
                for (const std::uint32_t size : sizes(size_list))
                    options.trials.push_back(
                        {operation, test, wait, trial.check, size, trial.count, trial.window});
    return perf(options);
}

struct Command {
    std::string_view name;
    std::string_view summary;
    int (*main)(const Words&);
};

constexpr std::array commands{
    Command{"run", "run an existing DAT program on Dapple", run_command},
    Command{"env", "print the variables that do the same for a shell or a module", env_command},
    Command{"info", "show the dat.conf in use and its adapters", info_command},
    Command{"doctor", "find mistakes in the set-up, with their remedies", doctor_command},
    Command{"keygen", "make a key that keeps strangers out of a job", keygen_command},
    Command{"stat", "show running programs' connections, and why they are stuck", stat_command},
    Command{"perf", "measure latency, bandwidth and message rate", perf_command},
};

void print_overview(std::FILE* stream) {
    fmt::print(stream, "Usage: dapple COMMAND [OPTION]...\n       dapple --help | --version\n\n");
    for (const Command& command : commands)
        fmt::print(stream, "  {:<8}{}\n", command.name, command.summary);
    fmt::print(stream, "\n'dapple COMMAND --help' lists a command's options.\n");
}

int dispatch(const Words& words) {
    if (words.empty()) {
        print_overview(stderr);
        return exit_usage;
    }
    const std::string& name = words.front();
    if (name == "--help" || name == "-h" || name == "help") {
        print_overview(stdout);
        return 0;
    }
    if (name == "--version") {
        fmt::print("dapple {}\n", DAPPLE_VERSION);
        return 0;
    }
    for (const Command& command : commands)
        if (command.name == name) return command.main({words.begin() + 1, words.end()});
    throw po::error(fmt::format("unknown command '{}'", name));
}

} // namespace
} // namespace dapple

int main(int argc, char** argv) {
    try {
        const int status = dapple::dispatch({argv + 1, argv + argc});
        if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
            throw std::runtime_error("cannot write to standard output");
        return status;
    } catch (const boost::program_options::error& error) {
        std::fprintf(stderr, "dapple: %s\nTry 'dapple --help'.\n", error.what());
        return dapple::exit_usage;
    } catch (const std::exception& error) {
        std::fprintf(stderr, "dapple: %s\n", error.what());
        return dapple::exit_failure;
    }
}
