#pragma once

#include "udapl/objects/memory.hpp"
#include "udapl/objects/worker_object.hpp"
#include "udapl/transport/work_queues.hpp"

namespace dapple {

/// Shared receive queue.
class Srq final : public WorkerObject, public ReceiveSource {
public:
    static constexpr auto type = DAT_HANDLE_TYPE_SRQ;
    static constexpr auto invalid_handle = DAT_INVALID_HANDLE_SRQ;

    static void create(Ia& ia, DAT_PZ_HANDLE pz, const DAT_SRQ_ATTR* attributes,
                       DAT_SRQ_HANDLE* result);
    void query(DAT_SRQ_PARAM_MASK mask, DAT_SRQ_PARAM* result);
    DAT_RETURN post(DAT_COUNT count, const DAT_LMR_TRIPLET* triplets, DAT_DTO_COOKIE cookie);
    void resize(DAT_COUNT depth);
    void set_low_watermark(DAT_COUNT mark);
    void free() { free_unless_used(DAT_INVALID_STATE_SRQ_IN_USE); }

    /// The oldest buffer. If there is none, `taker`'s channel is told of a later one.
    Work* next_buffer(WorkQueues& taker) noexcept;
    /// An endpoint has taken `buffer`.
    void remove(Work& buffer) noexcept;
    /// The consumer has dequeued a buffer's completion, or never will. Once the endpoint is freed,
    /// its EVD may be on another worker.
    void buffer_returned() noexcept { outstanding_.fetch_sub(1, std::memory_order_relaxed); }

    const Pz* pz() const { return pz_.get(); }

private:
    Srq(Pz& pz, const DAT_SRQ_ATTR& attributes);
    ~Srq() override;

    Shape shape() override;
    void attach(std::unique_ptr<DeviceReceives> device) override;
    void reclaimed(Work* buffer) noexcept override;
    void distribute() noexcept;

    DAT_COUNT available() const { return static_cast<DAT_COUNT>(buffers_.size() + lent_.size()); }
    void check_low_watermark() noexcept;

    Reference<Pz> pz_;
    DAT_SRQ_ATTR attributes_;
    std::unique_ptr<DeviceReceives> device_;
    WorkList buffers_; // for software; with a device, only in passing
    WorkList lent_;    // to the device
    std::atomic<DAT_COUNT> outstanding_ = 0;
    bool watermark_armed_ = false;
    List<WorkQueues, WorkQueues> starved_;
};

} // namespace dapple
