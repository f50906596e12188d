// Which function serves each DAT call.
#include "udapl/boundary.hpp"
#include "udapl/objects/cno.hpp"
#include "udapl/objects/cr.hpp"
#include "udapl/objects/ep.hpp"
#include "udapl/objects/ia.hpp"
#include "udapl/objects/memory.hpp"
#include "udapl/objects/service_point.hpp"
#include "udapl/objects/srq.hpp"

namespace dapple {
namespace {

/// Converts to a slot of the table: a C function that calls `Function` on the T behind its first
/// argument, with the others.
template <class T, auto Function, CallKind Kind>
struct Call {
    template <class... Args>
    using Slot = DAT_RETURN (*)(DAT_HANDLE, Args...);

    template <class... Args>
    operator Slot<Args...>() const {
        return [](DAT_HANDLE handle, Args... arguments) {
            const auto function = [](T& object, Args... rest) {
                // Not std::invoke, behind which a hot call could not be flattened.
                if constexpr (std::is_member_function_pointer_v<decltype(Function)>) {
                    return (object.*Function)(rest...);
                } else {
                    return Function(object, rest...);
                }
            };
            return with<T, Kind>(handle, function, arguments...);
        };
    }
};

template <class T, auto Function>
constexpr Call<T, Function, CallKind::all_locks> call;

/// A call of the data path, which does not hold up other workers.
template <class T, auto Function>
constexpr Call<T, Function, CallKind::own_lock> data_call;

template <class T, auto Function>
constexpr Call<T, Function, CallKind::hot> hot_call;

DAT_RETURN open_ia(char* name, DAT_COUNT async_length, DAT_EVD_HANDLE* async_evd,
                   DAT_IA_HANDLE* ia) {
    return with_instance(
        name, [&](ProviderInstance& instance) { Ia::open(instance, async_length, async_evd, ia); });
}

} // namespace

void fill_table(DAT_PROVIDER& table) {
    table.ia_open_func = open_ia;
    table.ia_query_func = call<Ia, &Ia::query>;
    table.ia_close_func = call<Ia, &Ia::close>;
    table.ia_ha_related_func = call<Ia, &Ia::related>;

    table.set_consumer_context_func = data_call<Object, &Object::set_context>;
    table.get_consumer_context_func = data_call<Object, &Object::get_context>;
    table.get_handle_type_func = data_call<Object, &Object::get_type>;

    table.cno_create_func = call<Ia, &Cno::create>;
    table.cno_fd_create_func = call<Ia, &Cno::create_with_descriptor>;
    table.cno_modify_agent_func = call<Cno, &Cno::modify_agent>;
    table.cno_query_func = call<Cno, &Cno::query>;
    table.cno_wait_func = data_call<Cno, &Cno::wait>;
    table.cno_trigger_func = data_call<Cno, &Cno::take_trigger>;
    table.cno_free_func = call<Cno, &Cno::free>;

    table.evd_create_func = call<Ia, &Evd::create>;
    table.evd_query_func = call<Evd, &Evd::query>;
    table.evd_modify_cno_func = call<Evd, &Evd::modify_cno>;
    table.evd_enable_func = call<Evd, &Evd::enable>;
    table.evd_disable_func = call<Evd, &Evd::disable>;
    table.evd_set_unwaitable_func = call<Evd, &Evd::set_unwaitable>;
    table.evd_clear_unwaitable_func = call<Evd, &Evd::clear_unwaitable>;
    table.evd_resize_func = call<Evd, &Evd::resize>;
    table.evd_post_se_func = data_call<Evd, &Evd::post_software_event>;
    table.evd_wait_func = data_call<Evd, &Evd::wait>;
    table.evd_dequeue_func = hot_call<Evd, &Evd::dequeue>;
    table.evd_free_func = call<Evd, &Evd::free>;

    table.pz_create_func = call<Ia, &Pz::create>;
    table.pz_query_func = call<Pz, &Pz::query>;
    table.pz_free_func = call<Pz, &Pz::free>;

    table.lmr_create_func = call<Ia, &Lmr::create>;
    table.lmr_query_func = call<Lmr, &Lmr::query>;
    table.lmr_sync_rdma_read_func = data_call<Ia, &Lmr::synchronise>;
    table.lmr_sync_rdma_write_func = data_call<Ia, &Lmr::synchronise>;
    table.lmr_free_func = call<Lmr, &Lmr::free>;

    table.rmr_create_func = call<Pz, &Rmr::create_for_zone>;
    table.rmr_create_for_ep_func = call<Pz, &Rmr::create_for_endpoint>;
    table.rmr_query_func = call<Rmr, &Rmr::query>;
    table.rmr_bind_func = call<Rmr, &Rmr::bind>;
    table.rmr_free_func = call<Rmr, &Rmr::free>;

    table.ep_create_func = call<Ia, &Ep::create>;
    table.ep_create_with_srq_func = call<Ia, &Ep::create_with_srq>;
    table.ep_query_func = call<Ep, &Ep::query>;
    table.ep_modify_func = call<Ep, &Ep::modify>;
    table.ep_get_status_func = data_call<Ep, &Ep::get_status>;
    table.ep_recv_query_func = data_call<Ep, &Ep::query_receives>;
    table.ep_set_watermark_func = call<Ep, &Ep::set_watermarks>;
    table.ep_free_func = call<Ep, &Ep::free>;

    table.ep_connect_func = call<Ep, &Ep::connect>;
    table.ep_dup_connect_func = call<Ep, &Ep::dup_connect>;
    table.ep_common_connect_func = call<Ep, &Ep::common_connect>;
    table.ep_disconnect_func = call<Ep, &Ep::disconnect>;
    table.ep_reset_func = call<Ep, &Ep::reset>;

    table.ep_post_recv_func = hot_call<Ep, &Ep::post_receive>;
    table.ep_post_send_func = hot_call<Ep, &Ep::post_send>;
    table.ep_post_send_with_invalidate_func = data_call<Ep, &Ep::post_send_with_invalidate>;
    table.ep_post_rdma_write_func = hot_call<Ep, &Ep::post_write>;
    table.ep_post_rdma_read_func = hot_call<Ep, &Ep::post_read>;
    table.ep_post_rdma_read_to_rmr_func = data_call<Ep, &Ep::post_read_to_rmr>;

    table.srq_create_func = call<Ia, &Srq::create>;
    table.srq_query_func = call<Srq, &Srq::query>;
    table.srq_post_recv_func = data_call<Srq, &Srq::post>;
    table.srq_resize_func = call<Srq, &Srq::resize>;
    table.srq_set_lw_func = call<Srq, &Srq::set_low_watermark>;
    table.srq_free_func = call<Srq, &Srq::free>;

    table.psp_create_func = call<Ia, &Psp::create>;
    table.psp_create_any_func = call<Ia, &Psp::create_any>;
    table.psp_query_func = call<Psp, &Psp::query>;
    table.psp_free_func = call<Psp, &Psp::free>;
    table.rsp_create_func = call<Ia, &Rsp::create>;
    table.rsp_query_func = call<Rsp, &Rsp::query>;
    table.rsp_free_func = call<Rsp, &Rsp::free>;
    table.csp_create_func = call<Ia, &Csp::create>;
    table.csp_query_func = call<Csp, &Csp::query>;
    table.csp_free_func = call<Csp, &Csp::free>;

    table.cr_query_func = call<Cr, &Cr::query>;
    table.cr_accept_func = call<Cr, &Cr::accept>;
    table.cr_reject_func = call<Cr, &Cr::reject>;
    table.cr_handoff_func = call<Cr, &Cr::hand_off>;
}

} // namespace dapple
