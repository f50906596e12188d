#pragma once

#include "udapl/transport/regions.hpp"

namespace dapple {

class Ep;

/// What a successful receive got.
struct Arrival {
    std::uint32_t size;
    Operation operation = Operation::receive;
    std::uint32_t value = 0; ///< the immediate data, or the context that was invalidated
    bool solicited = false;
};

/// A queue whose records may be used, but not added or removed.
class WorkView {
public:
    explicit WorkView(WorkList& list) : list_(list) {}

    auto begin() const { return list_.begin(); }
    auto end() const { return list_.end(); }
    bool empty() const { return list_.empty(); }
    std::size_t size() const { return list_.size(); }
    Work& front() const { return list_.front(); }

private:
    WorkList& list_;
};

/// An endpoint's posted work, as its channel sees it. The core owns the records; both queues
/// complete in the order of posting. It is implemented in udapl/objects/ep_queues.cpp.
class WorkQueues : public Listed<WorkQueues>, Pinned {
public:
    /// Posted and not yet completed, oldest first.
    WorkView requests() { return WorkView(requests_); }
    WorkView receives() { return WorkView(receives_); }
    Work* request_after(Work& request) {
        const auto next = std::next(WorkList::s_iterator_to(request));
        return next == requests_.end() ? nullptr : &*next;
    }

    /// Completes the oldest request. After a failure the channel must end the connection.
    void complete_request(DAT_DTO_COMPLETION_STATUS status = DAT_DTO_SUCCESS) noexcept;
    /// These complete the oldest receive.
    void complete_receive(const Arrival& arrival) noexcept;
    void fail_receive(DAT_DTO_COMPLETION_STATUS status) noexcept;

    /// The receive for the next message, taken from the SRQ if there is one. If it is null,
    /// `Channel::receive_posted` will tell when to ask again.
    Work* claim_receive() noexcept {
        return receives_.empty() ? claim_shared() : &receives_.front();
    }
    /// For a device that picks SRQ buffers itself: makes `buffer` this endpoint's newest receive.
    /// False if that passed the hard watermark: the core is about to flush it.
    bool adopt_shared(Work& buffer) noexcept;

    /// Whether solicited messages are told from others on this endpoint.
    bool wants_solicited() const noexcept;
    /// For a device that cannot say which: one of the receives just completed was solicited.
    void solicit() noexcept;

    // A transport that touches memory itself asks each time it does: only the lock keeps it
    // valid, unless the transport is a `Lender`.

    bool still_valid(Work& work) const {
        return regions_.still_valid(work, work.srq ? shared_pz_ : pz_);
    }
    Access reach(DAT_RMR_CONTEXT key, DAT_VADDR address, std::uint64_t size,
                 DAT_MEM_PRIV_FLAGS right) const {
        return regions_.reach(key, address, size, right, pz_, connection_);
    }
    /// The region that `key` lets the peer write all of, or null.
    const Region* writable(DAT_RMR_CONTEXT key) const {
        const Region* region = regions_.remote.find(key);
        const bool may = region && reach(key, region->start, region->memory.size(),
                                         DAT_MEM_PRIV_REMOTE_WRITE_FLAG)
                                           .fault == AccessFault::none;
        return may ? region : nullptr;
    }
    Lenders& lenders() const { return regions_.lenders; }
    /// Unbinds an RMR at the peer's request. False unless it is bound for this connection alone.
    bool invalidate(DAT_RMR_CONTEXT key) noexcept;

private:
    friend class Datagrams;
    friend Ep;
    friend Srq;

    WorkQueues(Ep& ep, const Regions& regions) : ep_(ep), regions_(regions) {}
    Work* claim_shared() noexcept;

    WorkList requests_;
    WorkList receives_;
    Ep& ep_;
    const Regions& regions_;
    const Pz* pz_ = nullptr;
    const Pz* shared_pz_ = nullptr; // the SRQ's
    std::uint64_t connection_ = 0;  // a number that no other connection of the adapter has had
};

} // namespace dapple
