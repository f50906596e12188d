// rdma_cm. Underneath it is always RoCE's, and for an iWARP profile this file plays iWARP's on top.
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <fstream>
#include <memory>
#include <set>
#include <string>
#include <thread>
#include <utility>

#include "test/lab/profiles/layer.hpp"

namespace dapple::test::profiles {
namespace {

/// A reason in InfiniBand's REJ message.
constexpr int consumer_reject = 28;

struct CmEvent : rdma_cm_event {
    std::string data;
};

/// What the program takes for the channel.
struct Channel : rdma_event_channel {
    explicit Channel(rdma_event_channel* its_real) : real(its_real), events(real->fd) {
        fd = events.descriptor();
    }

    rdma_event_channel* real;
    EventQueue<CmEvent> events;
};

enum class Stage { idle, connecting, accepting, connected, closing, closed };

struct Connection {
    Channel* channel = nullptr;
    Stage stage = Stage::idle;
    std::uint32_t pair = 0;
    std::uint8_t reads_in = 0;
    std::uint8_t reads_out = 0;
};

// librdmacm calls some of these functions itself, on channels and events that are in no table.
auto& channels = *new std::map<rdma_event_channel*, std::unique_ptr<Channel>>;
auto& connections = *new std::map<rdma_cm_id*, Connection>;
auto& unacknowledged = *new std::map<rdma_cm_event*, std::unique_ptr<CmEvent>>;
/// The iWARP pairs whose id has gone before the close was over.
auto& awaiting_close = *new std::set<std::uint32_t>;
thread_local bool inside_create_id = false;
std::atomic<bool> peers_are_silent = false;

Channel* stand_in(rdma_event_channel* channel) {
    const auto guard = lock();
    const auto found = channels.find(channel);
    return found == channels.end() ? nullptr : found->second.get();
}

auto connection_of(std::uint32_t pair) {
    return std::ranges::find_if(connections,
                                [pair](const auto& entry) { return entry.second.pair == pair; });
}

/// iWARP's private data is longer than RoCE's and not padded, so it goes by a file, which `Parcel`
/// names. Both ends are in the one guest.
struct Parcel {
    static Parcel holding(const void* data, std::uint8_t size) {
        static std::atomic<int> sent = 0;
        forbid(size > profile().private_bytes,
               "the private data is longer than the driver carries");
        const Parcel parcel{getpid(), ++sent};
        std::ofstream(parcel.file()).write(static_cast<const char*>(data), size);
        return parcel;
    }

    /// Empty if the kernel sent the message by itself.
    static std::string unwrap(const std::string& received) {
        Parcel parcel{};
        received.copy(reinterpret_cast<char*>(&parcel), sizeof parcel);
        std::ifstream file(parcel.file());
        unlink(parcel.file().c_str());
        return {std::istreambuf_iterator<char>(file), {}};
    }

    std::string file() const {
        return "/dev/shm/private-data." + std::to_string(sender) + '.' + std::to_string(number);
    }

