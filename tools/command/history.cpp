#include "tools/command/history.hpp"

namespace dapple {
namespace {

/// Something that waits at the moment of a look. It is a hang if the next finds the same
/// `progress`.
struct Suspect {
    const char* kind;
    std::string handle;
    std::uint64_t progress;
    std::uint64_t age_ms; ///< As far as the program knows.
    std::string what;
    std::string remedy;
};

std::uint64_t requests_of(const Json& connection) {
    return number(connection, "sends") + number(connection, "writes") +
           number(connection, "reads") + number(connection, "atomics");
}

void suspect_requests(const Json& connection, std::vector<Suspect>& suspects) {
    const std::string ep = word(connection, "ep");
    const std::string peer = word(connection, "peer");
    const std::string oldest = word(connection, "oldest_request");
    const std::uint64_t queued = number(connection, "queued_requests");
    const std::uint64_t finished = requests_of(connection) - queued;
    const std::uint64_t age = number(connection, "oldest_request_ms");
    const std::string consequence =
        queued > 0 && queued >= number(connection, "max_requests")
            ? fmt::format(" All {} places in the request queue are taken, so posts fail.", queued)
            : "";
    const auto add = [&](const char* kind, std::uint64_t progress, std::string what,
                         const char* remedy) {
        suspects.push_back({kind, ep, progress, age, std::move(what), remedy + consequence});
    };

    if (connection.contains("blocked_bytes")) {
        add("window_full", finished << 32 ^ number(connection, "blocked_bytes"),
            fmt::format("The window to {} has been full", peer),
            "The peer takes no more: it has no Receive for an earlier Send, or is stopped. Run "
            "`dapple stat` there.");
    } else if (queued > 0) {
        // A device holds a Send at the sender. Software holds it at the receiver, once it is done.
        const bool send_may_wait = number(connection, "sends") > 0;
        add("request_unfinished", finished,
            fmt::format("The oldest {} to {} has been unfinished", oldest, peer),
            send_may_wait ? "A Send may be waiting for a Receive at the peer, which holds up all "
                            "that follows it. Run `dapple stat` there."
                          : "The peer may be stopped, or cut off. Run `dapple stat` there.");
    }
}

void suspect_connection(const Json& connection, std::vector<Suspect>& suspects) {
    const std::string ep = word(connection, "ep");
    const std::string peer = word(connection, "peer");
    const std::string state = word(connection, "state");
    if (connection.contains("send_waiting_ms")) {
        suspects.push_back({"send_without_receive", ep, number(connection, "receives"),
                            number(connection, "send_waiting_ms"),
                            fmt::format("A Send from {} has been waiting for a Receive", peer),
                            fmt::format("All that follows it waits too, until this program posts "
                                        "one{}.",
                                        connection.contains("srq") ? " to its SRQ" : "")});
    }
    if (state == "connecting") {
        suspects.push_back({"connect_pending", ep, 0, 0,
                            fmt::format("A connect to {} has been pending", peer),
                            "Its program has not accepted the request, or its host does not "
                            "answer. Run `dapple stat` there."});
    }
    suspect_requests(connection, suspects);
}

std::vector<Suspect> suspects_of(const Json& adapter) {
    std::vector<Suspect> suspects;
    for (const Json& connection : adapter["connections"]) suspect_connection(connection, suspects);
    for (const Json& request : adapter["connection_requests"]) {
        suspects.push_back(
            {"connection_request_unanswered", word(request, "cr"), 0, number(request, "age_ms"),
             fmt::format("Nobody has accepted the connection request from {} to {}",
                         word(request, "peer"), word(request, "local")),
             "The caller waits until this program calls dat_cr_accept or dat_cr_reject."});
    }
    for (const Json& evd : adapter["evds"]) {
        const std::uint64_t events = number(evd, "events");
        if (events == 0 || is_true(evd, "has_waiter")) continue;
        suspects.push_back({"evd_unread", word(evd, "evd"), number(evd, "calls"), 0,
                            fmt::format("Nobody has read EVD {}", word(evd, "evd")),
                            fmt::format("It holds {} event{}; the program is busy, or waits for "
                                        "something else.",
                                        events, events == 1 ? "" : "s")});
    }
    return suspects;
}

/// Of a connection or an adapter.
bool is_busier(const Json& one, const Json& other) {
    const auto rates = [](const Json& each) {
        return std::pair(number(each, "bytes_per_s"), number(each, "operations_per_s"));
    };
    return rates(one) > rates(other);
}

} // namespace

std::uint64_t operations_of(const Json& connection) {
    return requests_of(connection) + number(connection, "receives") +
           number(connection, "peer_writes");
}

std::uint64_t bytes_out(const Json& connection) {
    return number(connection, "send_bytes") + number(connection, "write_bytes");
}

std::uint64_t bytes_in(const Json& connection) {
    return number(connection, "receive_bytes") + number(connection, "read_bytes");
}

void History::compare(std::vector<Sighting>& sightings) {
    Memory next;
    for (Sighting& sighting : sightings) {
        if (!sighting.adapter.contains("connections")) continue;
        add_rates(sighting, next);
        add_hangs(sighting, next);
    }
    last_ = std::move(next);
    std::ranges::stable_sort(sightings, is_busier, &Sighting::adapter);
}

void History::add_rates(Sighting& sighting, Memory& next) const {
    std::uint64_t all_operations = 0;
    std::uint64_t all_bytes = 0;
    auto& connections = sighting.adapter["connections"].get_ref<Json::array_t&>();
    for (Json& connection : connections) {
        const std::string key = sighting.socket + word(connection, "ep");
        const Traffic now{sighting.time, operations_of(connection),
                          bytes_out(connection) + bytes_in(connection)};
        next.traffic[key] = now;
        const auto found = last_.traffic.find(key);
        if (found == last_.traffic.end()) continue;
        const Traffic& then = found->second;
        const std::chrono::duration<double> seconds = now.time - then.time;
        // The program may have reset its counters.
        const auto rate = [&](std::uint64_t before, std::uint64_t after) {
            return std::uint64_t(double(after - std::min(before, after)) / seconds.count());
        };
        connection["operations_per_s"] = rate(then.operations, now.operations);
        connection["bytes_per_s"] = rate(then.bytes, now.bytes);
        all_operations += number(connection, "operations_per_s");
        all_bytes += number(connection, "bytes_per_s");
    }
    std::ranges::stable_sort(connections, is_busier);
    sighting.adapter["operations_per_s"] = all_operations;
    sighting.adapter["bytes_per_s"] = all_bytes;
}

void History::add_hangs(Sighting& sighting, Memory& next) const {
    Json hangs = Json::array();
    for (const Suspect& suspect : suspects_of(sighting.adapter)) {
        const std::string key = sighting.socket + suspect.kind + suspect.handle;
        const auto found = last_.standstills.find(key);
        if (found == last_.standstills.end() || found->second.progress != suspect.progress) {
            next.standstills[key] = {sighting.time, suspect.progress};
            continue;
        }
        next.standstills.insert(*found);
        const std::uint64_t seen_ms =
            (sighting.time - found->second.since) / std::chrono::milliseconds(1);
        const std::uint64_t age_ms = std::max(seen_ms, suspect.age_ms);
        hangs.push_back({{"kind", suspect.kind},
                         {"handle", suspect.handle},
                         {"age_ms", age_ms},
                         {"message", fmt::format("{} for {}{:.1f} s. {}", suspect.what,
                                                 seen_ms > suspect.age_ms ? "at least " : "",
                                                 double(age_ms) / 1000, suspect.remedy)}});
    }
    sighting.adapter["hangs"] = std::move(hangs);
}

} // namespace dapple
