/* A DAT program that does what each line of its input says, and then prints a number. Its
 * connections lead from its adapter to itself, and all their completions go to one EVD.
 *
 * usage: puppet ADAPTER
 *
 *   connect COUNT         makes that many connections, which are numbered from 0
 *   share                 later connections take their far end's receives from an SRQ
 *   call                  connects, and leaves the request unanswered
 *   OPERATION N BYTES     posts on connection N with the cookie BYTES: send, write, quiet (a
 *                         suppressed Write), read or add at the near end, receive at the far one
 *   take COUNT            waits for that many completions
 *   stream N              writes until the next line comes
 *   fork                  carries on in a child, with an adapter of its own
 *   become USER           changes its user, and opens the adapter anew
 */
#include <dat2/dat_ib_extensions.h>
#include <dat2/udat.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { most_connections = 5000, memory_size = 1 << 26, patience = 60000000 };

static DAT_HANDLE ia, pz, srq, transfers, changes, requests;
static DAT_HANDLE near[most_connections], far[most_connections];
static int connections;
static DAT_IA_ATTR attributes;
static DAT_CONN_QUAL qualifier;
static DAT_LMR_TRIPLET local;
static DAT_RMR_TRIPLET remote;
static DAT_UINT64 memory[memory_size / sizeof(DAT_UINT64)];

#define OK(call) check((call) == DAT_SUCCESS, #call)

static void check(int holds, const char* what) {
    if (holds) return;
    fprintf(stderr, "puppet: failed: %s\n", what);
    exit(1);
}

static void open_adapter(char* name) {
    DAT_HANDLE async = NULL, other = NULL;
    OK(dat_ia_open(name, 8, &async, &ia));
    OK(dat_ia_query(ia, NULL, DAT_IA_FIELD_ALL, &attributes, 0, NULL));
    OK(dat_pz_create(ia, &pz));
    OK(dat_evd_create(ia, 1024, NULL, DAT_EVD_DTO_FLAG, &transfers));
    OK(dat_evd_create(ia, 8, NULL, DAT_EVD_CONNECTION_FLAG, &changes));
    OK(dat_evd_create(ia, 8, NULL, DAT_EVD_CR_FLAG, &requests));
    OK(dat_psp_create_any(ia, &qualifier, requests, DAT_PSP_CONSUMER_FLAG, &other));
    OK(dat_lmr_create(ia, DAT_MEM_TYPE_VIRTUAL, (DAT_REGION_DESCRIPTION){.for_va = memory},
                      sizeof memory, pz, DAT_MEM_PRIV_ALL_FLAG | DAT_IB_MEM_PRIV_REMOTE_ATOMIC,
                      DAT_VA_TYPE_VA, &other, &local.lmr_context, &remote.rmr_context, NULL,
                      &local.virtual_address));
    remote.virtual_address = local.virtual_address + sizeof memory / 2;
    srq = NULL;
    connections = 0;
}

static DAT_EVENT_DATA next(DAT_EVD_HANDLE evd) {
    DAT_EVENT event;
    DAT_COUNT more = 0;
    OK(dat_evd_wait(evd, patience, 1, &event, &more));
    return event.event_data;
}

static DAT_CR_HANDLE call(DAT_EP_HANDLE* ep) {
    OK(dat_ep_create(ia, pz, transfers, transfers, changes, NULL, ep));
    OK(dat_ep_connect(*ep, attributes.ia_address_ptr, qualifier, DAT_TIMEOUT_INFINITE, 0, NULL,
                      DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG));
    return next(requests).cr_arrival_event_data.cr_handle;
}

static void connect_one(void) {
    check(connections < most_connections, "room for a connection");
    DAT_CR_HANDLE request = call(&near[connections]);
    DAT_EP_HANDLE* end = &far[connections];
    DAT_EP_PARAM model;
    OK(dat_ep_query(near[connections++], DAT_EP_FIELD_ALL, &model));
    OK(srq ? dat_ep_create_with_srq(ia, pz, transfers, transfers, changes, srq, &model.ep_attr, end)
           : dat_ep_create(ia, pz, transfers, transfers, changes, NULL, end));
    OK(dat_cr_accept(request, *end, 0, NULL));
    next(changes);
    next(changes);
}

static DAT_RETURN post(const char* operation, int n, unsigned bytes) {
    const DAT_DTO_COOKIE cookie = {.as_64 = bytes};
    const DAT_COMPLETION_FLAGS plain = DAT_COMPLETION_DEFAULT_FLAG;
    local.segment_length = remote.segment_length = bytes;
    if (!strcmp(operation, "send")) return dat_ep_post_send(near[n], 1, &local, cookie, plain);
    if (!strcmp(operation, "read"))
        return dat_ep_post_rdma_read(near[n], 1, &local, cookie, &remote, plain);
    if (!strcmp(operation, "add"))
        return dat_ib_post_fetch_and_add(near[n], 1, &local, cookie, &remote, plain);
    if (!strcmp(operation, "receive"))
        return srq ? dat_srq_post_recv(srq, 1, &local, cookie)
                   : dat_ep_post_recv(far[n], 1, &local, cookie, plain);
    const int quiet = !strcmp(operation, "quiet");
    check(quiet || !strcmp(operation, "write"), operation);
    return dat_ep_post_rdma_write(near[n], 1, &local, cookie, &remote,
                                  quiet ? DAT_COMPLETION_SUPPRESS_FLAG : plain);
}

static void take(int count) {
    while (count-- > 0)
        check(next(transfers).dto_completion_event_data.status == DAT_DTO_SUCCESS, "a transfer");
}

static void answer(void) {
    printf("%d\n", getpid());
    fflush(stdout);
}

int main(int argc, char** argv) {
    check(argc == 2, "usage: puppet ADAPTER");
    open_adapter(argv[1]);
    char line[64], verb[16];
    for (answer(); fgets(line, sizeof line, stdin); answer()) {
        int n = 0;
        unsigned bytes = 0;
        check(sscanf(line, "%15s %d %u", verb, &n, &bytes) > 0, "a command"); // NOLINT
        if (!strcmp(verb, "connect")) {
            while (n-- > 0) connect_one();
        } else if (!strcmp(verb, "share")) {
            OK(dat_srq_create(ia, pz, &(DAT_SRQ_ATTR){.max_recv_dtos = 4, .max_recv_iov = 1},
                              &srq));
        } else if (!strcmp(verb, "call")) {
            call(&(DAT_EP_HANDLE){NULL});
        } else if (!strcmp(verb, "take")) {
            take(n);
        } else if (!strcmp(verb, "stream")) {
            for (answer(); poll(&(struct pollfd){.events = POLLIN}, 1, 1) == 0; take(1))
                OK(post("write", n, 1000));
        } else if (!strcmp(verb, "fork")) {
            if (fork() != 0) return wait(NULL) < 0;
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            open_adapter(argv[1]);
        } else if (!strcmp(verb, "become")) {
            OK(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG));
            check(setuid(n) == 0, "setuid");
            open_adapter(argv[1]);
        } else {
            OK(post(verb, n, bytes));
        }
    }
    return 0;
}
