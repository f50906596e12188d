// An old program's job, in two processes: the client sends a megabyte, writes another to the server
// and reads a third from it, and every byte is checked. It knows only OFA's headers and adapter
// name.

#include <dat2/udat.h>
#include <err.h>
#include <gnu/libc-version.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { timeout_us = 60 * 1000 * 1000, port = 18515, size = (1 << 20) + 13 };
enum part { sent, written, fetched, parts };

static unsigned char memory[parts][size];
static DAT_IA_HANDLE ia;
static DAT_IA_ATTR attributes;
static DAT_EVD_HANDLE requests, connections, completions;
static DAT_EP_HANDLE ep;
static DAT_LMR_CONTEXT local_key;
static DAT_RMR_CONTEXT remote_key;
static const DAT_DTO_COOKIE cookie;

#define CHECK(call) ((call) == DAT_SUCCESS ? (void)0 : errx(1, "%s failed", #call))

static unsigned char pattern(enum part part, uint32_t offset) {
    return (unsigned char)(((offset + 1) * 2654435761U >> 24) + part * 85);
}

static void fill(enum part part) {
    for (uint32_t i = 0; i < size; ++i) memory[part][i] = pattern(part, i);
}

static void verify(enum part part) {
    for (uint32_t i = 0; i < size; ++i)
        if (memory[part][i] != pattern(part, i)) errx(1, "byte %u of part %d is wrong", i, part);
}

static DAT_EVENT_DATA expect(DAT_EVD_HANDLE evd, DAT_EVENT_NUMBER number) {
    DAT_EVENT event;
    DAT_COUNT more;
    CHECK(dat_evd_wait(evd, timeout_us, 1, &event, &more));
    if (event.event_number != number) errx(1, "unexpected event %#x", event.event_number);
    return event.event_data;
}

static void complete(void) {
    CHECK(
        (DAT_RETURN)expect(completions, DAT_DTO_COMPLETION_EVENT).dto_completion_event_data.status);
}

static DAT_LMR_TRIPLET local(enum part part) {
    return (DAT_LMR_TRIPLET){(uintptr_t)memory[part], size, local_key};
}

static void set_up(void) {
    DAT_EVD_HANDLE async = DAT_HANDLE_NULL;
    DAT_PZ_HANDLE pz;
    DAT_LMR_HANDLE lmr;
    CHECK(dat_ia_open("ofa-v2-ib0", 8, &async, &ia));
    CHECK(dat_ia_query(ia, NULL, DAT_IA_FIELD_ALL, &attributes, 0, NULL));
    CHECK(dat_evd_create(ia, 8, NULL, DAT_EVD_CR_FLAG, &requests));
    CHECK(dat_evd_create(ia, 8, NULL, DAT_EVD_CONNECTION_FLAG, &connections));
    CHECK(dat_evd_create(ia, 8, NULL, DAT_EVD_DTO_FLAG, &completions));
    CHECK(dat_pz_create(ia, &pz));
    CHECK(dat_lmr_create(ia, DAT_MEM_TYPE_VIRTUAL, (DAT_REGION_DESCRIPTION){.for_va = memory},
                         sizeof memory, pz, DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, &lmr, &local_key,
                         &remote_key, NULL, NULL));
    CHECK(dat_ep_create(ia, pz, completions, completions, connections, NULL, &ep));
}

static void serve(int ready) {
    DAT_PSP_HANDLE psp;
    DAT_LMR_TRIPLET incoming = local(sent);
    fill(fetched);
    CHECK(dat_ep_post_recv(ep, 1, &incoming, cookie, DAT_COMPLETION_DEFAULT_FLAG));
    CHECK(dat_psp_create(ia, port, requests, DAT_PSP_CONSUMER_FLAG, &psp));
    close(ready);
    DAT_EVENT_DATA request = expect(requests, DAT_CONNECTION_REQUEST_EVENT);
    CHECK(
        dat_cr_accept(request.cr_arrival_event_data.cr_handle, ep, sizeof remote_key, &remote_key));
    expect(connections, DAT_CONNECTION_EVENT_ESTABLISHED);
    complete();
    verify(sent);
    verify(written);
    CHECK(dat_ep_disconnect(ep, DAT_CLOSE_GRACEFUL_FLAG));
}

static void call(int ready) {
    char nothing;
    if (read(ready, &nothing, 1) != 0) err(1, "read");
    fill(sent);
    fill(written);
    CHECK(dat_ep_connect(ep, attributes.ia_address_ptr, port, timeout_us, 0, NULL,
                         DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG));
    DAT_EVENT_DATA accepted = expect(connections, DAT_CONNECTION_EVENT_ESTABLISHED);
    DAT_RMR_CONTEXT key;
    memcpy(&key, accepted.connect_event_data.private_data, sizeof key);

    // The server is a fork of this process, so its buffers are at the same addresses.
    DAT_LMR_TRIPLET here = local(written);
    DAT_RMR_TRIPLET there = {here.virtual_address, size, key};
    CHECK(dat_ep_post_rdma_write(ep, 1, &here, cookie, &there, DAT_COMPLETION_DEFAULT_FLAG));
    complete();
    here = local(fetched);
    there.virtual_address = here.virtual_address;
    CHECK(dat_ep_post_rdma_read(ep, 1, &here, cookie, &there, DAT_COMPLETION_DEFAULT_FLAG));
    complete();
    verify(fetched);
    here = local(sent);
    CHECK(dat_ep_post_send(ep, 1, &here, cookie, DAT_COMPLETION_DEFAULT_FLAG));
    complete();
}

int main(void) {
    int ready[2];
    int status = 0;
    if (pipe(ready) != 0) err(1, "pipe");
    const pid_t server = fork();
    if (server < 0) err(1, "fork");
    set_up();
    if (server == 0) {
        serve(ready[1]);
    } else {
        close(ready[1]);
        call(ready[0]);
    }
    expect(connections, DAT_CONNECTION_EVENT_DISCONNECTED);
    CHECK(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG));
    if (server == 0) return 0;
    if (waitpid(server, &status, 0) < 0 || status != 0) errx(1, "the server failed");
    printf("data verified on glibc %s by user %u\n", gnu_get_libc_version(), getuid());
    return 0;
}
