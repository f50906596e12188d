/* Handles, flags and states. Include <dat2/udat.h> to get them. */
#ifndef _DAT_TYPES_H_
#define _DAT_TYPES_H_

#include <dat2/dat_platform_specific.h>

typedef enum dat_boolean DAT_OPEN_ENUM { DAT_FALSE, DAT_TRUE } DAT_BOOLEAN;

typedef char* DAT_NAME_PTR;
#define DAT_NAME_MAX_LENGTH 256 /* with the terminating zero */

typedef struct dat_named_attr {
    const char* name;
    const char* value;
} DAT_NAMED_ATTR;

/** A value of the program's own, which the provider stores and gives back untouched. */
typedef union dat_context {
    DAT_PVOID as_ptr;
    DAT_UINT64 as_64;
    DAT_UVERYLONG as_index;
} DAT_CONTEXT;
typedef DAT_CONTEXT DAT_DTO_COOKIE;
typedef DAT_CONTEXT DAT_RMR_COOKIE;

typedef DAT_UINT32 DAT_TIMEOUT; /* microseconds */
#define DAT_TIMEOUT_INFINITE ((DAT_TIMEOUT)~0)

/* A count that the provider cannot give. */
#define DAT_VALUE_UNKNOWN ((DAT_COUNT)-2)

/* ---- Handles ---- */

typedef DAT_PVOID DAT_HANDLE;
typedef DAT_HANDLE DAT_IA_HANDLE;  /* interface adapter */
typedef DAT_HANDLE DAT_PZ_HANDLE;  /* protection zone */
typedef DAT_HANDLE DAT_LMR_HANDLE; /* local memory region */
typedef DAT_HANDLE DAT_RMR_HANDLE; /* remote memory region: a window on an LMR */
typedef DAT_HANDLE DAT_EVD_HANDLE; /* event dispatcher */
typedef DAT_HANDLE DAT_CNO_HANDLE; /* consumer notification object */
typedef DAT_HANDLE DAT_EP_HANDLE;  /* endpoint */
typedef DAT_HANDLE DAT_SRQ_HANDLE; /* shared receive queue */
typedef DAT_HANDLE DAT_PSP_HANDLE; /* public service point */
typedef DAT_HANDLE DAT_RSP_HANDLE; /* reserved service point */
typedef DAT_HANDLE DAT_CR_HANDLE;  /* connection request */

#define DAT_HANDLE_NULL ((DAT_HANDLE)NULL)

/* In place of dat_ia_open's asynchronous EVD: there is one already, and it is not ours to use. */
#define DAT_EVD_ASYNC_EXISTS ((DAT_EVD_HANDLE)1)
#define DAT_EVD_OUT_OF_SCOPE ((DAT_EVD_HANDLE)2)

typedef enum dat_handle_type DAT_OPEN_ENUM {
    DAT_HANDLE_TYPE_CR,
    DAT_HANDLE_TYPE_EP,
    DAT_HANDLE_TYPE_EVD,
    DAT_HANDLE_TYPE_IA,
    DAT_HANDLE_TYPE_LMR,
    DAT_HANDLE_TYPE_PSP,
    DAT_HANDLE_TYPE_PZ,
    DAT_HANDLE_TYPE_RMR,
    DAT_HANDLE_TYPE_RSP,
    DAT_HANDLE_TYPE_CNO,
    DAT_HANDLE_TYPE_SRQ
#if DAT_VERSION_MAJOR >= 2
    ,
    DAT_HANDLE_TYPE_CSP,
    DAT_HANDLE_TYPE_EXTENSION_BASE
#endif
} DAT_HANDLE_TYPE;

/* ---- Memory ---- */

typedef DAT_UINT64 DAT_VADDR;
typedef DAT_UINT64 DAT_VLEN;
typedef DAT_UINT32 DAT_LMR_CONTEXT; /* the key for local access */
typedef DAT_UINT32 DAT_RMR_CONTEXT; /* the key that a peer presents */

typedef enum dat_mem_type DAT_OPEN_ENUM {
    DAT_MEM_TYPE_VIRTUAL = 0x00,
    DAT_MEM_TYPE_LMR = 0x01,
    DAT_MEM_TYPE_SHARED_VIRTUAL = 0x02
} DAT_MEM_TYPE;

