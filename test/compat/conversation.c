/* A DAT 1.2 program talks to a 2.0 one on the named adapter, each as server in turn: first from two
 * processes, then from two threads, with both libraries in use in one process. */
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "test/compat/peer.h"

static char* adapter;
static int rendezvous[2];
static int old_serves;

static void* old_end(void* unused) {
    peer_1_2(adapter, old_serves, rendezvous[old_serves]);
    return unused;
}

static void new_end(void) {
    peer_2_0(adapter, !old_serves, rendezvous[!old_serves]);
}

int main(int argc, char** argv) {
    if (argc != 2 || pipe(rendezvous) != 0) return 2;
    adapter = argv[1];

    for (old_serves = 0; old_serves < 2; ++old_serves) {
        if (fork() == 0) {
            old_end(NULL);
            return 0;
        }
        new_end();
        int status = -1;
        if (wait(&status) < 0 || status != 0) return 1;
    }
    for (old_serves = 0; old_serves < 2; ++old_serves) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, old_end, NULL) != 0) return 1;
        new_end();
        pthread_join(thread, NULL);
    }
    puts("4 conversations between DAT 1.2 and 2.0 passed");
    return 0;
}
