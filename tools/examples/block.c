// A block server for many clients, in one thread and one epoll loop. A client logs in with a line
// of text, and its socket becomes an RDMA connection. It then asks for a block by a Send, which
// lands in a shared receive queue. The server lends it that block through an RMR, and the client
// writes and reads it directly. The login only names the client: nothing is authenticated.
//
//   dapple-example-block server ADAPTER ADDRESS PORT          until SIGINT or SIGTERM
//   dapple-example-block client ADAPTER ADDRESS PORT NAME BLOCK
//
// The adapter must have RMRs of endpoint scope, as software and most devices do.

#include <dat2/udat.h>

#include <ctype.h>
#include <dat2/dat_iw_extensions.h>
#include <err.h>
#include <errno.h>
#include <netdb.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <time.h>
#include <unistd.h>

enum { blocks = 64, block_size = 64 * 1024, max_clients = 64, receives = 16, patience_s = 10 };

// The protocol, in host byte order to keep the example short.
static const char login[] = "LOGIN ", welcome[] = "OK\n";
typedef uint32_t Request;      // a block's number
typedef DAT_RMR_TRIPLET Reply; // where it is, until the client's next request

static DAT_IA_HANDLE ia;
static DAT_PZ_HANDLE pz;
static DAT_EVD_HANDLE async_events, events;

#define CHECK(call) check(call, #call)
static void check(DAT_RETURN result, const char* call) {
    const char *type = "", *subtype = "";
    if (result == DAT_SUCCESS) return;
    dat_strerror(result, &type, &subtype);
    errx(1, "%.*s: %s %s", (int)strcspn(call, "("), call, type, subtype);
}

// With one EVD for everything, the end of a connection follows all of its completions.
static void open_adapter(char* name) {
    CHECK(dat_ia_open(name, max_clients, &async_events, &ia));
    CHECK(dat_pz_create(ia, &pz));
    CHECK(dat_evd_create(
        ia, 8 * max_clients, NULL,
        DAT_EVD_CR_FLAG | DAT_EVD_CONNECTION_FLAG | DAT_EVD_DTO_FLAG | DAT_EVD_RMR_BIND_FLAG,
        &events));
}

// All the memory that DAT touches. A peer reaches none of it but through an RMR.
static struct {
    Request requests[receives];
    Reply replies[max_clients];
    unsigned char disk[blocks][block_size];
} memory;
static DAT_LMR_HANDLE lmr;
static DAT_LMR_CONTEXT lmr_context;

static void register_memory(void) {
    CHECK(dat_lmr_create(ia, DAT_MEM_TYPE_VIRTUAL, (DAT_REGION_DESCRIPTION){.for_va = &memory},
                         sizeof memory, pz,
                         DAT_MEM_PRIV_LOCAL_READ_FLAG | DAT_MEM_PRIV_LOCAL_WRITE_FLAG,
                         DAT_VA_TYPE_VA, &lmr, &lmr_context, NULL, NULL, NULL));
}

#define SEGMENT(object) (&(DAT_LMR_TRIPLET){(uintptr_t) & (object), sizeof(object), lmr_context})

// ---- The server ----

typedef struct {
    enum { vacant, logging_in, converted } stage;
    int fd;
    time_t deadline; // for the login
    char line[64];
    size_t line_size;
    DAT_EP_HANDLE ep;
    DAT_RMR_HANDLE rmr;
    DAT_IW_SSP_HANDLE ssp;
} Client;

// What epoll reports, beside a client's index.
enum { from_listener = max_clients, from_cno, from_signal };

static Client clients[max_clients];
static DAT_SRQ_HANDLE srq;
static int loop;

static time_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec;
}

static void watch(int fd, uint32_t source) {
    struct epoll_event interest = {.events = EPOLLIN, .data.u32 = source};
    if (epoll_ctl(loop, EPOLL_CTL_ADD, fd, &interest) != 0) err(1, "epoll_ctl");
}

static const char* name_of(const Client* client) {
    return client->line + strlen(login);
}

