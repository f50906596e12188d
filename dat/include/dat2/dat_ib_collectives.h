/* The IB extension's collective operations, which follow MPI's. Dapple's providers do not offer
 * them; they are declared for programs that use another vendor's provider. */
#ifndef _DAT_IB_COLLECTIVES_H_
#define _DAT_IB_COLLECTIVES_H_

#include <dat2/dat_ib_types.h>

/* Provider-specific attributes in dat_ia_query, one for each operation on offer. */
#define DAT_IB_COLL_SET_CLOCK "DAT_COLL_SET_CLOCK"
#define DAT_IB_COLL_READ_CLOCK "DAT_COLL_READ_CLOCK"
#define DAT_IB_COLL_BROADCAST "DAT_COLL_BROADCAST"
#define DAT_IB_COLL_BARRIER "DAT_COLL_BARRIER"
#define DAT_IB_COLL_SCATTER "DAT_COLL_SCATTER"
#define DAT_IB_COLL_SCATTERV "DAT_COLL_SCATTERV"
#define DAT_IB_COLL_GATHER "DAT_COLL_GATHER"
#define DAT_IB_COLL_GATHERV "DAT_COLL_GATHERV"
#define DAT_IB_COLL_ALLGATHER "DAT_COLL_ALLGATHER"
#define DAT_IB_COLL_ALLGATHERV "DAT_COLL_ALLGATHERV"
#define DAT_IB_COLL_ALLTOALL "DAT_COLL_ALLTOALL"
#define DAT_IB_COLL_ALLTOALLV "DAT_COLL_ALLTOALLV"
#define DAT_IB_COLL_REDUCE "DAT_COLL_REDUCE"
#define DAT_IB_COLL_ALLREDUCE "DAT_COLL_ALLREDUCE"
#define DAT_IB_COLL_REDUCE_SCATTER "DAT_COLL_REDUCE_SCATTER"
#define DAT_IB_COLL_SCAN "DAT_COLL_SCAN"

typedef DAT_HANDLE DAT_IB_COLLECTIVE_HANDLE;
typedef void* DAT_IB_COLLECTIVE_MEMBER;
typedef unsigned int DAT_IB_COLLECTIVE_RANK;
typedef unsigned int DAT_IB_COLLECTIVE_ID;

typedef enum dat_ib_collective_data_type DAT_OPEN_ENUM {
    DAT_IB_COLLECTIVE_TYPE_INT8,
    DAT_IB_COLLECTIVE_TYPE_UINT8,
    DAT_IB_COLLECTIVE_TYPE_INT16,
    DAT_IB_COLLECTIVE_TYPE_UINT16,
    DAT_IB_COLLECTIVE_TYPE_INT32,
    DAT_IB_COLLECTIVE_TYPE_UINT32,
    DAT_IB_COLLECTIVE_TYPE_INT64,
    DAT_IB_COLLECTIVE_TYPE_UINT64,
    DAT_IB_COLLECTIVE_TYPE_FLOAT,
    DAT_IB_COLLECTIVE_TYPE_DOUBLE,
    DAT_IB_COLLECTIVE_TYPE_LONG_DOUBLE,
    DAT_IB_COLLECTIVE_TYPE_SHORT_INT,
    DAT_IB_COLLECTIVE_TYPE_2INT,
    DAT_IB_COLLECTIVE_TYPE_FLOAT_INT,
    DAT_IB_COLLECTIVE_TYPE_LONG_INT,
    DAT_IB_COLLECTIVE_TYPE_DOUBLE_INT
} DAT_IB_COLLECTIVE_DATA_TYPE;

typedef enum dat_ib_collective_reduce_data_op DAT_OPEN_ENUM {
    DAT_IB_COLLECTIVE_REDUCE_OP_MAX,
    DAT_IB_COLLECTIVE_REDUCE_OP_MIN,
    DAT_IB_COLLECTIVE_REDUCE_OP_SUM,
    DAT_IB_COLLECTIVE_REDUCE_OP_PROD,
    DAT_IB_COLLECTIVE_REDUCE_OP_LAND,
    DAT_IB_COLLECTIVE_REDUCE_OP_BAND,
    DAT_IB_COLLECTIVE_REDUCE_OP_LOR,
    DAT_IB_COLLECTIVE_REDUCE_OP_BOR,
    DAT_IB_COLLECTIVE_REDUCE_OP_LXOR,
    DAT_IB_COLLECTIVE_REDUCE_OP_BXOR,
    DAT_IB_COLLECTIVE_REDUCE_OP_MAXLOC,
    DAT_IB_COLLECTIVE_REDUCE_OP_MINLOC
} DAT_IB_COLLECTIVE_REDUCE_DATA_OP;

