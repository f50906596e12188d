// The least that a DAT program does: it connects two endpoints of one adapter and sends a message
// from one to the other.
//
//   dapple-example-hello [ADAPTER]

#include <dat2/udat.h>
#include <err.h>
#include <stdint.h>
#include <stdio.h>

enum { timeout_us = 30 * 1000 * 1000 };

static void check(DAT_RETURN result) {
    const char *type = "", *subtype = "";
    if (result == DAT_SUCCESS) return;
    dat_strerror(result, &type, &subtype);
    errx(1, "%s %s", type, subtype);
}

static DAT_EVENT_DATA expect(DAT_EVD_HANDLE evd, DAT_EVENT_NUMBER number) {
    DAT_EVENT event;
    DAT_COUNT more;
    check(dat_evd_wait(evd, timeout_us, 1, &event, &more));
    if (event.event_number != number) errx(1, "unexpected event %#x", event.event_number);
    return event.event_data;
}

int main(int argc, char** argv) {
    // An adapter, by its name in dat.conf, with queues for its events.
    DAT_IA_HANDLE ia;
    DAT_IA_ATTR attributes;
    DAT_EVD_HANDLE async = DAT_HANDLE_NULL, connections, completions;
    check(dat_ia_open(argc > 1 ? argv[1] : "dapple", 8, &async, &ia));
    check(dat_ia_query(ia, NULL, DAT_IA_FIELD_ALL, &attributes, 0, NULL));
    check(dat_evd_create(ia, 8, NULL, DAT_EVD_CR_FLAG | DAT_EVD_CONNECTION_FLAG, &connections));
    check(dat_evd_create(ia, 8, NULL, DAT_EVD_DTO_FLAG, &completions));

    // Memory that the adapter may touch.
    static char memory[2][16] = {"hello"};
    DAT_PZ_HANDLE pz;
    DAT_LMR_HANDLE lmr;
    DAT_LMR_CONTEXT key;
    check(dat_pz_create(ia, &pz));
    check(dat_lmr_create(ia, DAT_MEM_TYPE_VIRTUAL, (DAT_REGION_DESCRIPTION){.for_va = memory},
                         sizeof memory, pz,
                         DAT_MEM_PRIV_LOCAL_READ_FLAG | DAT_MEM_PRIV_LOCAL_WRITE_FLAG,
                         DAT_VA_TYPE_VA, &lmr, &key, NULL, NULL, NULL));
    DAT_LMR_TRIPLET outgoing = {(uintptr_t)memory[0], sizeof memory[0], key};
    DAT_LMR_TRIPLET incoming = {(uintptr_t)memory[1], sizeof memory[1], key};

    // A connection: one endpoint calls a service point, and the other accepts.
    DAT_EP_HANDLE sender, receiver;
    DAT_PSP_HANDLE psp;
    DAT_CONN_QUAL port;
    check(dat_ep_create(ia, pz, completions, completions, connections, NULL, &sender));
    check(dat_ep_create(ia, pz, completions, completions, connections, NULL, &receiver));
    check(dat_psp_create_any(ia, &port, connections, DAT_PSP_CONSUMER_FLAG, &psp));
    check(dat_ep_connect(sender, attributes.ia_address_ptr, port, timeout_us, 0, NULL,
                         DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG));
    DAT_EVENT_DATA request = expect(connections, DAT_CONNECTION_REQUEST_EVENT);
    check(dat_cr_accept(request.cr_arrival_event_data.cr_handle, receiver, 0, NULL));
    expect(connections, DAT_CONNECTION_EVENT_ESTABLISHED);
    expect(connections, DAT_CONNECTION_EVENT_ESTABLISHED);

    // One message. The Send's completion is suppressed, so the only event is the Receive's.
    DAT_DTO_COOKIE cookie = {0};
    check(dat_ep_post_recv(receiver, 1, &incoming, cookie, DAT_COMPLETION_DEFAULT_FLAG));
    check(dat_ep_post_send(sender, 1, &outgoing, cookie, DAT_COMPLETION_SUPPRESS_FLAG));
    DAT_EVENT_DATA done = expect(completions, DAT_DTO_COMPLETION_EVENT);
    if (done.dto_completion_event_data.status != DAT_DTO_SUCCESS) errx(1, "the transfer failed");
    printf("received: %s\n", memory[1]);

    check(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG)); // frees everything above
    return 0;
}
