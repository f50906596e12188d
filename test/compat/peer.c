/* One end of a conversation, compiled once for DAT 1.2 and once, with -DDAT_USE_2_0, for 2.0.
 * The server rejects a first request and accepts a second. Then each end opens a window on its
 * memory, sends the key, and writes and reads the other's. */
#include "test/compat/peer.h"

#include <dat/udat.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#if DAT_VERSION_MAJOR == 1
#define ONLY_2_0(...)
#define REMOTE_ADDRESS target_address
#define PEER peer_1_2
#else
#define ONLY_2_0(...) , __VA_ARGS__
#define REMOTE_ADDRESS virtual_address
#define PEER peer_2_0
#endif

#define REQUIRE(condition) require(condition, #condition, __LINE__)
#define CALL(call) require((call) == DAT_SUCCESS, #call, __LINE__)

enum { size = 100000, patience = 60000000 };

struct window {
    DAT_VADDR address;
    DAT_RMR_CONTEXT key;
};

struct end {
    DAT_IA_HANDLE ia;
    DAT_PZ_HANDLE pz;
    DAT_EVD_HANDLE connections, receives, requests;
    DAT_EP_HANDLE ep;
    DAT_LMR_HANDLE lmr;
    DAT_LMR_CONTEXT key;
    struct {
        struct window ours, theirs;
        char source[size], target[size], read_back[size];
    } memory;
};

static void require(int holds, const char* what, int line) {
    if (holds) return;
    fprintf(stderr, "DAT %d peer, line %d: %s failed\n", DAT_VERSION_MAJOR, line, what);
    _exit(1);
}

static DAT_EVENT_DATA await(DAT_EVD_HANDLE evd, DAT_EVENT_NUMBER number) {
    DAT_EVENT event;
    DAT_COUNT remaining = 0;
    CALL(dat_evd_wait(evd, patience, 1, &event, &remaining));
    REQUIRE(event.event_number == number && event.evd_handle == evd);
    return event.event_data;
}

static void complete(DAT_EVD_HANDLE evd, DAT_VLEN length) {
    const DAT_DTO_COMPLETION_EVENT_DATA dto =
        await(evd, DAT_DTO_COMPLETION_EVENT).dto_completion_event_data;
    REQUIRE(dto.status == DAT_DTO_SUCCESS && dto.transfered_length == length);
}

static DAT_LMR_TRIPLET segment(const struct end* end, void* address, DAT_UINT32 length) {
    return (DAT_LMR_TRIPLET){
        .lmr_context = end->key, .virtual_address = (uintptr_t)address, .segment_length = length};
}

static void open_end(struct end* end, char* adapter) {
    DAT_EVD_HANDLE async_evd = DAT_HANDLE_NULL;
    CALL(dat_ia_open(adapter, 8, &async_evd, &end->ia));
    CALL(dat_pz_create(end->ia, &end->pz));
    CALL(dat_evd_create(end->ia, 8, NULL, DAT_EVD_CR_FLAG | DAT_EVD_CONNECTION_FLAG,
                        &end->connections));
    CALL(dat_evd_create(end->ia, 8, NULL, DAT_EVD_DTO_FLAG, &end->receives));
    CALL(
        dat_evd_create(end->ia, 8, NULL, DAT_EVD_DTO_FLAG | DAT_EVD_RMR_BIND_FLAG, &end->requests));

    /* As Open MPI does, take the attributes from a default endpoint. */
    DAT_EP_PARAM param;
    CALL(dat_ep_create(end->ia, end->pz, end->receives, end->requests, end->connections, NULL,
                       &end->ep));
    CALL(dat_ep_query(end->ep, DAT_EP_FIELD_ALL, &param));
    REQUIRE(param.ia_handle == end->ia && param.pz_handle == end->pz);
    CALL(dat_ep_create(end->ia, end->pz, end->receives, end->requests, end->connections,
                       &param.ep_attr, &end->ep));

    const DAT_REGION_DESCRIPTION region = {.for_va = &end->memory};
    CALL(dat_lmr_create(end->ia, DAT_MEM_TYPE_VIRTUAL, region, sizeof end->memory, end->pz,
                        DAT_MEM_PRIV_ALL_FLAG ONLY_2_0(DAT_VA_TYPE_VA), &end->lmr, &end->key, NULL,
                        NULL, NULL));
}

static void serve(struct end* end, int rendezvous) {
    DAT_CONN_QUAL qualifier = 0;
    DAT_PSP_HANDLE psp = NULL;
    CALL(dat_psp_create_any(end->ia, &qualifier, end->connections, DAT_PSP_CONSUMER_FLAG, &psp));
    REQUIRE(write(rendezvous, &qualifier, sizeof qualifier) == sizeof qualifier);

    DAT_CR_ARRIVAL_EVENT_DATA request =
        await(end->connections, DAT_CONNECTION_REQUEST_EVENT).cr_arrival_event_data;
    CALL(dat_cr_reject(request.cr_handle ONLY_2_0(0, NULL)));
    request = await(end->connections, DAT_CONNECTION_REQUEST_EVENT).cr_arrival_event_data;
    REQUIRE(request.conn_qual == qualifier && request.sp_handle.psp_handle == psp);
    CALL(dat_cr_accept(request.cr_handle, end->ep, 3, "ok"));
    await(end->connections, DAT_CONNECTION_EVENT_ESTABLISHED);
}

