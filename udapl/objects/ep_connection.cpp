// The endpoint's states, from UNCONNECTED round to UNCONNECTED.
#include "udapl/objects/datagrams.hpp"
#include "udapl/objects/ep.hpp"
#include "udapl/objects/ia.hpp"
#include "udapl/paths/notes.hpp"

namespace dapple {
namespace {

/// Transports may pad private data beyond the advertised size, but not beyond this.
constexpr std::size_t private_data_room = 512;

os::Address peer_address(const DAT_SOCK_ADDR* address) {
    require_argument(address != nullptr, 2);
    const auto result = os::Address::from(address);
    require(result.has_value(), DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNSUPPORTED);
    return *result;
}

} // namespace

void Ep::connect(const DAT_SOCK_ADDR* address, DAT_CONN_QUAL qualifier, DAT_TIMEOUT timeout,
                 DAT_COUNT size, const void* data, DAT_QOS qos, DAT_CONNECT_FLAGS flags) {
    const os::Address peer = peer_address(address).with_port(port_for(qualifier));
    require_argument(timeout > 0, 4);
    const Bytes private_data = adapter().private_data(size, data, 5);
    require_argument((qos & ~every_qos) == 0, 7);
    require(!(flags & DAT_CONNECT_MULTIPATH_REQUIRED_FLAG), DAT_MODEL_NOT_SUPPORTED);
    require_argument((flags & ~DAT_CONNECT_MULTIPATH_REQUESTED_FLAG) == 0, 8);
    connect_to(peer, qualifier, timeout, private_data);
}

void Ep::dup_connect(DAT_EP_HANDLE model, DAT_TIMEOUT timeout, DAT_COUNT size, const void* data,
                     DAT_QOS qos) {
    const Ep& other = argument<Ep>(model);
    require_argument(timeout > 0, 3);
    const Bytes private_data = adapter().private_data(size, data, 4);
    require_argument((qos & ~every_qos) == 0, 6);
    if (other.state_ != DAT_EP_STATE_CONNECTED) other.fail_for_state();
    const os::Address& peer = other.route_.remote;
    const bool it_called = port_for(other.called_qualifier_) == peer.port();
    connect_to(peer, it_called ? other.called_qualifier_ : peer.port(), timeout, private_data);
}

void Ep::common_connect(const DAT_SOCK_ADDR* address, DAT_TIMEOUT timeout, DAT_COUNT size,
                        const void* data) {
    const os::Address peer = peer_address(address);
    require(peer.port() != 0, DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_MALFORMED);
    require_argument(timeout > 0, 3);
    connect_to(peer, peer.port(), timeout, adapter().private_data(size, data, 4));
}

void Ep::connect_to(const os::Address& address, DAT_CONN_QUAL qualifier, DAT_TIMEOUT timeout,
                    Bytes private_data) {
    if (datagrams_) return datagrams_->ask(address, timeout, private_data);
    require_available();
    prepare_connection();
    called_qualifier_ = qualifier;
    begin_attempt(std::make_unique<Attempt>(*this, timeout, address, private_data));
}

void Ep::connect_on_socket(int socket, DAT_TIMEOUT timeout, DAT_COUNT size, const void* data) {
    require_argument(timeout > 0, 3);
    const Bytes private_data = adapter().private_data(size, data, 4);
    Transport& transport = adapter().transport_for(Origin::socket);
    require_available();
    prepare_connection();
    auto attempt = std::make_unique<Attempt>(*this, timeout);
    moved(transport.connect_on_socket(socket, *this, private_data));
    begin_attempt(std::move(attempt));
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

void Ep::begin_attempt(std::unique_ptr<Attempt> attempt) noexcept {
    attempt_ = std::move(attempt);
    state_ = DAT_EP_STATE_ACTIVE_CONNECTION_PENDING;
    ++counters[DCNT_EP_CONNECT];
    ++ia().counters[DCNT_IA_CM_REQ_TX];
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
    route_ = attempt_ ? attempt_->as_published(channel->route())
                      : adapter().paths().as_published(channel->route());
    channel_ = std::move(channel);
}

void Ep::established(Bytes private_data) noexcept {
    const bool active = state_ == DAT_EP_STATE_ACTIVE_CONNECTION_PENDING;
    ++ia().counters[active ? DCNT_IA_CM_ACTIVE_EST : DCNT_IA_CM_PASSIVE_EST];
    moved(std::move(channel_)); // its route is complete only now
    attempt_.reset();
    state_ = DAT_EP_STATE_CONNECTED;
    strand().set(Strand::Holds::own_lock);
    path_attribute_.value = name_of(route_.path);
    log::info("connected to {} over {}", route_.remote, path_attribute_.value);
    announce(DAT_CONNECTION_EVENT_ESTABLISHED, active ? private_data : Bytes());
    check_watermarks();
}

void Ep::ended(Ending ending, Bytes private_data) noexcept {
    if (attempt_ && attempt_->take_over(ending)) return;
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