static Client* client_of(DAT_HANDLE ep_or_ssp) {
    DAT_CONTEXT context;
    CHECK(dat_get_consumer_context(ep_or_ssp, &context));
    return context.as_ptr;
}

static void drop(Client* client, const char* why) {
    printf("%s: %s\n", client->stage == converted ? name_of(client) : "login", why);
    if (client->stage == logging_in) close(client->fd);
    if (client->ssp) CHECK(dat_iw_ssp_free(client->ssp));
    if (client->rmr) CHECK(dat_rmr_free(client->rmr));
    if (client->ep) CHECK(dat_ep_free(client->ep));
    *client = (Client){0};
}

static void admit(int listener) {
    int fd = accept(listener, NULL, NULL);
    if (fd < 0) return;
    for (uint32_t i = 0; i < max_clients; i++) {
        if (clients[i].stage != vacant) continue;
        clients[i] = (Client){.stage = logging_in, .fd = fd, .deadline = now() + patience_s};
        watch(fd, i);
        return;
    }
    warnx("no room for another client");
    close(fd);
}

static void convert(Client* client) {
    DAT_CONTEXT context = {.as_ptr = client};
    CHECK(dat_ep_create_with_srq(ia, pz, events, events, events, srq, NULL, &client->ep));
    CHECK(dat_set_consumer_context(client->ep, context));
    CHECK(dat_rmr_create_for_ep(pz, &client->rmr));

    // The provider keeps a duplicate, so a close alone would leave the socket in our epoll set.
    epoll_ctl(loop, EPOLL_CTL_DEL, client->fd, NULL);
    DAT_RETURN result = dat_iw_ssp_create(ia, client->fd, client->ep, events, welcome,
                                          sizeof welcome - 1, &client->ssp);
    close(client->fd);
    client->stage = converted;
    if (result == DAT_SUCCESS) {
        CHECK(dat_set_consumer_context(client->ssp, context));
    } else {
        drop(client, "cannot convert");
    }
}

// Reads one byte at a time: the whole line must leave the socket, and nothing after it.
static void read_login(Client* client) {
    char byte = 0;
    ssize_t size = recv(client->fd, &byte, 1, MSG_DONTWAIT);
    if (size < 0 && errno == EAGAIN) return;
    if (size <= 0) {
        drop(client, "hung up");
    } else if (byte == '\n' && strncmp(client->line, login, strlen(login)) == 0) {
        convert(client);
    } else if (isprint((unsigned char)byte) && client->line_size + 1 < sizeof client->line) {
        client->line[client->line_size++] = byte;
    } else if (byte != '\r') {
        drop(client, "refused");
    }
}

static void post_receive(Request* request) {
    CHECK(dat_srq_post_recv(srq, 1, SEGMENT(*request), (DAT_DTO_COOKIE){.as_ptr = request}));
}

// The bind revokes the client's last block. If the client has just gone, both posts are flushed.
static bool lend(Client* client, Request block) {
    if (block >= blocks) return false;
    Reply* reply = &memory.replies[client - clients];
    *reply = (Reply){(uintptr_t)memory.disk[block], block_size, 0};
    return dat_rmr_bind(client->rmr, lmr, SEGMENT(memory.disk[block]),
                        DAT_MEM_PRIV_REMOTE_READ_FLAG | DAT_MEM_PRIV_REMOTE_WRITE_FLAG,
                        DAT_VA_TYPE_VA, client->ep, (DAT_RMR_COOKIE){0},
                        DAT_COMPLETION_SUPPRESS_FLAG, &reply->rmr_context) == DAT_SUCCESS &&
           dat_ep_post_send(client->ep, 1, SEGMENT(*reply), (DAT_DTO_COOKIE){0},
                            DAT_COMPLETION_SUPPRESS_FLAG) == DAT_SUCCESS;
}

static void complete(const DAT_DTO_COMPLETION_EVENT_DATA* done) {
    Request* request = done->user_cookie.as_ptr;
    if (!request) return; // a reply that failed; the connection's end follows
    Client* client = client_of(done->ep_handle);
    if (done->status == DAT_DTO_SUCCESS &&
        (done->transfered_length != sizeof *request || !lend(client, *request))) {
        printf("%s: bad request\n", name_of(client));
        CHECK(dat_ep_disconnect(client->ep, DAT_CLOSE_ABRUPT_FLAG));
    }
    post_receive(request);
}

