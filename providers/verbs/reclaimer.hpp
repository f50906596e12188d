#pragma once

#include "providers/verbs/codec/offer.hpp"
#include "providers/verbs/queue_pair.hpp"

namespace dapple::verbs {

/// Takes buffers back from a device's SRQ, for which there is no verb. It connects two queue pairs
/// to each other, one of them on the SRQ, and each empty Send between them uses up one buffer.
class Reclaimer final : CmHandler, ListenerUser, CompletionHandler, Pinned {
public:
    Reclaimer(Nic& nic, SharedReceives& shared, ReceiveSource& srq)
        : nic_(nic), shared_(shared), srq_(srq) {}
    ~Reclaimer() { disconnect(); }

    /// Data path.
    void reclaim() noexcept;
    bool reclaiming() const { return state_ == Phase::sending; }

private:
    enum class Phase { unconnected, connecting, idle, sending, failed };

    void connect() noexcept;
    void cm_event(CmEvent& event) noexcept override;
    void request_arrived(std::unique_ptr<ConnectionRequest> request) noexcept override;
    void completed(const ibv_wc& completion) noexcept override;
    void faulted(ibv_event_type /*event*/) noexcept override { recovering_.defer(); }
    void cannot_connect(const char* why) noexcept;
    void recover(Duration delay) noexcept;
    void disconnect() noexcept;
    void ask_again(Phase phase) noexcept;

    Nic& nic_;
    SharedReceives& shared_;
    ReceiveSource& srq_;
    Phase state_ = Phase::unconnected;
    bool warned_ = false;
    Token token_{};
    Held<Listener> listener_;
    Owned<rdma_cm_id> sender_id_;
    Owned<rdma_cm_id> receiver_id_;
    std::optional<QueuePair> sender_;
    std::optional<QueuePair> receiver_;
    Task connecting_{[this] { connect(); }};
    Task recovering_{[this] { recover(10ms); }};
    Timer retry_{nic_.strand, [this] { ask_again(Phase::unconnected); }};
};

} // namespace dapple::verbs
