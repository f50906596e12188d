// A server that turns text into capitals, and its client. They use a Write, two Sends and a Read.
// docs/guide.md explains each step.
//
//   dapple-example-shout ADAPTER             the server, which ends after one client
//   dapple-example-shout ADAPTER HOST TEXT   the client

#include <ctype.h>
#include <dat2/udat.h>
#include <err.h>
#include <netdb.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { port = 7200, timeout_us = 30 * 1000 * 1000 };

static DAT_IA_HANDLE ia;
static DAT_EVD_HANDLE connections, receives, requests;
static DAT_EP_HANDLE ep;
static DAT_PZ_HANDLE pz;

static void check(DAT_RETURN result) {
    const char *type, *subtype;
    if (result == DAT_SUCCESS) return;
    dat_strerror(result, &type, &subtype);
    errx(1, "%s %s", type, subtype);
}

static DAT_EVENT_DATA expect(DAT_EVD_HANDLE evd, DAT_EVENT_NUMBER number) {
    DAT_EVENT event;
    DAT_COUNT remaining;
    check(dat_evd_wait(evd, DAT_TIMEOUT_INFINITE, 1, &event, &remaining));
    if (event.event_number != number) errx(1, "unexpected event %#x", event.event_number);
    return event.event_data;
}

static void complete(DAT_EVD_HANDLE evd) {
    DAT_EVENT_DATA done = expect(evd, DAT_DTO_COMPLETION_EVENT);
    DAT_DTO_COMPLETION_STATUS status = done.dto_completion_event_data.status;
    if (status != DAT_DTO_SUCCESS) errx(1, "a transfer failed with status %d", status);
}

static void open_adapter(char* name) {
    DAT_EVD_HANDLE async = DAT_HANDLE_NULL;
    check(dat_ia_open(name, 8, &async, &ia));
    check(dat_pz_create(ia, &pz));
    check(dat_evd_create(ia, 8, NULL, DAT_EVD_CR_FLAG | DAT_EVD_CONNECTION_FLAG, &connections));
    check(dat_evd_create(ia, 8, NULL, DAT_EVD_DTO_FLAG, &receives));
    check(dat_evd_create(ia, 8, NULL, DAT_EVD_DTO_FLAG, &requests));
    check(dat_ep_create(ia, pz, receives, requests, connections, NULL, &ep));
}

// The peer may reach the memory only if `lent` is given.
static DAT_LMR_TRIPLET register_memory(void* start, DAT_SEG_LENGTH size, DAT_RMR_TRIPLET* lent) {
    DAT_MEM_PRIV_FLAGS local = DAT_MEM_PRIV_LOCAL_READ_FLAG | DAT_MEM_PRIV_LOCAL_WRITE_FLAG;
    DAT_LMR_TRIPLET segment = {(uintptr_t)start, size, 0};
    DAT_LMR_HANDLE lmr;
    DAT_RMR_CONTEXT key;
    check(dat_lmr_create(ia, DAT_MEM_TYPE_VIRTUAL, (DAT_REGION_DESCRIPTION){.for_va = start}, size,
                         pz, lent ? DAT_MEM_PRIV_ALL_FLAG : local, DAT_VA_TYPE_VA, &lmr,
                         &segment.lmr_context, &key, NULL, NULL));
    if (lent) *lent = (DAT_RMR_TRIPLET){segment.virtual_address, size, key};
    return segment;
}

static const DAT_DTO_COOKIE cookie; // comes back in each completion, for programs that post many
static const DAT_COMPLETION_FLAGS plain = DAT_COMPLETION_DEFAULT_FLAG;

static void serve(void) {
    static char page[4096];
    static uint32_t length;
    DAT_RMR_TRIPLET lent;
    register_memory(page, sizeof page, &lent);
    DAT_LMR_TRIPLET message = register_memory(&length, sizeof length, NULL);
    check(dat_ep_post_recv(ep, 1, &message, cookie, plain));

    DAT_PSP_HANDLE psp;
    check(dat_psp_create(ia, port, connections, DAT_PSP_CONSUMER_FLAG, &psp));
    puts("listening");
    DAT_EVENT_DATA request = expect(connections, DAT_CONNECTION_REQUEST_EVENT);
    check(dat_psp_free(psp));
    check(dat_cr_accept(request.cr_arrival_event_data.cr_handle, ep, sizeof lent, &lent));
    expect(connections, DAT_CONNECTION_EVENT_ESTABLISHED);

    complete(receives); // the client's Write came first, so the text is in the page
    if (length > sizeof page) errx(1, "the client's length is beyond the page");
    for (uint32_t i = 0; i < length; i++) page[i] = (char)toupper((unsigned char)page[i]);
    check(dat_ep_post_send(ep, 0, NULL, cookie, plain));
    complete(requests);
    expect(connections, DAT_CONNECTION_EVENT_DISCONNECTED);
}

static DAT_RMR_TRIPLET connect_to(const char* host) {
    struct addrinfo* found;
    int error = getaddrinfo(host, NULL, NULL, &found);
    if (error != 0) errx(1, "%s: %s", host, gai_strerror(error));
    check(dat_ep_connect(ep, found->ai_addr, port, timeout_us, 0, NULL, DAT_QOS_BEST_EFFORT,
                         DAT_CONNECT_DEFAULT_FLAG));
    freeaddrinfo(found);

    DAT_RMR_TRIPLET page;
    DAT_CONNECTION_EVENT_DATA answer =
        expect(connections, DAT_CONNECTION_EVENT_ESTABLISHED).connect_event_data;
    if (answer.private_data_size < (DAT_COUNT)sizeof page) errx(1, "that is another server");
    memcpy(&page, answer.private_data, sizeof page);
    return page;
}

static void call(const char* host, char* text) {
    static uint32_t length;
    length = (uint32_t)strlen(text);
    DAT_LMR_TRIPLET letters = register_memory(text, length, NULL);
    DAT_LMR_TRIPLET message = register_memory(&length, sizeof length, NULL);
    check(dat_ep_post_recv(ep, 0, NULL, cookie, plain));
    DAT_RMR_TRIPLET page = connect_to(host);

    check(dat_ep_post_rdma_write(ep, 1, &letters, cookie, &page, plain));
    check(dat_ep_post_send(ep, 1, &message, cookie, plain));
    complete(requests);
    complete(requests);
    complete(receives); // the server has done its work

    page.segment_length = length;
    check(dat_ep_post_rdma_read(ep, 1, &letters, cookie, &page, plain));
    complete(requests);
    puts(text);

    check(dat_ep_disconnect(ep, DAT_CLOSE_GRACEFUL_FLAG));
    expect(connections, DAT_CONNECTION_EVENT_DISCONNECTED);
}

int main(int argc, char** argv) {
    if (argc != 2 && argc != 4) errx(2, "usage: ADAPTER [HOST TEXT]");
    setlinebuf(stdout);
    open_adapter(argv[1]);
    if (argc == 2) serve();
    if (argc == 4) call(argv[2], argv[3]);
    check(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG)); // frees all that was made on it
    return 0;
}