static void call(struct end* end, int rendezvous) {
    DAT_CONN_QUAL qualifier = 0;
    DAT_IA_ATTR attr;
    REQUIRE(read(rendezvous, &qualifier, sizeof qualifier) == sizeof qualifier);
    CALL(dat_ia_query(end->ia, NULL, DAT_IA_FIELD_ALL, &attr, 0, NULL));
    for (int attempt = 0; attempt < 2; ++attempt) {
        CALL(dat_ep_connect(end->ep, attr.ia_address_ptr, qualifier, patience, 0, NULL,
                            DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG));
        if (attempt > 0) break;
        await(end->connections, DAT_CONNECTION_EVENT_PEER_REJECTED);
        CALL(dat_ep_reset(end->ep));
    }
    const DAT_CONNECTION_EVENT_DATA reply =
        await(end->connections, DAT_CONNECTION_EVENT_ESTABLISHED).connect_event_data;
    REQUIRE(reply.private_data_size >= 3 && strcmp(reply.private_data, "ok") == 0);
}

static int uses_path(const struct end* end, const char* path) {
    DAT_EP_PARAM param;
    CALL(dat_ep_query(end->ep, DAT_EP_FIELD_ALL, &param));
    for (int i = 0; i < param.ep_attr.ep_provider_specific_count; ++i) {
        const DAT_NAMED_ATTR attr = param.ep_attr.ep_provider_specific[i];
        if (strcmp(attr.name, "DAPPLE_PATH") == 0) return strcmp(attr.value, path) == 0;
    }
    return 0;
}

/* Sends our window and receives theirs. */
static void swap_windows(struct end* end) {
    const DAT_DTO_COOKIE cookie = {0};
    DAT_LMR_TRIPLET ours = segment(end, &end->memory.ours, sizeof(struct window));
    DAT_LMR_TRIPLET theirs = segment(end, &end->memory.theirs, sizeof(struct window));
    CALL(dat_ep_post_recv(end->ep, 1, &theirs, cookie, DAT_COMPLETION_DEFAULT_FLAG));
    CALL(dat_ep_post_send(end->ep, 1, &ours, cookie, DAT_COMPLETION_DEFAULT_FLAG));
    complete(end->requests, sizeof(struct window));
    complete(end->receives, sizeof(struct window));
}

static void transfer(struct end* end, int is_server) {
    const DAT_DTO_COOKIE cookie = {0};
    const DAT_LMR_TRIPLET target = segment(end, end->memory.target, size);
    DAT_RMR_HANDLE rmr = NULL;
    CALL(dat_rmr_create(end->pz, &rmr));
    CALL(dat_rmr_bind(rmr ONLY_2_0(end->lmr), &target,
                      DAT_MEM_PRIV_ALL_FLAG ONLY_2_0(DAT_VA_TYPE_VA), end->ep, cookie,
                      DAT_COMPLETION_DEFAULT_FLAG, &end->memory.ours.key));
    REQUIRE(await(end->requests, DAT_RMR_BIND_COMPLETION_EVENT).rmr_completion_event_data.status ==
            DAT_DTO_SUCCESS);
    end->memory.ours.address = target.virtual_address;
    swap_windows(end);

    for (int i = 0; i < size; ++i) end->memory.source[i] = (char)(i % 101 + is_server);
    DAT_LMR_TRIPLET parts[] = {segment(end, end->memory.source, 7),
                               segment(end, end->memory.source + 7, size - 7)};
    DAT_LMR_TRIPLET read_back = segment(end, end->memory.read_back, size);
    const DAT_RMR_TRIPLET remote = {.rmr_context = end->memory.theirs.key,
                                    .REMOTE_ADDRESS = end->memory.theirs.address,
                                    .segment_length = size};
    CALL(dat_ep_post_rdma_write(end->ep, 2, parts, cookie, &remote, DAT_COMPLETION_DEFAULT_FLAG));
    complete(end->requests, size);
    CALL(dat_ep_post_rdma_read(end->ep, 1, &read_back, cookie, &remote,
                               DAT_COMPLETION_DEFAULT_FLAG));
    complete(end->requests, size);
    REQUIRE(memcmp(end->memory.read_back, end->memory.source, size) == 0);

    swap_windows(end); /* now only to say that the Write is done */
    for (int i = 0; i < size; ++i) REQUIRE(end->memory.target[i] == i % 101 + !is_server);
}

void PEER(char* adapter, int is_server, int rendezvous) {
    struct end* end = calloc(1, sizeof *end);
    REQUIRE(end != NULL);
    open_end(end, adapter);
    (is_server ? serve : call)(end, rendezvous);
    REQUIRE(uses_path(end, adapter));
    transfer(end, is_server);
    if (!is_server) CALL(dat_ep_disconnect(end->ep, DAT_CLOSE_GRACEFUL_FLAG));
    await(end->connections, DAT_CONNECTION_EVENT_DISCONNECTED);
    CALL(dat_ia_close(end->ia, DAT_CLOSE_ABRUPT_FLAG));
    free(end);
}
