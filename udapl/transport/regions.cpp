#include "udapl/transport/regions.hpp"

#include "udapl/os/random.hpp"

#include <algorithm>
#include <limits>
#include <mutex>

namespace dapple {

void Lenders::join(Lender& lender) noexcept {
    const std::lock_guard guard(mutex_);
    members_.push_back(lender);
}

void Lenders::leave(Lender& lender) noexcept {
    const std::lock_guard guard(mutex_);
    lender.unlink();
}

void Lenders::recall(Bytes memory) noexcept {
    for (Lender& lender : members_) lender.recall(memory);
}

void RegionIndex::add(std::uint32_t key, const Region& region) {
    regions_.insert_or_assign(key, &region);
    newest_[slot_of(key)] = {key, &region};
}

void RegionIndex::remove(std::uint32_t key) noexcept {
    regions_.erase(key);
    if (Slot& slot = newest_[slot_of(key)]; slot.key == key) slot = {};
}

const Region* RegionIndex::look_up(std::uint32_t key) const {
    const auto found = regions_.find(key);
    return found == regions_.end() ? nullptr : found->second;
}

void Regions::revoke(RegionIndex& index, std::uint32_t key) noexcept {
    lenders.recall(index.find(key)->memory);
    index.remove(key);
    ++revocations_;
}

std::uint32_t Regions::random_key() const {
    for (;;) {
        const auto key = os::random<std::uint32_t>();
        if (key != 0 && !local.find(key) && !remote.find(key)) return key;
    }
}

Segment Regions::segment_of(const DAT_LMR_TRIPLET& triplet, const Pz* pz,
                            DAT_MEM_PRIV_FLAGS right) const {
    const bool writing = right == DAT_MEM_PRIV_LOCAL_WRITE_FLAG;
    const Region* region = local.find(triplet.lmr_context);
    // Reading needs no right: programs send from regions registered for local write alone.
    require(region && (!writing || (region->rights & right)), DAT_PRIVILEGES_VIOLATION,
            writing ? DAT_PRIVILEGES_WRITE : DAT_PRIVILEGES_READ);
    require(region->pz == pz, DAT_PROTECTION_VIOLATION,
            writing ? DAT_PROTECTION_WRITE : DAT_PROTECTION_READ);
    require_argument(region->covers(triplet.virtual_address, triplet.segment_length), 3);
    return {region->at(triplet.virtual_address), triplet.segment_length, triplet.lmr_context};
}

void Regions::gather(Work& work, std::span<const DAT_LMR_TRIPLET> triplets, const Pz* pz,
                     DAT_MEM_PRIV_FLAGS right) const {
    work.sink_context = 0;
    work.checked_at = revocations_;
    if (triplets.size() != 1 || triplets[0].segment_length == 0) [[unlikely]]
        return gather_list(work, triplets, pz, right);
    const Segment only = segment_of(triplets[0], pz, right);
    work.segments.stable_emplace_back(only); // a record always has room for one
    work.size = only.size;
}

void Regions::gather_list(Work& work, std::span<const DAT_LMR_TRIPLET> triplets, const Pz* pz,
                          DAT_MEM_PRIV_FLAGS right) const {
    std::uint64_t total = 0;
    for (const DAT_LMR_TRIPLET& triplet : triplets) {
        if (triplet.segment_length == 0) continue;
        work.segments.push_back(segment_of(triplet, pz, right));
        total += triplet.segment_length;
    }
    // No message is longer than this, so a larger buffer is as good as one of this size.
    constexpr std::uint64_t longest = std::numeric_limits<std::uint32_t>::max();
    work.size = static_cast<std::uint32_t>(std::min(total, longest));
}

bool Regions::check_again(Work& work, const Pz* pz) const {
    // A context can be issued again, so its presence alone proves nothing.
    const auto covered = [&](const Segment& segment) {
        const Region* region = local.find(segment.key);
        return region && region->pz == pz && segment.data >= region->memory.data() &&
               segment.data + segment.size <= region->memory.data() + region->memory.size();
    };
    if (!std::ranges::all_of(work.segments, covered)) return false;
    if (work.sink_context != 0) {
        const Region* sink = remote.find(work.sink_context);
        if (!sink || sink->invalidated) return false;
    }
    work.checked_at = revocations_;
    return true;
}

Access Regions::reach(DAT_RMR_CONTEXT key, DAT_VADDR address, std::uint64_t size,
                      DAT_MEM_PRIV_FLAGS right, const Pz* pz, std::uint64_t connection) const {
    const Region* region = remote.find(key);
    if (!region) return {nullptr, AccessFault::unknown_key};
    if (region->pz != pz || (region->connection != 0 && region->connection != connection)) {
        return {nullptr, AccessFault::other_zone};
    }
    if (region->invalidated) return {nullptr, AccessFault::unknown_key};
    if (!(region->rights & right)) return {nullptr, AccessFault::no_right};
    if (region->covers(address, size)) return {region->at(address), AccessFault::none};
    return {nullptr, address + size < address ? AccessFault::wraps : AccessFault::out_of_bounds};
}

} // namespace dapple
