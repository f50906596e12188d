#pragma once

#include "providers/verbs/nic.hpp"

#include <deque>

namespace dapple::verbs {

/// A device's shared receive queue, with a completion queue of its own that has room for all of
/// it. The work request ids are the addresses of the buffers' records.
class SharedReceives final : CompletionHandler, Pinned {
public:
    /// Those of `srq`, which are made at the first call. Null for no SRQ.
    static std::shared_ptr<SharedReceives> of(Nic& nic, ReceiveSource* srq);

    SharedReceives(Nic& nic, const ReceiveSource::Shape& srq);

    ibv_srq* get() const { return queue_.get(); }
    CompletionQueue& completions() { return completions_; }

    void post(Work& buffer);
    /// The buffer that a completion names. It is no longer the device's.
    Work& take(const ibv_wc& completion) noexcept;
    /// For a buffer that was filled for an endpoint that no longer wants it.
    void completed(const ibv_wc& completion) noexcept override;
    /// The buffers are gone. No queue pair can receive any more.
    void close() noexcept { closed_ = true; }

private:
    int give(Work& buffer) noexcept;

    Traits traits_;
    std::shared_ptr<ibv_pd> domain_;
    int room_;
    CompletionQueue completions_;
    Owned<ibv_srq> queue_;
    /// Few devices can resize a queue, so what a grown SRQ holds beyond its first size waits here.
    std::deque<Work*> waiting_;
    bool closed_ = false;
};

} // namespace dapple::verbs
