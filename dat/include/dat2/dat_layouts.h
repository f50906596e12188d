/* The structures of DAT 2.0 that DAT 1.2 lays out differently: compare <dat/dat_layouts.h>. */
#ifndef _DAT_2_0_LAYOUTS_H_
#define _DAT_2_0_LAYOUTS_H_

#include <dat2/dat_events.h>
#include <dat2/dat_types.h>

/* ---- Memory ---- */

/** A segment of local registered memory. */
typedef struct dat_lmr_triplet {
    DAT_VADDR virtual_address;
    DAT_SEG_LENGTH segment_length; /**< bytes */
    DAT_LMR_CONTEXT lmr_context;   /**< from dat_lmr_create() */
} DAT_LMR_TRIPLET;

/** A segment of the peer's memory. */
typedef struct dat_rmr_triplet {
    DAT_VADDR virtual_address;
    DAT_SEG_LENGTH segment_length; /**< bytes */
    DAT_RMR_CONTEXT rmr_context;   /**< from the peer's dat_lmr_create() or dat_rmr_bind() */
} DAT_RMR_TRIPLET;

typedef struct dat_lmr_param {
    DAT_IA_HANDLE ia_handle;
    DAT_MEM_TYPE mem_type;
    DAT_REGION_DESCRIPTION region_desc;
    DAT_VLEN length;
    DAT_PZ_HANDLE pz_handle;
    DAT_MEM_PRIV_FLAGS mem_priv;
    DAT_VA_TYPE va_type;
    DAT_LMR_CONTEXT lmr_context;
    DAT_RMR_CONTEXT rmr_context;
    DAT_VLEN registered_size;
    DAT_VADDR registered_address;
} DAT_LMR_PARAM;

typedef enum dat_lmr_param_mask DAT_OPEN_ENUM {
    DAT_LMR_FIELD_IA_HANDLE = 0x001,
    DAT_LMR_FIELD_MEM_TYPE = 0x002,
    DAT_LMR_FIELD_REGION_DESC = 0x004,
    DAT_LMR_FIELD_LENGTH = 0x008,
    DAT_LMR_FIELD_PZ_HANDLE = 0x010,
    DAT_LMR_FIELD_MEM_PRIV = 0x020,
    DAT_LMR_FIELD_VA_TYPE = 0x040,
    DAT_LMR_FIELD_LMR_CONTEXT = 0x080,
    DAT_LMR_FIELD_RMR_CONTEXT = 0x100,
    DAT_LMR_FIELD_REGISTERED_SIZE = 0x200,
    DAT_LMR_FIELD_REGISTERED_ADDRESS = 0x400,
    DAT_LMR_FIELD_ALL = 0x7FF
} DAT_LMR_PARAM_MASK;
DAT_FLAGS(DAT_LMR_PARAM_MASK)

typedef struct dat_rmr_param {
    DAT_IA_HANDLE ia_handle;
    DAT_PZ_HANDLE pz_handle;
    DAT_LMR_TRIPLET lmr_triplet;
    DAT_MEM_PRIV_FLAGS mem_priv;
    DAT_RMR_CONTEXT rmr_context;
    DAT_RMR_SCOPE rmr_scope;
    DAT_VA_TYPE va_type;
} DAT_RMR_PARAM;

typedef enum dat_rmr_param_mask DAT_OPEN_ENUM {
    DAT_RMR_FIELD_IA_HANDLE = 0x01,
    DAT_RMR_FIELD_PZ_HANDLE = 0x02,
    DAT_RMR_FIELD_LMR_TRIPLET = 0x04,
    DAT_RMR_FIELD_MEM_PRIV = 0x08,
    DAT_RMR_FIELD_RMR_CONTEXT = 0x10,
    DAT_RMR_FIELD_RMR_SCOPE = 0x20,
    DAT_RMR_FIELD_VA_TYPE = 0x40,
    DAT_RMR_FIELD_ALL = 0x7F
} DAT_RMR_PARAM_MASK;
DAT_FLAGS(DAT_RMR_PARAM_MASK)

/* ---- Events ---- */

/** How a transfer ended. */
typedef struct dat_dto_completion_event_data {
    DAT_EP_HANDLE ep_handle;
    DAT_DTO_COOKIE user_cookie; /**< as posted */
    DAT_DTO_COMPLETION_STATUS status;
    DAT_SEG_LENGTH transfered_length; /**< bytes, if it succeeded */
    DAT_DTOS operation;
    DAT_RMR_CONTEXT rmr_context; /**< the key that a RECEIVE_WITH_INVALIDATE revoked */
} DAT_DTO_COMPLETION_EVENT_DATA;

