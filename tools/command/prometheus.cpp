#include "tools/command/prometheus.hpp"

#include <map>

namespace dapple {
namespace {

struct Metric {
    const char* list; ///< Of the adapter; null for the adapter itself.
    const char* key;
    std::string_view name; ///< It ends in _total for a counter.
    const char* help;
    double per_unit = 1;
};

constexpr Metric metrics[] = {
    {nullptr, "regions", "regions", "LMRs"},
    {nullptr, "registered_bytes", "registered_bytes", "Memory in LMRs"},
    {"evds", "events", "evd_events", "Events that have not been dequeued"},
    {"evds", "length", "evd_length", "Events that the EVD was made for"},
    {"srqs", "queued_receives", "srq_receives", "Receives that no endpoint has taken"},
    {"connections", "encrypted", "connection_encrypted", "1 if its data travels inside TLS"},
    {"connections", "queued_requests", "connection_queued_requests", "Unfinished requests"},
    {"connections", "max_requests", "connection_max_requests", "The request queue's depth"},
    {"connections", "queued_receives", "connection_queued_receives", "Unfinished Receives"},
    {"connections", "oldest_request_ms", "connection_oldest_request_seconds",
     "The age of the oldest unfinished request", 1e3},
    {"connections", "send_waiting_ms", "connection_send_waiting_seconds",
     "How long a Send of the peer's has had no Receive", 1e3},
    {"connections", "sends", "connection_sends_total", "Sends posted"},
    {"connections", "writes", "connection_writes_total", "Writes posted"},
    {"connections", "reads", "connection_reads_total", "Reads posted"},
    {"connections", "atomics", "connection_atomics_total", "Atomics posted"},
    {"connections", "receives", "connection_receives_total", "Receives completed"},
    {"connections", "peer_writes", "connection_peer_writes_total", "Writes that have arrived"},
    {"connections", "send_bytes", "connection_send_bytes_total", "Bytes in Sends"},
    {"connections", "write_bytes", "connection_write_bytes_total", "Bytes in Writes"},
    {"connections", "read_bytes", "connection_read_bytes_total", "Bytes in Reads"},
    {"connections", "receive_bytes", "connection_receive_bytes_total", "Bytes received"},
    {"connections", "round_trip_us", "connection_round_trip_seconds", "TCP's estimate", 1e6},
    {"connections", "retransmissions", "connection_retransmissions_total", "TCP segments resent"},
};

/// Text without control characters is quoted as in JSON.
std::string labels(const Json& object, std::initializer_list<const char*> keys) {
    std::string text;
    for (const char* key : keys)
        if (object.contains(key)) text += fmt::format(",{}={}", key, to_text(word(object, key)));
    return text;
}

std::string labels_of(const Sighting& sighting) {
    return labels(sighting.adapter, {"pid", "command", "adapter"}).substr(1);
}

void print_heading(std::string_view name, const char* help) {
    fmt::print("# HELP dapple_{0} {1}\n# TYPE dapple_{0} {2}\n", name, help,
               name.ends_with("_total") ? "counter" : "gauge");
}

void print_sample(const Metric& metric, const Json& object, const std::string& adapter_labels) {
    if (!object.contains(metric.key)) return;
    const std::uint64_t value = is_true(object, metric.key) ? 1 : number(object, metric.key);
    fmt::print("dapple_{}{{{}{}}} {}\n", metric.name, adapter_labels,
               labels(object, {"evd", "srq", "ep", "peer", "path"}),
               double(value) / metric.per_unit);
}

/// One sample for each value that `key` has in `list`: how often it has.
void print_counts(const std::vector<Sighting>& sightings, const char* list, const char* key,
                  const char* help) {
    print_heading(list, help);
    for (const Sighting& sighting : sightings) {
        if (!sighting.adapter.contains("connections")) continue;
        std::map<std::string, int> counts;
        for (const Json& each : sighting.adapter[list]) ++counts[labels(each, {key})];
        for (const auto& [label, count] : counts)
            fmt::print("dapple_{}{{{}{}}} {}\n", list, labels_of(sighting), label, count);
    }
}

} // namespace

void print_metrics(const std::vector<Sighting>& sightings) {
    print_heading("up", "1 if the process answered");
    // A silent process's adapters have no names, and so count as one.
    std::map<std::string, bool> answers;
    for (const Sighting& each : sightings)
        answers[labels_of(each)] = !each.adapter.contains("error");
    for (const auto& [label, up] : answers) fmt::print("dapple_up{{{}}} {:d}\n", label, up);

    print_counts(sightings, "hangs", "kind", "What did not move between two looks");
    print_counts(sightings, "connections", "state", "Endpoints in use");
    for (const Metric& metric : metrics) {
        print_heading(metric.name, metric.help);
        for (const Sighting& sighting : sightings) {
            const Json& adapter = sighting.adapter;
            if (!adapter.contains("connections")) continue;
            const std::string adapter_labels = labels_of(sighting);
            if (metric.list == nullptr) {
                print_sample(metric, adapter, adapter_labels);
            } else {
                for (const Json& each : adapter[metric.list])
                    print_sample(metric, each, adapter_labels);
            }
        }
    }
}

} // namespace dapple
