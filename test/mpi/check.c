/* An MPI program that checks every byte it receives. With --time, it times a ping-pong instead.
 * MPI's errors are fatal by default, so no result is looked at. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "mpi_abi.h"

enum { kib = 1024, mib = 1024 * kib };

static int rank, ranks;

/* Byte `index` of message `number` from rank `sender`. It is never zero. */
static uint8_t byte_of(int sender, int number, size_t index) {
    const uint32_t place =
        (uint32_t)index + 7919U * (uint32_t)number + 15485863U * (uint32_t)sender;
    return (uint8_t)(place * 2654435761U >> 24 | 1);
}

/* Each buffer is new, so that MPI's cache of registrations sees memory come and go. */
static uint8_t* blank(size_t size) {
    uint8_t* data = calloc(size + 1, 1);
    if (!data) abort();
    return data;
}

static uint8_t* fill(uint8_t* data, size_t size, int number) {
    for (size_t index = 0; index < size; ++index) data[index] = byte_of(rank, number, index);
    return data;
}

static void insist(int condition, const char* part, size_t size, int sender) {
    if (condition) return;
    printf("WRONG: %s, %zu bytes from rank %d to rank %d\n", part, size, sender, rank);
    fflush(stdout);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

static void expect(const uint8_t* data, size_t size, int sender, int number, const char* part) {
    size_t index = 0;
    while (index < size && data[index] == byte_of(sender, number, index)) ++index;
    insist(index == size, part, size, sender);
}

/* Sends `count` messages to the rank `distance` ahead before receiving any from the one behind. */
static void pass_on(int size, int count, int distance) {
    const int from = (rank + ranks - distance) % ranks;
    uint8_t* out = blank((size_t)size * count);
    MPI_Handle requests[count];
    for (int number = 0; number < count; ++number) {
        MPI_Isend(fill(out + (size_t)size * number, size, size + number), size, MPI_BYTE,
                  (rank + distance) % ranks, 0, MPI_COMM_WORLD, &requests[number]);
    }
    for (int number = 0; number < count; ++number) {
        uint8_t* in = blank(size);
        MPI_Recv(in, size, MPI_BYTE, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        expect(in, size, from, size + number, "send");
        insist(in[size] == 0, "the byte behind a send", size, from);
        free(in);
    }
    for (int number = 0; number < count; ++number) MPI_Wait(&requests[number], MPI_STATUS_IGNORE);
    free(out);
}

static void check_collectives(int size) {
    uint8_t* out = blank((size_t)size * ranks);
    uint8_t* in = blank((size_t)size * ranks);
    for (int to = 0; to < ranks; ++to) fill(out + (size_t)size * to, size, to);
    MPI_Alltoall(out, size, MPI_BYTE, in, size, MPI_BYTE, MPI_COMM_WORLD);
    for (int from = 0; from < ranks; ++from) {
        expect(in + (size_t)size * from, size, from, rank, "alltoall");
    }
    MPI_Bcast(out, size, MPI_BYTE, ranks - 1, MPI_COMM_WORLD);
    expect(out, size, ranks - 1, 0, "bcast");
    free(out);
    free(in);
}

static void check_window(int size) {
    const int next = (rank + 1) % ranks;
    const int previous = (rank + ranks - 1) % ranks;
    uint8_t* exposed = blank(size);
    uint8_t* own = fill(blank(size), size, size);
    MPI_Handle window = 0;
    MPI_Win_create(exposed, size, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_fence(0, window);
    MPI_Put(own, size, MPI_BYTE, next, 0, size, MPI_BYTE, window);
    MPI_Win_fence(0, window);
    expect(exposed, size, previous, size, "put");
    MPI_Get(own, size, MPI_BYTE, previous, 0, size, MPI_BYTE, window);
    MPI_Win_fence(0, window);
    expect(own, size, (previous + ranks - 1) % ranks, size, "get");
    MPI_Win_free(&window);
    free(exposed);
    free(own);
}

static void check_everything(void) {
    const int sizes[] = {0, 1, 8, 63, 1000, 4097, 23000, 64 * kib, 256 * kib + 1, 4 * mib - 3};
    for (size_t index = 0; index < sizeof sizes / sizeof *sizes; ++index) {
        const int size = sizes[index];
        for (int distance = 1; distance < ranks; ++distance) pass_on(size, 1, distance);
        pass_on(size, size < 64 * kib ? 200 : 3, 1);
        if (size < mib) check_collectives(size);
        if (size > 0) check_window(size);
    }
    const int one = 1;
    int finished = 0;
    MPI_Allreduce(&one, &finished, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0) printf("%d ranks checked every byte\n", finished);
}

/* Between ranks 0 and 1: the best of several batches, for one way. */
static void time_ping_pong(int size, int rounds) {
    uint8_t* data = fill(blank(size), size, 0);
    double best = 1e9;
    for (int batch = 0; batch < 20 && rank < 2; ++batch) {
        const double start = MPI_Wtime();
        for (int turn = 0; turn < 2 * rounds; ++turn) {
            if (turn % 2 == rank) {
                MPI_Send(data, size, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD);
            } else {
                MPI_Recv(data, size, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            }
        }
        const double taken = (MPI_Wtime() - start) / (2 * rounds);
        if (taken < best) best = taken;
    }
    if (rank == 0) printf("%d bytes: %.2f us\n", size, best * 1e6);
    free(data);
}

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (argc > 1 && strcmp(argv[1], "--time") == 0) {
        time_ping_pong(8, 200);
        time_ping_pong(64 * kib, 50);
        time_ping_pong(mib, 10);
    } else {
        check_everything();
    }
    MPI_Finalize();
    return 0;
}
