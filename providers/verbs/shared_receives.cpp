#include "providers/verbs/shared_receives.hpp"

#include "providers/verbs/memory.hpp"
#include "providers/verbs/reclaimer.hpp"

namespace dapple::verbs {
namespace {

/// Leaves a small SRQ room to grow on the device.
constexpr int least_depth = 256;

/// The core's hold on one, which a queue pair that is still connecting may outlast.
struct DeviceSrq final : DeviceReceives {
    DeviceSrq(Nic& nic, ReceiveSource& srq)
        : receives(std::make_shared<SharedReceives>(nic, srq.shape())),
          reclaimer(nic, *receives, srq) {}
    ~DeviceSrq() override { receives->close(); }

    void lend(Work& buffer) override { receives->post(buffer); }
    void reclaim() noexcept override { reclaimer.reclaim(); }
    bool reclaiming() const noexcept override { return reclaimer.reclaiming(); }

    std::shared_ptr<SharedReceives> receives;
    Reclaimer reclaimer;
};

} // namespace

std::shared_ptr<SharedReceives> SharedReceives::of(Nic& nic, ReceiveSource* srq) {
    if (!srq) return nullptr;
    if (!srq->shape().device) srq->attach(std::make_unique<DeviceSrq>(nic, *srq));
    return static_cast<DeviceSrq*>(srq->shape().device)->receives;
}

SharedReceives::SharedReceives(Nic& nic, const ReceiveSource::Shape& srq)
    : traits_(nic.device.traits()),
      domain_(ProtectionDomain::of(srq.zone)),
      room_(std::min(std::max(srq.depth, least_depth),
                     nic.device.capabilities().max_shared_queue_depth)),
      completions_(nic.completion_channel, srq.strand, room_, CompletionQueue::Wakes::always,
                   this) {
    const DAT_COUNT segments = nic.device.capabilities().max_segments; // not only those declared
    ibv_srq_init_attr attributes{.attr = {.max_wr = static_cast<std::uint32_t>(room_),
                                          .max_sge = static_cast<std::uint32_t>(segments)}};
    queue_ = own(ibv_create_srq(domain_.get(), &attributes), "ibv_create_srq");
}

void SharedReceives::post(Work& buffer) {
    if (room_ == 0) return waiting_.push_back(&buffer);
    check_status(give(buffer), "ibv_post_srq_recv");
}

int SharedReceives::give(Work& buffer) noexcept {
    ibv_recv_wr request = receive_request(reinterpret_cast<std::uintptr_t>(&buffer), buffer);
    fill_empty_list(request, traits_);
    ibv_recv_wr* refused = nullptr;
    const os::Uncancellable uncancellable;
    const int error = ibv_post_srq_recv(queue_.get(), &request, &refused);
    if (error == 0) --room_;
    return error;
}

Work& SharedReceives::take(const ibv_wc& completion) noexcept {
    ++room_;
    if (!waiting_.empty() && give(*waiting_.front()) == 0) waiting_.pop_front();
    return *reinterpret_cast<Work*>(completion.wr_id);
}

void SharedReceives::completed(const ibv_wc& completion) noexcept {
    if (closed_) return;
    ++room_;
    give(*reinterpret_cast<Work*>(completion.wr_id));
}

} // namespace dapple::verbs
