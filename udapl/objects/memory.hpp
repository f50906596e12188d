// Protection zones and the two kinds of memory region.
#pragma once

#include "udapl/adapter.hpp"

namespace dapple {

/// Protection zone.
class Pz final : public Object {
public:
    static constexpr auto type = DAT_HANDLE_TYPE_PZ;
    static constexpr auto invalid_handle = DAT_INVALID_HANDLE_PZ;

    static void create(Ia& ia, DAT_PZ_HANDLE* result);
    void query(DAT_PZ_PARAM_MASK mask, DAT_PZ_PARAM* result) const;
    void free() { free_unless_used(DAT_INVALID_STATE_PZ_IN_USE); }

    Zone& zone() const { return *zone_; }

private:
    explicit Pz(Ia& ia);

    std::unique_ptr<Zone> zone_;
};

/// A context's place in the adapter's table.
class Listing : Pinned {
public:
    Listing(Regions& regions, RegionIndex& index) : regions_(regions), index_(index) {}
    ~Listing() { revoke(); }

    /// Replaces the present context, unless it throws. It takes the place of another listing of
    /// `key`, whose window a device has freed along with its connection.
    void publish(std::uint32_t key, const Region& region);
    void revoke() noexcept;
    std::uint32_t key() const { return key_; }

private:
    Regions& regions_;
    RegionIndex& index_;
    std::uint32_t key_ = 0;
    const Region* region_ = nullptr;
};

/// Local memory region.
class Lmr final : public Object {
public:
    static constexpr auto type = DAT_HANDLE_TYPE_LMR;
    static constexpr auto invalid_handle = DAT_INVALID_HANDLE_LMR;

    static void create(Ia& ia, DAT_MEM_TYPE memory_type, DAT_REGION_DESCRIPTION description,
                       DAT_VLEN length, DAT_PZ_HANDLE pz, DAT_MEM_PRIV_FLAGS rights,
                       DAT_VA_TYPE addressing, DAT_LMR_HANDLE* result, DAT_LMR_CONTEXT* lmr_context,
                       DAT_RMR_CONTEXT* rmr_context, DAT_VLEN* registered_size,
                       DAT_VADDR* registered_address);
    void query(DAT_LMR_PARAM_MASK mask, DAT_LMR_PARAM* result) const;
    /// Both sync calls. Memory is coherent, so they only check their ranges.
    static void synchronise(Ia& ia, const DAT_LMR_TRIPLET* triplets, DAT_VLEN count);
    void free() { free_unless_used(DAT_INVALID_STATE_LMR_IN_USE); }

    const Region& region() const { return region_; }
    RegisteredMemory& registration() const { return *registration_; }

private:
    Lmr(Pz& pz, MutableBytes memory, DAT_MEM_PRIV_FLAGS rights, DAT_VA_TYPE addressing);

    Reference<Pz> pz_;
    std::unique_ptr<RegisteredMemory> registration_;
    Region region_;
    Listing local_;
    Listing remote_;
    DAT_VA_TYPE addressing_;
    DAT_MEM_TYPE memory_type_{};
    DAT_REGION_DESCRIPTION description_{};
};

/// Remote memory region: a window on an LMR, whose context changes with each bind.
class Rmr final : public Object {
public:
    static constexpr auto type = DAT_HANDLE_TYPE_RMR;
    static constexpr auto invalid_handle = DAT_INVALID_HANDLE_RMR;

    static void create_for_zone(Pz& pz, DAT_RMR_HANDLE* result);
    static void create_for_endpoint(Pz& pz, DAT_RMR_HANDLE* result);
    void query(DAT_RMR_PARAM_MASK mask, DAT_RMR_PARAM* result) const;
    DAT_RETURN bind(DAT_LMR_HANDLE lmr, const DAT_LMR_TRIPLET* triplet, DAT_MEM_PRIV_FLAGS rights,
                    DAT_VA_TYPE addressing, DAT_EP_HANDLE ep, DAT_RMR_COOKIE cookie,
                    DAT_COMPLETION_FLAGS flags, DAT_RMR_CONTEXT* context);
    void free() { delete this; }

    /// Data path: ends all access through it, and unbinds it before the call returns.
    void invalidate() noexcept {
        region_.invalidated = true;
        unbinding_.defer();
    }

private:
    Rmr(Pz& pz, DAT_RMR_SCOPE scope);

    static void create(Pz& pz, DAT_RMR_SCOPE scope, bool supported, DAT_RMR_HANDLE* result);
    void unbind() noexcept;
    Lmr& lmr_for(DAT_LMR_HANDLE handle, const DAT_LMR_TRIPLET& triplet) const;
    MutableBytes check_range(const Lmr& lmr, const DAT_LMR_TRIPLET& triplet,
                             DAT_MEM_PRIV_FLAGS rights) const;

    Reference<Pz> pz_;
    DAT_RMR_SCOPE scope_;
    Reference<Lmr> lmr_;
    std::unique_ptr<Window> window_;
    Region region_{};
    Listing listing_;
    DAT_LMR_TRIPLET triplet_{};
    DAT_VA_TYPE addressing_ = DAT_VA_TYPE_VA;
    Task unbinding_{[this] { unbind(); }};
};

} // namespace dapple
