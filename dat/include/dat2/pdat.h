/* The profiling interface. Every dat_x is also pdat_x, so a tool can define dat_x itself, in the
 * program or in a preloaded library, and pass the call on. */
#ifndef _DAT_PDAT_H_
#define _DAT_PDAT_H_

#include <dat2/udat.h>

#include <dat2/dat_registry.h>

DAT_BEGIN_DECLS

__typeof__(dat_cno_create) pdat_cno_create;
__typeof__(dat_cno_fd_create) pdat_cno_fd_create;
__typeof__(dat_cno_free) pdat_cno_free;
__typeof__(dat_cno_modify_agent) pdat_cno_modify_agent;
__typeof__(dat_cno_query) pdat_cno_query;
__typeof__(dat_cno_trigger) pdat_cno_trigger;
__typeof__(dat_cno_wait) pdat_cno_wait;
__typeof__(dat_cr_accept) pdat_cr_accept;
__typeof__(dat_cr_handoff) pdat_cr_handoff;
__typeof__(dat_cr_query) pdat_cr_query;
__typeof__(dat_cr_reject) pdat_cr_reject;
__typeof__(dat_csp_create) pdat_csp_create;
__typeof__(dat_csp_free) pdat_csp_free;
__typeof__(dat_csp_query) pdat_csp_query;
__typeof__(dat_ep_common_connect) pdat_ep_common_connect;
__typeof__(dat_ep_connect) pdat_ep_connect;
__typeof__(dat_ep_create) pdat_ep_create;
__typeof__(dat_ep_create_with_srq) pdat_ep_create_with_srq;
__typeof__(dat_ep_disconnect) pdat_ep_disconnect;
__typeof__(dat_ep_dup_connect) pdat_ep_dup_connect;
__typeof__(dat_ep_free) pdat_ep_free;
__typeof__(dat_ep_get_status) pdat_ep_get_status;
__typeof__(dat_ep_modify) pdat_ep_modify;
__typeof__(dat_ep_post_rdma_read) pdat_ep_post_rdma_read;
__typeof__(dat_ep_post_rdma_read_to_rmr) pdat_ep_post_rdma_read_to_rmr;
__typeof__(dat_ep_post_rdma_write) pdat_ep_post_rdma_write;
__typeof__(dat_ep_post_recv) pdat_ep_post_recv;
__typeof__(dat_ep_post_send) pdat_ep_post_send;
__typeof__(dat_ep_post_send_with_invalidate) pdat_ep_post_send_with_invalidate;
__typeof__(dat_ep_query) pdat_ep_query;
__typeof__(dat_ep_recv_query) pdat_ep_recv_query;
__typeof__(dat_ep_reset) pdat_ep_reset;
__typeof__(dat_ep_set_watermark) pdat_ep_set_watermark;
__typeof__(dat_evd_clear_unwaitable) pdat_evd_clear_unwaitable;
__typeof__(dat_evd_create) pdat_evd_create;
__typeof__(dat_evd_dequeue) pdat_evd_dequeue;
__typeof__(dat_evd_disable) pdat_evd_disable;
__typeof__(dat_evd_enable) pdat_evd_enable;
__typeof__(dat_evd_free) pdat_evd_free;
__typeof__(dat_evd_modify_cno) pdat_evd_modify_cno;
__typeof__(dat_evd_post_se) pdat_evd_post_se;
__typeof__(dat_evd_query) pdat_evd_query;
__typeof__(dat_evd_resize) pdat_evd_resize;
__typeof__(dat_evd_set_unwaitable) pdat_evd_set_unwaitable;
__typeof__(dat_evd_wait) pdat_evd_wait;
__typeof__(dat_extension_op) pdat_extension_op;
__typeof__(dat_get_consumer_context) pdat_get_consumer_context;
__typeof__(dat_get_handle_type) pdat_get_handle_type;
__typeof__(dat_ia_close) pdat_ia_close;
__typeof__(dat_ia_openv) pdat_ia_openv;
__typeof__(dat_ia_query) pdat_ia_query;
__typeof__(dat_lmr_create) pdat_lmr_create;
__typeof__(dat_lmr_free) pdat_lmr_free;
__typeof__(dat_lmr_query) pdat_lmr_query;
__typeof__(dat_lmr_sync_rdma_read) pdat_lmr_sync_rdma_read;
__typeof__(dat_lmr_sync_rdma_write) pdat_lmr_sync_rdma_write;
__typeof__(dat_psp_create) pdat_psp_create;
__typeof__(dat_psp_create_any) pdat_psp_create_any;
__typeof__(dat_psp_free) pdat_psp_free;
__typeof__(dat_psp_query) pdat_psp_query;
__typeof__(dat_pz_create) pdat_pz_create;
__typeof__(dat_pz_free) pdat_pz_free;
__typeof__(dat_pz_query) pdat_pz_query;
__typeof__(dat_registry_add_provider) pdat_registry_add_provider;
__typeof__(dat_registry_list_providers) pdat_registry_list_providers;
__typeof__(dat_registry_providers_related) pdat_registry_providers_related;
__typeof__(dat_registry_remove_provider) pdat_registry_remove_provider;
__typeof__(dat_rmr_bind) pdat_rmr_bind;
__typeof__(dat_rmr_create) pdat_rmr_create;
__typeof__(dat_rmr_create_for_ep) pdat_rmr_create_for_ep;
__typeof__(dat_rmr_free) pdat_rmr_free;
__typeof__(dat_rmr_query) pdat_rmr_query;
__typeof__(dat_rsp_create) pdat_rsp_create;
__typeof__(dat_rsp_free) pdat_rsp_free;
__typeof__(dat_rsp_query) pdat_rsp_query;
__typeof__(dat_set_consumer_context) pdat_set_consumer_context;
__typeof__(dat_srq_create) pdat_srq_create;
__typeof__(dat_srq_free) pdat_srq_free;
__typeof__(dat_srq_post_recv) pdat_srq_post_recv;
__typeof__(dat_srq_query) pdat_srq_query;
__typeof__(dat_srq_resize) pdat_srq_resize;
__typeof__(dat_srq_set_lw) pdat_srq_set_lw;
__typeof__(dat_strerror) pdat_strerror;

/** What a wrapper of dat_extension_op calls, since C cannot pass variable arguments on. */
DAT_RETURN pdat_extension_opv(DAT_HANDLE handle, DAT_EXTENDED_OP op, va_list args);

DAT_END_DECLS

#endif
