#pragma once

#include "udapl/list.hpp"
#include "udapl/os/clock.hpp"

#include <dat2/dat_ib_types.h>
#include <boost/container/small_vector.hpp>
#include <cstdint>
#include <memory>

namespace dapple {

class Srq;

enum class Operation : std::uint8_t {
    send,
    send_with_invalidate,
    write,
    write_with_immediate,
    read,
    fetch_and_add,
    compare_and_swap,
    bind,
    receive,
    // What a receive turns out to be.
    receive_with_invalidate,
    receive_with_immediate,
    receive_of_write_with_immediate,
    send_datagram,
    receive_datagram,
    /// No operation: the record carries `notice`.
    notice,
    extended_notice, ///< and `extension`
};

/// Whether the peer answers the operation with data.
constexpr bool fetches(Operation operation) {
    return operation >= Operation::read && operation <= Operation::compare_and_swap;
}

/// Local memory that has been checked against its LMR. It is never empty.
struct Segment {
    std::byte* data;
    std::uint32_t size;
    DAT_LMR_CONTEXT key;
};

/// One posted operation, from the post until its event is dequeued. The same record moves from a
/// work queue to an EVD, so a completion needs no memory and cannot be lost.
struct Work
    : Padded,
      boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::normal_link>> {
    bool has(DAT_COMPLETION_FLAGS flag) const { return (flags & flag) != 0; }

    Operation operation;
    DAT_COMPLETION_FLAGS flags;
    std::uint32_t size;       ///< bytes to move, or room in a receive; at last, bytes moved
    std::uint32_t remote_key; ///< the peer's region, or the context to invalidate
    std::uint64_t remote_address;
    std::uint64_t operand;        ///< immediate data, the addend, or the value to swap in
    std::uint64_t comparand;      ///< of a compare-and-swap
    std::uint64_t transport_data; ///< the transport's to use
    boost::container::small_vector<Segment, 2> segments;

    // The rest is the core's.
    DAT_DTO_COMPLETION_STATUS status;
    DAT_RMR_CONTEXT sink_context; ///< of a Read to RMR, else 0
    std::uint64_t checked_at;     ///< `Regions::revocations` when the memory was last checked
    Time posted;                  ///< of a request, by the `PostClock`
    DAT_CONTEXT cookie;
    DAT_HANDLE subject; ///< the EP or RMR that the event names
    Srq* srq;           ///< the SRQ that still counts this buffer
    Work* next_spare;
    struct {
        DAT_EVENT_NUMBER number;
        DAT_EVENT_DATA data;
    } notice;
    std::unique_ptr<DAT_IB_EXTENSION_EVENT_DATA> extension;
};

struct WorkList : boost::intrusive::list<Work> {
    /// As in `List`.
    bool empty() const { return size() == 0; } // NOLINT(readability-container-size-empty)
};

/// Recycles records, so that steady traffic allocates nothing.
class WorkPool : Pinned {
public:
    ~WorkPool() {
        while (spare_) delete std::exchange(spare_, spare_->next_spare);
    }

    struct GiveBack {
        WorkPool* pool;
        void operator()(Work* work) const noexcept { pool->give_back(*work); }
    };
    using Pointer = std::unique_ptr<Work, GiveBack>;

    /// A record with no segments and no SRQ. Its other fields hold old values.
    Pointer take(Operation operation) {
        if (!spare_) [[unlikely]]
            grow();
        Work* work = std::exchange(spare_, spare_->next_spare);
        ++room_;
        work->operation = operation;
        work->segments.clear();
        work->srq = nullptr;
        return {work, {this}};
    }

    void give_back(Work& work) noexcept {
        work.next_spare = std::exchange(spare_, &work);
        if (--room_ == 0) [[unlikely]]
            shrink();
    }

    void give_back(WorkList& list) noexcept { list.clear_and_dispose(GiveBack{this}); }

private:
    [[gnu::cold, gnu::noinline]] void grow() { give_back(*new Work()); }
    [[gnu::cold, gnu::noinline]] void shrink() noexcept {
        delete std::exchange(spare_, spare_->next_spare);
        ++room_;
    }

    Work* spare_ = nullptr;
    std::size_t room_ = 65536; // for more spare records
};

} // namespace dapple
