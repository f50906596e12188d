/* The little of MPI that the check needs, with the values of the MPICH ABI that Intel MPI follows.
 * Intel's run-time package has no header. */
#pragma once

typedef int MPI_Handle; /* a communicator, datatype, request, window, operation or info */

enum {
    MPI_COMM_WORLD = 0x44000000,
    MPI_BYTE = 0x4c00010d,
    MPI_INT = 0x4c000405,
    MPI_SUM = 0x58000003,
    MPI_INFO_NULL = 0x1c000000,
};

#define MPI_STATUS_IGNORE ((void*)1)

int MPI_Init(int* argc, char*** argv);
int MPI_Finalize(void);
int MPI_Abort(MPI_Handle communicator, int status);
int MPI_Comm_rank(MPI_Handle communicator, int* rank);
int MPI_Comm_size(MPI_Handle communicator, int* size);
double MPI_Wtime(void);

int MPI_Send(const void* data, int count, MPI_Handle type, int to, int tag,
             MPI_Handle communicator);
int MPI_Recv(void* data, int count, MPI_Handle type, int from, int tag, MPI_Handle communicator,
             void* status);
int MPI_Isend(const void* data, int count, MPI_Handle type, int to, int tag,
              MPI_Handle communicator, MPI_Handle* request);
int MPI_Wait(MPI_Handle* request, void* status);

int MPI_Barrier(MPI_Handle communicator);
int MPI_Bcast(void* data, int count, MPI_Handle type, int root, MPI_Handle communicator);
int MPI_Alltoall(const void* out, int out_count, MPI_Handle out_type, void* in, int in_count,
                 MPI_Handle in_type, MPI_Handle communicator);
int MPI_Allreduce(const void* out, void* in, int count, MPI_Handle type, MPI_Handle operation,
                  MPI_Handle communicator);

int MPI_Win_create(void* base, long size, int unit, MPI_Handle info, MPI_Handle communicator,
                   MPI_Handle* window);
int MPI_Win_fence(int assertion, MPI_Handle window);
int MPI_Win_free(MPI_Handle* window);
int MPI_Put(const void* data, int count, MPI_Handle type, int target, long offset, int target_count,
            MPI_Handle target_type, MPI_Handle window);
int MPI_Get(void* data, int count, MPI_Handle type, int target, long offset, int target_count,
            MPI_Handle target_type, MPI_Handle window);
