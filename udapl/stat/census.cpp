#include "udapl/stat/census.hpp"

#include "udapl/objects/cr.hpp"
#include "udapl/objects/ia.hpp"
#include "udapl/os/tcp.hpp"
#include "udapl/transport/observation.hpp"

#include <fmt/format.h>
#include <algorithm>

namespace dapple {
namespace {

const char* word_for(DAT_EP_STATE state) {
    switch (state) {
    case DAT_EP_STATE_UNCONNECTED: return "unconnected";
    case DAT_EP_STATE_RESERVED: return "reserved";
    case DAT_EP_STATE_ACTIVE_CONNECTION_PENDING: return "connecting";
    case DAT_EP_STATE_COMPLETION_PENDING: return "accepting";
    case DAT_EP_STATE_CONNECTED: return "connected";
    case DAT_EP_STATE_DISCONNECT_PENDING: return "disconnecting";
    case DAT_EP_STATE_DISCONNECTED: return "disconnected";
    default: return "requested";
    }
}

const char* word_for(Operation request) {
    switch (request) {
    case Operation::write:
    case Operation::write_with_immediate: return "Write";
    case Operation::read: return "Read";
    case Operation::fetch_and_add:
    case Operation::compare_and_swap: return "atomic";
    case Operation::bind: return "bind";
    default: return "Send";
    }
}

} // namespace

template <class T>
void Census::add(std::string_view key, const T& value) {
    text_.append(1, '\t').append(key);
    if constexpr (std::is_same_v<T, bool>) {
        text_ += value ? "=true" : "=false";
    } else if constexpr (std::is_integral_v<T>) {
        text_.append(1, '=').append(fmt::format_int(value).c_str());
    } else {
        text_.append(1, ':').append(fmt::format("{}", value));
    }
}

template <class T>
void Census::list_all(Adapter& adapter) {
    for (Object& ia : adapter.ias) {
        for (Object& each : static_cast<Ia&>(ia).objects(T::type)) list(static_cast<T&>(each));
    }
}

std::string Census::of(Adapter& adapter) {
    Census census;
    census.list(adapter);
    census.list_all<Ep>(adapter);
    census.list_all<Evd>(adapter);
    census.list_all<Srq>(adapter);
    census.list_all<Cr>(adapter);
    return std::move(census.text_) + "\nend\n";
}

void Census::list(Adapter& adapter) {
    std::uint64_t regions = 0;
    std::uint64_t bytes = 0;
    for (Object& ia : adapter.ias) {
        for (Object& lmr : static_cast<Ia&>(ia).objects(Lmr::type)) {
            ++regions;
            bytes += static_cast<Lmr&>(lmr).region().memory.size();
        }
    }
    std::string name = adapter.instance.info.ia_name;
    std::ranges::replace_if(
        name, [](unsigned char c) { return c < ' '; }, '?');
    text_ += "adapter";
    add("adapter", name);
    add("address", adapter.ia_address().published);
    add("regions", regions);
    add("registered_bytes", bytes);
}

void Census::list(Ep& ep) {
    if (ep.state_ == DAT_EP_STATE_UNCONNECTED && !ep.datagrams()) return;

    text_ += "\nconnection";
    add("ep", ep.handle());
    add("state", ep.datagrams() ? "datagrams" : word_for(ep.state_));
    add("local", ep.route_.local);
    if (ep.state_ != DAT_EP_STATE_UNCONNECTED && ep.state_ != DAT_EP_STATE_RESERVED) {
        add("peer", ep.route_.remote);
    }
    if (ep.path_attribute_.value) add("path", ep.path_attribute_.value);
    add("encrypted", ep.route_.encrypted);

    const WorkView requests = ep.queues_.requests();
    add("queued_requests", requests.size());
    add("max_requests", ep.attributes_.max_request_dtos);
    add("queued_receives", ep.queues_.receives().size());
    if (ep.srq_) {
        add("srq", ep.srq_.handle());
    } else {
        add("max_receives", ep.attributes_.max_recv_dtos);
    }
    if (!requests.empty()) {
        add("oldest_request", word_for(requests.front().operation));
        add("oldest_request_ms", (now_ - requests.front().posted) / 1ms);
    }
    add_traffic(ep);
    Observation seen;
    if (ep.channel_) ep.channel_->observe(seen);
    add_observation(seen);
}

void Census::add_traffic(const Ep& ep) {
    const auto add_sum = [&](const char* operations_key, const char* bytes_key,
                             std::initializer_list<DAT_EP_COUNTERS> kinds) {
        std::uint64_t operations = 0;
        std::uint64_t bytes = 0;
        for (const DAT_EP_COUNTERS kind : kinds) {
            operations += ep.counters[kind];
            bytes += ep.counters[kind + 1]; // its _DATA twin
        }
        add(operations_key, operations);
        add(bytes_key, bytes);
    };
    add_sum("sends", "send_bytes", {DCNT_EP_POST_SEND, DCNT_EP_POST_SEND_UD});
    add_sum("writes", "write_bytes", {DCNT_EP_POST_WRITE, DCNT_EP_POST_WRITE_IMM});
    add_sum("reads", "read_bytes", {DCNT_EP_POST_READ});
    add_sum("receives", "receive_bytes",
            {DCNT_EP_RECV, DCNT_EP_RECV_UD, DCNT_EP_RECV_IMM, DCNT_EP_RECV_RDMA_IMM});
    add("atomics", ep.counters[DCNT_EP_POST_FETCH_ADD] + ep.counters[DCNT_EP_POST_CMP_SWAP]);
}

void Census::add_observation(const Observation& seen) {
    if (seen.peer_writes) add("peer_writes", *seen.peer_writes);
    if (seen.send_waiting) add("send_waiting_ms", *seen.send_waiting / 1ms);
    std::optional<std::size_t> blocked = seen.blocked_bytes;
    if (seen.tcp_socket) {
        const os::tcp::Status status = os::tcp::status(*seen.tcp_socket);
        add("round_trip_us", status.round_trip.count());
        add("retransmissions", status.all_retransmits);
        // Output that is not in flight waits for the peer's window.
        if (!blocked && !status.unacknowledged) {
            if (const std::size_t unsent = seen.tcp_socket->pending_output()) blocked = unsent;
        }
    }
    if (blocked) add("blocked_bytes", *blocked);
}

void Census::list(const Evd& evd) {
    text_ += "\nevd";
    add("evd", evd.handle());
    add("events", evd.count());
    add("length", evd.length_);
    add("calls", evd.counters[DCNT_EVD_WAIT] + evd.counters[DCNT_EVD_DEQUEUE]);
    add("has_waiter", evd.sleeper_ != nullptr);
}

void Census::list(Srq& srq) {
    DAT_SRQ_PARAM parameters{};
    srq.query(DAT_SRQ_FIELD_ALL, &parameters);
    text_ += "\nsrq";
    add("srq", srq.handle());
    add("queued_receives", parameters.available_dto_count);
    add("max_receives", parameters.max_recv_dtos);
}

void Census::list(const Cr& cr) {
    text_ += "\nconnection_request";
    add("cr", cr.handle());
    add("local", cr.request_->route().local);
    add("peer", cr.request_->route().remote);
    add("age_ms", (now_ - cr.arrived_) / 1ms);
}

} // namespace dapple