/** How a group's ranks are spread within this node (local) and over nodes (external). */
typedef struct dat_ib_collective_group {
    int local_size;
    int local_rank;
    int* local_ranks;
    int external_size;
    int external_rank;
    int* external_ranks;
    int* intranode_table;
    int* internode_table;
    int is_comm_world;
} DAT_IB_COLLECTIVE_GROUP;

/** Makes this process's address, to be given to the other members.
 * @not_offered */
static __inline__ DAT_RETURN dat_ib_collective_create_member(DAT_IA_HANDLE ia, void* progress,
                                                             DAT_IB_COLLECTIVE_MEMBER* member,
                                                             DAT_UINT32* member_size) {
    return dat_extension_op(ia, DAT_IB_COLLECTIVE_CREATE_MEMBER_OP, progress, member, member_size);
}

/** Frees a member's address.
 * @not_offered */
static __inline__ DAT_RETURN dat_ib_collective_free_member(DAT_IA_HANDLE ia,
                                                           DAT_IB_COLLECTIVE_MEMBER member) {
    return dat_extension_op(ia, DAT_IB_COLLECTIVE_FREE_MEMBER_OP, member);
}

/** Starts forming a group, whose handle arrives on an EVD.
 * @not_offered */
static __inline__ DAT_RETURN dat_ib_collective_create_group(
    DAT_IB_COLLECTIVE_MEMBER* members, DAT_COUNT count, DAT_IB_COLLECTIVE_RANK self,
    DAT_IB_COLLECTIVE_ID id, DAT_IB_COLLECTIVE_GROUP* layout, DAT_EVD_HANDLE evd, DAT_PZ_HANDLE pz,
    DAT_CONTEXT context) {
    return dat_extension_op(evd, DAT_IB_COLLECTIVE_CREATE_GROUP_OP, members, count, self, id,
                            layout, pz, context);
}

/** Leaves a group.
 * @not_offered */
static __inline__ DAT_RETURN dat_ib_collective_free_group(DAT_IB_COLLECTIVE_HANDLE group) {
    return dat_extension_op(group, DAT_IB_COLLECTIVE_FREE_GROUP_OP);
}

/** Sets the group's clock.
 * @not_offered */
static __inline__ DAT_RETURN dat_ib_collective_set_clock(DAT_IB_COLLECTIVE_HANDLE group,
                                                         DAT_UINT64 time, DAT_CONTEXT context) {
    return dat_extension_op(group, DAT_IB_COLLECTIVE_SET_CLOCK_OP, time, context);
}

/** Reads the group's clock.
 * @not_offered */
static __inline__ DAT_RETURN dat_ib_collective_read_clock(DAT_IB_COLLECTIVE_HANDLE group,
                                                          DAT_UINT64* time) {
    return dat_extension_op(group, DAT_IB_COLLECTIVE_READ_CLOCK_OP, time);
}

/** Waits for every member of a group.
 * @not_offered */
static __inline__ DAT_RETURN dat_ib_collective_barrier(DAT_IB_COLLECTIVE_HANDLE group,
                                                       DAT_CONTEXT context,
                                                       DAT_COMPLETION_FLAGS flags) {
    return dat_extension_op(group, DAT_IB_COLLECTIVE_BARRIER_OP, context, flags);
}

/** Copies the root's buffer to every member.
 * @not_offered */
static __inline__ DAT_RETURN dat_ib_collective_broadcast(DAT_IB_COLLECTIVE_HANDLE group,
                                                         DAT_PVOID buffer, DAT_COUNT size,
                                                         DAT_IB_COLLECTIVE_RANK root,
                                                         DAT_CONTEXT context,
                                                         DAT_COMPLETION_FLAGS flags) {
    return dat_extension_op(group, DAT_IB_COLLECTIVE_BROADCAST_OP, buffer, size, root, context,
                            flags);
}

