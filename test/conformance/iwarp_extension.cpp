// The iWARP extension: turning a connected TCP socket into an RDMA connection.
#include <dat2/dat_iw_extensions.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <vector>

#include "test/harness/side.hpp"

namespace dapple::test {
namespace {

struct IwarpExtension : Side {
    IwarpExtension() {
        need(provider_attribute(DAT_IW_ATTR_SSP) == "TRUE", "the iWARP extension");
        fd = open_stream(usual_family(), passive);
    }

    int usual_family() const {
        return between_hosts() ? limits.ia_address_ptr->sa_family : AF_INET;
    }

    // A TCP connection to the peer: over loopback, or between the adapters' addresses.
    int open_stream(int family, bool listening) {
        Target at{};
        at.storage.ss_family = family;
        if (between_hosts()) {
            need(family == usual_family(), "an adapter with an IPv6 address");
            at = target_at(limits.ia_address_ptr, 0).with_port();
        } else if (family == AF_INET) {
            reinterpret_cast<sockaddr_in&>(at.storage).sin_addr.s_addr = htonl(INADDR_LOOPBACK);
        } else {
            reinterpret_cast<sockaddr_in6&>(at.storage).sin6_addr = in6addr_loopback;
        }
        const int first = socket(family, SOCK_STREAM, 0);
        socklen_t size = sizeof at.storage;
        need(bind(first, at.address(), size) == 0, "a loopback address of each IP version");
        CHECK_EQ(getsockname(first, at.address(), &size), 0);
        if (listening) CHECK_EQ(::listen(first, 1), 0);
        Target peer = exchange(at);
        if (!listening) {
            CHECK_EQ(connect(first, peer.address(), size), 0);
            return first;
        }
        const int accepted = accept(first, nullptr, nullptr);
        close(first);
        return accepted;
    }

    void say(std::string_view text) const {
        CHECK_EQ(send(fd, text.data(), text.size(), MSG_NOSIGNAL), text.size());
    }

    // Reads `size` bytes, or fewer if the stream ends.
    std::string hear(std::size_t size) const {
        std::string text(size, '\0');
        std::size_t done = 0;
        for (pollfd readable{fd, POLLIN, 0}; done < size;) {
            CHECK_EQ(poll(&readable, 1, static_cast<int>(patience() / 1000)), 1);
            const ssize_t count = recv(fd, &text[done], size - done, MSG_DONTWAIT);
            if (count <= 0) break;
            done += count;
        }
        return text.substr(0, done);
    }

    // The socket must be the program's again, with no byte lost or added.
    void expect_plain_stream() {
        say(active ? "from active" : "and passive");
        CHECK_TEXT(hear(11), active ? "and passive" : "from active");
        meet();
    }

    void expect_shut_down() const {
        CHECK(send(fd, "x", 1, MSG_NOSIGNAL) < 0 && (errno == EPIPE || errno == ECONNRESET));
    }

    std::vector<int> socket_options() const {
        std::vector<int> values = {fcntl(fd, F_GETFL), fcntl(fd, F_GETFD)};
        for (const auto& [level, name] : {std::pair<int, int>{SOL_SOCKET, SO_LINGER},
                                          {SOL_SOCKET, SO_KEEPALIVE},
                                          {SOL_SOCKET, SO_RCVLOWAT},
                                          {IPPROTO_TCP, TCP_NODELAY},
                                          {IPPROTO_TCP, TCP_KEEPIDLE},
                                          {IPPROTO_TCP, TCP_KEEPINTVL},
                                          {IPPROTO_TCP, TCP_KEEPCNT},
                                          {IPPROTO_TCP, TCP_USER_TIMEOUT}}) {
            int value[2] = {};
            socklen_t size = sizeof value;
            CHECK_EQ(getsockopt(fd, level, name, value, &size), 0);
            values.push_back(value[0]);
        }
        return values;
    }

    DAT_RETURN create_ssp(std::string_view message = "") {
        return dat_iw_ssp_create(ia, fd, ep, arrivals, message.data(),
                                 static_cast<DAT_COUNT>(message.size()), &ssp);
    }

    DAT_RETURN socket_connect(std::string_view private_data = "",
                              DAT_TIMEOUT timeout = DAT_TIMEOUT_INFINITE) const {
        return dat_iw_socket_connect(ep, fd, timeout, static_cast<DAT_COUNT>(private_data.size()),
                                     private_data.data());
    }

