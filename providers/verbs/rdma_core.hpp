// What rdma-core has gained since version 22. The provider imports only what 22 has, and looks up
// the rest here, so that one binary loads with any version.
#pragma once

#include "providers/verbs/handles.hpp"

namespace dapple::verbs::rdma_core {

/// Whether librdmacm can connect a queue pair that it does not drive itself (from version 23).
/// Otherwise it takes the pair in `rdma_cm_id::qp` through its states, and completes the handshake.
bool has_external_pairs();

// rdma_init_qp_attr and rdma_establish. They need `has_external_pairs`.
int init_qp_attr(rdma_cm_id& id, ibv_qp_attr& attributes, int& mask);
int establish(rdma_cm_id& id);

/// Whether registered pages are known to stay with the parent of a fork (from version 35).
bool fork_is_safe();

/// ibv_reg_mr. The macro of that name imports a newer function, for flags that Dapple does not use.
inline ibv_mr* register_memory(ibv_pd* domain, void* start, std::size_t size, unsigned access) {
    return (ibv_reg_mr)(domain, start, size, static_cast<int>(access));
}

} // namespace dapple::verbs::rdma_core
