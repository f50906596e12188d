#include "providers/verbs/connection.hpp"

#include <fmt/format.h>
#include <climits>

namespace dapple::verbs {
namespace {

// Reasons in InfiniBand's REJ message.
constexpr int invalid_service_id = 8;
constexpr int stale_connection = 10;
constexpr int consumer_reject = 28;

/// MPA lets a responder send only after the initiator has, and siw neither holds its requests nor
/// shows an empty Write. With a peer that says no hello, the passive side allows it this long.
constexpr Duration responder_pause = 20ms;
/// A responder on siw may overlook the first FPDUs until another segment comes.
constexpr std::array<Duration, 4> nudge_delays{10ms, 50ms, 250ms, 2s};
/// How long a pair may stand still before its end is a failure even though nothing says so.
constexpr Duration explanation_time = 1s;
/// Longer than any iWARP driver waits for a silent peer to close.
constexpr Duration longest_close = 90s;

/// A depth of 0 would turn a stray Read into a hang, and programs often leave it at that.
std::uint8_t read_depth(DAT_COUNT wanted, DAT_COUNT most) {
    return static_cast<std::uint8_t>(std::min(std::max(wanted, 1), most));
}

std::optional<Event> event_for(rdma_cm_event_type type) {
    switch (type) {
    case RDMA_CM_EVENT_TIMEWAIT_EXIT:
    case RDMA_CM_EVENT_ADDR_CHANGE: return std::nullopt;
    case RDMA_CM_EVENT_ADDR_RESOLVED: return Event::address_resolved;
    case RDMA_CM_EVENT_ROUTE_RESOLVED: return Event::route_resolved;
    case RDMA_CM_EVENT_CONNECT_RESPONSE: return Event::cm_response;
    case RDMA_CM_EVENT_ESTABLISHED: return Event::cm_established;
    case RDMA_CM_EVENT_REJECTED: return Event::cm_rejected;
    case RDMA_CM_EVENT_DEVICE_REMOVAL:
    case RDMA_CM_EVENT_DISCONNECTED: return Event::cm_disconnected;
    default: return Event::cm_error;
    }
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
      data_(nic, user, *this) {
    if (traits_.iwarp) life_.facts.add(Fact::iwarp);
    if (observer) life_.facts.add(Fact::move);
    nic.connections.push_back(*this);
}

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
    self->id_ = nic.cm.create_id(*self);
    nic.tuner.apply(*self->id_);
    self->resolve_address();
    return Held<Connection>(self.release());
}

Held<Connection> Connection::accept(Nic& nic, ChannelUser& user, MoveObserver* observer,
                                    PeerRequest& request, Bytes private_data) {
    Held<Connection> self(new Connection(nic, user, observer));
    self->life_.state = State::accepting;
    self->id_ = std::move(request.id);
    self->claim(*self->id_);
    self->route_ = route_of(*self->id_);
    try {
        self->send_reply(request, private_data);
    } catch (const Error& error) {
        self->pair_failed("accepting failed", error.what());
    }
    return self;
}

// Events and actions.

void Connection::cm_event(CmEvent& event) noexcept {
    const std::optional<Event> meaning = event_for(event.type);
    if (!meaning) return;
    // RoCE tells every id of a host that has missed ARP for 3 s. A pair has longer retries of its
    // own.
    const bool works = life_.state == State::ready || life_.state == State::established;
    if (works && event.type == RDMA_CM_EVENT_UNREACHABLE) return;
    if (may_resolve_again(event)) return handle(Event::resolution_timed_out, {.cm = &event});
    if (traits_.iwarp && event.type == RDMA_CM_EVENT_DISCONNECTED && event.status == -ECONNRESET)
        pair_failed("the peer reset it", "it died, or closed with work outstanding");
    if (!life_.released()) data_.pair().take_back(*id_);
    if (event.type == RDMA_CM_EVENT_DEVICE_REMOVAL) {
        device_lost();
    } else if (connect_thread_) {
        join_connect_thread();
    }
    handle(*meaning, {.cm = &event});
}

/// This is safe on the data path, since the only action for the event defers its work.
void Connection::pair_failed(const char* what, const char* why) noexcept {
    if (life_.released()) return;
    record_cause("{}: {}", what, why);
    handle(Event::pair_failed);
}

void Connection::notifier_changed() noexcept {
    if (notifier_->heard()) handle(Event::notice_heard);
    if (!notifier_->under_way()) handle(Event::notice_sent);
}

void Connection::commit(Bytes private_data) noexcept {
    observer_ = nullptr;
    handle(Event::commit, {.private_data = private_data});
}

void Connection::handle(Event event, const Details& details) noexcept {
    const State from = life_.state;
    try {
        perform(life_.step(event), details, from);
    } catch (const std::exception& error) {
        record_cause("setting it up failed: {}", error.what());
        const bool resolving = life_.state == State::resolving;
        handle(Event::step_failed, {.ending = resolving ? Ending::unreachable : Ending::failed});
    }
}

void Connection::perform(Action action, const Details& details, State from) {
    switch (action) {
    case Action::none: return;
    case Action::resolve_route: return resolve_route();
    case Action::resolve_again:
        log::info("{} for {}; trying again", rdma_event_str(details.cm->type), route_.remote);
        return details.cm->type == RDMA_CM_EVENT_ADDR_ERROR ? resolve_address() : resolve_route();
    case Action::send_request: return send_request();
    case Action::take_reply: return take_reply(*details.cm);
    case Action::pause: return pause_timer_.start(responder_pause);
    case Action::await_explanation:
        if (!end_timer_.running()) end_timer_.start(explanation_time);
        return;
    case Action::examine_soon: return due_.defer();
    case Action::drain: return drain();
    case Action::settle: return data_.settle();
    case Action::report_ready:
        if (!observer_) return commit(details.private_data);
        data_.catch_up();
        return observer_->move_settled(true);
    case Action::report_established_and_examine: due_.defer(); [[fallthrough]];
    case Action::report_established: user_.established(details.private_data); return data_.open();
    case Action::report_reject: return report_reject(*details.cm);
    case Action::report_cm_error: return report_cm_error(*details.cm);
    case Action::report_step_failed: return report_end(details.ending);
    case Action::report_disconnected: return report_end(Ending::disconnected);
    case Action::report_broken:
        record_cause("{}", knows(Fact::peer_gone)
                               ? "the peer did not close it, but died or saw it fail"
                               : "the device stopped the queue pair and gave no reason");
        log_cause(from);
        return report_end(Ending::failed);
    case Action::stop_pair: data_.pair().set_error_state(); return;
    case Action::send_notice: notifier_->send(); return notifier_changed();
    case Action::disconnect:
        // rdma_cm repeats its message until the peer answers, but only while the id lasts.
        if (rdma_disconnect(id_.get()) != 0 || knows(Fact::peer_gone)) due_.defer();
        return;
    case Action::destroy: return destroy();
    }
}

// Setting up.

void Connection::resolve_address() {
    os::check(rdma_resolve_addr(id_.get(), route_.local.get(), route_.remote.get(),
                                nic_.settings.address_timeout_ms),
              "rdma_resolve_addr");
}

void Connection::resolve_route() {
    if (!nic_.device.carries(*id_)) {
        record_cause("rdma_cm would reach it through another port than this adapter's");
        nic_.check_address();
        fail(DAT_INVALID_ADDRESS);
    }
    os::check(rdma_resolve_route(id_.get(), nic_.settings.route_timeout_ms), "rdma_resolve_route");
}

bool Connection::may_resolve_again(const CmEvent& event) noexcept {
    if (life_.state != State::resolving || event.status != -ETIMEDOUT) return false;
    if (event.type == RDMA_CM_EVENT_ROUTE_ERROR)
        return route_retries_++ < nic_.settings.route_retries;
    // A move has a path already, and does not keep the program waiting for a better one.
    const int most = std::min(nic_.settings.address_retries, observer_ ? 1 : INT_MAX);
    return event.type == RDMA_CM_EVENT_ADDR_ERROR && address_retries_++ < most;
}

rdma_conn_param Connection::parameters(const PrivateData& data) {
    return {.private_data = data.empty() ? nullptr : data.data(),
            .private_data_len = static_cast<std::uint8_t>(data.size()),
            .responder_resources = depths_.in,
            .initiator_depth = depths_.out,
            .flow_control = 1,
            .retry_count = static_cast<std::uint8_t>(nic_.settings.ack_retry),
            .rnr_retry_count = static_cast<std::uint8_t>(nic_.settings.rnr_retry),
            .srq = data_.pair().get().srq != nullptr,
            .qp_num = data_.pair().number()};
}

/// A connection can do without one.
void Connection::add_notifier() noexcept {
    if (traits_.max_close_notifiers == 0) return;
    try {
        require(nic_.close_notifiers < traits_.max_close_notifiers, DAT_INSUFFICIENT_RESOURCES);
        notifier_ = std::make_unique<CloseNotifier>(nic_, [this] { notifier_changed(); });
    } catch (const std::exception& error) {
        log::info("the death of {} would look like a disconnect: {}", route_.remote, error.what());
    }
}

void Connection::connect_notifier(std::uint32_t peer) {
    if (peer == 0) notifier_.reset();
    if (!notifier_) return;
    notifier_->connect(*id_, peer);
    life_.facts.add(Fact::notice_agreed);
}

void Connection::send_request() {
    route_ = route_of(*id_);
    data_.pair().prepare(*id_);
    data_.start_receiving(false);

    MarkedData marked{view(request_data_)};
    if (traits_.quirks.loses_data_at_start_and_end)
        depths_.in = std::max(depths_.in, marked_read_depth);
    if (traits_.iwarp && traits_.quirks.hides_read_depths)
        depths_.in = static_cast<std::uint8_t>(capabilities().max_reads_in);
    if (!traits_.iwarp) {
        add_notifier();
        marked.mark = notifier_ ? notifier_->number() : 0;
        if (!rdma_core::has_external_pairs()) data_.pair().lend(*id_);
    }
    request_data_ = encode(marked, Field::request);
    rdma_conn_param request = parameters(request_data_);
    if (!traits_.quirks.connect_blocks)
        return request_sent(rdma_connect(id_.get(), &request) == 0 ? 0 : errno);
    connect_thread_ = std::make_unique<ConnectThread>(nic_.strand, *id_, request,
                                                      [this] { join_connect_thread(); });
}

void Connection::join_connect_thread() noexcept {
    const int error = std::exchange(connect_thread_, nullptr)->result();
    request_sent(error);
}

void Connection::request_sent(int error) noexcept {
    if (error == 0) return handle(Event::handshake_sent);
    Ending ending = Ending::nobody_listens;
    // On iWARP, the port that rdma_cm gave this end may be in use for TCP. A retry gets another.
    if (error != ECONNREFUSED && error != EADDRINUSE && error != EADDRNOTAVAIL) {
        record_cause("rdma_connect: {}", os::describe(error));
        const bool silence = error == EHOSTUNREACH || error == ENETUNREACH || error == ETIMEDOUT;
        ending = silence ? Ending::unreachable : Ending::failed;
    }
    handle(Event::step_failed, {.ending = ending});
}

void Connection::send_reply(const PeerRequest& request, Bytes private_data) {
    // MPA revision 1 carries no depths.
    if (!traits_.iwarp || request.depths.in != 0)
        depths_.in = std::min(depths_.in, request.depths.in);
    if (!traits_.iwarp || request.depths.out != 0)
        depths_.out = std::min(depths_.out, request.depths.out);
    if (traits_.iwarp && traits_.quirks.hides_read_depths) // a like caller has offered its most
        depths_.out = read_depth(depths_.out, capabilities().max_reads_in);
    peer_answers_last_read_ = traits_.iwarp && request.mark;
    const bool hello = peer_answers_last_read_ && !data_.pair().get().srq;
    if (hello) life_.facts.add(Fact::hello_expected);
    if (traits_.quirks.loses_data_at_start_and_end) life_.facts.add(Fact::pause_needed);
    data_.pair().prepare(*id_);
    data_.start_receiving(hello);
    rdma_core::has_external_pairs() ? data_.pair().start(*id_, {depths_}) : data_.pair().lend(*id_);

    MarkedData marked{private_data};
    if (peer_answers_last_read_) marked.mark = hello ? 1 : 0;
    if (request.mark && !traits_.iwarp) {
        if (*request.mark != 0) add_notifier();
        connect_notifier(*request.mark);
        marked.mark = notifier_ ? notifier_->number() : 0;
    }
    const PrivateData data = encode(marked, traits_.iwarp ? Field::unpadded : Field::reply);
    rdma_conn_param reply = parameters(data);
    os::check(rdma_accept(id_.get(), &reply), "rdma_accept");
    data_.pair().take_back(*id_);
    handle(Event::handshake_sent);
}

void Connection::take_reply(const CmEvent& event) {
    const Bytes received = view(event.private_data);
    const bool may_be_marked = !traits_.iwarp || depths_.in == marked_read_depth;
    const MarkedData marked = may_be_marked ? decode(received) : MarkedData{received};
    route_ = route_of(*id_);
    if (traits_.iwarp) {
        peer_answers_last_read_ = marked.mark.has_value();
        // The responder may not send before this side has.
        marked.mark == 1U ? data_.say_hello() : data_.nudge();
        if (traits_.quirks.loses_data_at_start_and_end) nudge_timer_.start(nudge_delays.front());
    } else if (rdma_core::has_external_pairs()) {
        depths_.out = std::min(depths_.out, event.depths.out);
        data_.pair().start(*id_, {depths_});
        connect_notifier(marked.mark.value_or(0));
        os::check(rdma_core::establish(*id_), "rdma_establish");
    }
    handle(Event::reply_taken, {.private_data = marked.data});
}

void Connection::nudge() noexcept {
    data_.nudge();
    if (++nudges_ < std::ssize(nudge_delays)) nudge_timer_.start(nudge_delays[nudges_]);
}

DAT_RMR_CONTEXT Connection::bind(Work&, Window& window, const Binding& binding) {
    return data_.prepare_bind(static_cast<MemoryWindow&>(window), binding);
}

// Ending.

void Connection::report_reject(const CmEvent& event) noexcept {
    const Bytes received = view(event.private_data);
    if (traits_.iwarp) {
        if (!received.empty()) {
            return report_end(Ending::rejected, without_reject_prefix(received).value_or(received));
        }
        if (event.status == (traits_.quirks.swaps_refusals ? -ECONNREFUSED : -ECONNRESET))
            return report_end(Ending::nobody_listens);
        // With no data at all, a reject looks like any other close.
        record_cause("the peer closed the connection without accepting it");
    } else if (event.status == invalid_service_id || event.status == stale_connection) {
        // The second passes too: the peer drops the old connection that had this pair's number.
        return report_end(Ending::nobody_listens);
    } else if (event.status != consumer_reject) {
        record_cause("the peer's connection manager rejected it, with reason {}", event.status);
    } else if (const auto data = without_reject_prefix(decode(received).data)) {
        return report_end(Ending::rejected, *data);
    } else {
        record_cause("the peer dropped the request, or has too many waiting");
    }
    report_end(Ending::failed);
}

void Connection::report_cm_error(const CmEvent& event) noexcept {
    const bool rejected = event.type == RDMA_CM_EVENT_REJECTED;
    if (rejected) record_cause("the caller has given up");
    record_cause("{}: {}", rdma_event_str(event.type), os::describe(std::abs(event.status)));
    const bool failed = rejected || event.type == RDMA_CM_EVENT_CONNECT_ERROR;
    report_end(failed ? Ending::failed : Ending::unreachable);
}

/// Runs from a fresh stack. Any step may establish the connection, end it or release it.
void Connection::drain() noexcept {
    nic_.cm.drain();
    nic_.drain_events();
    if (life_.state >= State::ended) return;
    if (notifier_) notifier_->poll();
    if (notifier_ && notifier_->heard()) life_.facts.add(Fact::notice_heard);
    if (life_.state < State::established) data_.settle();
    if (data_.heard_peer()) handle(Event::peer_spoke);
    const State before = life_.state;
    handle(Event::drained);
    if (life_.state != before) handle(Event::drained);
    handle(Event::settled);
}

template <class... Args>
void Connection::record_cause(fmt::format_string<const Args&...> format,
                              const Args&... arguments) noexcept try {
    if (cause_.empty()) cause_ = fmt::format(format, arguments...);
} catch (const std::bad_alloc&) {
    cause_ = "out of memory"; // it fits into the string itself
}

/// A move that fails is no trouble for the program, whose connection stays on its socket.
void Connection::log_cause(State state) noexcept {
    if (cause_.empty()) return;
    if (observer_) {
        log::info("no queue pair to {}: {}", route_.remote, cause_);
    } else if (state == State::established) {
        log::warn("lost the connection to {}: {}", route_.remote, cause_);
    } else {
        log::warn("no connection to {}: {}", route_.remote, cause_);
    }
    cause_.clear();
}

void Connection::report_end(Ending ending, Bytes private_data) noexcept {
    log_cause(life_.state);
    refused_ = ending == Ending::nobody_listens;
    observer_ ? observer_->move_settled(false) : user_.ended(ending, private_data);
}

/// siw completes a Send that is still in its socket, and drops what it has not read when the stream
/// ends. It may also answer an empty Read with a fault, which only Dapple takes for a disconnect.
void Connection::await_delivery() noexcept {
    if (!std::exchange(peer_answers_last_read_, false) ||
        life_.facts.has_any({Fact::failed, Fact::peer_gone, Fact::cm_busy}))
        return;
    // Meanwhile its last event comes where it is told from all others.
    last_channel_.reset(rdma_create_event_channel());
    if (last_channel_ && rdma_migrate_id(id_.get(), last_channel_.get()) == 0) {
        data_.await_delivery(last_channel_->fd);
        if (nic_.cm.adopt(*id_)) last_channel_.reset();
    }
}

void Connection::conclude() noexcept {
    if (life_.state != State::established) return;
    await_delivery();
    data_.settle();
}

void Connection::release() noexcept {
    if (life_.state == State::established) await_delivery();
    log_cause(life_.state); // a program may close as soon as it sees a failed completion
    data_.pair().take_back(*id_);
    nudge_timer_.stop();
    end_timer_.stop();
    due_.cancel();
    data_.close();
    if (connect_thread_ && std::exchange(connect_thread_, nullptr)->cancel() == 0) {
        handle(Event::handshake_sent);
    }
    // The pair lasts until the peer knows of the end. Before that, destroying it blocks on iWARP,
    // and elsewhere lets a new connection have its number.
    if (!traits_.iwarp) data_.pair().halt();
    end_timer_.start(traits_.iwarp ? longest_close : nic_.settings.linger);
    handle(Event::release);
}

void Connection::destroy() noexcept {
    end_timer_.stop();
    id_.reset(); // on iWARP this resets a connection that is still open
    last_channel_.reset();
    data_.destroy();
    notifier_.reset();
    Listed<Connection>::unlink();
    delete_later();
}

} // namespace dapple::verbs
