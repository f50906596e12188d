#include "providers/verbs/data_path.hpp"

#include "providers/verbs/sizing.hpp"
#include "udapl/flatten.hpp"
#include "udapl/os/thread.hpp"

namespace dapple::verbs {
namespace {

/// In a run of requests whose success nobody wants to hear of, one in so many is signalled.
constexpr std::uint64_t signal_interval = 16;
static_assert(signal_interval <= Device::spare_requests, "the least depth of a send queue");
constexpr Duration delivery_step = 2ms;
constexpr int delivery_steps = 500;
constexpr int steps_per_nudge = 125;

DAT_DTO_COMPLETION_STATUS status_of(ibv_wc_status status) {
    switch (status) {
    case IBV_WC_WR_FLUSH_ERR: return DAT_DTO_ERR_FLUSHED;
    case IBV_WC_LOC_LEN_ERR: return DAT_DTO_ERR_LOCAL_LENGTH;
    case IBV_WC_LOC_PROT_ERR:
    case IBV_WC_LOC_ACCESS_ERR: return DAT_DTO_ERR_LOCAL_PROTECTION;
    case IBV_WC_LOC_QP_OP_ERR: return DAT_DTO_ERR_LOCAL_EP;
    case IBV_WC_MW_BIND_ERR: return DAT_RMR_OPERATION_FAILED;
    case IBV_WC_BAD_RESP_ERR: return DAT_DTO_ERR_BAD_RESPONSE;
    case IBV_WC_REM_ACCESS_ERR: return DAT_DTO_ERR_REMOTE_ACCESS;
    case IBV_WC_REM_INV_REQ_ERR:
    case IBV_WC_REM_OP_ERR: return DAT_DTO_ERR_REMOTE_RESPONDER;
    case IBV_WC_RNR_RETRY_EXC_ERR: return DAT_DTO_ERR_RECEIVER_NOT_READY;
    default: return DAT_DTO_ERR_TRANSPORT;
    }
}

Arrival arrival_of(const ibv_wc& completion, const Traits& traits) {
    constexpr unsigned kernels_flag = 1 << 2;
    const unsigned with_invalidate =
        IBV_WC_WITH_INV | (traits.quirks.kernel_invalidate_flag ? kernels_flag : 0);
    Arrival arrival{.size = completion.byte_len};
    if (completion.wc_flags & IBV_WC_WITH_IMM) {
        arrival.operation = completion.opcode == IBV_WC_RECV_RDMA_WITH_IMM
                                ? Operation::receive_of_write_with_immediate
                                : Operation::receive_with_immediate;
        arrival.value = completion.imm_data; // unswapped both ways, as OFA's peers expect
    } else if (completion.wc_flags & with_invalidate) {
        arrival.operation = Operation::receive_with_invalidate;
        arrival.value = completion.invalidated_rkey;
    }
    return arrival;
}

} // namespace

DataPath::DataPath(Nic& nic, ChannelUser& user, DataPathOwner& owner)
    : device_(nic.device),
      traits_(device_.traits()),
      owner_(owner),
      queues_(&user.queues()),
      domain_(ProtectionDomain::of(user.shape().zone)),
      shared_(SharedReceives::of(nic, user.shape().srq)) {
    const DAT_EP_ATTR& wanted = user.shape().attributes;
    CompletionQueue* arrivals = shared_ ? &shared_->completions() : nullptr;
    if (queues_->wants_solicited() && !shared_ && !traits_.quirks.ignores_solicited) {
        solicited_arrivals_ = std::make_unique<CompletionQueue>(
            nic.completion_channel, user.strand(), wanted.max_recv_dtos + 2,
            CompletionQueue::Wakes::if_solicited);
        arrivals = solicited_arrivals_.get();
    }
    const auto queues_of = [&](CompletionSink* evd) {
        return Completions::of(evd, nic.completion_channel, user.strand());
    };
    const PairSize size = size_for(nic, user);
    pair_.emplace(nic, static_cast<CompletionHandler&>(*this), *domain_, size.on_device,
                  QueuePair::CqChoice{queues_of(user.shape().request_evd)},
                  QueuePair::CqChoice{queues_of(user.shape().receive_evd), arrivals},
                  shared_ ? shared_->get() : nullptr);
    pair_->stretch(size.requests, size.receives);
    inline_limit_ = pair_->inline_size();
}

void DataPath::start_receiving(bool expect_hello) {
    if (expect_hello) {
        ibv_recv_wr request{.wr_id = hello};
        check_status(pair_->post(request), "ibv_post_recv");
    }
    receives_given_ = 0;
    catch_up();
}

void DataPath::catch_up() noexcept {
    if (!receives_given_) return;
    const auto receives = queues_->receives();
    const auto missing = static_cast<std::ptrdiff_t>(receives.size() - *receives_given_);
    std::for_each(std::prev(receives.end(), missing), receives.end(), [this](Work& receive) {
        ibv_recv_wr request = receive_request(receive_buffer, receive);
        if (const int error = pair_->post(request)) refused(receive_buffer, error);
    });
    receives_given_ = receives.size();
}

void DataPath::open() noexcept {
    if (!queues_) return;
    catch_up();
    open_ = true;
    for (const ibv_wc& completion : std::exchange(held_, {})) {
        if (queues_) {
            completed(completion);
        } else if (completion.wr_id % kinds == shared_buffer) {
            shared_->completed(completion);
        }
    }
    if (held_solicited_ && queues_) solicited();
}

void DataPath::post_receive(Work& receive) noexcept {
    if (shared_) return; // an earlier connection of the endpoint, in software, was waiting for it
    if (!open_) [[unlikely]]
        return catch_up();
    ibv_recv_wr request = receive_request(receive_buffer, receive);
    if (const int error = pair_->post(request)) refused(receive_buffer, error);
}

void DataPath::post_request(Work& request) noexcept {
    ibv_send_wr wr; // for a transfer, a driver reads only what belongs to the opcode
    wr.wr_id = request.transport_data = next_id(in_order);
    wr.next = nullptr;
    wr.sg_list = elements_of(request);
    wr.num_sge = static_cast<int>(request.segments.size());
    wr.send_flags = request.has(DAT_COMPLETION_BARRIER_FENCE_FLAG) ? IBV_SEND_FENCE : 0;
    wr.wr.rdma = {request.remote_address, request.remote_key};

    // On iWARP a completion says too little about the requests before it.
    const bool silent = request.has(DAT_COMPLETION_SUPPRESS_FLAG) && !traits_.iwarp &&
                        signalled_ > reached(in_order) &&
                        posted_ - signalled_ < signal_interval * kinds;
    if (!silent) {
        wr.send_flags |= IBV_SEND_SIGNALED;
        signalled_ = posted_;
    }

    switch (request.operation) {
    case Operation::send: wr.opcode = IBV_WR_SEND; break;
    case Operation::write: wr.opcode = IBV_WR_RDMA_WRITE; break;
    case Operation::send_with_invalidate:
        wr.opcode = IBV_WR_SEND_WITH_INV;
        wr.invalidate_rkey = request.remote_key;
        break;
    case Operation::write_with_immediate:
        wr.opcode = IBV_WR_RDMA_WRITE_WITH_IMM;
        wr.imm_data = static_cast<std::uint32_t>(request.operand);
        break;
    default: return post_other(request, wr);
    }
    if (request.has(DAT_COMPLETION_SOLICITED_WAIT_FLAG)) wr.send_flags |= IBV_SEND_SOLICITED;
    if (request.size - 1 < inline_limit_) wr.send_flags |= IBV_SEND_INLINE; // not if empty
    if (const int error = pair_->post(wr)) refused(wr.wr_id, error);
}

/// The requests that carry no data to the peer.
void DataPath::post_other(Work& request, ibv_send_wr& wr) noexcept {
    int error = 0;
    if (request.operation == Operation::bind) {
        error = post_bind(wr);
    } else if (request.operation == Operation::read) {
        wr.opcode = IBV_WR_RDMA_READ;
        error = traits_.single_segment_reads ? post_split_read(request, wr) : pair_->post(wr);
    } else {
        const bool adds = request.operation == Operation::fetch_and_add;
        wr.opcode = adds ? IBV_WR_ATOMIC_FETCH_AND_ADD : IBV_WR_ATOMIC_CMP_AND_SWP;
        wr.wr.atomic = {.remote_addr = request.remote_address,
                        .compare_add = adds ? request.operand : request.comparand,
                        .swap = request.operand,
                        .rkey = request.remote_key};
        error = pair_->post(wr);
    }
    if (error != 0) refused(request.transport_data, error);
}

/// The pieces share one id, and only the last is signalled.
int DataPath::post_split_read(Work& request, ibv_send_wr& wr) noexcept {
    if (traits_.quirks.reads_complete_late) wr.wr_id = request.transport_data = posted_ + late_read;
    if ((wr.send_flags & IBV_SEND_FENCE) && traits_.quirks.cannot_fence_reads) {
        ibv_send_wr fence{
            .wr_id = wr.wr_id, .opcode = IBV_WR_RDMA_WRITE, .send_flags = IBV_SEND_FENCE};
        if (const int error = pair_->post(fence)) return error;
        wr.send_flags &= ~IBV_SEND_FENCE;
    }
    if (wr.num_sge == 0) return pair_->post(wr);
    const unsigned flags = wr.send_flags;
    for (int left = std::exchange(wr.num_sge, 1); left > 0; --left) {
        wr.send_flags = left == 1 ? flags : flags & IBV_SEND_FENCE;
        if (const int error = pair_->post(wr)) return error;
        wr.wr.rdma.remote_addr += wr.sg_list++->length;
    }
    return 0;
}

DAT_RMR_CONTEXT DataPath::prepare_bind(MemoryWindow& window, const Binding& binding) {
    std::shared_ptr<Grant> grant;
    if (binding.registration)
        grant = std::make_shared<Grant>(window, binding, Grant::Binder::queue_pair);
    binds_.push_back(grant);
    window.grant = grant;
    if (grant && grant->needs_pair()) tied_grants_.push_back(*grant);
    return grant ? grant->key() : 0;
}

int DataPath::post_bind(ibv_send_wr& wr) noexcept {
    // Even where the work is done, its completion has to take its turn.
    wr = {.wr_id = wr.wr_id, .opcode = IBV_WR_RDMA_WRITE, .send_flags = wr.send_flags};
    return pair_->post_bind(wr, binds_.back().get());
}

/// Posts an empty operation that is none of the consumer's, and returns its id.
std::optional<std::uint64_t> DataPath::post_own(ibv_wr_opcode opcode) noexcept {
    if (!queues_ || failure_) return std::nullopt;
    const bool reads = opcode == IBV_WR_RDMA_READ;
    ibv_send_wr wr{.wr_id = next_id(reads ? late_read : in_order),
                   .opcode = opcode,
                   .send_flags = IBV_SEND_SIGNALED};
    signalled_ = posted_;
    if (pair_->post(wr) == 0) return wr.wr_id;
    owner_.pair_stopped();
    return std::nullopt;
}

void DataPath::refused(std::uint64_t id, int error) noexcept {
    const bool failed = !traits_.iwarp; // where some devices refuse all work once a close begins
    if (id != receive_buffer && !failure_) {
        failure_ = {id, failed ? DAT_DTO_ERR_LOCAL_EP : DAT_DTO_ERR_FLUSHED};
    }
    if (!failed) return owner_.pair_stopped();
    owner_.pair_failed("the device refused a work request", os::describe(std::abs(error)));
}

DAPPLE_FLATTEN void DataPath::completed(const ibv_wc& completion) noexcept {
    const std::uint64_t kind = completion.wr_id % kinds;
    if (kind == in_order || kind == late_read) {
        if (completion.status != IBV_WC_SUCCESS) [[unlikely]]
            return request_failed(completion.wr_id, completion.status);
        return request_done(completion.wr_id);
    }
    if (!open_ || kind == hello) [[unlikely]]
        return hold(completion);
    if (kind == shared_buffer && !queues_->adopt_shared(shared_->take(completion))) return;
    receive_done(completion);
}

void DataPath::hold(const ibv_wc& completion) noexcept {
    try {
        if (completion.wr_id != hello) held_.push_back(completion);
    } catch (const std::bad_alloc&) {
        return owner_.pair_failed("keeping an early message", os::describe(ENOMEM));
    }
    if (completion.status != IBV_WC_SUCCESS) return;
    heard_peer_ = true;
    owner_.peer_spoke();
}

void DataPath::request_done(std::uint64_t id) noexcept {
    if (failure_ && id >= failure_->id) [[unlikely]]
        return;
    reached(id) = id;
    // Something has to tell when the unsignalled requests at the end of a run are done.
    if (posted_ != signalled_ && id > signalled_) [[unlikely]]
        nudge();
    retire_requests();
}

void DataPath::retire_requests() noexcept {
    while (queues_ && !queues_->requests().empty()) {
        const Work& oldest = queues_->requests().front();
        if (oldest.transport_data > reached(oldest.transport_data)) return;
        if (oldest.operation == Operation::bind) [[unlikely]]
            binds_.pop_front();
        queues_->complete_request();
    }
}

void DataPath::request_failed(std::uint64_t id, ibv_wc_status status) noexcept {
    // Where that hides a real fault, `settle` finds it.
    const bool failed = status != IBV_WC_WR_FLUSH_ERR && !traits_.quirks.reports_close_as_fault;
    failed ? owner_.pair_failed("a request failed", ibv_wc_status_str(status))
           : owner_.pair_stopped();
    if (failure_ && failure_->id <= id) return;

    failure_ = {id, failed ? status_of(status) : DAT_DTO_ERR_FLUSHED};
    if (traits_.iwarp) return;
    reached(in_order) = id - kinds; // every failure is reported, signalled or not
    retire_requests();
}

void DataPath::receive_done(const ibv_wc& completion) noexcept {
    if (completion.status == IBV_WC_SUCCESS) [[likely]] {
        Arrival arrival = arrival_of(completion, traits_);
        arrival.solicited = !solicited_arrivals_; // there is no telling, so it may be
        if (arrival.operation == Operation::receive_with_invalidate) {
            queues_->invalidate(arrival.value);
        }
        return queues_->complete_receive(arrival);
    }
    if (completion.status == IBV_WC_WR_FLUSH_ERR) return owner_.pair_stopped();
    // The core has checked all else that could cause this status.
    const bool too_long =
        traits_.quirks.misnames_length_error && completion.status == IBV_WC_LOC_QP_OP_ERR;
    const bool freed = !queues_->still_valid(queues_->receives().front());
    const ibv_wc_status status = freed      ? IBV_WC_LOC_PROT_ERR
                                 : too_long ? IBV_WC_LOC_LEN_ERR
                                            : completion.status;
    owner_.pair_failed("a receive failed", ibv_wc_status_str(status));
    queues_->fail_receive(status_of(status));
}

void DataPath::solicited() noexcept {
    held_solicited_ = !open_;
    if (open_) queues_->solicit();
}

void DataPath::faulted(ibv_event_type event) noexcept {
    if (traits_.quirks.reports_close_as_fault && event != IBV_EVENT_QP_ACCESS_ERR)
        return owner_.pair_stopped();
    owner_.pair_failed(event == IBV_EVENT_QP_FATAL ? "the device stopped the queue pair"
                                                   : "the device refused a request of the peer's",
                       ibv_event_type_str(event));
}

void DataPath::await_delivery(int hang_up) noexcept {
    const auto read = posted_ > 0 ? post_own(IBV_WR_RDMA_READ) : std::nullopt;
    // siw does not flush what is posted after the connection has ended.
    const auto ended = [&] { return os::sleep_on({hang_up, -1}, at_once) == os::Woken::by_event; };
    for (int step = 1; read && step <= delivery_steps && !ended(); ++step) {
        if (pair_->completions().await(pair_->number(), *read, delivery_step)) return;
        if (step % steps_per_nudge == 0) nudge();
    }
}

void DataPath::settle() noexcept {
    // An unsignalled request is known to have succeeded only when a later one has ended.
    if (!traits_.iwarp && !failure_ && !queues_->requests().empty()) {
        if (posted_ != signalled_) nudge();
        pair_->halt();
    }
    pair_->report_completions();

    if (!queues_ || !failure_ || queues_->requests().empty()) return;
    Work& oldest = queues_->requests().front();
    if (oldest.transport_data != failure_->id) return;
    if (!queues_->still_valid(oldest) && oldest.operation != Operation::bind) {
        failure_->status = DAT_DTO_ERR_LOCAL_PROTECTION;
        owner_.pair_failed("a request failed", "its memory is no longer registered");
    }
    if (failure_->status != DAT_DTO_ERR_FLUSHED) queues_->complete_request(failure_->status);
}

void DataPath::close() noexcept {
    queues_ = nullptr;
    pair_->detach();
    for (const auto& grant : binds_) {
        if (grant) grant->revoke();
    }
    binds_.clear();
    while (!tied_grants_.empty()) pop_front(tied_grants_).revoke();
    for (const ibv_wc& completion : std::exchange(held_, {})) {
        if (completion.wr_id % kinds == shared_buffer) shared_->completed(completion);
    }
}

void DataPath::destroy() noexcept {
    pair_.reset();
    domain_.reset();
}

} // namespace dapple::verbs