    pid_t sender;
    int number;
};

/// An iWARP driver takes the pair through its states itself.
bool start_pair(rdma_cm_id& id, const Connection& connection) {
    ibv_qp* pair = pair_numbered(connection.pair);
    if (!pair) return false;
    if (pair->state == IBV_QPS_RTS) return true;
    for (const ibv_qp_state state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) {
        ibv_qp_attr attributes{.qp_state = state};
        int mask = 0;
        if (rdma_init_qp_attr(&id, &attributes, &mask) != 0) return false;
        attributes.max_dest_rd_atomic = connection.reads_in;
        attributes.max_rd_atomic = connection.reads_out;
        if (ibv_modify_qp(pair, &attributes, mask) != 0) return false;
    }
    return true;
}

/// Whichever side starts an iWARP close, both pairs stop.
void start_close(rdma_cm_id& id, Connection& connection) {
    if (connection.stage != Stage::connected && connection.stage != Stage::accepting) return;
    connection.stage = Stage::closing;
    ibv_qp_attr error{.qp_state = IBV_QPS_ERR};
    if (ibv_qp* pair = pair_numbered(connection.pair)) ibv_modify_qp(pair, &error, IBV_QP_STATE);
    REAL(rdma_disconnect)(&id);
}

void fail_set_up(CmEvent& event, Connection& connection) {
    event.event = RDMA_CM_EVENT_CONNECT_ERROR;
    event.status = -ECONNRESET;
    event.data.clear();
    connection.stage = Stage::closed;
}

void take_reply(CmEvent& event, Connection& connection) {
    const rdma_conn_param& reply = event.param.conn;
    const bool too_deep =
        profile().has(hides_peer_depths) && reply.responder_resources > connection.reads_in;
    connection.reads_out = std::min(connection.reads_out, reply.initiator_depth);
    if (too_deep || !start_pair(*event.id, connection) || rdma_establish(event.id) != 0) {
        REAL(rdma_reject)(event.id, nullptr, 0);
        return fail_set_up(event, connection);
    }
    event.event = RDMA_CM_EVENT_ESTABLISHED;
}

/// Turns RoCE's event into iWARP's. Returns false if iWARP has none.
bool translate_to_iwarp(CmEvent& event, Connection& connection) {
    if (!event.data.empty()) event.data = Parcel::unwrap(event.data);
    switch (event.event) {
    case RDMA_CM_EVENT_CONNECT_REQUEST:
        if (profile().has(hides_peer_depths)) {
            event.param.conn.initiator_depth = static_cast<std::uint8_t>(profile().reads_in);
            event.param.conn.responder_resources = 0;
        }
        return true;
    case RDMA_CM_EVENT_CONNECT_RESPONSE: take_reply(event, connection); return true;
    case RDMA_CM_EVENT_ESTABLISHED: return connection.stage < Stage::connected;
    case RDMA_CM_EVENT_REJECTED:
        if (connection.stage == Stage::idle) return false; // the caller has given up
        if (connection.stage == Stage::connecting) {
            // The kernel also rejects a request that is dropped, and gives no data.
            event.status = event.status == consumer_reject ? -ECONNREFUSED : -ECONNRESET;
            return true;
        }
        if (connection.stage == Stage::accepting) {
            fail_set_up(event, connection);
            return true;
        }
        event.event = RDMA_CM_EVENT_DISCONNECTED;
        event.status = 0;
        [[fallthrough]];
    case RDMA_CM_EVENT_DISCONNECTED: start_close(*event.id, connection); return true;
    case RDMA_CM_EVENT_TIMEWAIT_EXIT: return false;
    default: return true;
    }
}

void fetch_events(Channel& channel) {
    for (rdma_cm_event* real = nullptr; REAL(rdma_get_cm_event)(channel.real, &real) == 0;) {
        CmEvent event{*real, {}};
        if (const auto* data = static_cast<const char*>(real->param.conn.private_data)) {
            event.data.assign(data, real->param.conn.private_data_len);
        }
        REAL(rdma_ack_cm_event)(real);
        if (event.event == RDMA_CM_EVENT_CONNECT_REQUEST) connections[event.id] = {&channel};
        const auto found = connections.find(event.id);
        if (found == connections.end()) continue; // another thread is destroying it
        Connection& connection = found->second;
        if (profile().has(iwarp) && !translate_to_iwarp(event, connection)) continue;
        const bool replied = event.event == RDMA_CM_EVENT_ESTABLISHED ||
                             event.event == RDMA_CM_EVENT_CONNECT_RESPONSE;
        if (replied && connection.stage < Stage::connected) connection.stage = Stage::connected;
        const bool closes = event.event == RDMA_CM_EVENT_DISCONNECTED;
        channel.events.add(std::move(event), closes ? profile().close_time : 0ms);
        // A request belongs to its listener until it is handed over, so none is kept waiting.
        if (!closes) return;
    }
}

rdma_cm_event* take_event(Channel& channel) {
    const auto guard = lock();
    std::optional<CmEvent> due = channel.events.take_due();
    if (!due) {
        fetch_events(channel);
        due = channel.events.take_due();
    }
    if (!due) return nullptr;
    if (due->event == RDMA_CM_EVENT_DISCONNECTED && peers_are_silent && profile().has(iwarp)) {
        channel.events.add(std::move(*due), 10ms);
        return nullptr;
    }
    if (due->event == RDMA_CM_EVENT_DISCONNECTED || due->event == RDMA_CM_EVENT_REJECTED) {
        connections.at(due->id).stage = Stage::closed;
    }
    auto event = std::make_unique<CmEvent>(std::move(*due));
    event->param.conn.private_data = event->data.empty() ? nullptr : event->data.data();
    event->param.conn.private_data_len = static_cast<std::uint8_t>(event->data.size());
    rdma_cm_event* const address = event.get();
    unacknowledged[address] = std::move(event);
    return address;
}

/// Answers the process's first query of a kind with `failure`, if the profile says so.
bool loses_query(rdma_cm_id* id, bool& lost_one, rdma_cm_event_type failure) {
    const auto guard = lock();
    Channel* channel = connections.at(id).channel;
    if (!profile().has(slow_subnet_manager) || !channel || std::exchange(lost_one, true)) {
        return false;
    }
    channel->events.add({{.id = id, .event = failure, .status = -ETIMEDOUT}, {}}, 1ms);
    return true;
}

/// For rdma_connect and rdma_accept.
int send_handshake(rdma_cm_id* id, rdma_conn_param parameters, Stage stage,
                   int (*call)(rdma_cm_id*, rdma_conn_param*)) {
    const auto guard = lock();
    Connection& connection = connections.at(id);
    connection = {connection.channel, connection.stage, id->qp ? id->qp->qp_num : parameters.qp_num,
                  parameters.responder_resources, parameters.initiator_depth};
    Parcel parcel{};
    if (profile().has(iwarp)) {
        if (stage == Stage::accepting && !id->qp && !start_pair(*id, connection)) {
            errno = ECONNRESET;
            return -1;
        }
        parcel = Parcel::holding(parameters.private_data, parameters.private_data_len);
        parameters.private_data = &parcel;
        parameters.private_data_len = sizeof parcel;
    }
    if (call(id, &parameters) != 0) return -1;
    connection.stage = stage;
    return 0;
}

} // namespace

void pair_failed(std::uint32_t number) {
    const auto found = connection_of(number);
    if (profile().has(iwarp) && found != connections.end())
        start_close(*found->first, found->second);
}

void release_pair(std::uint32_t number) {
    auto guard = lock();
    const auto found = connection_of(number);
    const bool tracked = found != connections.end();
    const Stage stage = tracked ? found->second.stage : Stage::closed;
    forbid(profile().has(reuses_pair_numbers) && stage == Stage::connected,
           "a pair was destroyed before the disconnect, so the peer rejects its number as stale");
    if (!profile().has(iwarp)) return;
    pair_failed(number);
    const bool unanswered =
        awaiting_close.erase(number) > 0 || stage == Stage::connected || stage == Stage::closing;
    guard.unlock();
    if (!unanswered) return;
    do {
        std::this_thread::sleep_for(profile().close_time);
    } while (peers_are_silent);
}

extern "C" {

void driver_profile_silence_peers(bool silent) {
    peers_are_silent = silent;
}

rdma_event_channel* rdma_create_event_channel() {
    rdma_event_channel* real = REAL(rdma_create_event_channel)();
    if (!real || inside_create_id) return real;
    auto channel = std::make_unique<Channel>(real);
    rdma_event_channel* const address = channel.get();
    const auto guard = lock();
    channels[address] = std::move(channel);
    return address;
}

void rdma_destroy_event_channel(rdma_event_channel* channel) {
    const auto guard = lock();
    const auto entry = channels.extract(channel);
    REAL(rdma_destroy_event_channel)(entry ? entry.mapped()->real : channel);
}

int rdma_create_id(rdma_event_channel* channel, rdma_cm_id** id, void* owner,
                   rdma_port_space space) {
    Channel* ours = stand_in(channel);
    // With no channel it makes one, and its first call makes an id of its own.
    const bool nested = std::exchange(inside_create_id, true);
    const int result = REAL(rdma_create_id)(ours ? ours->real : channel, id, owner, space);
    inside_create_id = nested;
    const auto guard = lock();
    if (result == 0) connections[*id] = {ours};
    return result;
}

int rdma_migrate_id(rdma_cm_id* id, rdma_event_channel* channel) {
    Channel* to = stand_in(channel);
    forbid(!to, "the layer cannot make an id synchronous");
    const auto guard = lock();
    if (REAL(rdma_migrate_id)(id, to->real) != 0) return -1;
    Channel* from = std::exchange(connections.at(id).channel, to);
    if (!from || from == to) return 0;
    from->events.drop_if([&](const CmEvent& event) {
        if (event.id == id) to->events.add(event);
        return event.id == id;
    });
    return 0;
}

int rdma_destroy_id(rdma_cm_id* id) {
    {
        const auto guard = lock();
        const Connection connection = connections.extract(id).mapped();
        if (connection.channel) {
            connection.channel->events.drop_if([id](const CmEvent& one) { return one.id == id; });
        }
        const bool open =
            connection.stage == Stage::connected || connection.stage == Stage::closing;
        if (profile().has(iwarp) && open && pair_numbered(connection.pair)) {
            awaiting_close.insert(connection.pair);
        }
    }
    return REAL(rdma_destroy_id)(id);
}

int rdma_get_cm_event(rdma_event_channel* channel, rdma_cm_event** event) {
    Channel* ours = stand_in(channel);
    if (!ours) return REAL(rdma_get_cm_event)(channel, event);
    while (!(*event = take_event(*ours))) {
        if (!ours->events.wait()) return -1;
    }
    return 0;
}

int rdma_ack_cm_event(rdma_cm_event* event) {
    const auto guard = lock();
    return unacknowledged.erase(event) > 0 ? 0 : REAL(rdma_ack_cm_event)(event);
}

int rdma_resolve_addr(rdma_cm_id* id, sockaddr* from, sockaddr* to, int milliseconds) {
    static bool lost_one = false;
    if (loses_query(id, lost_one, RDMA_CM_EVENT_ADDR_ERROR)) return 0;
    return REAL(rdma_resolve_addr)(id, from, to, milliseconds);
}

int rdma_resolve_route(rdma_cm_id* id, int milliseconds) {
    static bool lost_one = false;
    if (loses_query(id, lost_one, RDMA_CM_EVENT_ROUTE_ERROR)) return 0;
    return REAL(rdma_resolve_route)(id, milliseconds);
}

int rdma_connect(rdma_cm_id* id, rdma_conn_param* parameters) {
    return send_handshake(id, *parameters, Stage::connecting, REAL(rdma_connect));
}

int rdma_accept(rdma_cm_id* id, rdma_conn_param* parameters) {
    return send_handshake(id, *parameters, Stage::accepting, REAL(rdma_accept));
}

int rdma_reject(rdma_cm_id* id, const void* data, std::uint8_t size) {
    if (!profile().has(iwarp)) return REAL(rdma_reject)(id, data, size);
    const Parcel parcel = Parcel::holding(data, size);
    return REAL(rdma_reject)(id, &parcel, sizeof parcel);
}

int rdma_disconnect(rdma_cm_id* id) {
    const auto guard = lock();
    Connection& connection = connections.at(id);
    if (!profile().has(iwarp)) {
        if (connection.stage == Stage::connected) connection.stage = Stage::closing;
        return REAL(rdma_disconnect)(id);
    }
    start_close(*id, connection);
    errno = EINVAL;
    return connection.stage >= Stage::closing ? 0 : -1;
}

} // extern "C"

} // namespace dapple::test::profiles
