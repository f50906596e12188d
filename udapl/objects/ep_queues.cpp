// Completing an endpoint's work, and the watermarks on its receives.
#include "udapl/flatten.hpp"
#include "udapl/objects/ep.hpp"
#include "udapl/objects/ia.hpp"

namespace dapple {

DAPPLE_FLATTEN void WorkQueues::complete_request(DAT_DTO_COMPLETION_STATUS status) noexcept {
    Work& work = pop_front(requests_);
    work.status = status;
    if (ep_.state_ == DAT_EP_STATE_DISCONNECT_PENDING && requests_.empty()) [[unlikely]]
        return ep_.complete_last_request(work);
    ep_.report_request(work);
}

void Ep::complete_last_request(Work& work) noexcept {
    report_request(work);
    closing_.defer();
}

void Ep::report_request(Work& work) noexcept {
    if (work.status != DAT_DTO_SUCCESS) {
        deliver(work, request_evd_, true);
    } else if (work.has(DAT_COMPLETION_SUPPRESS_FLAG)) {
        works().give_back(work);
    } else {
        deliver(work, request_evd_, !work.has(DAT_COMPLETION_UNSIGNALLED_FLAG));
    }
}

DAPPLE_FLATTEN void WorkQueues::complete_receive(const Arrival& arrival) noexcept {
    Work& work = pop_front(receives_);
    work.status = DAT_DTO_SUCCESS;
    work.size = arrival.size;
    work.operation = arrival.operation;
    work.operand = arrival.value;
    switch (arrival.operation) {
    case Operation::receive_with_immediate: ep_.tally(DCNT_EP_RECV_IMM, arrival.size); break;
    case Operation::receive_of_write_with_immediate:
        ep_.tally(DCNT_EP_RECV_RDMA_IMM, arrival.size);
        break;
    default: ep_.tally(DCNT_EP_RECV, arrival.size);
    }
    const bool notify =
        wants_solicited() ? arrival.solicited : !work.has(DAT_COMPLETION_UNSIGNALLED_FLAG);
    ep_.deliver(work, ep_.receive_evd_, notify);
}

void WorkQueues::fail_receive(DAT_DTO_COMPLETION_STATUS status) noexcept {
    Work& work = pop_front(receives_);
    work.status = status;
    work.size = 0;
    ep_.deliver(work, ep_.receive_evd_, true);
}

bool WorkQueues::wants_solicited() const noexcept {
    return (ep_.attributes_.recv_completion_flags & DAT_COMPLETION_SOLICITED_WAIT_FLAG) != 0;
}

void WorkQueues::solicit() noexcept {
    if (ep_.receive_evd_) ep_.receive_evd_->notify_if_not_empty();
}

Work* WorkQueues::claim_shared() noexcept {
    Work* buffer = ep_.srq_ ? ep_.srq_->next_buffer(*this) : nullptr;
    return buffer && adopt_shared(*buffer) ? buffer : nullptr;
}

bool WorkQueues::adopt_shared(Work& buffer) noexcept {
    ep_.srq_->remove(buffer);
    buffer.subject = ep_.handle();
    receives_.push_back(buffer);
    return ep_.check_watermarks();
}

bool WorkQueues::invalidate(DAT_RMR_CONTEXT key) noexcept {
    // RFC 5042: a peer must not be able to invalidate what other streams share.
    const Region* region = regions_.remote.find(key);
    if (!region || region->connection != connection_ || region->invalidated) return false;
    region->rmr->invalidate();
    for (Work& request : requests_) {
        if (request.sink_context == key) request.checked_at = 0;
    }
    return true;
}

void Ep::deliver(Work& work, const Reference<Evd>& evd, bool notify) noexcept {
    evd ? evd->push(work, notify) : discard(work);
}

void Ep::discard(Work& work) noexcept {
    if (work.srq) work.srq->buffer_returned();
    works().give_back(work);
}

void Ep::flush() noexcept {
    while (!queues_.requests_.empty()) queues_.complete_request(DAT_DTO_ERR_FLUSHED);
    while (!queues_.receives_.empty()) queues_.fail_receive(DAT_DTO_ERR_FLUSHED);
}

/// Until it dequeues the connection's end, the consumer cannot know that a post is late. It may
/// free the endpoint on that event, so the completion, which goes to `evd`, must come first.
void Ep::flush_late_post(const Reference<Evd>& evd) noexcept {
    flush();
    if (end_may_be_queued_ && evd && evd.get() == connect_evd_.get()) {
        end_may_be_queued_ = evd->put_newest_before_end_of(handle());
    }
}

void Ep::query_receives(DAT_COUNT* held, DAT_COUNT* span) const {
    // Messages arrive in order, so the two are equal.
    store_if_wanted(held, static_cast<DAT_COUNT>(queues_.receives_.size()));
    store_if_wanted(span, static_cast<DAT_COUNT>(queues_.receives_.size()));
}

void Ep::set_watermarks(DAT_COUNT soft, DAT_COUNT hard) {
    require_argument(soft >= DAT_WATERMARK_INFINITE, 2);
    require_argument(hard >= DAT_WATERMARK_INFINITE, 3);
    attributes_.srq_soft_hw = soft_watermark_ = soft;
    hard_watermark_ = hard;
    check_watermarks();
}

/// False if the connection is about to be broken.
bool Ep::check_watermarks() noexcept {
    // DAT_WATERMARK_INFINITE is all ones.
    const auto above = [this](DAT_COUNT mark) {
        return queues_.receives_.size() > static_cast<std::uint32_t>(mark);
    };
    if (above(soft_watermark_)) [[unlikely]] {
        soft_watermark_ = DAT_WATERMARK_INFINITE;
        ia().report(watermark_event, *this, DAT_SRQ_SOFT_HIGH_WATERMARK_EVENT);
    }
    if (!above(hard_watermark_)) [[likely]]
        return true;
    if (state_ != DAT_EP_STATE_CONNECTED && state_ != DAT_EP_STATE_DISCONNECT_PENDING) return true;
    passed_hard_watermark_ = true;
    closing_.defer();
    return false;
}

} // namespace dapple
