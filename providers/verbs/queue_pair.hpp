#pragma once

#include "providers/verbs/overflow.hpp"
#include "providers/verbs/shared_receives.hpp"
#include "udapl/os/cancellation.hpp"

#include <cstddef>

namespace dapple::verbs {

static_assert(sizeof(Segment) == sizeof(ibv_sge) &&
              offsetof(Segment, size) == offsetof(ibv_sge, length) &&
              offsetof(Segment, key) == offsetof(ibv_sge, lkey));

inline ibv_sge* elements_of(Work& work) {
    return reinterpret_cast<ibv_sge*>(work.segments.data());
}

inline ibv_recv_wr receive_request(std::uint64_t id, Work& receive) {
    return {id, nullptr, elements_of(receive), static_cast<int>(receive.segments.size())};
}

/// irdma moves whatever the list's first element names, even if it is said to have none.
void fill_empty_list(auto& request, const Traits& traits) {
    static ibv_sge nowhere{};
    if (request.num_sge != 0) [[likely]]
        return;
    request.sg_list = traits.quirks.needs_one_element ? &nowhere : nullptr;
    request.num_sge = traits.quirks.needs_one_element ? 1 : 0;
}

/// A reliable queue pair, with its place in the completion queues.
class QueuePair : public Listed<QueuePair>, Pinned {
public:
    /// What differs from the attributes that rdma_cm has worked out.
    struct Tuning {
        ReadDepths depths;
        /// For a second pair on the connection's path: the number of the peer's.
        std::optional<std::uint32_t> other_peer;
    };

    /// Where one of its two work queues completes.
    struct CqChoice {
        std::shared_ptr<Completions> evd;
        /// One with room of its own; by default, one of the EVD's.
        CompletionQueue* queue = nullptr;
    };

    /// With `shared`, `receives` must name a queue. The send queue may come out less deep than
    /// asked, though not below `Device::spare_requests`.
    QueuePair(Nic& nic, CompletionHandler& handler, ibv_pd& domain, const ibv_qp_cap& size,
              CqChoice requests, CqChoice receives, ibv_srq* shared = nullptr);
    ~QueuePair();

    /// Lets so many work requests be outstanding, whatever the device has room for.
    void stretch(std::uint32_t requests, std::uint32_t receives);

    std::uint32_t inline_size() const { return size_.max_inline_data; }
    ibv_qp& get() const { return *pair_; }
    std::uint32_t number() const { return number_; }
    CompletionQueue& completions() const { return requests_.queue(); }

    /// Reports the completions of this pair that are there, and no others.
    void report_completions() noexcept;

    /// Makes it take receives.
    void prepare(rdma_cm_id& id);
    /// Makes it ready to receive and to send. It needs `rdma_core::has_external_pairs`.
    void start(rdma_cm_id& id, const Tuning& tuning);
    /// Otherwise librdmacm does that, in rdma_accept or on the reply, to a pair that it is lent.
    void lend(rdma_cm_id& id) noexcept { id.qp = pair_.get(); }
    /// Ends the loan, if any, and corrects librdmacm's tuning.
    void take_back(rdma_cm_id& id) noexcept;
    /// Moves it to the error state, in which it touches no memory and flushes its work.
    bool set_error_state() noexcept;
    /// The same, and sleeps until the device has made its last completion. It needs all locks.
    void halt() noexcept;
    /// Nothing more is reported to the handler.
    void detach() noexcept;

    // These return an error number.
    int post(ibv_send_wr& request) noexcept {
        if (overflow_ && !overflow_->admits(request)) [[unlikely]]
            return overflow_->hold(request);
        return request.num_sge == 0 ? give(request, nullptr) : give(request);
    }
    int post(ibv_recv_wr& request) noexcept {
        if (overflow_ && !overflow_->admits(request)) [[unlikely]]
            return overflow_->hold(request);
        return give(request);
    }
    /// `request` is an empty Write. The bind of `grant` takes its place, if it needs one.
    int post_bind(ibv_send_wr& request, Grant* grant) noexcept;

private:
    friend Overflow;

    /// A work queue's room in a completion queue.
    class Reservation : Pinned {
    public:
        Reservation(CqChoice choice, std::uint32_t depth);
        ~Reservation();

        CompletionQueue& queue() const { return queue_; }
        void attach(std::uint32_t pair, CompletionHandler& handler);
        void detach() noexcept;

    private:
        std::shared_ptr<Completions> evd_;
        int size_;
        CompletionQueue& queue_;
        std::optional<std::uint32_t> pair_;
        bool feeding_ = false;
    };

    void advance(rdma_cm_id& id, ibv_qp_state state, const Tuning& tuning);
    void await_last_wqe() noexcept;
    template <class Request>
    void await_flush(Request marker, CompletionQueue& queue) noexcept;

    int give(ibv_send_wr& request) const noexcept {
        ibv_send_wr* refused = nullptr;
        const os::Uncancellable uncancellable;
        return ibv_post_send(pair_.get(), &request, &refused);
    }
    /// For any request, an empty one or a bind too.
    int give(ibv_send_wr& request, Grant* grant) const noexcept;
    int give(ibv_recv_wr& request) const noexcept {
        ibv_recv_wr* refused = nullptr;
        fill_empty_list(request, traits_);
        const os::Uncancellable uncancellable;
        return ibv_post_recv(pair_.get(), &request, &refused);
    }

    Nic& nic_;
    CompletionHandler& handler_;
    Traits traits_;
    ibv_qp_cap size_;
    std::unique_ptr<Overflow> overflow_;
    bool halted_ = false;
    Reservation requests_;
    Reservation receives_;
    Owned<ibv_qp> pair_;
    std::uint32_t number_;
};

} // namespace dapple::verbs
