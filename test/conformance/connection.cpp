// Setting up a connection: each event, private data, addresses and ports.
#include <unistd.h>

#include "test/harness/side.hpp"

namespace dapple::test {
namespace {

struct Connection : Side {
    // Posted before connecting, this receive must come back when the attempt fails.
    void post_marker() const { OK(ep.post_recv({}, 9)); }

    DAT_CONNECTION_EVENT_DATA expect_failure(DAT_EVENT_NUMBER event, Where where = here()) const {
        const DAT_CONNECTION_EVENT_DATA data = ep.expect(event, where);
        ep.expect_receive(9, DAT_DTO_ERR_FLUSHED, where);
        CHECK(is_empty(ep.connections));
        return data;
    }

    static DAT_TIMEOUT short_timeout() { return patience() / 100; }
};

PAIR_TEST(Connection, established_reaches_both_sides_with_the_private_data) {
    const Arrival arrival = request(ep, pattern(31));
    if (passive) {
        const DAT_CR_PARAM param = query(arrival.cr_handle);
        expect_private_data(param.private_data, param.private_data_size, pattern(31));
        OK(ep.accept(arrival.cr_handle, pattern(17, 5)));
        RETURNS(dat_cr_reject(arrival.cr_handle, 0, nullptr), DAT_INVALID_HANDLE);
    }
    const DAT_CONNECTION_EVENT_DATA data = ep.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
    CHECK_EQ(ep.state(), DAT_EP_STATE_CONNECTED);
    expect_working(ep); // The event's pointer must outlast other traffic.
    if (active) expect_private_data(data.private_data, data.private_data_size, pattern(17, 5));
    if (passive) CHECK_EQ(data.private_data_size, 0);
}

PAIR_TEST(Connection, established_precedes_the_completions_on_a_shared_evd) {
    need(provider.evd_stream_merging_supported[2][3] == DAT_TRUE,
         "EVDs that merge completions with connection events");
    DAT_EVD_HANDLE evd = make_evd(DAT_EVD_DTO_FLAG | DAT_EVD_CONNECTION_FLAG);
    ep = make_ep({.receives = evd, .connections = evd});
    OK(ep.post_recv({}));
    const Arrival arrival = request(ep);
    if (passive) OK(ep.accept(arrival.cr_handle));
    ep.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
    ep.send({});
    ep.expect_receive();
}

PAIR_TEST(Connection, peer_rejected_carries_the_rejects_private_data) {
    post_marker();
    const Arrival arrival = request(ep);
    std::string reason = pattern(23);
    if (passive) {
        OK(dat_cr_reject(arrival.cr_handle, 23, reason.data()));
        RETURNS(ep.accept(arrival.cr_handle), DAT_INVALID_HANDLE);
        CHECK(stays_empty(arrivals)); // A consumer's reject is not retried.
        return;
    }
    const DAT_CONNECTION_EVENT_DATA data = expect_failure(DAT_CONNECTION_EVENT_PEER_REJECTED);
    expect_private_data(data.private_data, data.private_data_size, reason);
}

PAIR_TEST(Connection, peer_rejected_needs_no_private_data) {
    post_marker();
    const Arrival arrival = request(ep);
    if (passive) OK(dat_cr_reject(arrival.cr_handle, 0, nullptr));
    if (active) expect_failure(DAT_CONNECTION_EVENT_PEER_REJECTED);
}

SOLO_TEST(Connection, non_peer_rejected_when_the_port_is_closed) {
    post_marker();
    const Log log;
    OK(ep.connect(vacant_target()));
    expect_failure(DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
    if (!in_software()) return;
    log.expect_warnings(*this, 1, "nothing listens");
    log.expect_warnings(*this, 0, "InfiniBand");
}

SOLO_TEST(Connection, non_peer_rejected_also_when_the_time_out_is_short) {
    post_marker();
    OK(ep.connect(vacant_target(), "", short_timeout()));
    if (in_software()) {
        expect_failure(DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
        return;
    }
    // A device may not have resolved the route and had its first refusal by then.
    const DAT_EVENT_NUMBER number = next_event(ep.connections).event_number;
    CHECK(number == DAT_CONNECTION_EVENT_NON_PEER_REJECTED ||
          number == DAT_CONNECTION_EVENT_UNREACHABLE || number == DAT_CONNECTION_EVENT_TIMED_OUT);
}

PAIR_TEST(Connection, non_peer_rejected_when_the_listener_dies_before_answering) {
    post_marker();
    request(ep);
    if (passive) die();
    expect_failure(DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
}

PAIR_TEST(Connection, timed_out_when_the_request_is_not_answered) {
    const Target target = from_passive(listen());
    if (passive) return;
    post_marker();
    const std::uint64_t start = microseconds_now();
    const Log log;
    // A device must first resolve the route, or the event is UNREACHABLE.
    const DAT_TIMEOUT timeout = in_software() ? short_timeout() : 10 * short_timeout();
    OK(ep.connect(target, "", timeout));
    expect_failure(DAT_CONNECTION_EVENT_TIMED_OUT);
    log.expect_warnings(*this, 1, "the request had no answer");
    CHECK(microseconds_now() - start >= timeout);
}

// A listener whose backlog is full ignores a SYN, as an absent host would, and needs no network.
SOLO_TEST(Connection, unreachable_when_the_host_does_not_answer) {
    need(over_tcp(), "connections over TCP, with which this host can play an absent one");
    Target target = vacant_target().with_port();
    const int listener = socket(target.storage.ss_family, SOCK_STREAM, 0);
    const int filler = socket(target.storage.ss_family, SOCK_STREAM, 0);
    const int on = 1;
    CHECK_EQ(setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on), 0);
    CHECK_EQ(bind(listener, target.address(), sizeof target.storage), 0);
    CHECK_EQ(::listen(listener, 0), 0);
    CHECK_EQ(connect(filler, target.address(), sizeof target.storage), 0);
    post_marker();
    const Log log;
    OK(ep.connect(target, "", short_timeout()));
    expect_failure(DAT_CONNECTION_EVENT_UNREACHABLE);
    if (in_software()) log.expect_warnings(*this, 1, "the host did not answer");
    close(filler);
    close(listener);
}

PAIR_TEST(Connection, accept_completion_error_when_the_caller_has_given_up) {
    post_marker();
    const Arrival arrival = request(ep);
    meet();
    if (active) OK(dat_ep_disconnect(ep, DAT_CLOSE_ABRUPT_FLAG));
    if (active) expect_failure(DAT_CONNECTION_EVENT_DISCONNECTED);
    meet();
    if (active) return;
    OK(ep.accept(arrival.cr_handle));
    expect_failure(DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR);
}

PAIR_TEST(Connection, a_request_whose_caller_has_gone_can_still_be_queried_and_rejected) {
    const Arrival arrival = request(ep, "still here");
    meet();
    if (active) OK(dat_ep_free(ep));
    meet();
    if (active) return;
    CHECK(stays_empty(arrivals));
    const DAT_CR_PARAM param = query(arrival.cr_handle);
    expect_private_data(param.private_data, param.private_data_size, "still here");
    OK(dat_cr_reject(arrival.cr_handle, 0, nullptr));
}

PAIR_TEST(Connection, the_time_out_ends_with_the_set_up) {
    const Target target = from_passive(listen());
    const DAT_TIMEOUT timeout = patience() / 5; // the set-up must fit in, even on a busy host
    if (active) OK(ep.connect(target, "", timeout));
    complete(ep, passive ? next_arrival().cr_handle : nullptr);
    sleep_for(timeout);
    expect_working(ep);
}

SOLO_TEST(Connection, connect_refuses_bad_arguments_and_stays_unconnected) {
    Target target = vacant_target();
    const auto connect = [&](sockaddr* address, DAT_COUNT size, DAT_CONNECT_FLAGS flags = {}) {
        return dat_ep_connect(ep, address, target.qualifier, patience(), size, nullptr,
                              DAT_QOS_BEST_EFFORT, flags);
    };
    RETURNS(ep.connect(target, "", 0), DAT_INVALID_PARAMETER);
    RETURNS(connect(target.address(), -1), DAT_INVALID_PARAMETER);
    RETURNS(connect(target.address(), 4), DAT_INVALID_PARAMETER);
    RETURNS(connect(target.address(), 0, static_cast<DAT_CONNECT_FLAGS>(0x40)),
            DAT_INVALID_PARAMETER);
    RETURNS(connect(nullptr, 0), DAT_INVALID_PARAMETER, DAT_INVALID_ADDRESS);
    target.storage.ss_family = AF_UNIX;
    RETURNS(ep.connect(target), DAT_INVALID_ADDRESS);
    CHECK(ep.state() == DAT_EP_STATE_UNCONNECTED && is_empty(ep.connections));
}

PAIR_TEST(Connection, a_refused_accept_or_reject_leaves_the_request_and_the_ep_untouched) {
    DAT_CR_HANDLE cr = request(ep).cr_handle;
    if (passive) {
        RETURNS(dat_cr_accept(cr, ep, -1, nullptr), DAT_INVALID_PARAMETER);
        RETURNS(dat_cr_accept(cr, ep, 4, nullptr), DAT_INVALID_PARAMETER);
        RETURNS(dat_cr_accept(cr, nullptr, 0, nullptr), DAT_INVALID_HANDLE, DAT_INVALID_PARAMETER);
        RETURNS(dat_cr_accept(cr, pz, 0, nullptr), DAT_INVALID_HANDLE);
        RETURNS(dat_cr_reject(cr, 4, nullptr), DAT_INVALID_PARAMETER);
        CHECK_EQ(ep.state(), DAT_EP_STATE_UNCONNECTED);
    }
    complete(ep, cr);
}

PAIR_TEST(Connection, queries_report_real_addresses_and_ports) {
    const std::string peer = peer_host();
    const Arrival arrival = request(ep);
    const DAT_CR_PARAM of_request = passive ? query(arrival.cr_handle) : DAT_CR_PARAM{};
    if (passive) CHECK_TEXT(host_of(of_request.remote_ia_address_ptr), peer);
    complete(ep, arrival.cr_handle);

    const DAT_EP_PARAM mine = ep.query();
    CHECK_TEXT(host_of(mine.local_ia_address_ptr), host_of(limits.ia_address_ptr));
    CHECK_TEXT(host_of(mine.remote_ia_address_ptr), peer);
    CHECK(mine.local_port_qual != 0 && mine.local_port_qual != mine.remote_port_qual);
    CHECK_EQ(exchange(mine.local_port_qual), mine.remote_port_qual);
    if (passive) CHECK_EQ(mine.local_port_qual, arrival.conn_qual);
    if (passive) CHECK_EQ(mine.remote_port_qual, of_request.remote_port_qual);
}

PAIR_TEST(Connection, dup_connect_calls_the_same_service_point) {
    const Endpoint second = make_ep();
    char greeting[] = "again";
    RETURNS(dat_ep_dup_connect(second, ep, patience(), 0, nullptr, DAT_QOS_BEST_EFFORT),
            DAT_INVALID_STATE);
    establish(ep);
    if (active) OK(dat_ep_dup_connect(second, ep, patience(), 5, greeting, DAT_QOS_BEST_EFFORT));
    const Arrival arrival = passive ? next_arrival() : Arrival{};
    if (passive) {
        const DAT_CR_PARAM param = query(arrival.cr_handle);
        expect_private_data(param.private_data, param.private_data_size, greeting);
    }
    complete(second, arrival.cr_handle);
    expect_working(second);
}

SOLO_TEST(Connection, an_adapter_connects_to_itself) {
    const Endpoint server = make_ep();
    const Buffer sink = make_buffer(100);
    OK(server.post_recv(sink));
    OK(ep.connect(listen()));
    OK(server.accept(next_arrival().cr_handle));
    server.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
    ep.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
    ep.send(make_buffer(100).fill());
    server.expect_receive();
    CHECK(sink.holds());
}

PAIR_TEST(Connection, many_are_set_up_at_once_on_shared_evds) {
    constexpr int count = 20;
    const Target target = from_passive(listen());
    for (int i = 0; i < count; ++i) {
        const Endpoint each = make_ep(ep);
        OK(active ? each.connect(target) : each.accept(next_arrival().cr_handle));
    }
    for (int i = 0; i < count; ++i) expect_event(ep.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
}

PAIR_TEST(Connection, a_reset_ep_connects_again_after_a_failed_attempt) {
    const Arrival arrival = request(ep);
    if (passive) OK(dat_cr_reject(arrival.cr_handle, 0, nullptr));
    if (active) ep.expect(DAT_CONNECTION_EVENT_PEER_REJECTED);
    OK(dat_ep_reset(ep));
    establish(ep);
    expect_working(ep);
}

} // namespace
} // namespace dapple::test
