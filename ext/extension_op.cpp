#include "ext/extension_op.hpp"

#include "ext/operations.hpp"
#include "udapl/boundary.hpp"
#include "udapl/objects/ep.hpp"
#include "udapl/objects/ia.hpp"

namespace dapple {
namespace {

template <class T>
T& as(Object& object) {
    require(object.handle_type() == T::type, DAT_INVALID_HANDLE, T::invalid_handle);
    return static_cast<T&>(object);
}

/// Both extensions use the numbers 0 to 3. On an endpoint they are the IB extension's posts, but
/// for 3 on one that connects.
bool is_post(const Ep& ep, DAT_EXTENDED_OP operation) {
    return operation != DAT_IB_UD_SEND_OP || ep.datagrams() != nullptr;
}

DAT_RETURN post(Ep& ep, DAT_EXTENDED_OP operation, Arguments arguments) {
    switch (operation) {
    case DAT_IB_FETCH_AND_ADD_OP: return ib::fetch_and_add(ep, arguments);
    case DAT_IB_CMP_AND_SWAP_OP: return ib::compare_and_swap(ep, arguments);
    case DAT_IB_RDMA_WRITE_IMMED_OP: return ib::write_with_immediate(ep, arguments);
    default: return ib::send_datagram(ep, arguments);
    }
}

void dispatch(Object& object, DAT_EXTENDED_OP operation, Arguments arguments) {
    switch (operation) {
    case DAT_IW_SSP_CREATE_OP: return iw::create_ssp(as<Ia>(object), arguments);
    case DAT_IW_SSP_FREE_OP:
    case DAT_IW_SSP_QUERY_OP: return iw::on_ssp(object, operation, arguments);
    case DAT_IW_SOCKET_CONNECT_OP: return iw::connect_socket(as<Ep>(object), arguments);
    case DAT_IB_UD_CM_FREE_OP: return ib::free_resolution(as<Ep>(object), arguments);
    case DAT_IB_UD_AH_FREE_OP: return ib::free_destination(as<Ep>(object), arguments);
    case DAT_IB_QUERY_COUNTERS_OP: return ib::query_counters(object, arguments);
    case DAT_IB_PRINT_COUNTERS_OP: return ib::print_counters(object, arguments);
    // Counting never stops, so these only check their handle.
    case DAT_IB_START_COUNTERS_OP:
    case DAT_IB_STOP_COUNTERS_OP: as<Ia>(object); return;
    case DAT_IB_CLOSE_QUERY_OP: return as<Ia>(object).close(DAT_CLOSE_ABRUPT_FLAG);
    default: fail(DAT_NOT_IMPLEMENTED);
    }
}

} // namespace

DAT_RETURN extension_op(DAT_HANDLE handle, DAT_EXTENDED_OP operation, va_list arguments) {
    va_list list;
    va_copy(list, arguments);
    DAT_RETURN result = DAT_SUCCESS;
    if (operation == DAT_IB_OPEN_QUERY_OP) {
        // The registry passes the adapter's name in place of a handle.
        result = with_instance(static_cast<const char*>(handle), [&](ProviderInstance& instance) {
            ib::open_and_query(instance, Arguments(list));
        });
    } else {
        bool posted = false;
        if (within(operation, DAT_IB_FETCH_AND_ADD_OP, DAT_IB_UD_SEND_OP)) {
            result = with<Ep, CallKind::own_lock>(handle, [&](Ep& ep) {
                posted = is_post(ep, operation);
                return posted ? post(ep, operation, Arguments(list)) : DAT_RETURN{DAT_SUCCESS};
            });
        }
        if (!posted) {
            result = with<Object, CallKind::all_locks>(
                handle, [&](Object& object) { dispatch(object, operation, Arguments(list)); });
        }
    }
    va_end(list);
    return result;
}

} // namespace dapple
