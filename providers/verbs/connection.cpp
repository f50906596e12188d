#include "providers/verbs/connection.hpp"

#include <fmt/format.h>

namespace dapple::verbs {
namespace {

constexpr int resolve_timeout_ms = 4000;
constexpr std::uint8_t most_retries = 7; // for a Send that finds no receive, this means no limit

// Reasons in InfiniBand's REJ message.
constexpr int invalid_service_id = 8;
constexpr int consumer_reject = 28;

/// MPA lets a responder send only after the initiator has, and siw neither holds its requests nor
/// shows an empty Write. With a peer that says no hello, the passive side allows it this long.
constexpr Duration responder_pause = 20ms;
/// A responder on siw may overlook the first FPDUs until another segment comes.
constexpr std::array<Duration, 4> nudge_delays{10ms, 50ms, 250ms, 2s};
/// How long a pair may stand still before its end is a failure even though nothing says so.
constexpr Duration explanation_time = 1s;

/// A depth of 0 would turn a stray Read into a hang, and programs often leave it at that.
std::uint8_t read_depth(DAT_COUNT wanted, DAT_COUNT most) {
    return static_cast<std::uint8_t>(std::min(std::max(wanted, 1), most));
}

} // namespace

Connection::Connection(Nic& nic, ChannelUser& user, MoveObserver* observer)
    : nic_(nic),
      traits_(nic.device.traits()),
      user_(user),
      observer_(observer),
      depths_{read_depth(user.shape().attributes.max_rdma_read_in,
                         nic.device.capabilities().max_reads_in),
              read_depth(user.shape().attributes.max_rdma_read_out,
                         nic.device.capabilities().max_reads_out)},
      pair_(nic, user, *this),
      start_timer_(nic.strand, [this] { state_ == State::accepting ? establish({}) : nudge(); }),
      end_timer_(nic.strand, [this] { end_soon(); }) {
    nic.connections.push_back(*this);
}

// Setting up.

Held<Connection> Connection::connect(Nic& nic, ChannelUser& user, MoveObserver* observer,
                                     const os::Address& address, Bytes private_data) {
    os::Address local = nic.device.ia_address().published;
    // A device cannot reach the loopback interface, but it can reach itself.
    os::Address remote = address.is_loopback() ? local.with_port(address.port()) : address;
    require(remote.family() == local.family(), DAT_INVALID_ADDRESS,
            DAT_INVALID_ADDRESS_UNSUPPORTED);

    auto self = std::make_unique<Connection>(nic, user, observer);
    self->route_ = {Path::verbs, local, remote};
    self->request_data_.assign(private_data.begin(), private_data.end());
    self->id_ = nic.manager.create_id(*self);
    os::check(rdma_resolve_addr(self->id_.get(), local.get(), remote.get(), resolve_timeout_ms),
              "rdma_resolve_addr");
    return Held<Connection>(self.release());
}

Held<Connection> Connection::accept(Nic& nic, ChannelUser& user, MoveObserver* observer, Call& call,
                                    Bytes private_data) {
    Held<Connection> self(new Connection(nic, user, observer));
    self->state_ = State::accepting;
    self->id_ = std::move(call.id);
    self->claim(*self->id_);
    self->route_ = route_of(*self->id_);
    try {
        self->send_reply(call, private_data);
    } catch (const Error& error) {
        self->pair_failed("accepting failed", error.what());
    }
    return self;
}

void Connection::manager_reported(ManagerEvent& event) noexcept {
    if (event.type == RDMA_CM_EVENT_TIMEWAIT_EXIT || event.type == RDMA_CM_EVENT_ADDR_CHANGE)
        return;
    if (!released()) pair_.raw().take_back(*id_);
    if (dialer_ && event.type != RDMA_CM_EVENT_DEVICE_REMOVAL) finish_dialing();
    const bool was_busy = std::exchange(manager_busy_, false);
    const bool stands = event.type == RDMA_CM_EVENT_ESTABLISHED;
    if (released()) {
        if (was_busy || !stands) return finish();
        // rdma_cm takes no disconnect before the handshake is over.
        if (state_ == State::closing) disconnect();
    } else if (event.type == RDMA_CM_EVENT_DEVICE_REMOVAL) {
        disconnected_ = true;
        device_lost();
    } else if (state_ < State::ready && event.type != RDMA_CM_EVENT_DISCONNECTED) {
        try {
            set_up(event);
        } catch (const Error& error) {
            blame("after {}: {}", rdma_event_str(event.type), error.what());
            report_end(state_ == State::resolving ? Ending::unreachable : Ending::failed);
        }
    } else if (!stands) {
        disconnected_ = true;
        end_soon();
    }
}

void Connection::set_up(const ManagerEvent& event) {
    switch (event.type) {
    case RDMA_CM_EVENT_ADDR_RESOLVED:
        os::check(rdma_resolve_route(id_.get(), resolve_timeout_ms), "rdma_resolve_route");
        return;
    case RDMA_CM_EVENT_ROUTE_RESOLVED: return send_request();
    case RDMA_CM_EVENT_CONNECT_RESPONSE: return take_reply(event);
    case RDMA_CM_EVENT_ESTABLISHED:
        if (state_ == State::connecting) return take_reply(event);
        accepted_ = true;
        if (expects_hello_) return;
        return traits_.soft_iwarp ? start_timer_.start(responder_pause) : establish({});
    case RDMA_CM_EVENT_REJECTED: return take_reject(event);
    default:
        blame("{}: {}", rdma_event_str(event.type), os::describe(std::abs(event.status)));
        if (event.type == RDMA_CM_EVENT_UNREACHABLE) suggest_software(log::Level::warn);
        return report_end(event.type == RDMA_CM_EVENT_CONNECT_ERROR ? Ending::failed
                                                                    : Ending::unreachable);
    }
}

rdma_conn_param Connection::parameters(const PrivateData& data) {
    return {.private_data = data.empty() ? nullptr : data.data(),
            .private_data_len = static_cast<std::uint8_t>(data.size()),
            .responder_resources = depths_.in,
            .initiator_depth = depths_.out,
            .flow_control = 1,
            .retry_count = most_retries,
            .rnr_retry_count = most_retries,
            .srq = pair_.raw().get().srq != nullptr,
            .qp_num = pair_.raw().number()};
}

/// A connection can do without one.
void Connection::add_farewell() noexcept {
    if (!traits_.farewells) return;
    try {
        farewell_ = std::make_unique<Farewell>(nic_, [this] { farewell_changed(); });
    } catch (const std::exception& error) {
        log::info("the death of {} would look like a disconnect: {}", route_.remote, error.what());
    }
}

void Connection::send_request() {
    state_ = State::connecting;
    route_ = route_of(*id_);
    pair_.raw().prepare(*id_);
    pair_.start_receiving(false);

    Greeting greeting{view(request_data_)};
    if (traits_.soft_iwarp) depths_.in = std::max(depths_.in, marked_read_depth);
    if (!traits_.iwarp) {
        add_farewell();
        greeting.mark = farewell_ ? farewell_->number() : 0;
        if (!rdma_core::has_external_pairs()) pair_.raw().lend(*id_);
    }
    request_data_ = encode(greeting, Field::request);
    rdma_conn_param request = parameters(request_data_);
    if (!traits_.soft_iwarp)
        return request_sent(rdma_connect(id_.get(), &request) == 0 ? 0 : errno);
    dialer_ = std::make_unique<Dialer>(nic_.strand, *id_, request, [this] { finish_dialing(); });
}

void Connection::finish_dialing() noexcept {
    const int error = std::exchange(dialer_, nullptr)->result();
    request_sent(error);
}

void Connection::request_sent(int error) noexcept {
    manager_busy_ = traits_.iwarp && error == 0;
    if (error == 0) return;
    if (error == ECONNREFUSED) return report_end(Ending::nobody_listens);
    // On iWARP, the port that rdma_cm gave this end may be in use for TCP. A retry gets another.
    if (error == EADDRINUSE || error == EADDRNOTAVAIL) return report_end(Ending::nobody_listens);
    blame("rdma_connect: {}", os::describe(error));
    const bool silence = error == EHOSTUNREACH || error == ENETUNREACH || error == ETIMEDOUT;
    report_end(silence ? Ending::unreachable : Ending::failed);
}

void Connection::send_reply(const Call& call, Bytes private_data) {
    // MPA revision 1 carries no depths.
    if (!traits_.iwarp || call.depths.in != 0) depths_.in = std::min(depths_.in, call.depths.in);
    if (!traits_.iwarp || call.depths.out != 0)
        depths_.out = std::min(depths_.out, call.depths.out);
    dapple_on_siw_ = traits_.iwarp && call.mark;
    expects_hello_ = dapple_on_siw_ && !pair_.raw().get().srq;
    pair_.raw().prepare(*id_);
    pair_.start_receiving(expects_hello_);
    rdma_core::has_external_pairs() ? pair_.raw().start(*id_, {depths_}) : pair_.raw().lend(*id_);

    Greeting greeting{private_data};
    if (dapple_on_siw_) greeting.mark = expects_hello_ ? 1 : 0;
    if (call.mark && !traits_.iwarp) {
        if (*call.mark != 0) add_farewell();
        if (farewell_) farewell_->connect(*id_, *call.mark);
        greeting.mark = farewell_ ? farewell_->number() : 0;
    }
    const PrivateData data = encode(greeting, traits_.iwarp ? Field::unpadded : Field::reply);
    rdma_conn_param reply = parameters(data);
    os::check(rdma_accept(id_.get(), &reply), "rdma_accept");
    pair_.raw().take_back(*id_);
    manager_busy_ = traits_.iwarp;
}

void Connection::take_reply(const ManagerEvent& event) {
    const Bytes received = view(event.private_data);
    const bool marked = !traits_.iwarp || depths_.in == marked_read_depth;
    const Greeting greeting = marked ? decode(received) : Greeting{received};
    route_ = route_of(*id_);
    if (traits_.iwarp) {
        dapple_on_siw_ = greeting.mark.has_value();
        // The responder may not send before this side has.
        greeting.mark == 1U ? pair_.say_hello() : pair_.nudge();
        if (traits_.soft_iwarp) start_timer_.start(nudge_delays.front());
    } else if (rdma_core::has_external_pairs()) {
        depths_.out = std::min(depths_.out, event.depths.out);
        pair_.raw().start(*id_, {depths_});
        if (greeting.mark.value_or(0) == 0) farewell_.reset();
        if (farewell_) farewell_->connect(*id_, *greeting.mark);
        os::check(rdma_core::establish(*id_), "rdma_establish");
    }
    establish(greeting.data);
}

void Connection::take_reject(const ManagerEvent& event) noexcept {
    const Bytes received = view(event.private_data);
    if (state_ != State::connecting) {
        blame("the caller has given up");
    } else if (event.status == (traits_.iwarp ? -ECONNREFUSED : invalid_service_id)) {
        suggest_software(log::Level::info);
        return report_end(Ending::nobody_listens);
    } else if (traits_.iwarp) {
        // With no data at all, a reject looks like any other close.
        if (!received.empty()) {
            return report_end(Ending::rejected, without_reject_prefix(received).value_or(received));
        }
        blame("the peer closed the connection without accepting it");
    } else if (event.status != consumer_reject) {
        blame("the peer's connection manager rejected it, with reason {}", event.status);
    } else if (const auto data = without_reject_prefix(decode(received).data)) {
        return report_end(Ending::rejected, *data);
    } else {
        blame("the peer dropped the request, or has too many waiting");
    }
    report_end(Ending::failed);
}

void Connection::establish(Bytes private_data) noexcept {
    if (state_ == State::accepting) start_timer_.stop();
    if (observer_) {
        state_ = State::ready;
        pair_.catch_up();
        return observer_->move_settled(true);
    }
    state_ = State::established;
    user_.established(private_data);
    pair_.open();
}

void Connection::commit(Bytes private_data) noexcept {
    if (released()) return;
    observer_ = nullptr;
    if (std::exchange(end_awaits_commit_, false)) end_soon();
    establish(private_data);
}

void Connection::nudge() noexcept {
    pair_.nudge();
    if (++nudges_ < std::ssize(nudge_delays)) start_timer_.start(nudge_delays[nudges_]);
}

void Connection::peer_spoke() noexcept {
    peer_spoke_ = true;
    hearing_peer_.defer();
}

/// The active side waits for the reply, whose private data it needs.
void Connection::hear_peer() noexcept {
    // The message has overtaken the last one of the handshake, or that was lost and will be
    // repeated. rdma_notify is not called: if a disconnect follows it closely, Linux goes on
    // repeating the reply, and rdma_destroy_id blocks for over a minute.
    if (state_ == State::accepting && peer_spoke_) establish({});
}

DAT_RMR_CONTEXT Connection::bind(Work&, Window& window, const Binding& binding) {
    return pair_.prepare_bind(static_cast<MemoryWindow&>(window), binding);
}

// Ending.

void Connection::pair_stopped() noexcept {
    awaiting_explanation_.defer();
}

void Connection::await_explanation() noexcept {
    if (!released() && !end_timer_.running()) end_timer_.start(explanation_time);
}

void Connection::pair_failed(const char* what, const char* why) noexcept {
    if (released()) return;
    blame("{}: {}", what, why);
    failed_ = true;
    end_soon();
}

void Connection::abort() noexcept {
    failed_ = true;
    if (state_ == State::connecting) suggest_software(log::Level::warn);
}

void Connection::farewell_changed() noexcept {
    if (!released()) {
        end_soon();
    } else if (state_ == State::saying_goodbye && !farewell_->under_way()) {
        disconnect();
    }
}

/// Runs from a fresh stack, and first hears all the witnesses.
void Connection::end() noexcept {
    nic_.manager.drain();
    nic_.drain_events();
    if (state_ >= State::silent) return;
    if (farewell_) farewell_->listen();
    if (state_ < State::established) pair_.settle();
    hear_peer(); // it may turn out to be established
    const bool goodbye = farewell_ && farewell_->heard();
    if (state_ == State::accepting && (goodbye || (accepted_ && !expects_hello_))) establish({});
    if (state_ == State::established) pair_.settle();

    if (state_ >= State::silent) return;
    if (state_ == State::ready) {
        end_awaits_commit_ = true;
        return;
    }
    const bool deliberate = farewell_ && farewell_->connected() ? goodbye : disconnected_;
    const bool orderly = state_ == State::established && deliberate && !failed_;
    if (orderly) return report_end(Ending::disconnected);
    blame("{}", disconnected_ ? "the peer did not close it, but died or saw it fail"
                              : "the device stopped the queue pair and gave no reason");
    report_end(Ending::failed);
}

template <class... Args>
void Connection::blame(fmt::format_string<const Args&...> format, const Args&... arguments) noexcept
    try {
    if (cause_.empty()) cause_ = fmt::format(format, arguments...);
} catch (const std::bad_alloc&) {
    cause_ = "out of memory"; // it fits into the string itself
}

/// A move that fails is no trouble for the program, whose connection stays on its socket.
void Connection::tell_cause() noexcept {
    if (cause_.empty()) return;
    if (observer_) {
        log::info("no queue pair to {}: {}", route_.remote, cause_);
    } else if (state_ == State::established) {
        log::warn("lost the connection to {}: {}", route_.remote, cause_);
    } else {
        log::warn("no connection to {}: {}", route_.remote, cause_);
    }
    cause_.clear();
}

/// For a request that no device has taken. On iWARP, the software transport would have.
void Connection::suggest_software(log::Level level) const noexcept {
    if (traits_.iwarp || observer_) return;
    log::write(level,
               "this adapter is on InfiniBand or RoCE; if the one at {} is not, name "
               "libdapple-socket.so.2 in this host's dat.conf",
               fmt::make_format_args(route_.remote));
}

void Connection::report_end(Ending ending, Bytes private_data) noexcept {
    tell_cause();
    state_ = State::silent;
    observer_ ? observer_->move_settled(false) : user_.ended(ending, private_data);
}

/// siw completes a Send that is still in its socket, and drops what it has not read when the stream
/// ends. It may also answer an empty Read with a fault, which only Dapple takes for a disconnect.
void Connection::see_delivered() noexcept {
    if (!std::exchange(dapple_on_siw_, false) || failed_ || disconnected_ || manager_busy_) return;
    // The connection is about to go, so its last event can wait where it is told from all others.
    last_channel_.reset(rdma_create_event_channel());
    if (last_channel_ && rdma_migrate_id(id_.get(), last_channel_.get()) == 0) {
        pair_.see_delivered(last_channel_->fd);
    }
}

void Connection::conclude() noexcept {
    if (state_ != State::established) return;
    see_delivered();
    pair_.settle();
}

void Connection::release() noexcept {
    const bool stands = state_ == State::established || state_ == State::accepting;
    const bool deliberate = stands && !failed_ && !disconnected_ && !observer_;
    if (state_ == State::established) see_delivered();
    tell_cause(); // a program may close as soon as it sees a failed completion
    pair_.raw().take_back(*id_);
    state_ = State::saying_goodbye;
    start_timer_.stop();
    end_timer_.stop();
    ending_.cancel();
    pair_.close();
    if (dialer_) manager_busy_ = std::exchange(dialer_, nullptr)->cancel() == 0;

    if (manager_busy_) return pair_.raw().halt();
    if (traits_.iwarp) return finish();
    pair_.destroy();
    end_timer_.start(nic_.settings.linger);
    if (farewell_ && deliberate) farewell_->say();
    if (!farewell_ || !farewell_->under_way()) disconnect();
}

/// rdma_cm repeats its message until the peer answers, but only while the id lasts.
void Connection::disconnect() noexcept {
    state_ = State::closing;
    const bool told = rdma_disconnect(id_.get()) == 0;
    if (!told || disconnected_) end_soon();
}

void Connection::finish() noexcept {
    // On iWARP this is what makes the close an orderly one.
    if (traits_.iwarp && !manager_busy_) rdma_disconnect(id_.get());
    state_ = State::finished;
    end_timer_.stop();
    ending_.cancel();
    id_.reset();
    last_channel_.reset();
    pair_.destroy();
    farewell_.reset();
    Listed<Tenant>::unlink();
    delete_later();
}

} // namespace dapple::verbs