static void answer(const DAT_CR_ARRIVAL_EVENT_DATA* arrival) {
    if (dat_cr_accept(arrival->cr_handle, DAT_HANDLE_NULL, 0, NULL) == DAT_SUCCESS) return;
    CHECK(dat_cr_reject(arrival->cr_handle, 0, NULL));
    drop(client_of(arrival->sp_handle.rsp_handle), "cannot accept");
}

static void handle(const DAT_EVENT* event) {
    const DAT_EVENT_DATA* data = &event->event_data;
    switch (event->event_number) {
    case DAT_CONNECTION_REQUEST_EVENT: answer(&data->cr_arrival_event_data); break;
    case DAT_DTO_COMPLETION_EVENT: complete(&data->dto_completion_event_data); break;
    case DAT_CONNECTION_EVENT_ESTABLISHED:
        printf("%s: connected\n", name_of(client_of(data->connect_event_data.ep_handle)));
        break;
    // Nothing of this client's is queued behind these, so it can be freed at once.
    case DAT_CONNECTION_EVENT_DISCONNECTED:
        drop(client_of(data->connect_event_data.ep_handle), "left");
        break;
    case DAT_CONNECTION_EVENT_BROKEN:
    case DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR:
        drop(client_of(data->connect_event_data.ep_handle), "lost");
        break;
    case DAT_RMR_BIND_COMPLETION_EVENT:    // a failure; the connection's end follows
    case DAT_ASYNC_ERROR_EP_BROKEN: break; // every endpoint of an SRQ ends with one
    default: warnx("event %#x", event->event_number);
    }
}

// The descriptor stays readable until every EVD that has triggered has been named.
static void drain(DAT_CNO_HANDLE cno) {
    DAT_EVD_HANDLE evd;
    DAT_EVENT event;
    CHECK(dat_cno_trigger(cno, &evd));
    while (evd && dat_evd_dequeue(evd, &event) == DAT_SUCCESS) handle(&event);
}

static int stop_signals(void) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    return signalfd(-1, &signals, 0);
}

static int listen_on(const struct addrinfo* address) {
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK, 0);
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (bind(fd, address->ai_addr, address->ai_addrlen) != 0 || listen(fd, max_clients) != 0)
        err(1, "listen");
    return fd;
}

static void serve(const struct addrinfo* address) {
    DAT_SRQ_ATTR shape = {receives, 1, DAT_SRQ_LW_DEFAULT};
    CHECK(dat_srq_create(ia, pz, &shape, &srq));
    for (int i = 0; i < receives; i++) post_receive(&memory.requests[i]);

    DAT_FD cno_fd;
    DAT_CNO_HANDLE cno;
    CHECK(dat_cno_fd_create(ia, &cno_fd, &cno));
    CHECK(dat_evd_modify_cno(events, cno));
    CHECK(dat_evd_modify_cno(async_events, cno));

    int listener = listen_on(address);
    loop = epoll_create1(0);
    watch(listener, from_listener);
    watch(cno_fd, from_cno);
    watch(stop_signals(), from_signal);
    puts("listening");

    for (;;) {
        struct epoll_event ready;
        if (epoll_wait(loop, &ready, 1, 1000) == 1) {
            switch (ready.data.u32) {
            case from_signal: return;
            case from_listener: admit(listener); break;
            case from_cno: drain(cno); break;
            default: read_login(&clients[ready.data.u32]);
            }
        }
        // After the login, the provider's peer_timeout takes over.
        for (Client* client = clients; client < clients + max_clients; client++)
            if (client->stage == logging_in && now() > client->deadline) drop(client, "too slow");
    }
}

// ---- The client ----