typedef enum dat_mem_priv_flags DAT_OPEN_ENUM {
    DAT_MEM_PRIV_NONE_FLAG = 0x00,
    DAT_MEM_PRIV_LOCAL_READ_FLAG = 0x01,
    DAT_MEM_PRIV_REMOTE_READ_FLAG = 0x02,
    DAT_MEM_PRIV_LOCAL_WRITE_FLAG = 0x10,
    DAT_MEM_PRIV_REMOTE_WRITE_FLAG = 0x20,
#if DAT_VERSION_MAJOR >= 2
    DAT_MEM_PRIV_EXTENSION_BASE = 0x40,
#endif
    DAT_MEM_PRIV_ALL_FLAG = 0x33 /**< those four, but not atomics */
} DAT_MEM_PRIV_FLAGS;
DAT_FLAGS(DAT_MEM_PRIV_FLAGS)

#define DAT_MEM_PRIV_READ_FLAG \
    ((DAT_MEM_PRIV_FLAGS)(DAT_MEM_PRIV_LOCAL_READ_FLAG | DAT_MEM_PRIV_REMOTE_READ_FLAG))
#define DAT_MEM_PRIV_WRITE_FLAG \
    ((DAT_MEM_PRIV_FLAGS)(DAT_MEM_PRIV_LOCAL_WRITE_FLAG | DAT_MEM_PRIV_REMOTE_WRITE_FLAG))

/* Names memory that several processes register. */
#define DAT_LMR_COOKIE_SIZE 40
typedef char (*DAT_LMR_COOKIE)[DAT_LMR_COOKIE_SIZE];

typedef struct dat_shared_memory {
    DAT_PVOID virtual_address;
    DAT_LMR_COOKIE shared_memory_id;
} DAT_SHARED_MEMORY;

/** What to register. A DAT_MEM_TYPE says which member is meant. */
typedef union dat_region_description {
    DAT_PVOID for_va;
    DAT_LMR_HANDLE for_lmr_handle;
    DAT_SHARED_MEMORY for_shared_memory;
} DAT_REGION_DESCRIPTION;

/* ---- Event dispatchers and notification ---- */

/** The streams of events that an EVD takes. */
typedef enum dat_evd_flags DAT_OPEN_ENUM {
    DAT_EVD_SOFTWARE_FLAG = 0x001,   /**< from dat_evd_post_se() */
    DAT_EVD_CR_FLAG = 0x010,         /**< connection requests */
    DAT_EVD_DTO_FLAG = 0x020,        /**< completions of transfers */
    DAT_EVD_CONNECTION_FLAG = 0x040, /**< the start and end of connections */
    DAT_EVD_RMR_BIND_FLAG = 0x080,   /**< completions of binds, which Dapple gives with DTO alone */
    DAT_EVD_ASYNC_FLAG = 0x100,      /**< errors that belong to no call */
#if DAT_VERSION_MAJOR >= 2
    DAT_EVD_EXTENSION_BASE = 0x200,
#endif
    DAT_EVD_DEFAULT_FLAG = 0x1F0 /**< all but software events */
} DAT_EVD_FLAGS;
DAT_FLAGS(DAT_EVD_FLAGS)

/** Three settings OR-ed together: enabled or not, waitable or not, and what notifies. */
typedef enum dat_evd_state DAT_OPEN_ENUM {
    DAT_EVD_STATE_ENABLED = 0x01,
    DAT_EVD_STATE_DISABLED = 0x02,
    DAT_EVD_STATE_WAITABLE = 0x04,
    DAT_EVD_STATE_UNWAITABLE = 0x08,
    DAT_EVD_STATE_CONFIG_NOTIFY = 0x10,
    DAT_EVD_STATE_CONFIG_SOLICITED = 0x20,
    DAT_EVD_STATE_CONFIG_THRESHOLD = 0x30
} DAT_EVD_STATE;
DAT_FLAGS(DAT_EVD_STATE)

/* A function that a CNO calls, with instance_data and the EVD, when it is triggered. */
typedef void (*DAT_AGENT_FUNC)(DAT_PVOID instance_data, DAT_EVD_HANDLE evd);

typedef struct dat_os_wait_proxy_agent {
    DAT_PVOID instance_data;
    DAT_AGENT_FUNC proxy_agent_func;
} DAT_OS_WAIT_PROXY_AGENT;

