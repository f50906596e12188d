#include "providers/verbs/queue_pair.hpp"

#include "providers/verbs/memory.hpp"
#include "udapl/os/thread.hpp"

#include <bit>

namespace dapple::verbs {
namespace {

/// A pair in the error state flushes its work in microseconds, unless the device has failed.
constexpr Duration flush_time = 200ms;
// No other work has these ids. A handler that is still attached sees flushed work of no kind.
constexpr std::uint64_t request_marker = UINT64_MAX;
constexpr std::uint64_t receive_marker = UINT64_MAX - 1;
/// 268 ms for each of eight tries, so that a close notice to a dead host is given up in 2 s.
constexpr std::uint8_t second_pair_timeout = 16;

} // namespace

QueuePair::Reservation::Reservation(CqChoice choice, std::uint32_t depth)
    : evd_(std::move(choice.evd)),
      size_(choice.queue ? 0 : static_cast<int>(depth)),
      queue_(choice.queue ? *choice.queue : evd_->queue_with_room(size_)) {
    queue_.reserve(size_);
}

/// The pair has been destroyed by now. Nothing of it may be left for a later one with its number.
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
    : nic_(nic),
      handler_(handler),
      traits_(nic.device.traits()),
      size_(size),
      requests_(std::move(requests), size.max_send_wr + 1), // and a marker each
      receives_(std::move(receives), size.max_recv_wr + 1) {
    constexpr std::uint32_t least_depth = Device::spare_requests;
    while (!pair_) {
        ibv_qp_init_attr attributes{.qp_context = &handler,
                                    .send_cq = requests_.queue().get(),
                                    .recv_cq = receives_.queue().get(),
                                    .srq = shared,
                                    .cap = size_,
                                    .qp_type = IBV_QPT_RC};
        pair_.reset(ibv_create_qp(&domain, &attributes));
        if (pair_) {
            size_.max_inline_data = std::min(size_.max_inline_data, attributes.cap.max_inline_data);
        } else if (is_too_large(errno) && size_.max_send_wr > least_depth) {
            // Some devices have room for a deep queue or for wide entries, but not for both.
            size_.max_send_wr = std::max(std::bit_floor(size_.max_send_wr - 1), least_depth);
        } else {
            fail_to_pin("ibv_create_qp");
        }
    }
    number_ = pair_->qp_num;
    requests_.attach(number_, handler);
    receives_.attach(number_, handler);
    if (shared) nic.taking_from_srq.push_back(*this);
}

/// Destroying a pair drops its completions on some devices, which would lose an SRQ's buffers. On
/// qedr it leaves them, pointing at freed memory.
QueuePair::~QueuePair() {
    detach();
    halt();
    report_completions();
}

void QueuePair::stretch(std::uint32_t requests, std::uint32_t receives) {
    if (requests <= size_.max_send_wr && receives <= size_.max_recv_wr) return;
    overflow_ = std::make_unique<Overflow>(*this, handler_, size_, traits_.iwarp);
    requests_.queue().attach(number_, *overflow_);
    receives_.queue().attach(number_, *overflow_);
}

int QueuePair::post_bind(ibv_send_wr& request, Grant* grant) noexcept {
    if (overflow_ && !overflow_->admits(request)) return overflow_->hold(request, grant);
    return give(request, grant);
}

int QueuePair::give(ibv_send_wr& request, Grant* grant) const noexcept {
    if (grant && grant->needs_bind()) return grant->post_bind(*pair_, request);
    const bool tagged = request.opcode == IBV_WR_RDMA_WRITE || request.opcode == IBV_WR_RDMA_READ;
    // An empty message may name any STag, but some iWARP devices give 0 a meaning of its own.
    if (traits_.iwarp && tagged && request.num_sge == 0 && request.wr.rdma.rkey == 0)
        request.wr.rdma.rkey = 1;
    fill_empty_list(request, traits_);
    return give(request);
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
    // rdma_cm's choice is 655 ms. A failure costs only speed.
    ibv_qp_attr attributes{.qp_state = IBV_QPS_RTS};
    nic_.tuner.apply(attributes);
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
    nic_.tuner.apply(attributes);
    attributes.max_dest_rd_atomic = tuning.depths.in;
    attributes.max_rd_atomic = tuning.depths.out;
    if (tuning.other_peer) {
        attributes.qp_access_flags = 0;
        attributes.timeout = second_pair_timeout;
        attributes.retry_cnt = attributes.rnr_retry = most_retries;
        attributes.dest_qp_num = attributes.rq_psn = *tuning.other_peer;
        attributes.sq_psn = number_;
    }
    check_status(ibv_modify_qp(pair_.get(), &attributes, mask), "ibv_modify_qp");
}

bool QueuePair::set_error_state() noexcept {
    if (overflow_) overflow_->stop();
    ibv_qp_attr attributes{.qp_state = IBV_QPS_ERR};
    return ibv_modify_qp(pair_.get(), &attributes, IBV_QP_STATE) == 0;
}

/// Work is flushed in order, so a queue is empty once a marker has come back from its end.
void QueuePair::halt() noexcept {
    if (std::exchange(halted_, true) || pair_->state == IBV_QPS_RESET) return;
    if (!set_error_state() || traits_.quirks.flushes_only_once) return;
    pair_->srq ? await_last_wqe() : await_flush(ibv_recv_wr{}, receives_.queue());
    await_flush(ibv_send_wr{.opcode = IBV_WR_RDMA_WRITE, .send_flags = IBV_SEND_SIGNALED},
                requests_.queue());
}

void QueuePair::await_last_wqe() noexcept {
    const Time deadline = Clock::now() + flush_time;
    while (is_linked() && nic_.hears_last_wqe) {
        if (os::sleep_on({nic_.device.context()->async_fd, -1}, deadline) == os::Woken::by_event)
            nic_.drain_events();
        if (is_linked() && Clock::now() >= deadline) nic_.hears_last_wqe = false;
    }
}

template <class Request>
void QueuePair::await_flush(Request marker, CompletionQueue& queue) noexcept {
    constexpr bool receives = std::is_same_v<Request, ibv_recv_wr>;
    marker.wr_id = receives ? receive_marker : request_marker;
    const Time deadline = Clock::now() + flush_time;
    int error = 0;
    do {
        // A full work queue gains room as its completions are fetched.
        if (error != 0) queue.await(number_, marker.wr_id, 100us);
        if constexpr (receives) {
            error = std::abs(give(marker));
        } else {
            error = std::abs(give(marker, nullptr));
        }
    } while (error == ENOMEM && Clock::now() < deadline);
    if (error != 0) return; // such a device flushes in software, as it is polled
    // rxe hears of a new receive only when it is next asked to flush.
    if (receives && !queue.await(number_, marker.wr_id, {})) set_error_state();
    if (!queue.await(number_, marker.wr_id, deadline - Clock::now()))
        log::info("the device has not flushed queue pair {}", number_);
}

void QueuePair::detach() noexcept {
    if (overflow_) overflow_->stop();
    pair_->qp_context = nullptr;
    requests_.detach();
    receives_.detach();
}

} // namespace dapple::verbs
