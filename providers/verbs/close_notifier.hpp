#pragma once

#include "providers/verbs/queue_pair.hpp"

namespace dapple::verbs {

/// How two Dapple peers on InfiniBand or RoCE tell a deliberate close from a death, which rdma_cm
/// reports alike: a second queue pair that carries one empty Send, the close notice. On the first
/// pair it could be stuck behind a Send that finds no receive, and that pair must stop at once.
class CloseNotifier final : CompletionHandler, Pinned {
public:
    /// `on_change` is deferred when a close notice has been heard, or has been delivered or given
    /// up.
    CloseNotifier(Nic& nic, std::function<void()> on_change);
    ~CloseNotifier();

    std::uint32_t number() const { return pair_.number(); }
    void connect(rdma_cm_id& id, std::uint32_t peer);

    void send() noexcept;
    bool under_way() const { return under_way_; }
    bool heard() const { return heard_; }
    /// Takes note of a close notice that has come but has not been polled.
    void poll() noexcept { pair_.report_completions(); }

private:
    void completed(const ibv_wc& completion) noexcept override;
    void stop_counting() noexcept;

    Nic& nic_;
    Task on_change_;
    QueuePair pair_;
    bool under_way_ = false;
    bool heard_ = false;
};

} // namespace dapple::verbs
