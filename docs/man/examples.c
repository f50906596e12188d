// The examples in the manual pages, as one program that checks what they
// claim. A page shows the lines between two marks of one name.
//
//   dapple-manual-examples ADAPTER

#include <dat2/dat_ib_extensions.h>
#include <dat2/dat_iw_extensions.h>
#include <err.h>
#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { timeout_us = 30 * 1000 * 1000 };

static DAT_IA_HANDLE ia;
static DAT_IA_ATTR adapter;
static DAT_PZ_HANDLE pz;
static DAT_EVD_HANDLE connections, completions;
static DAT_LMR_HANDLE lmr;
static DAT_LMR_CONTEXT local_key;
static DAT_RMR_CONTEXT remote_key;
static struct {
    char outbox[16], inbox[16], lent[16];
    uint64_t counter, old;
} memory = {.outbox = "hello", .counter = 40};

#define CLAIM(fact) \
    ((fact) ? (void)0 : errx(1, "line %d: not so: %s", __LINE__, #fact))

// [check]
static void check(DAT_RETURN result) {
    const char *type, *subtype;
    if (result == DAT_SUCCESS) return;
    dat_strerror(result, &type, &subtype);
    errx(1, "%s %s", type, subtype);
}
// [check]

// [wait]
static DAT_EVENT_DATA expect(DAT_EVD_HANDLE evd, unsigned number) {
    DAT_EVENT event;
    DAT_COUNT remaining;
    check(dat_evd_wait(evd, timeout_us, 1, &event, &remaining));
    if (event.event_number != number)
        errx(1, "event %#x", event.event_number);
    return event.event_data;
}
// [wait]

// [poll]
static DAT_DTO_COMPLETION_EVENT_DATA await_completion(void) {
    DAT_EVENT event;
    DAT_RETURN result;
    do {
        result = dat_evd_dequeue(completions, &event);
    } while (DAT_GET_TYPE(result) == DAT_QUEUE_EMPTY);
    check(result);
    DAT_DTO_COMPLETION_STATUS status =
        event.event_data.dto_completion_event_data.status;
    if (status != DAT_DTO_SUCCESS) errx(1, "status %d", status);
    return event.event_data.dto_completion_event_data;
}
// [poll]

static void list_adapters(void) {
    // [list]
    DAT_PROVIDER_INFO infos[16], *list[16];
    DAT_COUNT count;
    for (int i = 0; i < 16; i++) list[i] = &infos[i];
    check(dat_registry_list_providers(16, &count, list));
    for (int i = 0; i < count; i++) puts(infos[i].ia_name);
    // [list]
    CLAIM(count > 0);
}

static void open_adapter(char* name) {
    // [open]
    DAT_EVD_HANDLE async_evd = DAT_HANDLE_NULL;
    check(dat_ia_open(name, 8, &async_evd, &ia));
    check(dat_ia_query(ia, NULL, DAT_IA_FIELD_ALL, &adapter, 0, NULL));
    printf("messages of up to %u bytes\n", adapter.max_message_size);
    // [open]

    // [register]
    DAT_REGION_DESCRIPTION region = {.for_va = &memory};
    DAT_MEM_PRIV_FLAGS rights =
        DAT_MEM_PRIV_ALL_FLAG | DAT_IB_MEM_PRIV_REMOTE_ATOMIC;
    check(dat_pz_create(ia, &pz));
    check(dat_lmr_create(ia, DAT_MEM_TYPE_VIRTUAL, region, sizeof memory,
                         pz, rights, DAT_VA_TYPE_VA, &lmr, &local_key,
                         &remote_key, NULL, NULL));
    // [register]
}

static DAT_EP_HANDLE make_first_endpoint(void) {
    // [endpoint]
    DAT_EP_HANDLE ep;
    DAT_EVD_FLAGS set_up = DAT_EVD_CR_FLAG | DAT_EVD_CONNECTION_FLAG;
    check(dat_evd_create(ia, 8, NULL, set_up, &connections));
    check(dat_evd_create(ia, 256, NULL, DAT_EVD_DTO_FLAG, &completions));
    check(dat_ep_create(ia, pz, completions, completions, connections, NULL,
                        &ep));
    // [endpoint]
    return ep;
}

static DAT_EP_HANDLE make_endpoint(void) {
    DAT_EP_HANDLE ep;
    check(dat_ep_create(ia, pz, completions, completions, connections, NULL,
                        &ep));
    return ep;
}

static void accept_request(DAT_EP_HANDLE ep) {
    // [accept]
    DAT_EVENT_DATA event =
        expect(connections, DAT_CONNECTION_REQUEST_EVENT);
    DAT_CR_HANDLE cr = event.cr_arrival_event_data.cr_handle;
    check(dat_cr_accept(cr, ep, 0, NULL));
    expect(connections, DAT_CONNECTION_EVENT_ESTABLISHED);
    // [accept]
}

static void join(DAT_EP_HANDLE ep, DAT_EP_HANDLE peer) {
    // [listen]
    DAT_PSP_HANDLE psp;
    DAT_CONN_QUAL port;
    check(dat_psp_create_any(ia, &port, connections, DAT_PSP_CONSUMER_FLAG,
                             &psp));
    printf("listening on %u\n", (unsigned)port);
    // [listen]
    DAT_IA_ADDRESS_PTR address = adapter.ia_address_ptr;
    // [connect]
    check(dat_ep_connect(ep, address, port, timeout_us, 0, NULL,
                         DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG));
    // [connect]
    accept_request(peer);
    expect(connections, DAT_CONNECTION_EVENT_ESTABLISHED);
    check(dat_psp_free(psp));
}

static void print_path(DAT_EP_HANDLE ep) {
    // [path]
    DAT_EP_PARAM param;
    check(dat_ep_query(ep, DAT_EP_FIELD_ALL, &param));
    const DAT_NAMED_ATTR* list = param.ep_attr.ep_provider_specific;
    for (int i = 0; i < param.ep_attr.ep_provider_specific_count; i++)
        printf("%s: %s\n", list[i].name, list[i].value);
    // [path]
    CLAIM(list && strcmp(list[0].name, "DAPPLE_PATH") == 0);
}

static void send_message(DAT_EP_HANDLE ep, DAT_EP_HANDLE peer) {
    // [send]
    DAT_LMR_TRIPLET in = {(uintptr_t)memory.inbox, 16, local_key};
    DAT_LMR_TRIPLET out = {(uintptr_t)memory.outbox, 6, local_key};
    DAT_DTO_COOKIE cookie = {.as_64 = 1};
    check(dat_ep_post_recv(peer, 1, &in, cookie,
                           DAT_COMPLETION_DEFAULT_FLAG));
    check(dat_ep_post_send(ep, 1, &out, cookie,
                           DAT_COMPLETION_SUPPRESS_FLAG));
    DAT_DTO_COMPLETION_EVENT_DATA received = await_completion();
    // [send]
    CLAIM(received.transfered_length == 6 &&
          strcmp(memory.inbox, "hello") == 0);
}

static void write_then_read(DAT_EP_HANDLE ep, DAT_RMR_TRIPLET lent) {
    DAT_DTO_COOKIE cookie = {0};
    memset(memory.inbox, 0, sizeof memory.inbox);
    memset(memory.lent, 0, sizeof memory.lent);
    // [write]
    // The peer has sent us `lent`, a DAT_RMR_TRIPLET.
    DAT_LMR_TRIPLET out = {(uintptr_t)memory.outbox, 6, local_key};
    check(dat_ep_post_rdma_write(ep, 1, &out, cookie, &lent,
                                 DAT_COMPLETION_DEFAULT_FLAG));
    await_completion();
    // [write]

    // [read]
    // The peer has sent us `lent`, a DAT_RMR_TRIPLET of 16 bytes.
    DAT_LMR_TRIPLET in = {(uintptr_t)memory.inbox, 16, local_key};
    check(dat_ep_post_rdma_read(ep, 1, &in, cookie, &lent,
                                DAT_COMPLETION_DEFAULT_FLAG));
    await_completion();
    // [read]
    CLAIM(strcmp(memory.inbox, "hello") == 0);
}

static DAT_RMR_TRIPLET lend_window(DAT_EP_HANDLE ep) {
    DAT_RMR_COOKIE cookie = {0};
    // [window]
    DAT_RMR_HANDLE rmr;
    DAT_LMR_TRIPLET part = {(uintptr_t)memory.lent, 16, local_key};
    DAT_RMR_TRIPLET lent = {part.virtual_address, part.segment_length, 0};
    check(dat_rmr_create(pz, &rmr));
    check(dat_rmr_bind(rmr, lmr, &part, DAT_MEM_PRIV_ALL_FLAG,
                       DAT_VA_TYPE_VA, ep, cookie,
                       DAT_COMPLETION_DEFAULT_FLAG, &lent.rmr_context));
    expect(completions, DAT_RMR_BIND_COMPLETION_EVENT);
    // [window]
    return lent;
}

static void add_atomically(DAT_EP_HANDLE ep) {
    DAT_DTO_COOKIE cookie = {0};
    DAT_RMR_TRIPLET word = {(uintptr_t)&memory.counter, 8, remote_key};
    // [add]
    DAT_LMR_TRIPLET old = {(uintptr_t)&memory.old, 8, local_key};
    check(dat_ib_post_fetch_and_add(ep, 2, &old, cookie, &word,
                                    DAT_COMPLETION_DEFAULT_FLAG));
    expect(completions, DAT_IB_DTO_EVENT);
    // [add]
    CLAIM(memory.old == 40 && memory.counter == 42);
}

static void count_sends(DAT_EP_HANDLE ep) {
    // [count]
    DAT_UINT64 counters[DCNT_EP_ALL_COUNTERS];
    check(dat_ib_query_counters(ep, DCNT_EP_ALL_COUNTERS, counters, 0));
    printf("%.0f bytes sent\n", (double)counters[DCNT_EP_POST_SEND_DATA]);
    // [count]
    CLAIM(counters[DCNT_EP_POST_SEND_DATA] == 6);
}

static void hang_up(DAT_EP_HANDLE ep) {
    // [disconnect]
    check(dat_ep_disconnect(ep, DAT_CLOSE_GRACEFUL_FLAG));
    expect(connections, DAT_CONNECTION_EVENT_DISCONNECTED);
    // [disconnect]
    expect(connections, DAT_CONNECTION_EVENT_DISCONNECTED);
}

static void keep_context(DAT_EP_HANDLE ep) {
    void* session = &memory;
    // [context]
    DAT_CONTEXT context = {.as_ptr = session};
    check(dat_set_consumer_context(ep, context));
    // Later, with the handle from an event:
    DAT_CONTEXT found;
    check(dat_get_consumer_context(ep, &found));
    // [context]
    CLAIM(found.as_ptr == session);
}

static void watch_descriptor(void) {
    int handled = 0;
    // [descriptor]
    struct pollfd watch = {.events = POLLIN};
    DAT_CNO_HANDLE cno;
    DAT_EVD_HANDLE evd, ready;
    check(dat_cno_fd_create(ia, &watch.fd, &cno));
    check(dat_evd_create(ia, 8, cno, DAT_EVD_SOFTWARE_FLAG, &evd));

    DAT_EVENT event = {.event_number = DAT_SOFTWARE_EVENT};
    check(dat_evd_post_se(evd, &event));

    poll(&watch, 1, -1);
    while (dat_cno_trigger(cno, &ready) == DAT_SUCCESS && ready)
        while (dat_evd_dequeue(ready, &event) == DAT_SUCCESS) handled++;
    // [descriptor]
    CLAIM(handled == 1);
}

static void share_receives(void) {
    DAT_DTO_COOKIE cookie = {0};
    // [srq]
    DAT_SRQ_HANDLE srq;
    DAT_SRQ_ATTR attr = {.max_recv_dtos = 64, .max_recv_iov = 1};
    DAT_LMR_TRIPLET in = {(uintptr_t)memory.inbox, 16, local_key};
    check(dat_srq_create(ia, pz, &attr, &srq));
    check(dat_srq_post_recv(srq, 1, &in, cookie));

    DAT_EP_HANDLE ep;
    check(dat_ep_create_with_srq(ia, pz, completions, completions,
                                 connections, srq, NULL, &ep));
    // [srq]
    DAT_EP_HANDLE sender = make_endpoint();
    join(sender, ep);
    check(dat_ep_post_send(sender, 0, NULL, cookie,
                           DAT_COMPLETION_SUPPRESS_FLAG));
    CLAIM(await_completion().ep_handle == ep);
}

static void convert_socket(void) {
    struct sockaddr_in place = {.sin_family = AF_INET,
                                .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr* address = (struct sockaddr*)&place;
    socklen_t size = sizeof place;
    int listener = socket(AF_INET, SOCK_STREAM, 0),
        client = socket(AF_INET, SOCK_STREAM, 0);
    CLAIM(bind(listener, address, size) == 0 && listen(listener, 1) == 0);
    CLAIM(getsockname(listener, address, &size) == 0 &&
          connect(client, address, size) == 0);
    int server = accept(listener, NULL, NULL);
    DAT_EP_HANDLE ep = make_endpoint(), peer = make_endpoint();
    // [convert]
    // At one end of the TCP connection:
    DAT_IW_SSP_HANDLE ssp;
    check(dat_iw_ssp_create(ia, server, ep, connections, "go\n", 3, &ssp));
    close(server);

    // At the other:
    char last[3];
    if (recv(client, last, 3, MSG_WAITALL) != 3) err(1, "recv");
    check(dat_iw_socket_connect(peer, client, timeout_us, 0, NULL));
    close(client);
    // [convert]
    accept_request(ep);
    expect(connections, DAT_CONNECTION_EVENT_ESTABLISHED);
    send_message(ep, peer);
}

int main(int argc, char** argv) {
    if (argc != 2) errx(2, "name an adapter");
    list_adapters();
    open_adapter(argv[1]);
    DAT_EP_HANDLE ep = make_first_endpoint(), peer = make_endpoint();
    keep_context(ep);
    join(ep, peer);
    print_path(ep);
    send_message(ep, peer);
    write_then_read(ep, lend_window(peer));
    add_atomically(ep);
    count_sends(ep);
    hang_up(ep);
    watch_descriptor();
    share_receives();
    convert_socket();
    check(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG));
    return 0;
}
