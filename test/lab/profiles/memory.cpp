// Regions and windows.
#include <cerrno>

#include "test/lab/profiles/layer.hpp"

#undef ibv_reg_mr

namespace dapple::test::profiles {
namespace {

auto& rights = *new std::map<std::uint32_t, unsigned>; // by local key
auto& narrow_regions = *new std::multimap<ibv_mw*, ibv_mr*>;

ibv_mw* alloc_mw(ibv_pd* domain, ibv_mw_type type) {
    if (!profile().has(no_windows)) return rxe.alloc_mw(domain, type);
    errno = EOPNOTSUPP;
    return nullptr;
}

int bind_mw(ibv_qp* pair, ibv_mw* window, ibv_mw_bind* bind) {
    ibv_send_wr request{
        .wr_id = bind->wr_id, .opcode = IBV_WR_BIND_MW, .send_flags = bind->send_flags};
    request.bind_mw = {window, ibv_inc_rkey(window->rkey), bind->bind_info};
    ibv_send_wr* refused = nullptr;
    const int error = ibv_post_send(pair, &request, &refused);
    if (error == 0) window->rkey = request.bind_mw.rkey;
    return error;
}

int dealloc_mw(ibv_mw* window) {
    const auto guard = lock();
    if (const int error = rxe.dealloc_mw(window)) return error;
    while (const auto entry = narrow_regions.extract(window)) REAL(ibv_dereg_mr)(entry.mapped());
    return 0;
}

} // namespace

void take_over_windows(ibv_context_ops& operations) {
    operations.alloc_mw = alloc_mw;
    operations.bind_mw = bind_mw;
    operations.dealloc_mw = dealloc_mw;
}

const unsigned* access_of(std::uint32_t local_key) {
    const auto found = rights.find(local_key);
    return found == rights.end() ? nullptr : &found->second;
}

void narrow_region(ibv_send_wr& bind) {
    ibv_mw_bind_info& range = bind.bind_mw.bind_info;
    if (range.length == 0) return;
    const unsigned* access = access_of(range.mr->lkey);
    forbid(!access || !(*access & IBV_ACCESS_MW_BIND), "a bind's region lacks the right to bind");
    forbid(range.length > profile().longest_bind, "a bind is longer than the driver takes");
    range.mr = REAL(ibv_reg_mr)(range.mr->pd, reinterpret_cast<void*>(range.addr), range.length,
                                static_cast<int>(*access));
    forbid(!range.mr, "a bind's range cannot be registered");
    narrow_regions.emplace(bind.bind_mw.mw, range.mr);
}

extern "C" {

ibv_mr* ibv_reg_mr(ibv_pd* domain, void* start, std::size_t size, int access) {
    ibv_mr* region = REAL(ibv_reg_mr)(domain, start, size, access);
    const auto guard = lock();
    if (region) rights[region->lkey] = access;
    return region;
}

int ibv_dereg_mr(ibv_mr* region) {
    const auto guard = lock();
    rights.erase(region->lkey);
    return REAL(ibv_dereg_mr)(region);
}

} // extern "C"

} // namespace dapple::test::profiles