    // Takes the conversion as far as the request, which the passive side gets.
    Arrival convert(std::string_view private_data = "") {
        if (passive) OK(create_ssp("go ahead"));
        if (active) CHECK_TEXT(hear(8), "go ahead");
        if (active) OK(socket_connect(private_data));
        return passive ? next_arrival() : Arrival{};
    }

    void expect_conversion_works() {
        complete(ep, convert().cr_handle);
        expect_working(ep);
    }

    DAT_IW_SSP_PARAM param() const {
        DAT_IW_SSP_PARAM result{};
        OK(dat_iw_ssp_query(ssp, DAT_IW_SSP_FIELD_ALL, &result));
        return result;
    }

    void expect_ssp_failure() const {
        ep.expect(DAT_CONNECTION_EVENT_BROKEN);
        CHECK_EQ(param().ssp_state, DAT_IW_SSP_STATE_NON_OPERATIONAL);
        CHECK(is_empty(arrivals));
        OK(dat_iw_ssp_free(ssp));
    }

    int fd = -1;
    DAT_IW_SSP_HANDLE ssp = nullptr;
};

PAIR_TEST(IwarpExtension, point_1_the_provider_announces_it) {
    CHECK_TEXT(provider_attribute(DAT_EXTENSION_ATTR), "TRUE");
    CHECK_TEXT(provider_attribute(DAT_EXTENSION_ATTR_VERSION), "2.0.1");
    CHECK(limits.extension_supported != DAT_EXTENSION_NONE);
}

PAIR_TEST(IwarpExtension, point_2_an_ssp_reserves_its_ep_and_is_a_handle_like_any_other) {
    OK(create_ssp());
    CHECK_EQ(ep.state(), DAT_EP_STATE_RESERVED);
    CHECK(param().ia_handle == ia && param().evd_handle == arrivals && param().ep_handle == ep);
    CHECK_EQ(param().ssp_state, DAT_IW_SSP_STATE_OPERATIONAL);
    DAT_HANDLE_TYPE type{};
    DAT_CONTEXT context{};
    OK(dat_get_handle_type(ssp, &type));
    CHECK_EQ(type, DAT_IW_HANDLE_TYPE_SSP);
    OK(dat_set_consumer_context(ssp, cookie_of(5)));
    OK(dat_get_consumer_context(ssp, &context));
    CHECK_EQ(context.as_64, 5);
    RETURNS(dat_evd_free(arrivals), DAT_INVALID_STATE);
    RETURNS(dat_ep_free(ep), DAT_INVALID_STATE);
}

PAIR_TEST(IwarpExtension, point_2_the_passive_side_may_be_the_one_that_called) {
    fd = open_stream(usual_family(), active);
    expect_conversion_works();
}

PAIR_TEST(IwarpExtension, point_2_the_final_message_is_copied_and_sent_without_blocking) {
    const std::string original = pattern(8 * mib);
    if (passive) {
        say("earlier");
        std::string message = original;
        OK(create_ssp(message));
        message.assign(message.size(), '\0');
    }
    meet(); // Nothing has been read yet.
    if (active) CHECK(hear(7 + original.size()) == "earlier" + original);
    if (active) OK(socket_connect());
    complete(ep, passive ? next_arrival().cr_handle : nullptr);
}

PAIR_TEST(IwarpExtension, point_2_with_no_final_message_the_request_may_come_first) {
    if (active) OK(socket_connect());
    meet();
    if (passive) OK(create_ssp());
    complete(ep, passive ? next_arrival().cr_handle : nullptr);
    expect_working(ep);
}

PAIR_TEST(IwarpExtension, point_3_private_data_and_events_are_those_of_a_connect) {
    const std::string most = pattern(provider.max_private_data_size);
    const Arrival arrival = convert(most);
    if (active) CHECK_EQ(ep.state(), DAT_EP_STATE_ACTIVE_CONNECTION_PENDING);
    meet();
    if (passive) {
        const DAT_CR_PARAM request = query(arrival.cr_handle);
        expect_private_data(request.private_data, request.private_data_size, most);
        OK(ep.accept(arrival.cr_handle, "welcome"));
    }
    const DAT_CONNECTION_EVENT_DATA data = ep.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
    if (active) expect_private_data(data.private_data, data.private_data_size, "welcome");
    meet();
    if (passive) OK(dat_ep_disconnect(ep, DAT_CLOSE_GRACEFUL_FLAG));
    ep.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
}

PAIR_TEST(IwarpExtension, point_3_the_connection_carries_rdma_and_earlier_receives) {
    const Buffer received = make_buffer(100);
    const Buffer source = make_buffer(300'000).fill();
    const Buffer sink = make_buffer(source.size);
    const DAT_RMR_TRIPLET remote = exchange(make_buffer(source.size).remote());
    OK(ep.post_recv(received));
    complete(ep, convert().cr_handle);
    ep.write(source, remote);
    ep.read(sink, remote);
    ep.send(source.slice(0, 100));
    ep.expect_receive();
    CHECK(sink.holds() && received.holds());
}

PAIR_TEST(IwarpExtension, point_3_an_unanswered_request_times_out_and_shuts_the_socket_down) {
    if (passive) {
        CHECK(hear(1000).starts_with(provider_attribute("DAPPLE_SETTING_KEY_FILE").starts_with('/')
                                         ? "\x16\x03"
                                         : "MPA ID Req Frame"));
        return;
    }
    OK(socket_connect("", patience() / 100));
    ep.expect(DAT_CONNECTION_EVENT_TIMED_OUT);
    expect_shut_down();
}

PAIR_TEST(IwarpExtension, point_3_a_peer_that_hangs_up_is_non_peer_rejected) {
    if (active) OK(socket_connect());
    meet();
    if (passive) close(fd);
    if (active) ep.expect(DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
}

PAIR_TEST(IwarpExtension, point_4_the_request_names_the_ssp_its_port_and_its_ep) {
    Target local{};
    socklen_t size = sizeof local.storage;
    CHECK_EQ(getsockname(fd, local.address(), &size), 0);
    const DAT_PORT_QUAL peer_port = exchange(port_of(local.address()));
    const Arrival arrival = convert();
    if (passive) {
        CHECK_EQ(arrival.sp_handle.rsp_handle, ssp);
        CHECK_EQ(arrival.conn_qual, port_of(local.address()));
        CHECK_EQ(query(arrival.cr_handle).remote_port_qual, peer_port);
        CHECK_EQ(query(arrival.cr_handle).local_ep_handle, ep.handle);
        CHECK_EQ(ep.state(), DAT_EP_STATE_PASSIVE_CONNECTION_PENDING);
        CHECK_EQ(param().ssp_state, DAT_IW_SSP_STATE_NON_OPERATIONAL);
        RETURNS(make_ep().accept(arrival.cr_handle), DAT_INVALID_HANDLE, DAT_INVALID_PARAMETER);
        OK(dat_cr_accept(arrival.cr_handle, nullptr, 0, nullptr));
    }
    complete(ep, nullptr);
    CHECK(is_empty(arrivals));
}

PAIR_TEST(IwarpExtension, point_5_freeing_a_spent_ssp_spares_the_request) {
    const Arrival arrival = convert();
    if (passive) OK(dat_iw_ssp_free(ssp));
    if (passive) RETURNS(dat_iw_ssp_free(ssp), DAT_INVALID_HANDLE);
    complete(ep, arrival.cr_handle);
    expect_working(ep);
}

PAIR_TEST(IwarpExtension, point_5_freeing_a_spent_ssp_spares_the_connection) {
    complete(ep, convert().cr_handle);
    if (passive) CHECK_EQ(param().ssp_state, DAT_IW_SSP_STATE_NON_OPERATIONAL);
    if (passive) OK(dat_iw_ssp_free(ssp));
    expect_working(ep);
}

PAIR_TEST(IwarpExtension, point_5_freeing_an_unused_ssp_returns_its_ep) {
    if (passive) OK(create_ssp());
    if (passive) OK(dat_iw_ssp_free(ssp));
    CHECK_EQ(ep.state(), DAT_EP_STATE_UNCONNECTED);
    expect_conversion_works();
}

PAIR_TEST(IwarpExtension, point_6_the_program_may_close_its_descriptor_at_once) {
    OK(passive ? create_ssp() : socket_connect());
    close(fd);
    if (passive) CHECK_EQ(param().socket_id, fd);
    complete(ep, passive ? next_arrival().cr_handle : nullptr);
    expect_working(ep);
}

PAIR_TEST(IwarpExtension, point_6_a_non_blocking_socket_works) {
    CHECK_EQ(fcntl(fd, F_SETFL, O_NONBLOCK), 0);
    expect_conversion_works();
}

PAIR_TEST(IwarpExtension, point_6_an_ipv6_socket_works) {
    fd = open_stream(AF_INET6, passive);
    expect_conversion_works();
}

PAIR_TEST(IwarpExtension, point_7_a_reject_gives_the_socket_back_as_it_was) {
    const std::vector<int> before = socket_options();
    const Arrival arrival = convert("please");
    char reason[] = "no";
    if (passive) OK(dat_cr_reject(arrival.cr_handle, 2, reason));
    if (active) {
        const DAT_CONNECTION_EVENT_DATA data = ep.expect(DAT_CONNECTION_EVENT_PEER_REJECTED);
        expect_private_data(data.private_data, data.private_data_size, reason);
    }
    expect_plain_stream(); // The passive side's bytes follow hard on the reject.
    CHECK(socket_options() == before);
    if (passive) OK(dat_iw_ssp_free(ssp));
    OK(dat_ep_reset(ep));
    expect_conversion_works();
}

PAIR_TEST(IwarpExtension, point_7_a_free_after_the_final_message_gives_the_socket_back) {
    const std::vector<int> before = socket_options();
    if (passive) OK(create_ssp("go ahead"));
    if (active) CHECK_TEXT(hear(8), "go ahead");
    meet();
    if (passive) OK(dat_iw_ssp_free(ssp));
    meet();
    expect_plain_stream();
    CHECK(socket_options() == before);
}

PAIR_TEST(IwarpExtension, point_7_a_free_within_the_final_message_shuts_the_socket_down) {
    const int small = 4096;
    CHECK_EQ(setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &small, sizeof small), 0);
    const std::string message = pattern(mib);
    if (passive) OK(create_ssp(message));
    if (passive) OK(dat_iw_ssp_free(ssp));
    if (passive) expect_shut_down();
    meet();
    if (active) CHECK(hear(mib).size() < mib);
}

PAIR_TEST(IwarpExtension, point_7_rdma_use_leaves_the_file_flags_and_ends_in_a_shutdown) {
    const int flags = fcntl(fd, F_GETFL);
    expect_conversion_works();
    CHECK_EQ(fcntl(fd, F_GETFL), flags);
    OK(dat_ep_disconnect(ep, DAT_CLOSE_GRACEFUL_FLAG));
    ep.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
    OK(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG));
    ia = nullptr;
    expect_shut_down();
}

PAIR_TEST(IwarpExtension, point_8_a_socket_that_dies_breaks_the_ep) {
    const Log log;
    if (passive) OK(create_ssp());
    meet();
    if (active) close(fd);
    if (passive) expect_ssp_failure();
    if (passive) log.expect_warnings(*this, 1, "the peer closed");
}

PAIR_TEST(IwarpExtension, point_8_a_byte_left_unread_by_the_passive_side_is_named) {
    const Log log;
    if (active) return say("login\r\n");
    CHECK_TEXT(hear(6), "login\r");
    OK(create_ssp());
    expect_ssp_failure();
    log.expect_warnings(*this, 1, "a byte was left unread");
}

PAIR_TEST(IwarpExtension, point_8_a_byte_left_unread_by_the_active_side_is_named) {
    const Log log;
    if (passive) return OK(create_ssp("go ahead\n"));
    CHECK_TEXT(hear(8), "go ahead");
    OK(socket_connect());
    ep.expect(DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
    log.expect_warnings(*this, 1, "a byte was left unread");
}

struct SilentPeer : Setting, IwarpExtension {
    SilentPeer() : Setting("DAPPLE_PEER_TIMEOUT", "1") {
        need(provider_attribute("DAPPLE_SETTING_PEER_TIMEOUT") == "1", "the setting peer_timeout");
    }
};

PAIR_TEST(SilentPeer, an_ssp_ends_after_peer_timeout) {
    if (active) return CHECK_TEXT(hear(100), "go ahead");
    const Log log;
    const std::uint64_t start = microseconds_now();
    OK(create_ssp("go ahead"));
    expect_ssp_failure();
    CHECK(microseconds_now() - start >= 1'000'000);
    log.expect_warnings(*this, 1, "within peer_timeout");
    expect_shut_down();
}

PAIR_TEST(IwarpExtension, point_8_anything_but_a_request_breaks_the_ep) {
    if (passive) {
        OK(create_ssp());
        expect_ssp_failure();
        expect_shut_down();
    } else {
        say("GET /index.html HTTP/1.0\r\n\r\n");
        CHECK_TEXT(hear(1), "");
    }
}

PAIR_TEST(IwarpExtension, point_9_only_a_connected_tcp_socket_is_accepted) {
    int local_pair[2] = {};
    int pipe_ends[2] = {};
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, local_pair) == 0 && pipe(pipe_ends) == 0);
    Target own{};
    socklen_t size = sizeof own.storage;
    const int datagram = socket(usual_family(), SOCK_DGRAM, 0);
    CHECK(getsockname(fd, own.address(), &size) == 0 &&
          connect(datagram, own.address(), size) == 0);
    for (const int wrong :
         {-1, 9999, pipe_ends[0], local_pair[0], datagram, socket(AF_INET, SOCK_STREAM, 0)}) {
        fd = wrong;
        RETURNS(create_ssp(), DAT_INVALID_PARAMETER);
        RETURNS(socket_connect(), DAT_INVALID_PARAMETER);
        CHECK_EQ(ep.state(), DAT_EP_STATE_UNCONNECTED);
    }
}

PAIR_TEST(IwarpExtension, point_9_a_socket_is_converted_only_once_at_a_time) {
    OK(passive ? create_ssp() : socket_connect());
    const Log log;
    const Endpoint other = make_ep();
    const int alias = dup(fd);
    DAT_IW_SSP_HANDLE second = nullptr;
    RETURNS(dat_iw_ssp_create(ia, fd, other, arrivals, "x", 1, &second), DAT_INVALID_PARAMETER);
    RETURNS(dat_iw_ssp_create(ia, alias, other, arrivals, "x", 1, &second), DAT_INVALID_PARAMETER);
    RETURNS(dat_iw_socket_connect(other, fd, patience(), 0, nullptr), DAT_INVALID_PARAMETER);
    CHECK_EQ(other.state(), DAT_EP_STATE_UNCONNECTED);
    log.expect_warnings(*this, 3, "has it already");
    close(alias);
    meet();
    complete(ep, passive ? next_arrival().cr_handle : nullptr);
    expect_working(ep);
}

PAIR_TEST(IwarpExtension, point_9_other_mistakes_are_named_and_leave_the_socket_untouched) {
    const std::vector<int> before = socket_options();
    RETURNS(dat_iw_ssp_create(ia, fd, ep, arrivals, "x", -1, &ssp), DAT_INVALID_PARAMETER);
    RETURNS(dat_iw_ssp_create(ia, fd, ep, arrivals, nullptr, 1, &ssp), DAT_INVALID_PARAMETER);
    RETURNS(dat_iw_ssp_create(ia, fd, ep, arrivals, "x", 1, nullptr), DAT_INVALID_PARAMETER);
    RETURNS(dat_iw_ssp_create(ia, fd, ep, ep.receives, "x", 1, &ssp), DAT_INVALID_HANDLE);
    RETURNS(dat_iw_ssp_create(ia, fd, pz, arrivals, "x", 1, &ssp), DAT_INVALID_HANDLE);
    RETURNS(socket_connect(pattern(1000)), DAT_INVALID_PARAMETER);
    RETURNS(socket_connect("", 0), DAT_INVALID_PARAMETER);
    establish(ep);
    RETURNS(create_ssp("x"), DAT_INVALID_STATE);
    RETURNS(socket_connect(), DAT_INVALID_STATE);
    expect_plain_stream();
    CHECK(socket_options() == before);
}

PAIR_TEST(IwarpExtension, point_9_a_bad_mask_or_operation_is_refused) {
    DAT_IW_SSP_PARAM result{};
    OK(create_ssp());
    RETURNS(dat_iw_ssp_query(ssp, static_cast<DAT_IW_SSP_PARAM_MASK>(0x20), &result),
            DAT_INVALID_PARAMETER);
    RETURNS(dat_iw_ssp_query(ssp, DAT_IW_SSP_FIELD_ALL, nullptr), DAT_INVALID_PARAMETER);
    RETURNS(dat_iw_ssp_free(nullptr), DAT_INVALID_HANDLE);
    for (DAT_HANDLE handle : {ia, ep.handle, ssp}) {
        RETURNS(dat_extension_op(handle, 99), DAT_NOT_IMPLEMENTED);
    }
}

} // namespace
} // namespace dapple::test