static void expect(DAT_EVENT_NUMBER number) {
    DAT_EVENT event;
    DAT_COUNT more;
    CHECK(dat_evd_wait(events, patience_s * 1000000, 1, &event, &more));
    if (event.event_number != number) errx(1, "event %#x, not %#x", event.event_number, number);
    if (number == DAT_DTO_COMPLETION_EVENT &&
        event.event_data.dto_completion_event_data.status != DAT_DTO_SUCCESS)
        errx(1, "the server ended the connection");
}

static DAT_EP_HANDLE log_in(const struct addrinfo* server, const char* name) {
    int fd = socket(server->ai_family, SOCK_STREAM, 0);
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){patience_s, 0},
               sizeof(struct timeval));
    if (connect(fd, server->ai_addr, server->ai_addrlen) != 0) err(1, "connect");
    char heard[sizeof welcome] = "";
    if (dprintf(fd, "%s%s\n", login, name) < 0 ||
        recv(fd, heard, strlen(welcome), MSG_WAITALL) < 0 || strcmp(heard, welcome) != 0)
        errx(1, "the login failed");

    DAT_EP_HANDLE ep;
    CHECK(dat_ep_create(ia, pz, events, events, events, NULL, &ep));
    CHECK(dat_iw_socket_connect(ep, fd, patience_s * 1000000, 0, NULL));
    close(fd);
    expect(DAT_CONNECTION_EVENT_ESTABLISHED);
    return ep;
}

// Says who wrote the block last, signs it, and reads it back.
static void visit(const struct addrinfo* server, const char* name, Request block) {
    DAT_EP_HANDLE ep = log_in(server, name);
    DAT_DTO_COOKIE none = {0};
    Reply* remote = &memory.replies[0];
    memory.requests[0] = block;
    CHECK(dat_ep_post_recv(ep, 1, SEGMENT(*remote), none, DAT_COMPLETION_DEFAULT_FLAG));
    CHECK(dat_ep_post_send(ep, 1, SEGMENT(memory.requests[0]), none, DAT_COMPLETION_SUPPRESS_FLAG));
    expect(DAT_DTO_COMPLETION_EVENT);

    enum { before, written, after };
    for (int i = 0; i < block_size; i++) memory.disk[written][i] = (unsigned char)(i % 251 + block);
    snprintf((char*)memory.disk[written], block_size, "%s", name);
    for (int step = before; step <= after; step++) {
        CHECK((step == written ? dat_ep_post_rdma_write : dat_ep_post_rdma_read)(
            ep, 1, SEGMENT(memory.disk[step]), none, remote, DAT_COMPLETION_DEFAULT_FLAG));
        expect(DAT_DTO_COMPLETION_EVENT);
    }
    printf("block %u was signed \"", block);
    for (int i = 0; i < 64 && isprint(memory.disk[before][i]); i++) putchar(memory.disk[before][i]);
    puts("\"");
    if (memcmp(memory.disk[written], memory.disk[after], block_size) != 0) errx(1, "wrong data");
    puts("data verified");

    CHECK(dat_ep_disconnect(ep, DAT_CLOSE_GRACEFUL_FLAG));
    expect(DAT_CONNECTION_EVENT_DISCONNECTED);
}

int main(int argc, char** argv) {
    bool server = argc == 5 && strcmp(argv[1], "server") == 0;
    bool client = argc == 7 && strcmp(argv[1], "client") == 0;
    if (!server && !client)
        errx(2, "usage: server ADAPTER ADDRESS PORT | client ADAPTER ADDRESS PORT NAME BLOCK");
    char* end = "";
    unsigned long block = client ? strtoul(argv[6], &end, 10) : 0;
    if (*end != '\0' || end == argv[argc - 1] || block > UINT32_MAX) errx(2, "bad block number");
    setlinebuf(stdout);

    struct addrinfo hints = {.ai_socktype = SOCK_STREAM}, *address;
    int error = getaddrinfo(argv[3], argv[4], &hints, &address);
    if (error != 0) errx(1, "bad address or port: %s", gai_strerror(error));

    open_adapter(argv[2]);
    register_memory();
    if (server) serve(address);
    if (client) visit(address, argv[5], (Request)block);
    CHECK(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG));
    freeaddrinfo(address);
    return 0;
}
