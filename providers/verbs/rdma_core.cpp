#include "providers/verbs/rdma_core.hpp"

#include <dlfcn.h>

namespace dapple::verbs::rdma_core {
namespace {

template <class Function>
Function* look_up(const char* name, const char* version) {
    auto* function = reinterpret_cast<Function*>(dlvsym(RTLD_DEFAULT, name, version));
    if (!function) dlerror(); // or the program would find our failure there
    return function;
}

// These are found while the provider is loaded. Later, that would take the loader's lock inside
// ours.
const auto init_qp_attr_call =
    look_up<int(rdma_cm_id*, ibv_qp_attr*, int*)>("rdma_init_qp_attr", "RDMACM_1.2");
const auto establish_call = look_up<int(rdma_cm_id*)>("rdma_establish", "RDMACM_1.2");
const auto fork_status_call = look_up<int()>("ibv_is_fork_initialized", "IBVERBS_1.13");

} // namespace

bool has_external_pairs() {
    return init_qp_attr_call && establish_call;
}

int init_qp_attr(rdma_cm_id& id, ibv_qp_attr& attributes, int& mask) {
    return init_qp_attr_call(&id, &attributes, &mask);
}

int establish(rdma_cm_id& id) {
    return establish_call(&id);
}

bool fork_is_safe() {
    constexpr int fork_disabled = 0; // IBV_FORK_DISABLED
    return fork_status_call && fork_status_call() != fork_disabled;
}

} // namespace dapple::verbs::rdma_core