typedef struct dat_cr_arrival_event_data {
    DAT_SP_HANDLE sp_handle;
    DAT_IA_ADDRESS_PTR local_ia_address_ptr; /**< the address that was called */
    DAT_CONN_QUAL conn_qual;
    DAT_CR_HANDLE cr_handle;   /**< to be answered */
    DAT_BOOLEAN truncate_flag; /**< always false */
} DAT_CR_ARRIVAL_EVENT_DATA;

typedef union dat_event_data {
    DAT_DTO_COMPLETION_EVENT_DATA dto_completion_event_data;
    DAT_RMR_BIND_COMPLETION_EVENT_DATA rmr_completion_event_data;
    DAT_CR_ARRIVAL_EVENT_DATA cr_arrival_event_data;
    DAT_CONNECTION_EVENT_DATA connect_event_data;
    DAT_ASYNCH_ERROR_EVENT_DATA asynch_error_event_data;
    DAT_SOFTWARE_EVENT_DATA software_event_data;
} DAT_EVENT_DATA;

/** event_number says which member of event_data holds, and what the extension words mean. */
typedef struct dat_event {
    DAT_EVENT_NUMBER event_number;
    DAT_EVD_HANDLE evd_handle;
    DAT_EVENT_DATA event_data;
    DAT_UINT64 event_extension_data[8];
} DAT_EVENT;

typedef struct dat_cno_param {
    DAT_IA_HANDLE ia_handle;
    DAT_PROXY_TYPE proxy_type;
    union {
        DAT_OS_WAIT_PROXY_AGENT agent;
        DAT_FD fd;
        DAT_PVOID none;
    } proxy;
} DAT_CNO_PARAM;

/** These are not single bits, but programs are compiled with them. */
typedef enum dat_cno_param_mask DAT_OPEN_ENUM {
    DAT_CNO_FIELD_IA_HANDLE = 0x1,
    DAT_CNO_FIELD_PROXY_TYPE = 0x2,
    DAT_CNO_FIELD_PROXY = 0x3,
    DAT_CNO_FIELD_ALL = 0x4
} DAT_CNO_PARAM_MASK;
DAT_FLAGS(DAT_CNO_PARAM_MASK)

/* ---- Endpoints ---- */

typedef struct dat_ep_attr {
    DAT_SERVICE_TYPE service_type;              /**< DAT_SERVICE_TYPE_RC */
    DAT_SEG_LENGTH max_message_size;            /**< not enforced */
    DAT_SEG_LENGTH max_rdma_size;               /**< not enforced */
    DAT_QOS qos;                                /**< all are treated alike */
    DAT_COMPLETION_FLAGS recv_completion_flags; /**< SOLICITED_WAIT, UNSIGNALLED, EVD_THRESHOLD */
    DAT_COMPLETION_FLAGS request_completion_flags; /**< UNSIGNALLED lets posts use that flag */
    DAT_COUNT max_recv_dtos;                       /**< the depth of the queue of Receives */
    DAT_COUNT max_request_dtos;                    /**< the depth of the queue of requests */
    DAT_COUNT max_recv_iov;                        /**< segments in a Receive */
    DAT_COUNT max_request_iov;                     /**< segments in a request */
    DAT_COUNT max_rdma_read_in;                    /**< the peer's Reads at a time */
    DAT_COUNT max_rdma_read_out;                   /**< this side's Reads at a time */
    DAT_COUNT srq_soft_hw;                         /**< counts only with an SRQ, and only above 0 */
    DAT_COUNT max_rdma_read_iov;                   /**< not enforced */
    DAT_COUNT max_rdma_write_iov;                  /**< not enforced */
    DAT_COUNT ep_transport_specific_count;
    DAT_NAMED_ATTR* ep_transport_specific;
    DAT_COUNT ep_provider_specific_count;
    DAT_NAMED_ATTR* ep_provider_specific; /**< filled in by dat_ep_query() */
} DAT_EP_ATTR;

typedef struct dat_ep_param {
    DAT_IA_HANDLE ia_handle;
    DAT_EP_STATE ep_state;
    DAT_COMM comm;
    DAT_IA_ADDRESS_PTR local_ia_address_ptr;
    DAT_PORT_QUAL local_port_qual;
    DAT_IA_ADDRESS_PTR remote_ia_address_ptr;
    DAT_PORT_QUAL remote_port_qual;
    DAT_PZ_HANDLE pz_handle;
    DAT_EVD_HANDLE recv_evd_handle;
    DAT_EVD_HANDLE request_evd_handle;
    DAT_EVD_HANDLE connect_evd_handle;
    DAT_SRQ_HANDLE srq_handle;
    DAT_EP_ATTR ep_attr;
} DAT_EP_PARAM;

