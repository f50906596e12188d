// `dapple doctor --peer` and `--listen`. Once they have met the two are alike: each serves on its
// adapter, calls the address that the other publishes, as a job would, and reports both results.

#include "tools/command/findings.hpp"
#include "tools/command/meeting.hpp"
#include "tools/command/process.hpp"
#include "tools/command/survey.hpp"
#include "tools/command/text.hpp"
#include "tools/perf/measure.hpp"

namespace dapple {
namespace {

using namespace std::chrono_literals;

constexpr int meeting_version = 1;
constexpr auto greeting_patience = 10s;
constexpr auto verdict_patience = 90s;      // longer than a job in a child may take
constexpr std::size_t most_path_notes = 16; // so that a verdict fits into one line of the meeting

/// One host's adapter.
struct End {
    std::string host; ///< "this host", or what the other is called
    std::string seen; ///< its address in the meeting
    std::string address;
    DAT_CONN_QUAL port = 0;
    std::string link;  ///< "software", or the kind of device
    std::string error; ///< why it has no adapter

    Json greeting() const {
        return {{"dapple_doctor", meeting_version},
                {"address", address},
                {"port", port},
                {"link", link},
                {"error", error}};
    }
    bool speaks_tcp() const { return link == "software" || link == "iWARP"; }
};

End greeted_by(const Meeting& meeting) {
    const Json greeting = meeting.receive(greeting_patience);
    if (!greeting.is_object() || greeting.value("dapple_doctor", Json()) != meeting_version)
        throw std::runtime_error("it is not this version of dapple doctor");
    End far{meeting.far_address(), meeting.far_address(), greeting.at("address"),
            greeting.at("port"),   greeting.at("link"),   greeting.at("error")};
    if (far.error.empty() && !parse_numeric(far.address))
        throw std::runtime_error("it gives no address");
    return far;
}

/// Starts this host's server, or else says in the result why there is none.
End open_near_end(std::string& name, std::optional<LocalServer>& server, Findings& findings) {
    End near{.host = "this host"};
    try {
        if (name.empty()) name = first_usable_adapter();
        const Outcome opened = run_apart([&] {
            const std::string link = value_of(Adapter(name).named_attributes(), "DAPPLE_LINK");
            return link.empty() ? "software" : link;
        });
        for (const std::string& message : complaints_in(opened.output))
            findings.push_back({Level::warning, "adapter", message,
                                "'dapple doctor' without --peer or --listen says more."});
        if (!opened.succeeded) throw std::runtime_error(opened.result);
        const Service& service = server.emplace(name).service();
        near.address = numeric(reinterpret_cast<const sockaddr&>(service.address));
        near.port = service.qualifier;
        near.link = opened.result;
    } catch (const std::exception& error) {
        near.error = error.what();
    }
    return near;
}

/// Whether the other host could call this end at all. Loopback would lead it to itself.
bool is_callable(const End& end, const End& other) {
    return end.error.empty() &&
           (!is_loopback(end.address) || is_loopback(end.seen) || end.seen == other.seen);
}

Finding describe_end(const End& end, const End& other) {
    if (!end.error.empty())
        return {Level::error, "adapter", fmt::format("{} has no adapter: {}", end.host, end.error),
                fmt::format("Run 'dapple doctor' on {}.", end.host)};
    const std::string text = fmt::format("{} publishes {} ({})", end.host, end.address, end.link);
    if (is_callable(end, other)) return {Level::ok, "address", text};
    return {Level::error, "address", text + ", which no other host can reach",
            fmt::format("On {}, name an interface in field 7 of dat.conf, or use --interface {}",
                        end.host, end.seen)};
}

std::string remedy_for(const End& from, const End& to, const std::string& failure) {
    if (mentions(failure, "DAT_INSUFFICIENT_RESOURCES"))
        return fmt::format("Run 'dapple doctor' on {}, to see its limits.", from.host);
    const auto is = [&](const char* sign) { return mentions(failure, sign); };
    if (std::ranges::none_of(
            std::array{"nobody listens", "unreachable", "timed out", "cannot connect"}, is))
        return "The connection was made, but its data did not arrive intact. Compare the MTUs "
               "along "
               "the way (ping -M do -s SIZE), and run both ends with DAPPLE_LOG=debug.";
    const std::string own =
        to.speaks_tcp() || from.link != to.link
            ? fmt::format(
                  "admit TCP to {} in the firewall, and keep the adapter inside what it "
                  "admits with DAPPLE_PORTS=LOW-HIGH (this try used port {}).",
                  to.address, to.port)
            : "check the fabric between the devices (rdma link, rping) and 'ulimit -l'.";
    if (to.address == to.seen && from.address == from.seen)
        return "The hosts reach each other at these addresses, so " + own;
    return fmt::format(
        "The hosts reach each other at {} and {}, which is not what they publish. "
        "Choose a network that they share with --interface SUBNET; or make a route "
        "from {} to {}, and {}",
        from.seen, to.seen, from.address, to.address, own);
}

Finding describe_way(const End& from, const End& to, const Json& verdict) {
    const std::string way = fmt::format("from {} to {}", from.address, to.address);
    const std::string text = verdict.at("text");
    const auto paths = verdict.value("paths", std::vector<std::string>());
    if (verdict.at("moved") == true)
        return {Level::ok, "peer",
                fmt::format("{}: Send, Write and Read moved checked data{}{}", way,
                            text.empty() ? "" : " over ", text),
                "", paths};
    return {Level::error, "peer", fmt::format("{}: {}", way, text), remedy_for(from, to, text),
            paths};
}

/// The provider's notes on the choice of path, from its log, each once.
std::vector<std::string> path_notes_in(const std::string& output) {
    std::vector<std::string> notes;
    for (const std::string& line : split(output, '\n')) {
        const std::size_t start = line.find("path to ");
        const std::size_t colon = line.find(": ", start);
        if (colon == std::string::npos || notes.size() == most_path_notes) continue;
        const std::string note = line.substr(colon + 2);
        if (std::ranges::count(notes, note) == 0) notes.push_back(note);
    }
    return notes;
}

void try_both_ways(const Meeting& meeting, const std::string& name, End near, const End& far,
                   Findings& findings) {
    near.seen = meeting.near_address();
    findings.push_back(describe_end(near, far));
    findings.push_back(describe_end(far, near));
    if (!is_callable(near, far) || !is_callable(far, near)) return;

    const Service service{parse_numeric(far.address).value_or(sockaddr_storage{}), far.port};
    const Outcome outcome = run_apart([&] {
        setenv("DAPPLE_LOG", "info", 1);
        return transfer(Adapter(name), service);
    });
    const Json verdict{{"moved", outcome.succeeded},
                       {"text", outcome.result},
                       {"paths", path_notes_in(outcome.output)}};
    for (const std::string& message : complaints_in(outcome.output)) {
        if (mentions(message, "using TCP to"))
            findings.push_back({Level::warning, "peer", message,
                                "Jobs will run, but at the speed of TCP until that is put right."});
    }
    findings.push_back(describe_way(near, far, verdict));
    meeting.send(verdict);
    findings.push_back(describe_way(far, near, meeting.receive(verdict_patience)));
}

/// Waits for a doctor, whoever else calls meanwhile.
std::pair<Meeting, End> await_doctor(const DoctorOptions& options) {
    const Descriptor listener = Meeting::listen(options.port);
    std::FILE* stream = options.format == Format::json ? stderr : stdout;
    fmt::print(stream, "listening on port {} for 'dapple doctor --peer'\n", options.port);
    std::fflush(stream);
    for (;;) {
        Meeting meeting = Meeting::accept(listener);
        try {
            End far = greeted_by(meeting);
            return {std::move(meeting), std::move(far)};
        } catch (const std::exception& error) {
            fmt::print(stderr, "dapple: ignoring a caller: {}\n", error.what());
        }
    }
}

std::optional<Meeting> call_doctor(const DoctorOptions& options, Findings& findings) {
    const auto failed = [&](const std::exception& error, std::string remedy) {
        findings.push_back({Level::error, "peer",
                            fmt::format("cannot reach {} on port {}: {}", options.peer,
                                        options.port, error.what()),
                            std::move(remedy)});
        return std::nullopt;
    };
    try {
        return Meeting::call(options.peer, options.port);
    } catch (const std::system_error& error) {
        return failed(
            error, error.code() == std::errc::connection_refused
                       ? "Start 'dapple doctor --listen' there first. If it is running, a "
                         "firewall rejects the port: give both ends a --port that it admits."
                       : "Check that the host is up and that there is a route to it (ping). If "
                         "so, a firewall stops the port: give both ends a --port that it admits.");
    } catch (const std::runtime_error& error) {
        return failed(error, "Check the name, or give the host's address.");
    }
}

} // namespace

void examine_peer(const DoctorOptions& options, Findings& findings) {
    std::string name = options.adapter;
    std::optional<LocalServer> server;
    const End near = open_near_end(name, server, findings);

    std::optional<Meeting> meeting;
    End far;
    if (options.listen) {
        std::tie(meeting, far) = await_doctor(options);
    } else {
        meeting = call_doctor(options, findings);
        if (!meeting) return;
    }
    try {
        meeting->send(near.greeting());
        if (!options.listen) far = greeted_by(*meeting);
        try_both_ways(*meeting, name, near, far, findings);
    } catch (const std::exception& error) {
        findings.push_back(
            {Level::error, "peer",
             fmt::format("the talk with the other host failed: {}", error.what()),
             "Run 'dapple doctor --listen' on one host and --peer on the other, on a "
             "--port that nothing else uses, and let both finish."});
    }
}

} // namespace dapple
