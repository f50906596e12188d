#include "providers/verbs/queue_pair.hpp"

namespace dapple::verbs {
namespace {

/// A Send that finds no receive is tried again after 0.64 ms. rdma_cm's choice is 655 ms.
constexpr std::uint8_t receiver_not_ready_delay = 12;
/// 268 ms for each of eight tries, so that a close notice to a dead host is given up in 2 s.
constexpr std::uint8_t second_pair_timeout = 16;

} // namespace

QueuePair::Reservation::Reservation(CqChoice choice, std::uint32_t depth)
    : evd_(std::move(choice.evd)),
      size_(choice.queue ? 0 : static_cast<int>(depth)),
      queue_(choice.queue ? *choice.queue : evd_->queue_with_room(size_)) {
    queue_.reserve(size_);
}

/// The device is done with the pair by now. Nothing of it may be left for a later one with the same
/// number.
QueuePair::Reservation::~Reservation() {
    detach();
    if (pair_) queue_.report_only(*pair_);
    queue_.reserve(-size_);
}

void QueuePair::Reservation::attach(std::uint32_t pair, CompletionHandler& handler) {
    pair_ = pair;
    evd_->add_feed(queue_);
    feeding_ = true;
    queue_.attach(pair, handler);
}

void QueuePair::Reservation::detach() noexcept {
    if (!std::exchange(feeding_, false)) return;
    evd_->remove_feed(queue_);
    queue_.detach(*pair_);
}

QueuePair::QueuePair(Nic& nic, CompletionHandler& handler, ibv_pd& domain, const ibv_qp_cap& size,
                     CqChoice requests, CqChoice receives, ibv_srq* shared)
    : traits_(nic.device.traits()),
      requests_(std::move(requests), size.max_send_wr),
      receives_(std::move(receives), size.max_recv_wr) {
    ibv_qp_init_attr attributes{.qp_context = &handler,
                                .send_cq = requests_.queue().get(),
                                .recv_cq = receives_.queue().get(),
                                .srq = shared,
                                .cap = size,
                                .qp_type = IBV_QPT_RC};
    pair_ = own(ibv_create_qp(&domain, &attributes), "ibv_create_qp");
    number_ = pair_->qp_num;
    requests_.attach(number_, handler);
    receives_.attach(number_, handler);
}

QueuePair::~QueuePair() {
    detach();
    if (pair_->srq) {
        // Some drivers drop the completions of a pair that is destroyed, and so would lose buffers.
        set_error_state();
        receives_.queue().report_only(number_);
    }
}

void QueuePair::report_completions() noexcept {
    requests_.queue().report_only(number_);
    receives_.queue().report_only(number_);
}

void QueuePair::prepare(rdma_cm_id& id) {
    if (rdma_core::has_external_pairs()) return advance(id, IBV_QPS_INIT, {});
    // librdmacm corrects the partition and the rights, except on the active side of iWARP.
    ibv_qp_attr attributes{.qp_state = IBV_QPS_INIT,
                           .qp_access_flags = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ,
                           .port_num = id.port_num};
    const int mask =
        IBV_QP_STATE | IBV_QP_ACCESS_FLAGS | IBV_QP_PORT | (traits_.iwarp ? 0 : IBV_QP_PKEY_INDEX);
    check_status(ibv_modify_qp(pair_.get(), &attributes, mask), "ibv_modify_qp");
}

void QueuePair::take_back(rdma_cm_id& id) noexcept {
    if (!id.qp) return;
    id.qp = nullptr;
    if (traits_.iwarp || pair_->state != IBV_QPS_RTS) return;
    // A failure costs only speed.
    ibv_qp_attr attributes{.qp_state = IBV_QPS_RTS, .min_rnr_timer = receiver_not_ready_delay};
    ibv_modify_qp(pair_.get(), &attributes, IBV_QP_STATE | IBV_QP_MIN_RNR_TIMER);
}

void QueuePair::start(rdma_cm_id& id, const Tuning& tuning) {
    // The access rights that go with the first state are known only now.
    for (const auto state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) advance(id, state, tuning);
}

void QueuePair::advance(rdma_cm_id& id, ibv_qp_state state, const Tuning& tuning) {
    ibv_qp_attr attributes{.qp_state = state};
    int mask = 0;
    os::check(rdma_core::init_qp_attr(id, attributes, mask), "rdma_init_qp_attr");
    // The mask selects those that belong to this state and this kind of device.
    attributes.min_rnr_timer = receiver_not_ready_delay;
    attributes.max_dest_rd_atomic = tuning.depths.in;
    attributes.max_rd_atomic = tuning.depths.out;
    if (tuning.other_peer) {
        attributes.qp_access_flags = 0;
        attributes.timeout = second_pair_timeout;
        attributes.dest_qp_num = attributes.rq_psn = *tuning.other_peer;
        attributes.sq_psn = number_;
    }
    check_status(ibv_modify_qp(pair_.get(), &attributes, mask), "ibv_modify_qp");
}

void QueuePair::set_error_state() noexcept {
    ibv_qp_attr attributes{.qp_state = IBV_QPS_ERR};
    ibv_modify_qp(pair_.get(), &attributes, IBV_QP_STATE);
}

void QueuePair::detach() noexcept {
    pair_->qp_context = nullptr;
    requests_.detach();
    receives_.detach();
}

} // namespace dapple::verbs
