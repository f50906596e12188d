#pragma once

#include "providers/verbs/raw_pair.hpp"

namespace dapple::verbs {

/// How two Dapple peers on InfiniBand or RoCE tell a deliberate close from a death, which rdma_cm
/// reports alike: a second queue pair that carries one empty Send, the goodbye. On the first pair
/// it could be stuck behind a Send that finds no receive, and that pair must stop at once.
class Farewell final : Completer, Pinned {
public:
    /// `on_change` is deferred when a goodbye has been heard, or has been delivered or given up.
    Farewell(Nic& nic, std::function<void()> on_change);
    ~Farewell() { stop_counting(); }

    std::uint32_t number() const { return pair_.number(); }
    void connect(rdma_cm_id& id, std::uint32_t peer);
    bool connected() const { return connected_; }

    void say() noexcept;
    bool under_way() const { return under_way_; }
    bool heard() const { return heard_; }
    /// Takes note of a goodbye that has come but has not been polled.
    void listen() noexcept { pair_.report_completions(); }

private:
    void completed(const ibv_wc& completion) noexcept override;
    void stop_counting() noexcept;

    Nic& nic_;
    Task on_change_;
    RawPair pair_;
    bool connected_ = false;
    bool under_way_ = false;
    bool heard_ = false;
};

} // namespace dapple::verbs
