#include "providers/verbs/scm/connection.hpp"

#include "providers/verbs/scm/wiring.hpp"
#include "udapl/os/tcp.hpp"

namespace dapple::verbs::scm {
namespace {

using Kind = Record::Kind;

/// How long a pair may stand still before its end is a failure even though nothing says so.
constexpr Duration explanation_time = 1s;

/// A depth of 0 would turn a stray Read into a hang.
std::uint8_t read_depth(DAT_COUNT wanted, DAT_COUNT most) {
    return static_cast<std::uint8_t>(std::max(std::min(wanted, most), 1));
}

bool is_unreachable(int error) {
    return error == EHOSTUNREACH || error == EHOSTDOWN || error == ENETUNREACH ||
           error == ENETDOWN || error == ETIMEDOUT || error == EINVAL;
}

Bytes private_data_of(const Record& record) {
    return {record.private_data.data(), record.private_data.size()};
}

} // namespace

Connection::Connection(Nic& nic, ChannelUser& user, MoveObserver* observer, State state)
    : nic_(nic),
      user_(user),
      observer_(observer),
      state_(state),
      depths_{read_depth(user.shape().attributes.max_rdma_read_in, capabilities().max_reads_in),
              read_depth(user.shape().attributes.max_rdma_read_out, capabilities().max_reads_out)},
      data_(nic, user, *this) {
    prepare(nic, data_.pair());
    data_.start_receiving(false);
    nic.socket_connections.push_back(*this);
}

Held<Connection> Connection::connect(Nic& nic, ChannelUser& user, MoveObserver* observer,
                                     const os::Address& address, Bytes private_data) {
    // A record cannot show that its sender holds the key.
    require(observer || !nic.settings.keyed(), DAT_MODEL_NOT_SUPPORTED);
    os::Socket socket(address.family());
    // Qualifiers lie among the ephemeral ports, and this one must not block a later listen.
    socket.set_option(SOL_SOCKET, SO_REUSEADDR, 1);
    const os::Address& source = nic.device.ia_address().bound;
    if (!source.is_any() && !observer) {
        require(source.family() == address.family(), DAT_INVALID_ADDRESS,
                DAT_INVALID_ADDRESS_UNSUPPORTED);
        os::tcp::bind_without_port(socket, source);
    }
    // A listener that has the adapter's address alone cannot be reached by way of loopback.
    const bool redirected = address.is_loopback() && !source.is_any() && !observer;
    const os::Address remote = redirected ? source.with_port(address.port()) : address;

    Held<Connection> self(new Connection(nic, user, observer, State::connecting));
    const DAT_CONN_QUAL qualifier = observer ? remote.port() : user.called_qualifier();
    self->connect_error_ = socket.connect(remote.with_port(tcp_port_of(qualifier)));
    self->route_ = {Path::verbs, socket.local_address(), remote};
    self->open_line(socket);
    self->line_->send(self->own_record(Kind::request, private_data));
    return self;
}

Held<Connection> Connection::accept(Nic& nic, ChannelUser& user, MoveObserver* observer, Call& call,
                                    Bytes private_data) {
    Held<Connection> self(new Connection(nic, user, observer, State::accepting));
    self->route_ = call.route;
    self->open_line(call.socket);
    Record reply = self->own_record(Kind::reply, private_data);
    reply.version = std::min(reply.version, call.request.version);
    try {
        reply.mtu = self->start_pair(call.request);
    } catch (const Error& error) {
        reply.kind = Kind::provider_reject;
        reply.private_data.clear();
        self->pair_failed("its queue pair cannot be reached", error.what());
    }
    self->line_->send(reply);
    return self;
}

// Setting up.

void Connection::open_line(os::Socket& socket) {
    // The peer's host may die while its consumer thinks, and the time-out may be infinite.
    os::tcp::keep_alive(socket, (nic_.settings.peer_timeout + 1s) / 2,
                        (nic_.settings.peer_timeout + 3s) / 4, 4);
    line_.emplace(nic_.strand, socket, static_cast<LineUser&>(*this));
}

Record Connection::own_record(Kind kind, Bytes private_data) {
    return {.kind = kind,
            .pair = address_of(nic_, data_.pair()),
            .read_depth = depths_.in,
            .mtu = static_cast<std::uint8_t>(largest_mtu(nic_)),
            .sender = line_->socket().local_address(),
            .private_data = {private_data.begin(), private_data.end()}};
}

/// Returns the MTU that both will use.
ibv_mtu Connection::start_pair(const Record& peer) {
    peer_is_dapple_ = peer.from_dapple;
    depths_.out = read_depth(depths_.out, peer.read_depth.value_or(depths_.out));
    const ibv_mtu mtu = std::min(largest_mtu(nic_), static_cast<ibv_mtu>(peer.mtu));
    start(nic_, data_.pair(), {peer.pair, mtu, depths_});
    return mtu;
}

void Connection::record_arrived(const Record& record) noexcept try {
    if (state_ == State::ended || failed_) return;
    if (state_ == State::connecting) return take_answer(record);
    if (state_ == State::accepting && record.kind == Kind::ready) return become_ready({});
    if (record.kind != Kind::goodbye) return line_ended(EPROTO);
    peer_closed_ = true;
    examine();
} catch (const Error& error) {
    give_up("its queue pair cannot be reached", error.what());
}

void Connection::take_answer(const Record& answer) {
    switch (answer.kind) {
    case Kind::reply: break;
    case Kind::consumer_reject: return end(Ending::rejected, private_data_of(answer));
    case Kind::provider_reject:
        return give_up("the peer's provider refused it",
                       "its backlog is full, it lacks resources, its device cannot reach this one, "
                       "or its program closed without answering");
    default:
        // With nobody on a local port, TCP may pick that port for us and connect us to ourselves.
        if (answer.pair == address_of(nic_, data_.pair())) return end(Ending::nobody_listens);
        return line_ended(EPROTO);
    }
    if (const char* objection = objection_to(nic_, answer.pair))
        return give_up("the peer does not suit", objection);
    start_pair(answer);
    line_->send({Kind::ready});
    if (!observer_) return become_ready(private_data_of(answer));
    state_ = State::probing;
    data_.probe();
}

void Connection::become_ready(Bytes private_data) noexcept {
    // From here on an outage of the socket's network must not end what runs well on the fabric.
    line_->socket().set_option(SOL_SOCKET, SO_KEEPALIVE, 0);
    state_ = State::ready;
    if (!observer_) return commit(private_data);
    data_.catch_up();
    observer_->move_settled(true);
}

void Connection::commit(Bytes private_data) noexcept {
    observer_ = nullptr;
    state_ = State::established;
    if (over_) examining_.defer();
    user_.established(private_data);
    data_.open();
}

// Ending.

void Connection::line_ended(int error) noexcept {
    if (state_ == State::ended || peer_closed_) return;
    if (connect_error_ != 0) error = connect_error_;
    if (state_ == State::connecting && !line_->sent_any()) {
        if (error == ECONNREFUSED) return end(Ending::nobody_listens);
        return give_up("connect", os::describe(error),
                       is_unreachable(error) ? Ending::unreachable : Ending::failed);
    }
    if (error == EPROTO) {
        return pair_failed("the peer sent something unexpected",
                           "it does not speak the protocol of cm=socket and libdaploscm");
    }
    // OFA's provider says no goodbye for a program that merely exits.
    peer_closed_ = state_ == State::established && !peer_is_dapple_;
    line_end_ = error != 0 ? os::describe(error) : "its socket closed";
    examine();
}

/// This is safe on the data path.
void Connection::pair_failed(const char* what, const char* why) noexcept {
    if (state_ == State::ended) return;
    note_cause(what, why);
    failed_ = true;
    examining_.defer();
}

void Connection::await_explanation() noexcept {
    if (state_ != State::ended && !unexplained_.running()) unexplained_.start(explanation_time);
}

/// Gives the verdict, once all the evidence is in. Any step may release the connection.
void Connection::examine() noexcept {
    if (state_ == State::ready) {
        over_ = true; // the peer may have committed, and sent what must still be delivered
        return;
    }
    nic_.drain_events();
    if (state_ == State::established) data_.settle();
    if (state_ == State::ended) return;
    if (state_ == State::established && peer_closed_ && !failed_) return end(Ending::disconnected);
    // What the device has reported by now is the better cause.
    if (peer_closed_) return give_up("the peer gave up", "no reason was given");
    if (!line_end_) return give_up("the device stopped the queue pair", "no reason was given");
    give_up(state_ == State::established ? "the peer did not close it, but died or saw it fail"
                                         : "the peer gave up, died, or does not use cm=socket",
            line_end_);
}

void Connection::give_up(const char* what, const char* why, Ending ending) noexcept {
    note_cause(what, why);
    failed_ = true;
    end(ending);
}

void Connection::end(Ending ending, Bytes private_data) noexcept {
    log_cause();
    state_ = State::ended;
    observer_ ? observer_->move_settled(false) : user_.ended(ending, private_data);
}

/// Both texts are static. The first cause is kept.
void Connection::note_cause(const char* what, const char* why) noexcept {
    if (!cause_) std::tie(cause_, detail_) = std::pair(what, why);
}

/// A move that fails is no trouble for the program, whose connection stays where it is.
void Connection::log_cause() noexcept {
    if (!cause_ || state_ == State::ended) return;
    const char* outcome = observer_                      ? "no queue pair"
                          : state_ == State::established ? "lost the connection"
                                                         : "no connection";
    log::write(observer_ ? log::Level::info : log::Level::warn, "{} to {}: {}: {}",
               fmt::make_format_args(outcome, route_.remote, cause_, detail_));
}

void Connection::conclude() noexcept {
    if (state_ == State::established) data_.settle();
}

void Connection::release() noexcept {
    log_cause(); // a program may close as soon as it sees a failed completion
    const bool peer_may_be_established = state_ == State::established || state_ == State::accepting;
    if (line_ && peer_may_be_established && !failed_ && !observer_) line_->send({Kind::goodbye});
    state_ = State::ended;
    line_.reset();
    unexplained_.stop();
    data_.close();
    data_.destroy();
    Listed<Connection>::unlink();
    delete_later();
}

} // namespace dapple::verbs::scm
