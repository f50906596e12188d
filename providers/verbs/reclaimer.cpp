#include "providers/verbs/reclaimer.hpp"

#include "providers/verbs/listener.hpp"
#include "providers/verbs/scm/wiring.hpp"
#include "udapl/os/random.hpp"

namespace dapple::verbs {
namespace {

constexpr std::uint64_t send_id = 0; // no buffer has this address
/// One Send is out at a time, but its completion may lag behind that of its receive.
constexpr ibv_qp_cap pair_size{
    .max_send_wr = 16, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1};

rdma_conn_param parameters(Bytes data) {
    return {.private_data = data.data(),
            .private_data_len = static_cast<std::uint8_t>(data.size()),
            .responder_resources = 1,
            .initiator_depth = 1,
            .retry_count = most_retries,
            .rnr_retry_count = most_retries};
}

} // namespace

void Reclaimer::reclaim() noexcept {
    if (state_ == Phase::unconnected) {
        state_ = Phase::connecting;
        connecting_.defer();
    } else if (state_ == Phase::idle) {
        state_ = Phase::sending;
        sender_->completions().poll();
        ibv_send_wr send{.wr_id = send_id, .opcode = IBV_WR_SEND, .send_flags = IBV_SEND_SIGNALED};
        if (sender_->post(send) != 0) recovering_.defer();
    }
}

void Reclaimer::connect() noexcept try {
    log::info("an SRQ serves both a device and software, so buffers are taken from the device");
    CompletionHandler& handler = *this;
    const QueuePair::CqChoice own{
        std::make_shared<Completions>(nic_.completion_channel, srq_.shape().strand)};
    sender_.emplace(nic_, handler, *nic_.empty_pd, pair_size, own, own);
    receiver_.emplace(nic_, handler, *shared_.get()->pd,
                      ibv_qp_cap{.max_send_wr = 1, .max_send_sge = 1}, own,
                      QueuePair::CqChoice{own.evd, &shared_.completions()}, shared_.get());
    if (nic_.device.cm() == Cm::socket) {
        scm::join(nic_, *sender_, *receiver_);
        return ask_again(Phase::idle);
    }

    os::Address local = nic_.device.ia_address().published;
    token_ = os::random<Token>();
    listener_ = listen(nic_, local, *this);
    os::Address remote = local.with_port(listener_->port());
    sender_id_ = nic_.cm.create_id(*this);
    os::check(rdma_resolve_addr(sender_id_.get(), local.get(), remote.get(), resolve_timeout_ms),
              "rdma_resolve_addr");
} catch (const std::exception& error) {
    cannot_connect(error.what());
}

void Reclaimer::cm_event(CmEvent& event) noexcept try {
    switch (event.type) {
    case RDMA_CM_EVENT_ADDR_RESOLVED:
        os::check(rdma_resolve_route(event.id, resolve_timeout_ms), "rdma_resolve_route");
        return;
    case RDMA_CM_EVENT_ROUTE_RESOLVED: {
        sender_->prepare(*event.id);
        sender_->lend(*event.id);
        rdma_conn_param request = parameters(token_);
        os::check(rdma_connect(event.id, &request), "rdma_connect");
        return;
    }
    case RDMA_CM_EVENT_ESTABLISHED:
        if (event.id != sender_id_.get()) return;
        sender_->take_back(*event.id);
        warned_ = false;
        return ask_again(Phase::idle);
    case RDMA_CM_EVENT_ADDR_CHANGE: return;
    default:
        state_ == Phase::connecting ? cannot_connect(rdma_event_str(event.type))
                                    : recovering_.defer();
    }
} catch (const std::exception& error) {
    cannot_connect(error.what());
}

void Reclaimer::request_arrived(std::unique_ptr<ConnectionRequest> request) noexcept try {
    if (!holds_token(request->private_data(), token_)) return;
    listener_.reset();
    receiver_id_ = static_cast<CmRequest&>(*request).take_id();
    claim(*receiver_id_);
    receiver_->prepare(*receiver_id_);
    receiver_->lend(*receiver_id_);
    rdma_conn_param reply = parameters({});
    os::check(rdma_accept(receiver_id_.get(), &reply), "rdma_accept");
    receiver_->take_back(*receiver_id_);
} catch (const std::exception& error) {
    cannot_connect(error.what());
}

/// On iWARP the connection ends whenever peers have emptied the SRQ ahead of the Send.
void Reclaimer::completed(const ibv_wc& completion) noexcept {
    const bool succeeded = completion.status == IBV_WC_SUCCESS;
    if (!succeeded) recovering_.defer();
    if (completion.wr_id == send_id) return;
    if (succeeded && state_ == Phase::sending) state_ = Phase::idle;
    srq_.reclaimed(&shared_.take(completion));
}

void Reclaimer::cannot_connect(const char* why) noexcept {
    if (!std::exchange(warned_, true)) {
        log::warn(
            "the device cannot connect to itself ({}), so an SRQ's endpoints on TCP and shared "
            "memory get only buffers that are posted while they wait",
            why);
    }
    recover(1s);
}

void Reclaimer::recover(Duration delay) noexcept {
    state_ = Phase::failed;
    disconnect();
    retry_.start(delay);
}

/// On iWARP the sender's id cannot go until its request has been answered or dropped.
void Reclaimer::disconnect() noexcept {
    listener_.reset();
    receiver_id_.reset();
    sender_id_.reset();
    sender_.reset();
    receiver_.reset();
}

void Reclaimer::ask_again(Phase phase) noexcept {
    state_ = phase;
    srq_.reclaimed(nullptr);
}

} // namespace dapple::verbs
