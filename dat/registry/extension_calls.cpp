#include "dat/registry/extension_calls.hpp"

#include <dat2/dat_ib_extensions.h>
#include <dat2/dat_iw_extensions.h>

#include "dat/registry/operations.hpp"

namespace dapple::registry {
namespace {

constexpr DAT_EXTENDED_OP last_shared_op = DAT_IB_UD_SEND_OP;

/// What the handle must be, where the two extensions use the same number.
enum class Subject { unknown, any, endpoint, datagram_endpoint, no_endpoint };

struct Extension {
    DAT_EXTENDED_OP op;
    Subject subject;
    Signature signature;
    void (*read)(ExtensionCall& call, va_list args);
};

/// Flags and other enumerations, which travel as int and are shown in hexadecimal.
struct Flags {};
/// An argument that the program did not write.
struct Hidden {};

template <typename... Types>
void take([[maybe_unused]] ExtensionCall& call, va_list args) {
    va_list rest;
    va_copy(rest, args);
    [[maybe_unused]] const auto next = [&]<typename T>(T*) {
        if constexpr (std::is_same_v<T, Hidden>)
            static_cast<void>(va_arg(rest, void*));
        else if constexpr (std::is_same_v<T, Flags>)
            call.values.at(call.count++) = std::uint64_t{va_arg(rest, unsigned)};
        else
            call.values.at(call.count++) = va_arg(rest, T);
    };
    (next(static_cast<Types*>(nullptr)), ...);
    va_end(rest);
}

using Local = DAT_LMR_TRIPLET*;
using Remote = DAT_RMR_TRIPLET*;
using Cookie = DAT_DTO_COOKIE;

#define COLLECTIVE(OP, name) \
    { DAT_IB_COLLECTIVE_##OP##_OP, Subject::any, {"dat_ib_collective_" #name, "handle"}, take<> }

// clang-format off
constexpr Extension extensions[] = {
    {DAT_IB_FETCH_AND_ADD_OP, Subject::endpoint,
     {"dat_ib_post_fetch_and_add", "ep, addend, result, cookie, remote, flags"},
     take<DAT_UINT64, Local, Cookie, Remote, Flags>},
    {DAT_IB_CMP_AND_SWAP_OP, Subject::endpoint,
     {"dat_ib_post_cmp_and_swap", "ep, compare, swap, result, cookie, remote, flags"},
     take<DAT_UINT64, DAT_UINT64, Local, Cookie, Remote, Flags>},
    {DAT_IB_RDMA_WRITE_IMMED_OP, Subject::endpoint,
     {"dat_ib_post_rdma_write_immed", "ep, count, segments, cookie, remote, immediate, flags"},
     take<DAT_COUNT, Local, Cookie, Remote, DAT_UINT32, Flags>},
    {DAT_IB_UD_SEND_OP, Subject::datagram_endpoint,
     {"dat_ib_post_send_ud", "ep, count, segments, destination, cookie, flags"},
     take<DAT_COUNT, Local, void*, Cookie, Flags>},
    {DAT_IB_UD_CM_FREE_OP, Subject::any, {"dat_ib_ud_cm_free", "ep, resolution"}, take<DAT_CONTEXT>},
    {DAT_IB_UD_AH_FREE_OP, Subject::any, {"dat_ib_ud_ah_free", "ep, destination"}, take<void*>},
    {DAT_IB_QUERY_COUNTERS_OP, Subject::any,
     {"dat_ib_query_counters", "handle, counter, values, reset"}, take<int, void*, int>},
    {DAT_IB_PRINT_COUNTERS_OP, Subject::any,
     {"dat_ib_print_counters", "handle, counter, reset"}, take<int, int>},
    {DAT_IB_START_COUNTERS_OP, Subject::any, {"dat_ib_start_counter", "handle, type"}, take<int>},
    {DAT_IB_STOP_COUNTERS_OP, Subject::any, {"dat_ib_stop_counter", "handle, type"}, take<int>},
    {DAT_IB_OPEN_QUERY_OP, Subject::any,
     {"dat_ib_open_query", "handle, name, ia"}, take<DAT_NAME_PTR, DAT_HANDLE*>},
    {DAT_IB_CLOSE_QUERY_OP, Subject::any, {"dat_ib_close_query", "ia"}, take<>},

    {DAT_IW_SSP_CREATE_OP, Subject::no_endpoint,
     {"dat_iw_ssp_create", "ia, socket_id, ep, evd, final_message, final_message_size, ssp"},
     take<Hidden, DAT_IW_SOCKET, void*, void*, void*, DAT_COUNT, DAT_HANDLE*>},
    {DAT_IW_SSP_FREE_OP, Subject::no_endpoint, {"dat_iw_ssp_free", "ssp"}, take<>},
    {DAT_IW_SSP_QUERY_OP, Subject::no_endpoint,
     {"dat_iw_ssp_query", "ssp, mask, param"}, take<Flags, void*>},
    {DAT_IW_SOCKET_CONNECT_OP, Subject::endpoint,
     {"dat_iw_socket_connect", "ep, socket_id, timeout, private_data_size, private_data"},
     take<DAT_IW_SOCKET, DAT_TIMEOUT, DAT_COUNT, void*>},

    COLLECTIVE(CREATE_MEMBER, create_member), COLLECTIVE(FREE_MEMBER, free_member),
    COLLECTIVE(CREATE_GROUP, create_group),   COLLECTIVE(FREE_GROUP, free_group),
    COLLECTIVE(SET_CLOCK, set_clock),         COLLECTIVE(READ_CLOCK, read_clock),
    COLLECTIVE(SCATTER, scatter),             COLLECTIVE(SCATTERV, scatterv),
    COLLECTIVE(GATHER, gather),               COLLECTIVE(GATHERV, gatherv),
    COLLECTIVE(ALLGATHER, allgather),         COLLECTIVE(ALLGATHERV, allgatherv),
    COLLECTIVE(ALLTOALL, alltoall),           COLLECTIVE(ALLTOALLV, alltoallv),
    COLLECTIVE(REDUCE, reduce),               COLLECTIVE(ALLREDUCE, allreduce),
    COLLECTIVE(REDUCE_SCATTER, reduce_scatter), COLLECTIVE(SCAN, scan),
    COLLECTIVE(BROADCAST, broadcast),         COLLECTIVE(BARRIER, barrier),
};
// clang-format on

#undef COLLECTIVE

/// It asks the provider only what `op` leaves open.
Subject subject_of(DAT_HANDLE handle, DAT_EXTENDED_OP op) {
    if (op > last_shared_op) return Subject::any;
    if (reinterpret_cast<std::uintptr_t>(handle) <= highest_false_handle) return Subject::unknown;
    const DAT_PROVIDER* provider = DAT_HANDLE_TO_PROVIDER(handle);
    DAT_HANDLE_TYPE type{};
    if (!provider || call_slot(provider->get_handle_type_func, handle, &type) != DAT_SUCCESS)
        return Subject::unknown;
    if (type != DAT_HANDLE_TYPE_EP) return Subject::no_endpoint;
    DAT_EP_PARAM parameters{};
    if (op == last_shared_op)
        call_slot(provider->ep_query_func, handle, DAT_EP_FIELD_EP_ATTR_SERVICE_TYPE, &parameters);
    return parameters.ep_attr.service_type == DAT_UINT32{DAT_IB_SERVICE_TYPE_UD}
               ? Subject::datagram_endpoint
               : Subject::endpoint;
}

} // namespace

ExtensionCall::ExtensionCall(DAT_HANDLE handle, DAT_EXTENDED_OP op, va_list args) {
    values[count++] = handle;
    const Subject subject = subject_of(handle, op);
    for (const Extension& extension : extensions) {
        if (extension.op != op || extension.subject != subject) continue;
        signature = extension.signature;
        extension.read(*this, args);
        return;
    }
    values[count++] = op;
}

} // namespace dapple::registry