/* ---- Adapters ---- */

/** The limits of an adapter. What it points to lasts until the adapter is closed. */
typedef struct dat_ia_attr {
    char adapter_name[DAT_NAME_MAX_LENGTH];
    char vendor_name[DAT_NAME_MAX_LENGTH];
    DAT_UINT32 hardware_version_major;
    DAT_UINT32 hardware_version_minor;
    DAT_UINT32 firmware_version_major;
    DAT_UINT32 firmware_version_minor;
    DAT_IA_ADDRESS_PTR ia_address_ptr; /**< where peers connect to */
    DAT_COUNT max_eps;
    DAT_COUNT max_dto_per_ep; /**< the depth of each of its queues */
    DAT_COUNT max_rdma_read_per_ep_in;
    DAT_COUNT max_rdma_read_per_ep_out;
    DAT_COUNT max_evds;
    DAT_COUNT max_evd_qlen;
    DAT_COUNT max_iov_segments_per_dto;
    DAT_COUNT max_lmrs;
    DAT_SEG_LENGTH max_lmr_block_size;
    DAT_VADDR max_lmr_virtual_address;
    DAT_COUNT max_pzs;
    DAT_SEG_LENGTH max_message_size; /**< bytes in a Send */
    DAT_SEG_LENGTH max_rdma_size;    /**< bytes in a Write or Read */
    DAT_COUNT max_rmrs;
    DAT_VADDR max_rmr_target_address;
    DAT_COUNT max_srqs;
    DAT_COUNT max_ep_per_srq;
    DAT_COUNT max_recv_per_srq;
    DAT_COUNT max_iov_segments_per_rdma_read;
    DAT_COUNT max_iov_segments_per_rdma_write;
    DAT_COUNT max_rdma_read_in;
    DAT_COUNT max_rdma_read_out;
    DAT_BOOLEAN max_rdma_read_per_ep_in_guaranteed;
    DAT_BOOLEAN max_rdma_read_per_ep_out_guaranteed;
    DAT_BOOLEAN zb_supported;          /**< zero-based addressing */
    DAT_EXTENSION extension_supported; /**< both work, whichever this names */
    DAT_COUNT extension_version;
    DAT_COUNT num_transport_attr;
    DAT_NAMED_ATTR* transport_attr;
    DAT_COUNT num_vendor_attr;
    DAT_NAMED_ATTR* vendor_attr;
} DAT_IA_ATTR;

/** What the provider behind an adapter can do. */
typedef struct dat_provider_attr {
    char provider_name[DAT_NAME_MAX_LENGTH];
    DAT_UINT32 provider_version_major;
    DAT_UINT32 provider_version_minor;
    DAT_UINT32 dapl_version_major;
    DAT_UINT32 dapl_version_minor;
    DAT_MEM_TYPE lmr_mem_types_supported;
    DAT_IOV_OWNERSHIP iov_ownership_on_return;
    DAT_QOS dat_qos_supported;
    DAT_COMPLETION_FLAGS completion_flags_supported;
    DAT_BOOLEAN is_thread_safe;      /**< as in dat.conf; Dapple's providers always are */
    DAT_COUNT max_private_data_size; /**< bytes */
    DAT_BOOLEAN supports_multipath;
    DAT_EP_CREATOR_FOR_PSP ep_creator;
    DAT_PZ_SUPPORT pz_support;
    DAT_UINT32 optimal_buffer_alignment;
    DAT_BOOLEAN evd_stream_merging_supported[6][6];
    DAT_BOOLEAN srq_supported;
    DAT_COUNT srq_watermarks_supported;
    DAT_BOOLEAN srq_ep_pz_difference_supported;
    DAT_COUNT srq_info_supported;
    DAT_COUNT ep_recv_info_supported;
    DAT_BOOLEAN lmr_sync_req;
    DAT_BOOLEAN dto_async_return_guaranteed;
    DAT_BOOLEAN rdma_write_for_rdma_read_req; /**< a Read's destination needs remote write */
    DAT_BOOLEAN rdma_read_lmr_rmr_context_exposure;
    DAT_RMR_SCOPE rmr_scope_supported;
    DAT_BOOLEAN is_signal_safe;
    DAT_BOOLEAN ha_supported;
    DAT_HA_LB ha_loadbalancing;
    DAT_COUNT num_provider_specific_attr;
    DAT_NAMED_ATTR* provider_specific_attr;
} DAT_PROVIDER_ATTR;

#endif