#ifdef __cplusplus
#define DAT_OS_WAIT_PROXY_AGENT_NULL (DAT_OS_WAIT_PROXY_AGENT())
#else
#define DAT_OS_WAIT_PROXY_AGENT_NULL (__extension__(DAT_OS_WAIT_PROXY_AGENT){NULL, NULL})
#endif

/* ---- Connections ---- */

typedef DAT_SOCK_ADDR* DAT_IA_ADDRESS_PTR;
typedef DAT_UINT64 DAT_CONN_QUAL; /* names a service point, as a port does a listener */
typedef DAT_UINT64 DAT_PORT_QUAL;

typedef enum dat_service_type DAT_OPEN_ENUM {
    DAT_SERVICE_TYPE_RC /**< reliable connection */
#if DAT_VERSION_MAJOR >= 2
    ,
    DAT_SERVICE_TYPE_EXTENSION_BASE
#endif
} DAT_SERVICE_TYPE;

typedef enum dat_qos DAT_OPEN_ENUM {
    DAT_QOS_BEST_EFFORT = 0x00,
    DAT_QOS_HIGH_THROUGHPUT = 0x01,
    DAT_QOS_LOW_LATENCY = 0x02,
    DAT_QOS_ECONOMY = 0x04,
    DAT_QOS_PREMIUM = 0x08
} DAT_QOS;
DAT_FLAGS(DAT_QOS)

typedef enum dat_connect_flags DAT_OPEN_ENUM {
    DAT_CONNECT_DEFAULT_FLAG = 0x00,
    DAT_CONNECT_MULTIPATH_FLAG = 0x01
#if DAT_VERSION_MAJOR >= 2
#define DAT_CONNECT_MULTIPATH_REQUESTED_FLAG DAT_CONNECT_MULTIPATH_FLAG
    ,
    DAT_CONNECT_MULTIPATH_REQUIRED_FLAG = 0x02
#endif
} DAT_CONNECT_FLAGS;
DAT_FLAGS(DAT_CONNECT_FLAGS)

typedef enum dat_close_flags DAT_OPEN_ENUM {
    DAT_CLOSE_ABRUPT_FLAG = 0x00,
    DAT_CLOSE_GRACEFUL_FLAG = 0x01
} DAT_CLOSE_FLAGS;

#define DAT_CLOSE_DEFAULT DAT_CLOSE_ABRUPT_FLAG

/** Who supplies the endpoint for a request that arrives at a PSP. */
typedef enum dat_psp_flags DAT_OPEN_ENUM {
    DAT_PSP_CONSUMER_FLAG = 0x00,
    DAT_PSP_PROVIDER_FLAG = 0x01
} DAT_PSP_FLAGS;

/** The UNCONFIGURED states are those of an endpoint that still lacks its zone or its EVDs. */
typedef enum dat_ep_state DAT_OPEN_ENUM {
    DAT_EP_STATE_UNCONNECTED,
    DAT_EP_STATE_UNCONFIGURED_UNCONNECTED,
    DAT_EP_STATE_RESERVED,
    DAT_EP_STATE_UNCONFIGURED_RESERVED,
    DAT_EP_STATE_PASSIVE_CONNECTION_PENDING,
    DAT_EP_STATE_UNCONFIGURED_PASSIVE,
    DAT_EP_STATE_ACTIVE_CONNECTION_PENDING,
    DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING,
    DAT_EP_STATE_UNCONFIGURED_TENTATIVE,
    DAT_EP_STATE_CONNECTED,
    DAT_EP_STATE_DISCONNECT_PENDING,
    DAT_EP_STATE_DISCONNECTED,
    DAT_EP_STATE_COMPLETION_PENDING
#if DAT_VERSION_MAJOR >= 2
    ,
    DAT_EP_STATE_CONNECTED_SINGLE_PATH,
    DAT_EP_STATE_CONNECTED_MULTI_PATH
#endif
} DAT_EP_STATE;

#define DAT_EP_STATE_ERROR DAT_EP_STATE_DISCONNECTED

/* ---- Data transfer operations (DTOs) ---- */