/** Deals the root's buffer out in equal parts.
 * @not_offered */
static __inline__ DAT_RETURN dat_ib_collective_scatter(DAT_IB_COLLECTIVE_HANDLE group,
                                                       DAT_PVOID source, DAT_COUNT source_size,
                                                       DAT_PVOID sink, DAT_COUNT sink_size,
                                                       DAT_IB_COLLECTIVE_RANK root,
                                                       DAT_CONTEXT context,
                                                       DAT_COMPLETION_FLAGS flags) {
    return dat_extension_op(group, DAT_IB_COLLECTIVE_SCATTER_OP, source, source_size, sink,
                            sink_size, root, context, flags);
}

/** Deals the root's buffer out in the given parts.
 * @not_offered */
static __inline__ DAT_RETURN dat_ib_collective_scatterv(
    DAT_IB_COLLECTIVE_HANDLE group, DAT_PVOID source, DAT_COUNT* source_sizes,
    DAT_COUNT* source_offsets, DAT_PVOID sink, DAT_COUNT sink_size, DAT_IB_COLLECTIVE_RANK root,
    DAT_CONTEXT context, DAT_COMPLETION_FLAGS flags) {
    return dat_extension_op(group, DAT_IB_COLLECTIVE_SCATTERV_OP, source, source_sizes,
                            source_offsets, sink, sink_size, root, context, flags);
}

/** Collects equal parts at the root.
 * @not_offered */
static __inline__ DAT_RETURN dat_ib_collective_gather(DAT_IB_COLLECTIVE_HANDLE group,
                                                      DAT_PVOID source, DAT_COUNT source_size,
                                                      DAT_PVOID sink, DAT_COUNT sink_size,
                                                      DAT_IB_COLLECTIVE_RANK root,
                                                      DAT_CONTEXT context,
                                                      DAT_COMPLETION_FLAGS flags) {
    return dat_extension_op(group, DAT_IB_COLLECTIVE_GATHER_OP, source, source_size, sink,
                            sink_size, root, context, flags);
}

/** Collects the given parts at the root.
 * @not_offered */
static __inline__ DAT_RETURN dat_ib_collective_gatherv(
    DAT_IB_COLLECTIVE_HANDLE group, DAT_PVOID source, DAT_COUNT source_size, DAT_PVOID sink,
    DAT_COUNT* sink_sizes, DAT_COUNT* sink_offsets, DAT_IB_COLLECTIVE_RANK root,
    DAT_CONTEXT context, DAT_COMPLETION_FLAGS flags) {
    return dat_extension_op(group, DAT_IB_COLLECTIVE_GATHERV_OP, source, source_size, sink,
                            sink_sizes, sink_offsets, root, context, flags);
}

/** Collects equal parts at every member.
 * @not_offered */
static __inline__ DAT_RETURN dat_ib_collective_allgather(DAT_IB_COLLECTIVE_HANDLE group,
                                                         DAT_PVOID source, DAT_COUNT source_size,
                                                         DAT_PVOID sink, DAT_COUNT sink_size,
                                                         DAT_CONTEXT context,
                                                         DAT_COMPLETION_FLAGS flags) {
    return dat_extension_op(group, DAT_IB_COLLECTIVE_ALLGATHER_OP, source, source_size, sink,
                            sink_size, context, flags);
}

/** Collects the given parts at every member.
 * @not_offered */
static __inline__ DAT_RETURN dat_ib_collective_allgatherv(DAT_IB_COLLECTIVE_HANDLE group,
                                                          DAT_PVOID source, DAT_COUNT source_size,
                                                          DAT_PVOID sink, DAT_COUNT* sink_sizes,
                                                          DAT_COUNT* sink_offsets,
                                                          DAT_CONTEXT context,
                                                          DAT_COMPLETION_FLAGS flags) {
    return dat_extension_op(group, DAT_IB_COLLECTIVE_ALLGATHERV_OP, source, source_size, sink,
                            sink_sizes, sink_offsets, context, flags);
}

/** Exchanges equal parts between every pair of members.
 * @not_offered */
