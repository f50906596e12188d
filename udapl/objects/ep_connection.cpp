// The endpoint's states, from UNCONNECTED round to UNCONNECTED.
#include "udapl/objects/datagrams.hpp"
#include "udapl/objects/ep.hpp"
#include "udapl/objects/ia.hpp"

namespace dapple {
namespace {

/// Programs release their client just before they listen, and never try again themselves.
constexpr Duration patience_with_refusals = 250ms;
constexpr Duration first_back_off = 1ms;
constexpr Duration longest_back_off = 32ms;
/// Transports may pad private data beyond the advertised size, but not beyond this.
constexpr std::size_t private_data_room = 512;

constexpr const char* nobody_listens = "nothing listens there, or a firewall refuses the port";

const char* name_of(Path path) {
    switch (path) {
    case Path::verbs: return "verbs";
    case Path::shm: return "shm";
    default: return "tcp";
    }
}

os::Address peer_address(const DAT_SOCK_ADDR* address) {
    require_argument(address != nullptr, 2);
    const auto result = os::Address::from(address);
    require(result.has_value(), DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNSUPPORTED);
    return *result;
}

} // namespace

Ep::Attempt::Attempt(Ep& ep)
    : time_limit(ep.adapter().strand, [&ep] { ep.time_out(); }),
      retry(ep.adapter().strand, [&ep] { ep.retry(); }) {}

void Ep::connect(const DAT_SOCK_ADDR* address, DAT_CONN_QUAL qualifier, DAT_TIMEOUT timeout,
                 DAT_COUNT size, const void* data, DAT_QOS qos, DAT_CONNECT_FLAGS flags) {
    const os::Address peer = peer_address(address).with_port(port_for(qualifier));
    require_argument(timeout > 0, 4);
    const Bytes private_data = adapter().private_data(size, data, 5);
    require_argument((qos & ~every_qos) == 0, 7);
    require(!(flags & DAT_CONNECT_MULTIPATH_REQUIRED_FLAG), DAT_MODEL_NOT_SUPPORTED);
    require_argument((flags & ~DAT_CONNECT_MULTIPATH_REQUESTED_FLAG) == 0, 8);
    connect_to(peer, timeout, private_data);
}

void Ep::dup_connect(DAT_EP_HANDLE model, DAT_TIMEOUT timeout, DAT_COUNT size, const void* data,
                     DAT_QOS qos) {
    const Ep& other = argument<Ep>(model);
    require_argument(timeout > 0, 3);
    const Bytes private_data = adapter().private_data(size, data, 4);
    require_argument((qos & ~every_qos) == 0, 6);
    if (other.state_ != DAT_EP_STATE_CONNECTED) other.fail_for_state();
    connect_to(other.route_.remote, timeout, private_data);
}

void Ep::common_connect(const DAT_SOCK_ADDR* address, DAT_TIMEOUT timeout, DAT_COUNT size,
                        const void* data) {
    const os::Address peer = peer_address(address);
    require(peer.port() != 0, DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_MALFORMED);
    require_argument(timeout > 0, 3);
    connect_to(peer, timeout, adapter().private_data(size, data, 4));
}

void Ep::connect_to(const os::Address& address, DAT_TIMEOUT timeout, Bytes private_data) {
    if (datagrams_) return datagrams_->ask(address, timeout, private_data);
    require_available();
    prepare_connection();
    auto attempt = std::make_unique<Attempt>(*this);
    attempt->address = address;
    attempt->private_data.assign(private_data.begin(), private_data.end());
    attempt->last_retry = Clock::now() + patience_with_refusals;
    attempt->back_off = first_back_off;
    Held<Channel> channel =
        adapter().transport_for(Origin::address).connect(address, *this, private_data);
    begin_attempt(std::move(attempt), std::move(channel), timeout);
}

void Ep::connect_on_socket(int socket, DAT_TIMEOUT timeout, DAT_COUNT size, const void* data) {
    require_argument(timeout > 0, 3);
    const Bytes private_data = adapter().private_data(size, data, 4);
    Transport& transport = adapter().transport_for(Origin::socket);
    require_available();
    prepare_connection();
    auto attempt = std::make_unique<Attempt>(*this);
    Held<Channel> channel = transport.connect_on_socket(socket, *this, private_data);
    begin_attempt(std::move(attempt), std::move(channel), timeout);
}

void Ep::require_available() const {
    require(!datagrams_, DAT_MODEL_NOT_SUPPORTED);
    if (state_ != DAT_EP_STATE_UNCONNECTED) fail_for_state();
    require(pz_.get() != nullptr, DAT_INVALID_STATE, DAT_INVALID_STATE_EP_PZ);
}

void Ep::prepare_connection() {
    while (spare_notices_.size() < 2) {
        spare_notices_.push_back(*adapter().works->take(Operation::notice).release());
    }
    peer_private_data_.reserve(private_data_room);
    strand().set(Strand::Holds::all_locks);
    passed_hard_watermark_ = false;
    queues_.connection_ = adapter().next_connection_number();
}

void Ep::begin_attempt(std::unique_ptr<Attempt> attempt, Held<Channel> channel,
                       DAT_TIMEOUT timeout) noexcept {
    if (timeout != DAT_TIMEOUT_INFINITE) attempt->time_limit.start(timeout * 1us);
    attempt_ = std::move(attempt);
    moved(std::move(channel));
    state_ = DAT_EP_STATE_ACTIVE_CONNECTION_PENDING;
    ++counters[DCNT_EP_CONNECT];
    ++ia().counters[DCNT_IA_CM_REQ_TX];
}

void Ep::retry() noexcept {
    ++ia().counters[DCNT_IA_CM_ERR_REQ_RETRY];
    try {
        moved(adapter()
                  .transport_for(Origin::address)
                  .connect(attempt_->address, *this, attempt_->private_data));
    } catch (const std::exception& error) {
        give_up(DAT_CONNECTION_EVENT_NON_PEER_REJECTED, error.what());
    }
}

void Ep::time_out() noexcept {
    ++ia().counters[DCNT_IA_CM_ERR_TIMEOUT];
    // A retry that is still under way is about to be refused like the last.
    const bool retrying =
        attempt_->back_off > first_back_off && Clock::now() < attempt_->last_retry;
    const bool reached = channel_ && channel_->reached_peer() && !retrying;
    if (channel_) channel_->abort();
    if (reached) {
        give_up(DAT_CONNECTION_EVENT_TIMED_OUT,
                "the host was reached, but the request had no answer within the time-out; its "
                "program may be busy, or at its limit of open descriptors (ulimit -n)");
    } else if (attempt_->back_off > first_back_off) {
        give_up(DAT_CONNECTION_EVENT_NON_PEER_REJECTED, nobody_listens);
    } else {
        give_up(DAT_CONNECTION_EVENT_UNREACHABLE,
                "the host did not answer within the time-out; check the address and any firewall");
    }
}

/// Ends an attempt for a cause that only the core knows. A transport logs those that it finds.
void Ep::give_up(DAT_EVENT_NUMBER event, const char* cause) noexcept {
    log::warn("no connection to {}: {}", route_.remote, cause);
    finish(event);
}

void Ep::reserve() {
    prepare_connection();
    state_ = DAT_EP_STATE_RESERVED;
}

void Ep::await_answer(const Route& route) noexcept {
    if (!is_tentative()) state_ = DAT_EP_STATE_PASSIVE_CONNECTION_PENDING;
    route_ = route;
}

void Ep::accept(ConnectionRequest& request, Bytes private_data) {
    if (datagrams_) return datagrams_->answer(request, private_data);
    require(pz_.get() != nullptr, DAT_INVALID_STATE, DAT_INVALID_STATE_EP_PZ);
    prepare_connection();
    moved(request.accept(*this, private_data));
    state_ = DAT_EP_STATE_COMPLETION_PENDING;
}

void Ep::let_go() noexcept {
    if (is_tentative()) return delete this;
    state_ = DAT_EP_STATE_UNCONNECTED;
    route_ = {.local = adapter().ia_address().published};
}

void Ep::disconnect(DAT_CLOSE_FLAGS flags) {
    require_argument(flags == DAT_CLOSE_ABRUPT_FLAG || flags == DAT_CLOSE_GRACEFUL_FLAG, 2);
    if (datagrams_) return; // as in OFA's library
    switch (state_) {
    case DAT_EP_STATE_CONNECTED: ++counters[DCNT_EP_DISCONNECT]; [[fallthrough]];
    case DAT_EP_STATE_DISCONNECT_PENDING:
        if (flags == DAT_CLOSE_GRACEFUL_FLAG && !queues_.requests_.empty()) {
            state_ = DAT_EP_STATE_DISCONNECT_PENDING; // the last completion finishes it
            return;
        }
        conclude();
        [[fallthrough]];
    case DAT_EP_STATE_ACTIVE_CONNECTION_PENDING:
    case DAT_EP_STATE_COMPLETION_PENDING: return finish(DAT_CONNECTION_EVENT_DISCONNECTED);
    case DAT_EP_STATE_DISCONNECTED: return;
    default: fail_for_state();
    }
}

void Ep::reset() {
    if (state_ == DAT_EP_STATE_UNCONNECTED) return;
    if (state_ != DAT_EP_STATE_DISCONNECTED) fail_for_state();
    flush();
    end_may_be_queued_ = false;
    path_attribute_.value = nullptr;
    let_go();
}

void Ep::conclude() noexcept {
    if (state_ != DAT_EP_STATE_CONNECTED && state_ != DAT_EP_STATE_DISCONNECT_PENDING) return;
    channel_->conclude();
}

void Ep::close_if_due() noexcept {
    if (passed_hard_watermark_ && channel_) {
        log::warn("breaking the connection to {}: the hard watermark was passed", route_.remote);
        channel_->abort();
        finish(DAT_CONNECTION_EVENT_BROKEN);
    } else if (state_ == DAT_EP_STATE_DISCONNECT_PENDING && queues_.requests_.empty()) {
        finish(DAT_CONNECTION_EVENT_DISCONNECTED);
    }
}

void Ep::hang_up() noexcept {
    if (!channel_ && !attempt_) return;
    channel_.reset();
    attempt_.reset();
    state_ = DAT_EP_STATE_DISCONNECTED;
}

ChannelShape Ep::shape() const {
    const auto sink = [](const Reference<Evd>& evd) { return evd ? &evd->sink() : nullptr; };
    return {pz_->zone(),        attributes_,        srq_.get(),
            sink(request_evd_), sink(receive_evd_), default_attributes_};
}

void Ep::moved(Held<Channel> channel) noexcept {
    route_ = channel->route();
    channel_ = std::move(channel);
}

void Ep::established(Bytes private_data) noexcept {
    const bool active = state_ == DAT_EP_STATE_ACTIVE_CONNECTION_PENDING;
    ++ia().counters[active ? DCNT_IA_CM_ACTIVE_EST : DCNT_IA_CM_PASSIVE_EST];
    attempt_.reset();
    state_ = DAT_EP_STATE_CONNECTED;
    strand().set(Strand::Holds::own_lock);
    route_ = channel_->route();
    path_attribute_.value = name_of(route_.path);
    log::info("connected to {} over {}", route_.remote, path_attribute_.value);
    announce(DAT_CONNECTION_EVENT_ESTABLISHED, active ? private_data : Bytes());
    check_watermarks();
}

void Ep::ended(Ending ending, Bytes private_data) noexcept {
    if (ending == Ending::nobody_listens && attempt_ && Clock::now() < attempt_->last_retry) {
        channel_.reset();
        attempt_->retry.start(attempt_->back_off);
        attempt_->back_off = std::min(2 * attempt_->back_off, longest_back_off);
        return;
    }
    if (ending == Ending::nobody_listens) return give_up(event_for(ending), nobody_listens);
    finish(event_for(ending), ending == Ending::rejected ? private_data : Bytes());
}

DAT_EVENT_NUMBER Ep::event_for(Ending ending) const {
    switch (state_) {
    case DAT_EP_STATE_ACTIVE_CONNECTION_PENDING:
        if (ending == Ending::rejected) return DAT_CONNECTION_EVENT_PEER_REJECTED;
        if (ending == Ending::unreachable) return DAT_CONNECTION_EVENT_UNREACHABLE;
        return DAT_CONNECTION_EVENT_NON_PEER_REJECTED;
    case DAT_EP_STATE_COMPLETION_PENDING: return DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR;
    default:
        return ending == Ending::disconnected ? DAT_CONNECTION_EVENT_DISCONNECTED
                                              : DAT_CONNECTION_EVENT_BROKEN;
    }
}

/// Every connection and every attempt ends here, and its event follows all its completions.
void Ep::finish(DAT_EVENT_NUMBER event, Bytes private_data) noexcept {
    const bool was_established = path_attribute_.value != nullptr;
    hang_up();
    state_ = DAT_EP_STATE_DISCONNECTED;
    flush();
    announce(event, private_data);
    end_may_be_queued_ = true;
    // On verbs this says that the endpoint will take no more from the SRQ. Programs wait for it.
    if (srq_ && was_established) ia().report(DAT_ASYNC_ERROR_EP_BROKEN, *this, DAT_EP_OTHER_ERROR);
}

void Ep::announce(DAT_EVENT_NUMBER event, Bytes private_data) noexcept {
    if (!connect_evd_) return;
    DAT_CONNECTION_EVENT_DATA data{.ep_handle = handle()};
    if (!private_data.empty()) {
        private_data = private_data.first(std::min(private_data.size(), private_data_room));
        peer_private_data_.assign(private_data.begin(), private_data.end());
        data.private_data_size = static_cast<DAT_COUNT>(private_data.size());
        data.private_data = peer_private_data_.data();
    }
    connect_evd_->announce({&pop_front(spare_notices_), {&*adapter().works}}, event,
                           {.connect_event_data = data});
}

} // namespace dapple