typedef enum dat_completion_flags DAT_OPEN_ENUM {
    DAT_COMPLETION_DEFAULT_FLAG = 0x00,
    DAT_COMPLETION_SUPPRESS_FLAG = 0x01,       /**< no event unless it fails */
    DAT_COMPLETION_SOLICITED_WAIT_FLAG = 0x02, /**< wake a peer that waits for solicited Sends */
    DAT_COMPLETION_UNSIGNALLED_FLAG = 0x04,    /**< queue the event but wake nobody */
    DAT_COMPLETION_BARRIER_FENCE_FLAG = 0x08,  /**< start once earlier Reads are complete */
    DAT_COMPLETION_EVD_THRESHOLD_FLAG = 0x10 /**< endpoints only: the waiter's threshold decides */
#if DAT_VERSION_MAJOR >= 2
    ,
    DAT_COMPLETION_LMR_INVALIDATE_FENCE_FLAG = 0x20
#endif
} DAT_COMPLETION_FLAGS;
DAT_FLAGS(DAT_COMPLETION_FLAGS)

#define DAT_WATERMARK_INFINITE ((DAT_COUNT)-1)
#define DAT_HW_DEFAULT DAT_WATERMARK_INFINITE
#define DAT_SRQ_LW_DEFAULT 0

/* ---- Words that a provider describes itself with ---- */

/** Whose the list of segments is once a post has returned. */
typedef enum dat_iov_ownership DAT_OPEN_ENUM {
    DAT_IOV_CONSUMER = 0x0,
    DAT_IOV_PROVIDER_NOMOD = 0x1,
    DAT_IOV_PROVIDER_MOD = 0x2
} DAT_IOV_OWNERSHIP;

typedef enum dat_ep_creator_for_psp DAT_OPEN_ENUM {
    DAT_PSP_CREATES_EP_NEVER,
    DAT_PSP_CREATES_EP_IFASKED,
    DAT_PSP_CREATES_EP_ALWAYS
} DAT_EP_CREATOR_FOR_PSP;

typedef enum dat_pz_support DAT_OPEN_ENUM { DAT_PZ_UNIQUE, DAT_PZ_SHAREABLE } DAT_PZ_SUPPORT;

/* ---- New in DAT 2.0 ---- */

#if DAT_VERSION_MAJOR >= 2
typedef DAT_HANDLE DAT_CSP_HANDLE; /* common service point */
typedef DAT_UINT32 DAT_SEG_LENGTH;

/** How peers address a region: by virtual address, or by offset from zero. */
typedef enum dat_va_type DAT_OPEN_ENUM { DAT_VA_TYPE_VA, DAT_VA_TYPE_ZB } DAT_VA_TYPE;

/** Which connections may use a bound RMR. */
typedef enum dat_rmr_scope DAT_OPEN_ENUM {
    DAT_RMR_SCOPE_EP,
    DAT_RMR_SCOPE_PZ,
    DAT_RMR_SCOPE_ANY
} DAT_RMR_SCOPE;

typedef enum dat_proxy_type DAT_OPEN_ENUM {
    DAT_PROXY_TYPE_NONE = 0x0,
    DAT_PROXY_TYPE_AGENT = 0x1,
    DAT_PROXY_TYPE_FD = 0x2
} DAT_PROXY_TYPE;

/** The operation that a completion reports. */
typedef enum dat_dtos DAT_OPEN_ENUM {
    DAT_DTO_SEND,
    DAT_DTO_RDMA_WRITE,
    DAT_DTO_RDMA_READ,
    DAT_DTO_RECEIVE,
    DAT_DTO_RECEIVE_WITH_INVALIDATE,
    DAT_DTO_BIND_MW,
    DAT_DTO_LMR_FMR,
    DAT_DTO_LMR_INVALIDATE,
    DAT_DTO_EXTENSION_BASE
} DAT_DTOS;

/* Load balancing over redundant paths. */
typedef DAT_UINT32 DAT_HA_LB;
#define DAT_HA_LB_NONE ((DAT_HA_LB)0)
#define DAT_HA_LB_INTERCOMM ((DAT_HA_LB)1)
#define DAT_HA_LB_INTRACOMM ((DAT_HA_LB)2)

typedef enum dat_extension DAT_OPEN_ENUM {
    DAT_EXTENSION_NONE,
    DAT_EXTENSION_IB,
    DAT_EXTENSION_IW
} DAT_EXTENSION;

#define DAT_IB_EXTENSION 1
#define DAT_IW_EXTENSION 2

/* An operation with one of these bits opens or closes an adapter: see dat_extension_op. */
typedef int DAT_EXTENDED_OP;
#define DAT_OPEN_EXTENSION_BASE 0x1000
#define DAT_CLOSE_EXTENSION_BASE 0x2000
#endif

#endif
