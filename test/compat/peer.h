#pragma once

/* Each holds one conversation, and ends the process with status 1 if anything is amiss. The server
 * writes its qualifier to `rendezvous`, and the client reads it there. The adapter is named after
 * the path that it should use. */
void peer_1_2(char* adapter, int is_server, int rendezvous);
void peer_2_0(char* adapter, int is_server, int rendezvous);