static __inline__ DAT_RETURN dat_ib_collective_alltoall(DAT_IB_COLLECTIVE_HANDLE group,
                                                        DAT_PVOID source, DAT_COUNT source_size,
                                                        DAT_PVOID sink, DAT_COUNT sink_size,
                                                        DAT_CONTEXT context,
                                                        DAT_COMPLETION_FLAGS flags) {
    return dat_extension_op(group, DAT_IB_COLLECTIVE_ALLTOALL_OP, source, source_size, sink,
                            sink_size, context, flags);
}

/** Exchanges the given parts between every pair of members.
 * @not_offered */
static __inline__ DAT_RETURN dat_ib_collective_alltoallv(
    DAT_IB_COLLECTIVE_HANDLE group, DAT_PVOID source, DAT_COUNT* source_sizes,
    DAT_COUNT* source_offsets, DAT_PVOID sink, DAT_COUNT* sink_sizes, DAT_COUNT* sink_offsets,
    DAT_CONTEXT context, DAT_COMPLETION_FLAGS flags) {
    return dat_extension_op(group, DAT_IB_COLLECTIVE_ALLTOALLV_OP, source, source_sizes,
                            source_offsets, sink, sink_sizes, sink_offsets, context, flags);
}

/** Combines the members' buffers at the root.
 * @not_offered */
static __inline__ DAT_RETURN dat_ib_collective_reduce(
    DAT_IB_COLLECTIVE_HANDLE group, DAT_PVOID source, DAT_COUNT source_size, DAT_PVOID sink,
    DAT_COUNT sink_size, DAT_IB_COLLECTIVE_REDUCE_DATA_OP op, DAT_IB_COLLECTIVE_DATA_TYPE type,
    DAT_IB_COLLECTIVE_RANK root, DAT_CONTEXT context, DAT_COMPLETION_FLAGS flags) {
    return dat_extension_op(group, DAT_IB_COLLECTIVE_REDUCE_OP, source, source_size, sink,
                            sink_size, op, type, root, context, flags);
}

/** Combines the members' buffers at every member.
 * @not_offered */
static __inline__ DAT_RETURN dat_ib_collective_allreduce(
    DAT_IB_COLLECTIVE_HANDLE group, DAT_PVOID source, DAT_COUNT source_size, DAT_PVOID sink,
    DAT_COUNT sink_size, DAT_IB_COLLECTIVE_REDUCE_DATA_OP op, DAT_IB_COLLECTIVE_DATA_TYPE type,
    DAT_CONTEXT context, DAT_COMPLETION_FLAGS flags) {
    return dat_extension_op(group, DAT_IB_COLLECTIVE_ALLREDUCE_OP, source, source_size, sink,
                            sink_size, op, type, context, flags);
}

/** Combines the members' buffers and deals the result out.
 * @not_offered */
static __inline__ DAT_RETURN dat_ib_collective_reduce_scatter(
    DAT_IB_COLLECTIVE_HANDLE group, DAT_PVOID source, DAT_COUNT source_size, DAT_PVOID sink,
    DAT_COUNT* sink_sizes, DAT_IB_COLLECTIVE_REDUCE_DATA_OP op, DAT_IB_COLLECTIVE_DATA_TYPE type,
    DAT_CONTEXT context, DAT_COMPLETION_FLAGS flags) {
    return dat_extension_op(group, DAT_IB_COLLECTIVE_REDUCE_SCATTER_OP, source, source_size, sink,
                            sink_sizes, op, type, context, flags);
}

/** Gives each member the combination of the buffers up to its own.
 * @not_offered */
static __inline__ DAT_RETURN dat_ib_collective_scan(
    DAT_IB_COLLECTIVE_HANDLE group, DAT_PVOID source, DAT_COUNT source_size, DAT_PVOID sink,
    DAT_COUNT sink_size, DAT_IB_COLLECTIVE_REDUCE_DATA_OP op, DAT_IB_COLLECTIVE_DATA_TYPE type,
    DAT_CONTEXT context, DAT_COMPLETION_FLAGS flags) {
    return dat_extension_op(group, DAT_IB_COLLECTIVE_SCAN_OP, source, source_size, sink, sink_size,
                            op, type, context, flags);
}

#endif
