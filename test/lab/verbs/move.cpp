// Carrying a converted socket on to a queue pair. The sockets themselves are on loopback.
#include <dat2/dat_iw_extensions.h>
#include <poll.h>

#include <span>
#include <thread>
#include <utility>

#include "test/lab/verbs/fixtures.hpp"

namespace dapple::test {
namespace {

// Copies both ways until both streams have ended.
void relay(int outer, int inner, const std::function<void(std::span<char>)>& before_sending_out) {
    std::array<pollfd, 2> ends{{{outer, POLLIN}, {inner, POLLIN}}};
    std::array<char, 4096> bytes;
    while ((ends[0].fd >= 0 || ends[1].fd >= 0) && poll(ends.data(), ends.size(), -1) > 0) {
        for (pollfd& from : ends) {
            if (from.revents == 0) continue;
            const int to = from.fd == inner ? outer : inner;
            const ssize_t size = read(from.fd, bytes.data(), bytes.size());
            if (size > 0 && to == outer) before_sending_out(std::span(bytes).first(size));
            if (size > 0 && send(to, bytes.data(), size, MSG_NOSIGNAL) == size) continue;
            shutdown(to, SHUT_WR);
            from.fd = -1;
        }
    }
}

struct Move : Side {
    Move() { open_socket(); }

    void open_socket() {
        const Listening listening;
        const sockaddr_in at = from_passive(listening.at);
        fd = active ? dial(at) : listening.take();
        OK(ep.post_recv(inbox));
    }

    // Puts a relay into the passive side's stream. It holds back the offer of a move while
    // `meddle` is called with the port that has been offered, which it may change.
    void intercept_offer(const std::function<void(DAT_CONN_QUAL&)>& meddle) {
        if (active) return;
        const Listening listening;
        const int outer = std::exchange(fd, dial(listening.at));
        std::thread([this, outer, inner = listening.take(), meddle] {
            relay(outer, inner, [&](std::span<char> passing) {
                const std::string_view bytes(passing.data(), passing.size());
                // An offer holds the device's address, mapped into IPv6, and then the port.
                const std::size_t at = bytes.find(std::string_view("\0\0\xff\xff\x0a\x4d", 6));
                if (at == std::string_view::npos) return;
                const auto byte = [&](int i) {
                    return static_cast<std::uint8_t>(bytes.at(at + i));
                };
                DAT_CONN_QUAL port = byte(8) << 8 | byte(9);
                meddle(port);
                passing[at + 8] = static_cast<char>(port >> 8);
                passing[at + 9] = static_cast<char>(port);
                meddled = true;
            });
        }).detach();
    }

    // The receive was posted before the conversion, and both sides send at once.
    void expect_path(std::string_view path) {
        const auto event = ep.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
        ep.send(make_buffer(inbox.size).fill());
        if (active) CHECK_EQ(event.private_data_size, 7);
        if (active) expect_private_data(event.private_data, 7, "welcome");
        CHECK_TEXT(ep.path(), path);
        CHECK_TEXT(host_of(ep.query().remote_ia_address_ptr), "127.0.0.1");
        ep.expect_receive();
        CHECK(inbox.holds());

        const Buffer sink = make_buffer(inbox.size);
        ep.read(sink, exchange(inbox.remote()));
        CHECK(sink.holds());
        meet();
        if (active) OK(dat_ep_disconnect(ep, DAT_CLOSE_GRACEFUL_FLAG));
        ep.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
        CHECK(is_empty(ep.receives) && is_empty(ep.connections));
    }

    void convert_to(std::string_view path) {
        DAT_IW_SSP_HANDLE ssp = nullptr;
        if (active) OK(dat_iw_socket_connect(ep, fd, DAT_TIMEOUT_INFINITE, 0, nullptr));
        if (passive) OK(dat_iw_ssp_create(ia, fd, ep, arrivals, nullptr, 0, &ssp));
        if (passive) OK(ep.accept(next_arrival().cr_handle, "welcome"));
        expect_path(path);
        if (passive) OK(dat_iw_ssp_free(ssp));
    }

    int fd = -1;
    std::atomic<bool> meddled = false;
    Buffer inbox = make_buffer(100 * kib);
};

PAIR_TEST(Move, two_devices_take_over) {
    convert_to("verbs");
}

PAIR_TEST(Move, a_port_that_tcp_has_taken_does_not_keep_it_on_the_socket) {
    need(over_tcp(), "ports that are also TCP's (an iWARP device)");
    take_tcp_ports();
    for (int round = 0; round < 100; ++round) {
        convert_to("verbs");
        close(fd);
        OK(dat_ep_reset(ep));
        open_socket();
    }
}

PAIR_TEST(Move, a_third_party_without_the_token_is_refused) {
    const Log log;
    intercept_offer([&](DAT_CONN_QUAL port) {
        for (const std::string& guess : {std::string(), pattern(16)}) {
            const Endpoint intruder = make_ep();
            OK(intruder.connect(target_at(limits.ia_address_ptr, port), guess));
            intruder.expect(DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
        }
    });
    convert_to("verbs");
    if (passive) CHECK(meddled && log.says("lacks the token"));
}

struct Unsummed {
    Setting crc{"DAPPLE_CRC", "off"};
    Log log{"info"};
};

struct AlteredMove : Unsummed, Move {};

PAIR_TEST(AlteredMove, a_port_that_always_refuses_leaves_both_on_the_socket) {
    intercept_offer([](DAT_CONN_QUAL& port) { port = 1; });
    convert_to("tcp");
    if (active) CHECK(log.says("refuses every request"));
}

struct MixedMove : Choosing, Move {
    MixedMove() : Choosing(this_process().active == (options().ia_name == "siw") ? "siw" : "rxe") {}
};

PAIR_TEST(MixedMove, iwarp_and_roce_stay_on_the_socket) {
    convert_to("tcp");
}

struct FailedMove : Choosing, Move {
    FailedMove() : Choosing(this_process().active ? options().ia_name : "spare") {}
};

PAIR_TEST(FailedMove, a_device_that_cannot_be_reached_leaves_both_on_the_socket) {
    intercept_offer([](DAT_CONN_QUAL) { CHECK_EQ(std::system("ip address flush dev eth4"), 0); });
    convert_to("tcp");
    if (passive) CHECK(meddled);
}

} // namespace
} // namespace dapple::test
