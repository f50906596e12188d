// Owners for rdma-core's objects, and its three ways of failing.
#pragma once

#include "udapl/os/descriptor.hpp"
#include "udapl/os/error.hpp"

#include <fcntl.h>
#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>
#include <cstdlib>
#include <memory>
#include <type_traits>

namespace dapple::verbs {

/// Objects go in the order of their dependencies, so only a lost device makes these fail.
struct Destroy {
    void operator()(ibv_pd* pd) const noexcept { ibv_dealloc_pd(pd); }
    void operator()(ibv_mr* mr) const noexcept { ibv_dereg_mr(mr); }
    void operator()(ibv_mw* mw) const noexcept { ibv_dealloc_mw(mw); }
    void operator()(ibv_cq* cq) const noexcept { ibv_destroy_cq(cq); }
    void operator()(ibv_qp* qp) const noexcept { ibv_destroy_qp(qp); }
    void operator()(ibv_srq* srq) const noexcept { ibv_destroy_srq(srq); }
    void operator()(rdma_cm_id* id) const noexcept { rdma_destroy_id(id); }

    void operator()(ibv_context* context) const noexcept {
        os::set_close_on_fork(context->cmd_fd, false);
        os::set_close_on_fork(context->async_fd, false);
        ibv_close_device(context);
    }
    void operator()(ibv_comp_channel* channel) const noexcept {
        os::set_close_on_fork(channel->fd, false);
        ibv_destroy_comp_channel(channel);
    }
    void operator()(rdma_event_channel* channel) const noexcept {
        os::set_close_on_fork(channel->fd, false);
        rdma_destroy_event_channel(channel);
    }
};

template <class T>
using Owned = std::unique_ptr<T, Destroy>;

/// Like `os::fail`, but names the locked-memory limit if that may be the cause.
[[noreturn]] void fail_to_pin(const char* call, int error = errno);

template <class T>
constexpr bool pins_memory = std::is_same_v<T, ibv_mr> || std::is_same_v<T, ibv_cq> ||
                             std::is_same_v<T, ibv_qp> || std::is_same_v<T, ibv_srq>;

/// Takes the result of the function named `call`, and throws if that is null.
template <class T>
Owned<T> own(T* object, const char* call) {
    if (!object) pins_memory<T> ? fail_to_pin(call) : os::fail(call);
    return Owned<T>(object);
}

/// For the functions of libibverbs that return an error number. Those of librdmacm return -1 and
/// go through `os::check`.
inline void check_status(int error, const char* call) {
    if (error != 0) os::fail(call, std::abs(error)); // siw negates some
}

/// Readies one of rdma-core's event descriptors for a `Watch`.
inline int event_source(int descriptor) {
    os::set_close_on_fork(descriptor, true);
    os::check(fcntl(descriptor, F_SETFL, O_NONBLOCK), "fcntl");
    return descriptor;
}

} // namespace dapple::verbs
