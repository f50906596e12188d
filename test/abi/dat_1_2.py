"""How DAT 1.2's binary interface differs from 2.0's, on 64-bit Linux."""

# Structures: the size, then the offset of each field. "..." stands for fields that are as in 2.0.
LAYOUTS = {
    "struct dat_lmr_triplet": (24, "lmr_context 0 pad 4 virtual_address 8 segment_length 16"),
    "struct dat_rmr_triplet": (24, "rmr_context 0 pad 4 target_address 8 segment_length 16"),
    "struct dat_dto_completion_event_data": (32, "... transfered_length 24"),
    "struct dat_cr_arrival_event_data": (32, "..."),
    "union dat_event_data": (32, "..."),
    "struct dat_event": (48, "..."),
    "struct dat_ep_attr": (104, """service_type 0 max_message_size 8 max_rdma_size 16 qos 24
        recv_completion_flags 28 request_completion_flags 32 max_recv_dtos 36 max_request_dtos 40
        max_recv_iov 44 max_request_iov 48 max_rdma_read_in 52 max_rdma_read_out 56 srq_soft_hw 60
        max_rdma_read_iov 64 max_rdma_write_iov 68 ep_transport_specific_count 72
        ep_transport_specific 80 ep_provider_specific_count 88 ep_provider_specific 96"""),
    "struct dat_ep_param": (192, """ia_handle 0 ep_state 8 local_ia_address_ptr 16
        local_port_qual 24 remote_ia_address_ptr 32 remote_port_qual 40 pz_handle 48
        recv_evd_handle 56 request_evd_handle 64 connect_evd_handle 72 srq_handle 80 ep_attr 88"""),
    "struct dat_lmr_param": (80, "... lmr_context 52 rmr_context 56"),
    "struct dat_rmr_param": (48, "... mem_priv 40 rmr_context 44"),
    "struct dat_cno_param": (24, "ia_handle 0 agent 8"),
    "struct dat_ia_attr": (688, """... max_lmr_block_size 568 max_lmr_virtual_address 576
        max_pzs 584 max_message_size 592 max_rdma_size 600 max_rmrs 608 max_rmr_target_address 616
        max_srqs 624 max_ep_per_srq 628 max_recv_per_srq 632 max_iov_segments_per_rdma_read 636
        max_iov_segments_per_rdma_write 640 max_rdma_read_in 644 max_rdma_read_out 648
        max_rdma_read_per_ep_in_guaranteed 652 max_rdma_read_per_ep_out_guaranteed 656
        num_transport_attr 660 transport_attr 664 num_vendor_attr 672 vendor_attr 680"""),
    "struct dat_provider_attr": (504, """... num_provider_specific_attr 488
        provider_specific_attr 496"""),
    "struct dat_provider": (560, "..."),
}

# Fields whose size differs, in whichever structure they are.
FIELD_SIZES = dict(
    pad=4, target_address=8, segment_length=8, transfered_length=8, max_message_size=8,
    max_rdma_size=8, max_lmr_block_size=8, lmr_triplet=24, ep_attr=104, event_data=32,
    cr_arrival_event_data=32, agent=16)

CONSTANTS = dict(
    DAT_VERSION_MAJOR=1, DAT_VERSION_MINOR=2, DAT_NOT_IMPLEMENTED=0xFFFF0000,
    DAT_EP_FIELD_LOCAL_IA_ADDRESS_PTR=0x4, DAT_EP_FIELD_LOCAL_PORT_QUAL=0x8,
    DAT_EP_FIELD_REMOTE_IA_ADDRESS_PTR=0x10, DAT_EP_FIELD_REMOTE_PORT_QUAL=0x20,
    DAT_EP_FIELD_PZ_HANDLE=0x40, DAT_EP_FIELD_RECV_EVD_HANDLE=0x80,
    DAT_EP_FIELD_REQUEST_EVD_HANDLE=0x100, DAT_EP_FIELD_CONNECT_EVD_HANDLE=0x200,
    DAT_EP_FIELD_SRQ_HANDLE=0x400, DAT_EP_FIELD_ALL=0x7FFFF7FF,
    DAT_LMR_FIELD_LMR_CONTEXT=0x40, DAT_LMR_FIELD_RMR_CONTEXT=0x80,
    DAT_LMR_FIELD_REGISTERED_SIZE=0x100, DAT_LMR_FIELD_REGISTERED_ADDRESS=0x200,
    DAT_LMR_FIELD_ALL=0x3FF, DAT_RMR_FIELD_ALL=0x1F, DAT_CNO_FIELD_AGENT=0x2, DAT_CNO_FIELD_ALL=0x3,
    DAT_IA_FIELD_IA_NUM_TRANSPORT_ATTR=0x80000000, DAT_IA_FIELD_IA_TRANSPORT_ATTR=0x100000000,
    DAT_IA_FIELD_IA_NUM_VENDOR_ATTR=0x200000000, DAT_IA_FIELD_IA_VENDOR_ATTR=0x400000000,
    DAT_IA_FIELD_ALL=0x7FFFFFFFF, DAT_IA_ALL=0x7FFFFFFFF,
    DAT_PROVIDER_FIELD_NUM_PROVIDER_SPECIFIC_ATTR=0x1000000,
    DAT_PROVIDER_FIELD_PROVIDER_SPECIFIC_ATTR=0x2000000, DAT_PROVIDER_FIELD_ALL=0x3FFFFFF,
    DAT_SRQ_STATE_OPERATIONAL=0, DAT_SRQ_STATE_ERROR=1)

# Runs of subtypes, by their 2.0 names, and how much lower they are.
SUBTYPE_SHIFTS = [("DAT_INVALID_HANDLE1", "DAT_INVALID_STATE_SRQ_IN_USE", 1),
                  ("DAT_PRIVILEGES_READ", "DAT_THREAD_SAFETY_NOT_FOUND", 2)]

# What only 2.0 has, as a pattern that ignores case.
ABSENT = r"""
    extension(?!$) | (?<!provider\.)extension$ | extendedop | extended_op | csp | (_|\b)ha_
  | seg_length | va_type | rmr_scope | dat_dtos$ | [._](comm|proxy)(\.|$) | dat_fd$ | proxy_type
  | dat_dto_(send|rdma_write|rdma_read|receive|bind_mw|lmr_)
  | ^dat_(api|export)$ | _to_ul$ | _ul_to_
  | cno_fd_create | cno_trigger | common_connect | with_invalidate | read_to_rmr | create_for_ep
  | providers_related | reserved_lmr | port_in_use | comm_not_supported | _(single|multi)_path
  | srq_(state_)?shutdown | local_mm_error | invalidate_fence | multipath_requ(ired|ested)
  | zb_supported | context_exposure | is_signal_safe | truncate_flag
  | dto_completion_event_data\.(operation|rmr_context) | rmr_triplet\.virtual_address
"""

PARAMETER_COUNTS = dict(dat_cr_reject=1, dat_lmr_create=11, dat_rmr_bind=7)
