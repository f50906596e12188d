// Two processes talk plain text on a TCP socket, turn it into an RDMA connection, and move a
// buffer over it by RDMA Write and RDMA Read.
//
//   dapple-example-socket [pair ADAPTER]                 both ends, on loopback
//   dapple-example-socket server ADAPTER ADDRESS PORT
//   dapple-example-socket client ADAPTER ADDRESS PORT

#include <dat2/udat.h>

#include <dat2/dat_iw_extensions.h>
#include <err.h>
#include <netdb.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { words = 256 * 1024, rounds = 32, timeout_us = 60 * 1000 * 1000 };

static char question[] = "Shall we switch to RDMA?\n";
static char answer[] = "Yes, go ahead.\n";
static uint32_t buffer[words];

typedef struct {
    DAT_IA_HANDLE ia;
    DAT_EP_HANDLE ep;
    DAT_EVD_HANDLE connection_events, completions;
    DAT_LMR_TRIPLET local;  // `buffer`, as this process names it
    DAT_RMR_TRIPLET remote; // `buffer`, as the peer must name it
} End;

#define CHECK(call) check(call, #call)
static void check(DAT_RETURN result, const char* call) {
    const char *type = "", *subtype = "";
    if (result == DAT_SUCCESS) return;
    dat_strerror(result, &type, &subtype);
    errx(1, "%.*s: %s %s", (int)strcspn(call, "("), call, type, subtype);
}

static End open_end(char* adapter) {
    End end = {.local = {(uintptr_t)buffer, sizeof buffer, 0},
               .remote = {(uintptr_t)buffer, sizeof buffer, 0}};
    DAT_EVD_HANDLE async_events = DAT_HANDLE_NULL;
    DAT_PZ_HANDLE pz;
    DAT_LMR_HANDLE lmr;
    CHECK(dat_ia_open(adapter, 8, &async_events, &end.ia));
    CHECK(dat_pz_create(end.ia, &pz));
    CHECK(dat_evd_create(end.ia, 8, NULL, DAT_EVD_CR_FLAG | DAT_EVD_CONNECTION_FLAG,
                         &end.connection_events));
    CHECK(dat_evd_create(end.ia, 8, NULL, DAT_EVD_DTO_FLAG, &end.completions));
    CHECK(dat_ep_create(end.ia, pz, end.completions, end.completions, end.connection_events, NULL,
                        &end.ep));
    CHECK(dat_lmr_create(end.ia, DAT_MEM_TYPE_VIRTUAL, (DAT_REGION_DESCRIPTION){.for_va = buffer},
                         sizeof buffer, pz, DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, &lmr,
                         &end.local.lmr_context, &end.remote.rmr_context, NULL, NULL));
    return end;
}

static DAT_EVENT_DATA expect(DAT_EVD_HANDLE evd, DAT_EVENT_NUMBER number) {
    DAT_EVENT event;
    DAT_COUNT more;
    CHECK(dat_evd_wait(evd, timeout_us, 1, &event, &more));
    if (event.event_number != number) errx(1, "event %#x, not %#x", event.event_number, number);
    return event.event_data;
}

// Reads exactly `text`: the byte after it may already belong to RDMA.
static void hear(int fd, const char* speaker, const char* text) {
    char heard[64] = "";
    if (recv(fd, heard, strlen(text), MSG_WAITALL) < 0) err(1, "recv");
    if (strcmp(heard, text) != 0) errx(1, "the %s said something unexpected", speaker);
    printf("%s says: %s", speaker, heard);
}

static void print_path(const End* end) {
    DAT_EP_PARAM param;
    CHECK(dat_ep_query(end->ep, DAT_EP_FIELD_ALL, &param));
    for (int i = 0; i < param.ep_attr.ep_provider_specific_count; i++) {
        DAT_NAMED_ATTR attribute = param.ep_attr.ep_provider_specific[i];
        if (strcmp(attribute.name, "DAPPLE_PATH") == 0) printf("path: %s\n", attribute.value);
    }
}

static void verify(const char* side) {
    for (uint32_t i = 0; i < words; i++)
        if (buffer[i] != ~i) errx(1, "%s: word %u is wrong", side, i);
    printf("%s: data verified\n", side);
}

static void serve(char* adapter, int listener) {
    End end = open_end(adapter);
    int fd = accept(listener, NULL, NULL);
    if (fd < 0) err(1, "accept");
    hear(fd, "client", question);

    // The socket service point sends our last plain message, then waits for the RDMA request.
    // It keeps a duplicate of `fd`, so a server with epoll must first take `fd` out of its set, as
    // block.c does.
    DAT_IW_SSP_HANDLE ssp;
    CHECK(
        dat_iw_ssp_create(end.ia, fd, end.ep, end.connection_events, answer, strlen(answer), &ssp));
    close(fd);
    DAT_CR_HANDLE request =
        expect(end.connection_events, DAT_CONNECTION_REQUEST_EVENT).cr_arrival_event_data.cr_handle;
    CHECK(dat_cr_accept(request, end.ep, sizeof end.remote, &end.remote));
    CHECK(dat_iw_ssp_free(ssp));
    expect(end.connection_events, DAT_CONNECTION_EVENT_ESTABLISHED);
    print_path(&end);

    // The client writes and reads our buffer with no help from us.
    expect(end.connection_events, DAT_CONNECTION_EVENT_DISCONNECTED);
    verify("server");
    CHECK(dat_ia_close(end.ia, DAT_CLOSE_ABRUPT_FLAG));
}

