#include "udapl/objects/srq.hpp"

#include "udapl/objects/ep.hpp"
#include "udapl/objects/ia.hpp"

namespace dapple {

Srq::Srq(Pz& pz, const DAT_SRQ_ATTR& attributes)
    : WorkerObject(pz.ia(), type),
      pz_(&pz),
      attributes_(attributes),
      watermark_armed_(attributes.low_watermark > 0) {}

Srq::~Srq() {
    device_.reset();
    const bool completions_queued = outstanding_ > available();
    works().give_back(buffers_);
    works().give_back(lent_);
    if (!completions_queued) return;
    for (Object& ia : adapter().ias) {
        for (Object& evd : static_cast<Ia&>(ia).objects(Evd::type)) {
            static_cast<Evd&>(evd).forget(*this);
        }
    }
}

void Srq::create(Ia& ia, DAT_PZ_HANDLE pz, const DAT_SRQ_ATTR* attributes, DAT_SRQ_HANDLE* result) {
    const Capabilities& can = ia.adapter().capabilities();
    Pz& zone = ia.argument<Pz>(pz);
    require(can.max_shared_queues > 0, DAT_MODEL_NOT_SUPPORTED);
    require_argument(attributes &&
                         within(attributes->max_recv_dtos, 1, can.max_shared_queue_depth) &&
                         within(attributes->max_recv_iov, 0, can.max_segments) &&
                         within(attributes->low_watermark, 0, attributes->max_recv_dtos),
                     3);
    require_argument(result != nullptr, 4);
    *result = (new Srq(zone, *attributes))->handle();
}

void Srq::query(DAT_SRQ_PARAM_MASK mask, DAT_SRQ_PARAM* result) {
    require_query(mask, DAT_SRQ_FIELD_ALL, result);
    *result = {
        .ia_handle = ia().handle(),
        .srq_state = DAT_SRQ_STATE_OPERATIONAL,
        .pz_handle = pz_.handle(),
        .max_recv_dtos = attributes_.max_recv_dtos,
        .max_recv_iov = attributes_.max_recv_iov,
        .low_watermark = attributes_.low_watermark,
        .available_dto_count = available(),
        .outstanding_dto_count = outstanding_,
    };
}

DAT_RETURN Srq::post(DAT_COUNT count, const DAT_LMR_TRIPLET* triplets, DAT_DTO_COOKIE cookie) {
    WorkPool::Pointer work = works().take(Operation::receive);
    adapter().gather(*work, count, triplets, pz(), DAT_MEM_PRIV_LOCAL_WRITE_FLAG);
    if (outstanding_ >= attributes_.max_recv_dtos) {
        return error_code(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_SRQ);
    }
    work->flags = DAT_COMPLETION_DEFAULT_FLAG;
    work->cookie = cookie;
    work->srq = this;
    // A device that is giving one back must get this one, or it would have fewer than its iWARP
    // peers count on.
    const bool lend = device_ && (starved_.empty() || device_->reclaiming());
    if (lend) device_->lend(*work);
    (lend ? lent_ : buffers_).push_back(*work.release());
    ++outstanding_;
    if (!starved_.empty()) distribute();
    return DAT_SUCCESS;
}

/// Serves the software endpoints that wait, in turn. A device gets the rest, or is asked for more.
void Srq::distribute() noexcept {
    while (!starved_.empty() && !buffers_.empty()) {
        if (Channel* channel = pop_front(starved_).ep_.channel()) {
            channel->receive_posted(buffers_.front());
        }
    }
    if (!starved_.empty() && !lent_.empty()) device_->reclaim();
    try {
        while (device_ && !buffers_.empty()) {
            device_->lend(buffers_.front());
            lent_.push_back(pop_front(buffers_));
        }
    } catch (const std::exception& error) {
        log::warn("the device refused a buffer of an SRQ: {}", error.what());
    }
}

void Srq::reclaimed(Work* buffer) noexcept {
    if (buffer) buffers_.splice(buffers_.end(), lent_, lent_.iterator_to(*buffer));
    distribute();
}

ReceiveSource::Shape Srq::shape() {
    return {strand(), pz_->zone(), attributes_.max_recv_dtos, device_.get()};
}

void Srq::attach(std::unique_ptr<DeviceReceives> device) {
    for (Work& buffer : buffers_) device->lend(buffer);
    lent_.swap(buffers_);
    device_ = std::move(device);
}

void Srq::resize(DAT_COUNT depth) {
    require_argument(within(depth, 1, adapter().capabilities().max_shared_queue_depth), 2);
    require(depth >= outstanding_ && depth >= attributes_.low_watermark, DAT_INVALID_STATE,
            DAT_INVALID_STATE_SRQ_IN_USE);
    attributes_.max_recv_dtos = depth;
}

void Srq::set_low_watermark(DAT_COUNT mark) {
    require_argument(within(mark, 0, attributes_.max_recv_dtos), 2);
    attributes_.low_watermark = mark;
    watermark_armed_ = true;
    check_low_watermark();
}

Work* Srq::next_buffer(WorkQueues& taker) noexcept {
    if (!buffers_.empty()) return &buffers_.front();
    if (!taker.is_linked()) starved_.push_back(taker);
    if (!lent_.empty()) device_->reclaim();
    return nullptr;
}

void Srq::remove(Work& buffer) noexcept {
    // Software takes only what `next_buffer` has shown it.
    WorkList& list = !buffers_.empty() && &buffer == &buffers_.front() ? buffers_ : lent_;
    list.erase(list.iterator_to(buffer));
    check_low_watermark();
}

void Srq::check_low_watermark() noexcept {
    if (!watermark_armed_ || available() >= attributes_.low_watermark) return;
    watermark_armed_ = false;
    ia().report(watermark_event, *this, DAT_SRQ_LOW_WATERMARK_EVENT);
}

} // namespace dapple
