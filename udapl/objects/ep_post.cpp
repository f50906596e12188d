// Checking what is posted on an endpoint, and handing it to the channel.
#include "udapl/objects/ep.hpp"

#include <atomic>

namespace dapple {
namespace {

constexpr std::uint32_t atomic_size = sizeof(std::uint64_t);

void aim(Work& work, const DAT_RMR_TRIPLET& remote) {
    work.remote_address = remote.virtual_address;
    work.remote_key = remote.rmr_context;
}

/// Drops the room beyond the first `size` bytes.
void trim(Work& work, std::uint32_t size) {
    require(size <= work.size, DAT_LENGTH_ERROR);
    work.size = size;
    auto end = work.segments.begin();
    for (; size > 0; ++end) {
        end->size = std::min(end->size, size);
        size -= end->size;
    }
    work.segments.erase(end, work.segments.end());
}

/// A program that was only ever run on OFA's library may not know that the length matters.
[[gnu::cold, gnu::noinline]] void suggest_compat(const Work& work, std::uint32_t remote_length,
                                                 bool refused) {
    static std::atomic<bool> said_refused;
    static std::atomic<bool> said_cut_short;
    if ((refused ? said_refused : said_cut_short).exchange(true)) return;
    log::warn(
        "an RDMA {} with {} local bytes is {}: its remote segment_length is {}. To ignore that "
        "length, as OFA's library does, set compat=ofa (DAPPLE_COMPAT=ofa)",
        work.operation == Operation::read ? "Read" : "Write", work.size,
        refused ? "refused" : "cut short", remote_length);
}

/// DAT has the source's length moved, and the sink must hold it. OFA moves the local total and
/// never reads the remote length. Either way the peer holds the access to its region.
void settle_length(Work& work, std::uint32_t remote_length, const Adapter& adapter) {
    if (work.size != remote_length && adapter.settings.compat == Compat::off) {
        const bool reading = work.operation == Operation::read;
        const bool fits = reading ? remote_length < work.size : work.size < remote_length;
        if (reading || !fits) suggest_compat(work, remote_length, !fits);
        require(fits, DAT_LENGTH_ERROR);
        if (reading) trim(work, remote_length);
    }
    require(work.size <= adapter.capabilities().max_message_size, DAT_LENGTH_ERROR);
}

/// On iWARP hardware a Read's answer arrives as a Write does, and a fault would end the connection.
[[gnu::noinline]] void require_writable_sink(const Work& read, const Regions& regions) {
    for (const Segment& segment : read.segments) {
        if (regions.local.find(segment.key)->rights & DAT_MEM_PRIV_REMOTE_WRITE_FLAG) continue;
        log::warn("on this device, the LMR that a Read fills needs DAT_MEM_PRIV_REMOTE_WRITE_FLAG");
        fail(DAT_PRIVILEGES_VIOLATION, DAT_PRIVILEGES_RDMA_WRITE);
    }
}

/// A full queue, or an EVD that the consumer has stopped emptying.
bool is_full(const WorkList& queue, DAT_COUNT depth, const Reference<Evd>& evd) {
    return static_cast<DAT_COUNT>(queue.size()) >= depth || (evd && evd->is_swamped());
}

} // namespace

DAT_RETURN Ep::post_receive(DAT_COUNT count, const DAT_LMR_TRIPLET* triplets, DAT_DTO_COOKIE cookie,
                            DAT_COMPLETION_FLAGS flags) {
    require(!srq_, DAT_INVALID_STATE, DAT_INVALID_STATE_SRQ_IN_USE);
    // Programs repeat here what they gave as the attribute.
    require_argument((flags & ~attributes_.recv_completion_flags) == 0, 5);
    WorkPool::Pointer work = works().take(Operation::receive);
    adapter().gather(*work, count, triplets, pz(), DAT_MEM_PRIV_LOCAL_WRITE_FLAG);
    if (is_full(queues_.receives_, attributes_.max_recv_dtos, receive_evd_)) return queue_full;
    work->flags = flags;
    work->cookie = cookie;
    work->subject = handle();
    tally(DCNT_EP_POST_RECV, work->size);

    Work& receive = *work.release();
    queues_.receives_.push_back(receive);
    if (state_ == DAT_EP_STATE_DISCONNECTED) {
        flush_late_post(receive_evd_);
    } else if (check_watermarks() && channel_) {
        channel_->receive_posted(receive);
    }
    return DAT_SUCCESS;
}

WorkPool::Pointer Ep::make_request(Operation operation, DAT_CONTEXT cookie,
                                   DAT_COMPLETION_FLAGS flags, int flags_position) {
    if ((flags & ~DAT_COMPLETION_SUPPRESS_FLAG) != 0) {
        unsigned allowed = DAT_COMPLETION_SUPPRESS_FLAG | DAT_COMPLETION_BARRIER_FENCE_FLAG |
                           DAT_COMPLETION_SOLICITED_WAIT_FLAG;
        // With SUPPRESS there is no event to be quiet about, and programs do pass both.
        if ((attributes_.request_completion_flags & DAT_COMPLETION_UNSIGNALLED_FLAG) ||
            (flags & DAT_COMPLETION_SUPPRESS_FLAG)) {
            allowed |= DAT_COMPLETION_UNSIGNALLED_FLAG;
        }
        require_argument((flags & ~allowed) == 0, flags_position);
    }
    if (state_ != DAT_EP_STATE_CONNECTED && state_ != DAT_EP_STATE_DISCONNECTED &&
        operation != Operation::send_datagram) {
        fail_for_state();
    }
    if (is_full(queues_.requests_, attributes_.max_request_dtos, request_evd_)) return nullptr;

    WorkPool::Pointer work = works().take(operation);
    work->flags = flags;
    work->size = 0;
    work->cookie = cookie;
    work->subject = handle();
    return work;
}

DAT_RETURN Ep::submit(WorkPool::Pointer request) noexcept {
    Work& work = *request.release();
    work.posted = adapter().post_clock.now();
    queues_.requests_.push_back(work);
    if (channel_) {
        const std::uint32_t size = work.size; // the record may be gone afterwards
        channel_->request_posted(work);
        if (size >= pace::long_post) worker().posted_long(size);
    } else {
        flush_late_post(request_evd_);
    }
    return DAT_SUCCESS;
}

/// A connection that stays in software can do what the adapter's device cannot.
const Capabilities& Ep::channel_capabilities() const {
    return channel_ ? channel_->capabilities() : adapter().capabilities();
}

WorkPool::Pointer Ep::make_send(Operation operation, DAT_COUNT count,
                                const DAT_LMR_TRIPLET* triplets, DAT_DTO_COOKIE cookie,
                                DAT_COMPLETION_FLAGS flags) {
    WorkPool::Pointer work = make_request(operation, cookie, flags, 5);
    if (!work) return work;
    adapter().gather(*work, count, triplets, pz(), DAT_MEM_PRIV_LOCAL_READ_FLAG);
    require_argument(work->size <= adapter().capabilities().max_message_size, 3);
    tally(DCNT_EP_POST_SEND, work->size);
    return work;
}

DAT_RETURN Ep::post_send(DAT_COUNT count, const DAT_LMR_TRIPLET* triplets, DAT_DTO_COOKIE cookie,
                         DAT_COMPLETION_FLAGS flags) {
    auto work = make_send(Operation::send, count, triplets, cookie, flags);
    return work ? submit(std::move(work)) : queue_full;
}

DAT_RETURN Ep::post_send_with_invalidate(DAT_COUNT count, const DAT_LMR_TRIPLET* triplets,
                                         DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags,
                                         DAT_BOOLEAN invalidate, DAT_RMR_CONTEXT context) {
    if (!invalidate) return post_send(count, triplets, cookie, flags);
    require(channel_capabilities().send_with_invalidate, DAT_MODEL_NOT_SUPPORTED);
    auto work = make_send(Operation::send_with_invalidate, count, triplets, cookie, flags);
    if (!work) return queue_full;
    work->remote_key = context;
    return submit(std::move(work));
}

WorkPool::Pointer Ep::make_write(Operation operation, DAT_COUNT count,
                                 const DAT_LMR_TRIPLET* triplets, DAT_DTO_COOKIE cookie,
                                 const DAT_RMR_TRIPLET* remote, DAT_COMPLETION_FLAGS flags) {
    require_argument(remote != nullptr, 5);
    WorkPool::Pointer work = make_request(operation, cookie, flags, 6);
    if (!work) return work;
    adapter().gather(*work, count, triplets, pz(), DAT_MEM_PRIV_LOCAL_READ_FLAG);
    settle_length(*work, remote->segment_length, adapter());
    aim(*work, *remote);
    return work;
}

DAT_RETURN Ep::post_write(DAT_COUNT count, const DAT_LMR_TRIPLET* triplets, DAT_DTO_COOKIE cookie,
                          const DAT_RMR_TRIPLET* remote, DAT_COMPLETION_FLAGS flags) {
    auto work = make_write(Operation::write, count, triplets, cookie, remote, flags);
    if (!work) return queue_full;
    tally(DCNT_EP_POST_WRITE, work->size);
    return submit(std::move(work));
}

DAT_RETURN Ep::post_write_with_immediate(DAT_COUNT count, const DAT_LMR_TRIPLET* triplets,
                                         DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET* remote,
                                         std::uint32_t immediate, DAT_COMPLETION_FLAGS flags) {
    require(channel_capabilities().immediate_data, DAT_MODEL_NOT_SUPPORTED);
    auto work = make_write(Operation::write_with_immediate, count, triplets, cookie, remote, flags);
    if (!work) return queue_full;
    work->operand = immediate;
    tally(DCNT_EP_POST_WRITE_IMM, work->size);
    return submit(std::move(work));
}

DAT_RETURN Ep::post_read(DAT_COUNT count, const DAT_LMR_TRIPLET* triplets, DAT_DTO_COOKIE cookie,
                         const DAT_RMR_TRIPLET* remote, DAT_COMPLETION_FLAGS flags) {
    require_argument(remote != nullptr, 5);
    WorkPool::Pointer work = make_request(Operation::read, cookie, flags, 6);
    if (!work) return queue_full;
    adapter().gather(*work, count, triplets, pz(), DAT_MEM_PRIV_LOCAL_WRITE_FLAG);
    return submit_read(std::move(work), *remote);
}

DAT_RETURN Ep::post_read_to_rmr(const DAT_RMR_TRIPLET* sink, DAT_DTO_COOKIE cookie,
                                const DAT_RMR_TRIPLET* remote, DAT_COMPLETION_FLAGS flags) {
    require_argument(sink != nullptr, 2);
    require_argument(remote != nullptr, 4);
    WorkPool::Pointer work = make_request(Operation::read, cookie, flags, 5);
    if (!work) return queue_full;
    work->checked_at = adapter().regions.revocations();
    work->sink_context = 0;
    if (sink->segment_length > 0) {
        const auto [data, fault] =
            queues_.reach(sink->rmr_context, sink->virtual_address, sink->segment_length,
                          DAT_MEM_PRIV_REMOTE_WRITE_FLAG);
        require(fault != AccessFault::unknown_key && fault != AccessFault::no_right,
                DAT_PRIVILEGES_VIOLATION, DAT_PRIVILEGES_RDMA_WRITE);
        require(fault != AccessFault::other_zone, DAT_PROTECTION_VIOLATION,
                DAT_PROTECTION_RDMA_WRITE);
        require_argument(fault == AccessFault::none, 2);
        const Region& region = *adapter().regions.remote.find(sink->rmr_context);
        work->segments.push_back({data, sink->segment_length, region.local_key});
        work->size = sink->segment_length;
        work->sink_context = sink->rmr_context;
    }
    return submit_read(std::move(work), *remote);
}

DAT_RETURN Ep::submit_read(WorkPool::Pointer read, const DAT_RMR_TRIPLET& remote) {
    settle_length(*read, remote.segment_length, adapter());
    if (adapter().capabilities().read_needs_remote_write &&
        channel_capabilities().read_needs_remote_write) {
        require_writable_sink(*read, adapter().regions);
    }
    aim(*read, remote);
    tally(DCNT_EP_POST_READ, read->size);
    return submit(std::move(read));
}

DAT_RETURN Ep::post_atomic(Operation operation, std::uint64_t operand, std::uint64_t comparand,
                           const DAT_LMR_TRIPLET* result, DAT_DTO_COOKIE cookie,
                           const DAT_RMR_TRIPLET* remote, DAT_COMPLETION_FLAGS flags) {
    require(channel_capabilities().atomics, DAT_MODEL_NOT_SUPPORTED);
    require(remote && remote->virtual_address % atomic_size == 0, DAT_INVALID_PARAMETER);
    WorkPool::Pointer work = make_request(operation, cookie, flags, 6);
    if (!work) return queue_full;
    adapter().gather(*work, 1, result, pz(), DAT_MEM_PRIV_LOCAL_WRITE_FLAG);
    trim(*work, atomic_size);
    require(!channel_capabilities().atomic_result_aligned ||
                reinterpret_cast<std::uintptr_t>(work->segments[0].data) % atomic_size == 0,
            DAT_INVALID_PARAMETER);
    aim(*work, *remote);
    work->operand = operand;
    work->comparand = comparand;
    ++counters[operation == Operation::fetch_and_add ? DCNT_EP_POST_FETCH_ADD
                                                     : DCNT_EP_POST_CMP_SWAP];
    return submit(std::move(work));
}

} // namespace dapple