typedef DAT_RETURN Post(DAT_EP_HANDLE, DAT_COUNT, DAT_LMR_TRIPLET*, DAT_DTO_COOKIE,
                        const DAT_RMR_TRIPLET*, DAT_COMPLETION_FLAGS);

// Moves the whole buffer `rounds` times. A Write's completion does not prove its arrival, so a
// Read of one byte, which cannot overtake it, stops the clock.
static void transfer(End* end, const DAT_RMR_TRIPLET* peer, const char* name, Post* post) {
    DAT_LMR_TRIPLET local = end->local;
    DAT_RMR_TRIPLET remote = *peer;
    struct timespec start, stop;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (int round = 0; round <= rounds; round++) {
        if (round == rounds) {
            post = dat_ep_post_rdma_read;
            local.segment_length = remote.segment_length = 1;
        }
        CHECK(post(end->ep, 1, &local, (DAT_DTO_COOKIE){0}, &remote, DAT_COMPLETION_DEFAULT_FLAG));
        DAT_DTO_COMPLETION_STATUS status =
            expect(end->completions, DAT_DTO_COMPLETION_EVENT).dto_completion_event_data.status;
        if (status != DAT_DTO_SUCCESS) errx(1, "%s failed with status %d", name, status);
    }
    clock_gettime(CLOCK_MONOTONIC, &stop);
    double seconds =
        (double)(stop.tv_sec - start.tv_sec) + (double)(stop.tv_nsec - start.tv_nsec) / 1e9;
    printf("%s: %.0f MiB/s\n", name, rounds * sizeof buffer / seconds / (1 << 20));
}

static void call(char* adapter, const struct addrinfo* server) {
    End end = open_end(adapter);
    int fd = socket(server->ai_family, SOCK_STREAM, 0);
    for (int tries = 50; connect(fd, server->ai_addr, server->ai_addrlen) != 0; usleep(100000))
        if (--tries == 0) err(1, "connect");
    if (send(fd, question, strlen(question), MSG_NOSIGNAL) < 0) err(1, "send");
    hear(fd, "server", answer);

    CHECK(dat_iw_socket_connect(end.ep, fd, timeout_us, 0, NULL));
    close(fd);
    DAT_CONNECTION_EVENT_DATA accepted =
        expect(end.connection_events, DAT_CONNECTION_EVENT_ESTABLISHED).connect_event_data;
    DAT_RMR_TRIPLET peer; // sent in host byte order, to keep the example short
    if (accepted.private_data_size < (int)sizeof peer) errx(1, "the server named no buffer");
    memcpy(&peer, accepted.private_data, sizeof peer);
    print_path(&end);

    for (uint32_t i = 0; i < words; i++) buffer[i] = ~i;
    transfer(&end, &peer, "RDMA Write", dat_ep_post_rdma_write);
    memset(buffer, 0, sizeof buffer);
    transfer(&end, &peer, "RDMA Read", dat_ep_post_rdma_read);
    verify("client");

    CHECK(dat_ep_disconnect(end.ep, DAT_CLOSE_GRACEFUL_FLAG));
    expect(end.connection_events, DAT_CONNECTION_EVENT_DISCONNECTED);
    CHECK(dat_ia_close(end.ia, DAT_CLOSE_ABRUPT_FLAG));
}

// Listens on `address`, and stores there the port that the system picked for port 0.
static int listen_on(struct addrinfo* address) {
    int fd = socket(address->ai_family, SOCK_STREAM, 0);
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (bind(fd, address->ai_addr, address->ai_addrlen) != 0 || listen(fd, 1) != 0 ||
        getsockname(fd, address->ai_addr, &address->ai_addrlen) != 0)
        err(1, "listen");
    return fd;
}

static void run_pair(char* adapter, struct addrinfo* address) {
    int listener = listen_on(address);
    pid_t server = fork();
    if (server < 0) err(1, "fork");
    if (server == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL); // if the client fails, do not wait for it
        serve(adapter, listener);
        return;
    }
    close(listener);
    call(adapter, address);
    int status;
    if (waitpid(server, &status, 0) != server || status != 0) errx(1, "the server failed");
}

int main(int argc, char** argv) {
    int pair = argc == 1 || (argc == 3 && strcmp(argv[1], "pair") == 0);
    int server = argc == 5 && strcmp(argv[1], "server") == 0;
    int client = argc == 5 && strcmp(argv[1], "client") == 0;
    if (!pair && !server && !client)
        errx(2,
             "usage: [pair ADAPTER | server ADAPTER ADDRESS PORT | client ADAPTER ADDRESS PORT]");
    char* adapter = argc > 1 ? argv[2] : "dapple";
    setlinebuf(stdout);

    struct addrinfo hints = {.ai_socktype = SOCK_STREAM}, *address;
    int error = getaddrinfo(pair ? "127.0.0.1" : argv[3], pair ? "0" : argv[4], &hints, &address);
    if (error != 0) errx(1, "bad address or port: %s", gai_strerror(error));

    if (pair) run_pair(adapter, address);
    if (client) call(adapter, address);
    if (server) {
        int listener = listen_on(address);
        printf("listening on %s port %s\n", argv[3], argv[4]);
        serve(adapter, listener);
    }
    freeaddrinfo(address);
    return 0;
}
