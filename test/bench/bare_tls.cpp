// A stream of 1 MiB messages on a bare loopback TLS socket, with the library and the cipher that a
// key brings. Prints the MiB/s.
//
//   bench-bare-tls COUNT

#include <err.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

namespace {

unsigned give_key(SSL*, const char*, unsigned char* key, unsigned) {
    constexpr unsigned size = 32;
    std::memset(key, 1, size);
    return size;
}

unsigned offer_key(SSL* ssl, const char*, char* identity, unsigned room, unsigned char* key,
                   unsigned key_room) {
    std::snprintf(identity, room, "bench");
    return give_key(ssl, identity, key, key_room);
}

SSL* shake_hands(int fd, bool calls) {
    const int on = 1;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, "reno", 4); // as Dapple does within one host
    SSL_CTX* context = SSL_CTX_new(TLS_method());
    SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION);
    SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256");
    SSL_CTX_set_psk_client_callback(context, offer_key);
    SSL_CTX_set_psk_server_callback(context, give_key);
    SSL_CTX_set_read_ahead(context, 1);
    SSL* ssl = SSL_new(context);
    SSL_set_fd(ssl, fd);
    if ((calls ? SSL_connect(ssl) : SSL_accept(ssl)) != 1) errx(1, "the handshake failed");
    return ssl;
}

/// Returns once the receiver has it all.
void stream(SSL* ssl, bool sends, long count) {
    static std::vector<char> message(1 << 20, 'x');
    const auto move = [&](bool out, std::size_t size) {
        for (std::size_t done = 0, part = 0; done < size; done += part) {
            if (!(out ? SSL_write_ex(ssl, &message[done], size - done, &part)
                      : SSL_read_ex(ssl, &message[done], size - done, &part)))
                errx(1, "the peer has gone");
        }
    };
    while (count-- > 0) move(sends, message.size());
    move(!sends, 1);
}

} // namespace

int main(int argc, char** argv) {
    const long count = argc == 2 ? std::strtol(argv[1], nullptr, 10) : 0;
    if (count <= 0) errx(2, "usage: COUNT");

    sockaddr_in loopback{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    auto* address = reinterpret_cast<sockaddr*>(&loopback);
    socklen_t size = sizeof loopback;
    const int listener = socket(AF_INET, SOCK_STREAM, 0);
    const int near = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, address, size) != 0 || listen(listener, 1) != 0 ||
        getsockname(listener, address, &size) != 0 || connect(near, address, size) != 0)
        err(1, "connect");
    const int far = accept(listener, nullptr, nullptr);

    const pid_t child = fork();
    if (child < 0) err(1, "fork");
    const bool sends = child != 0;
    close(sends ? far : near);
    SSL* ssl = shake_hands(sends ? near : far, sends);
    stream(ssl, sends, count / 10 + 1);
    const auto start = std::chrono::steady_clock::now();
    stream(ssl, sends, count);
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    if (!sends) return 0;
    waitpid(child, nullptr, 0);
    std::printf("%.1f\n", double(count) / time.count());
}
