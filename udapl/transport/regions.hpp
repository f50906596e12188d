// The adapter's one table of memory contexts, and every check that is made against it.
#pragma once

#include "udapl/os/bytes.hpp"
#include "udapl/os/thread.hpp"
#include "udapl/transport/work.hpp"

#include <dat2/dat_ib_extensions.h>
#include <array>
#include <unordered_map>

namespace dapple {

class Lmr;
class Pz;
class Rmr;

constexpr auto remote_atomic_right = DAT_MEM_PRIV_FLAGS(DAT_IB_MEM_PRIV_REMOTE_ATOMIC);
constexpr unsigned remote_changes = DAT_MEM_PRIV_REMOTE_WRITE_FLAG | remote_atomic_right;
constexpr unsigned remote_rights = DAT_MEM_PRIV_REMOTE_READ_FLAG | remote_changes;
constexpr unsigned every_right = DAT_MEM_PRIV_ALL_FLAG | remote_rights;

/// What a context opens: an LMR, or the part of one that an RMR is bound to.
struct Region {
    MutableBytes memory;
    DAT_VADDR start; ///< the address that triplets give the first byte
    DAT_MEM_PRIV_FLAGS rights;
    DAT_LMR_CONTEXT local_key;
    const Pz* pz;
    Lmr* lmr;
    Rmr* rmr;                 ///< null for an LMR
    std::uint64_t connection; ///< the only one that may use it, or 0 for all
    /// That connection's peer has invalidated it, and it is about to be revoked. Only that
    /// connection's worker looks at this.
    bool invalidated = false;

    /// It is immune to wrapping.
    bool covers(DAT_VADDR address, std::uint64_t size) const {
        std::uint64_t end = 0;
        return !__builtin_add_overflow(address - start, size, &end) && end <= memory.size();
    }
    std::byte* at(DAT_VADDR address) const { return memory.data() + (address - start); }
    /// Null unless the range lies inside.
    std::byte* locate(DAT_VADDR address, std::uint64_t size) const {
        return covers(address, size) ? at(address) : nullptr;
    }
};

/// A transport that lets registered memory be touched with no lock held, as by another process.
class Lender : public Listed<Lender> {
public:
    /// Ends all such access to `memory` before it returns. All locks are held.
    virtual void recall(Bytes memory) noexcept = 0;

protected:
    ~Lender() = default;
};

/// A lender joins before its first loan and leaves after its last, under any one lock.
class Lenders {
public:
    void join(Lender& lender) noexcept;
    void leave(Lender& lender) noexcept;
    void recall(Bytes memory) noexcept;

private:
    os::Mutex mutex_;
    List<Lender, Lender> members_;
};

enum class AccessFault { none, unknown_key, other_zone, no_right, wraps, out_of_bounds };

struct Access {
    std::byte* data;
    AccessFault fault;
};

/// Maps contexts to regions, which their LMRs and RMRs own. Context 0 is never in it. A look-up
/// writes nothing, since all workers share it.
class RegionIndex {
public:
    void add(std::uint32_t key, const Region& region);
    void remove(std::uint32_t key) noexcept;

    const Region* find(std::uint32_t key) const {
        const Slot& slot = newest_[slot_of(key)];
        if (slot.key == key) [[likely]]
            return slot.region;
        return look_up(key);
    }

private:
    struct Slot {
        std::uint32_t key;
        const Region* region;
    };
    static constexpr std::size_t slots = 1024;

    // Devices count in the upper 24 bits of a key.
    static std::size_t slot_of(std::uint32_t key) { return (key >> 8) % slots; }
    [[gnu::noinline]] const Region* look_up(std::uint32_t key) const;

    std::array<Slot, slots> newest_{};
    std::unordered_map<std::uint32_t, const Region*> regions_;
};

class Regions : Pinned {
public:
    RegionIndex local;  ///< by LMR context
    RegionIndex remote; ///< by RMR context
    mutable Lenders lenders;

    /// Counts removals, so that posted work is checked again only after one.
    std::uint64_t revocations() const { return revocations_; }
    void revoke(RegionIndex& index, std::uint32_t key) noexcept;

    /// A context that is not in use and is hard to guess (RFC 5042).
    std::uint32_t random_key() const;

    /// Checks a consumer's triplets, makes them the segments of `work` and sets its size.
    /// `right` is DAT_MEM_PRIV_LOCAL_WRITE_FLAG for memory that will be written.
    void gather(Work& work, std::span<const DAT_LMR_TRIPLET> triplets, const Pz* pz,
                DAT_MEM_PRIV_FLAGS right) const;
    /// Whether the memory of `work` is still registered as it was when it was posted.
    bool still_valid(Work& work, const Pz* pz) const {
        return work.checked_at == revocations_ || check_again(work, pz);
    }

    /// Checks a peer's access for key, zone, rights and bounds.
    Access reach(DAT_RMR_CONTEXT key, DAT_VADDR address, std::uint64_t size,
                 DAT_MEM_PRIV_FLAGS right, const Pz* pz, std::uint64_t connection) const;

private:
    Segment segment_of(const DAT_LMR_TRIPLET& triplet, const Pz* pz,
                       DAT_MEM_PRIV_FLAGS right) const;
    [[gnu::noinline]] void gather_list(Work& work, std::span<const DAT_LMR_TRIPLET> triplets,
                                       const Pz* pz, DAT_MEM_PRIV_FLAGS right) const;
    [[gnu::noinline]] bool check_again(Work& work, const Pz* pz) const;

    std::uint64_t revocations_ = 1; // so that a `checked_at` of 0 forces a check
};

} // namespace dapple
