// The IB extension's datagram endpoints.
#include <dat2/dat_ib_extensions.h>
#include <dat2/dat_iw_extensions.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "test/harness/side.hpp"

namespace dapple::test {
namespace {

struct Datagram : Side {
    static constexpr std::size_t header_size = 40;

    // What an event of the exchange of addresses says.
    struct Resolved {
        DAT_IB_ADDR_HANDLE& peer() { return extension.remote_ah; }
        std::string text() const {
            return {static_cast<const char*>(data.private_data),
                    static_cast<std::size_t>(data.private_data_size)};
        }

        DAT_CONNECTION_EVENT_DATA data;
        DAT_IB_EXTENSION_EVENT_DATA extension;
    };

    DAT_EP_ATTR datagram_attributes(DAT_COUNT depth = queue_depth) const {
        need(provider_attribute(DAT_IB_ATTR_UD) == "TRUE", "datagram endpoints (DAT_IB_UD)");
        DAT_EP_ATTR attributes = usual_attributes();
        attributes.service_type = static_cast<DAT_SERVICE_TYPE>(DAT_IB_SERVICE_TYPE_UD);
        attributes.max_recv_dtos = attributes.max_request_dtos = depth;
        return attributes;
    }

    static DAT_IB_EXTENSION_EVENT_DATA extension_of(const DAT_EVENT& event) {
        DAT_IB_EXTENSION_EVENT_DATA extension;
        std::memcpy(&extension, event.event_extension_data, sizeof extension);
        return extension;
    }

    static Resolved expect_outcome(const Endpoint& endpoint, DAT_IB_EVENT_NUMBER number,
                                   DAT_IB_EXT_TYPE type, Where where = here()) {
        const DAT_EVENT event = expect_event(endpoint.connections, number, where);
        const Resolved result{event.event_data.connect_event_data, extension_of(event)};
        check_equal(result.extension.type, type, "the extension's type", where);
        return result;
    }
    static Resolved expect_address(const Endpoint& endpoint, DAT_IB_EXT_TYPE type,
                                   Where where = here()) {
        return expect_outcome(endpoint, DAT_IB_UD_CONNECTION_EVENT_ESTABLISHED, type, where);
    }
    static void expect_error(const Endpoint& endpoint, Where where = here()) {
        expect_outcome(endpoint, DAT_IB_UD_CONNECTION_ERROR_EVENT, DAT_IB_UD_CONNECT_ERROR, where);
    }

    DAT_CR_HANDLE next_question(Where where = here()) const {
        const DAT_EVENT event = expect_event(arrivals, DAT_IB_UD_CONNECTION_REQUEST_EVENT, where);
        check_equal(extension_of(event).type, DAT_IB_UD_CONNECT_REQUEST, "its type", where);
        return event.event_data.cr_arrival_event_data.cr_handle;
    }

    // Gives each side the address of the other's `endpoint`.
    DAT_IB_ADDR_HANDLE introduce(const Endpoint& endpoint) {
        const Target target = from_passive(passive ? listen() : Target{});
        OK(active ? endpoint.connect(target) : endpoint.accept(next_question()));
        return expect_address(endpoint, active ? DAT_IB_UD_REMOTE_AH : DAT_IB_UD_PASSIVE_REMOTE_AH)
            .peer();
    }

    // In one process: the way from `ud` to another endpoint.
    DAT_IB_ADDR_HANDLE address_of(const Endpoint& other) {
        OK(ud.connect(listen()));
        OK(other.accept(next_question()));
        expect_address(other, DAT_IB_UD_PASSIVE_REMOTE_AH);
        return expect_address(ud, DAT_IB_UD_REMOTE_AH).peer();
    }

    static DAT_RETURN post(const Endpoint& from, DAT_IB_ADDR_HANDLE to, const Buffer& source,
                           Cookie cookie = 0, DAT_COMPLETION_FLAGS flags = no_flags) {
        DAT_LMR_TRIPLET local = source.local();
        return dat_ib_post_send_ud(from, source.size != 0, &local, &to, cookie_of(cookie), flags);
    }

    static Completion expect_transfer(DAT_EVD_HANDLE evd, DAT_IB_DTOS operation,
                                      DAT_IB_EXT_TYPE type, Where where) {
        const DAT_EVENT event = expect_event(evd, DAT_IB_DTO_EVENT, where);
        const Completion completion = event.event_data.dto_completion_event_data;
        check_equal(completion.status, DAT_DTO_SUCCESS, "the status", where);
        check_equal(completion.operation, operation, "the operation", where);
        check_equal(extension_of(event).type, type, "the extension's type", where);
        return completion;
    }
    static Completion expect_sent(const Endpoint& endpoint, Where where = here()) {
        return expect_transfer(endpoint.requests, DAT_IB_DTO_SEND_UD, DAT_IB_UD_SEND, where);
    }
    static Completion expect_arrival(const Endpoint& endpoint, Where where = here()) {
        return expect_transfer(endpoint.receives, DAT_IB_DTO_RECV_UD, DAT_IB_UD_RECV, where);
    }

    // Sends from `ud`, and compares what arrives at `other`.
    void expect_delivery(const Endpoint& other, const DAT_IB_ADDR_HANDLE& to,
                         Where where = here()) const {
        const Buffer sink = make_buffer(header_size + 100);
        OK_AT(other.post_recv(sink), where);
        OK_AT(post(ud, to, make_buffer(100).fill(7), 0, DAT_COMPLETION_SUPPRESS_FLAG), where);
        check_equal(expect_arrival(other, where).transfered_length, sink.size, "the size", where);
        check(sink.slice(header_size, 100).holds(7), "'the datagram is intact'", where);
    }

    static DAT_UINT64 counter(DAT_HANDLE object, int which) {
        DAT_UINT64 value = 0;
        OK(dat_ib_query_counters(object, which, &value, 0));
        return value;
    }

    static std::string carrier_of(const Endpoint& endpoint) {
        const DAT_EP_ATTR attributes = endpoint.query().ep_attr;
        return value_of("DAPPLE_CARRIER", attributes.ep_provider_specific,
                        attributes.ep_provider_specific_count);
    }
    // The longest datagram to a peer on the same adapter.
    std::size_t mtu() const {
        return carrier_of(ud) == "udp" ? 4096
                                       : std::stoul(provider_attribute("DAT_IB_TRANSPORT_MTU"));
    }

    static std::vector<int> sockets_of_type(int wanted) {
        std::vector<int> found;
        for (int descriptor = 0; descriptor < 2048; ++descriptor) {
            int type = 0;
            socklen_t size = sizeof type;
            const bool is_socket = getsockopt(descriptor, SOL_SOCKET, SO_TYPE, &type, &size) == 0;
            if (is_socket && type == wanted) found.push_back(descriptor);
        }
        return found;
    }
    static std::size_t count_sockets() {
        return sockets_of_type(SOCK_STREAM).size() + sockets_of_type(SOCK_DGRAM).size();
    }

    // Sends plain UDP to the one such socket that the provider has opened here.
    void send_as_stranger(const std::string& bytes) const {
        need(!provider_attribute("DAPPLE_TRANSPORT").empty(), "datagrams over UDP");
        const std::vector<int> own = sockets_of_type(SOCK_DGRAM);
        CHECK_EQ(own.size(), 1);
        sockaddr_in6 bound{};
        socklen_t size = sizeof bound;
        CHECK_EQ(getsockname(own[0], reinterpret_cast<sockaddr*>(&bound), &size), 0);
        Target to = target_at(limits.ia_address_ptr, ntohs(bound.sin6_port)).with_port();
        const int stranger = socket(to.address()->sa_family, SOCK_DGRAM, 0);
        CHECK_EQ(sendto(stranger, bytes.data(), bytes.size(), 0, to.address(), sizeof to.storage),
                 bytes.size());
        close(stranger);
    }

    Endpoint ud = make_ep(datagram_attributes());
};

PAIR_TEST(Datagram, connect_and_accept_exchange_addresses_and_private_data) {
    const Target target = from_passive(passive ? listen() : Target{});
    if (active) {
        OK(ud.connect(target, pattern(48)));
    } else {
        DAT_CR_HANDLE cr = next_question();
        expect_private_data(query(cr).private_data, query(cr).private_data_size, pattern(48));
        RETURNS(ep.accept(cr), DAT_INVALID_HANDLE);
        OK(ud.accept(cr, "answer"));
    }
    Resolved resolved =
        expect_address(ud, active ? DAT_IB_UD_REMOTE_AH : DAT_IB_UD_PASSIVE_REMOTE_AH);
    CHECK(resolved.data.ep_handle == ud.handle && resolved.peer().ah != nullptr);
    CHECK_EQ(resolved.extension.status, DAT_OP_SUCCESS);
    CHECK_TEXT(resolved.text(), active ? "answer" : pattern(48));
    Target theirs = exchange(target_at(limits.ia_address_ptr, 0));
    CHECK_TEXT(host_of(reinterpret_cast<sockaddr*>(&resolved.peer().ia_addr)),
               host_of(theirs.address()));
    if (!options().path.empty()) CHECK_TEXT(carrier_of(ud), over_tcp() ? "udp" : "verbs");

    OK(dat_ib_ud_cm_free(ud, resolved.extension.context));
    RETURNS(dat_ib_ud_cm_free(ud, resolved.extension.context), DAT_INVALID_PARAMETER);
    OK(dat_ib_ud_ah_free(ud, &resolved.peer()));
    RETURNS(dat_ib_ud_ah_free(ud, &resolved.peer()), DAT_INVALID_PARAMETER);
    RETURNS(post(ud, resolved.peer(), {}), DAT_INVALID_PARAMETER);
}

PAIR_TEST(Datagram, every_size_up_to_the_mtu_arrives_behind_40_bytes) {
    const DAT_IB_ADDR_HANDLE peer = introduce(ud);
    const std::size_t most = std::min(mtu(), exchange(mtu()));
    for (const std::size_t size : {std::size_t{0}, std::size_t{1}, std::size_t{333}, most}) {
        in_case(std::to_string(size) + " bytes");
        const Buffer sink = make_buffer(header_size + most + 8);
        OK(ud.post_recv(sink, 5));
        meet();
        OK(post(ud, peer, make_buffer(most).slice(0, size).fill(size), 6));
        const Completion sent = expect_sent(ud);
        CHECK(sent.user_cookie.as_64 == 6 && sent.transfered_length == size);
        const Completion arrived = expect_arrival(ud);
        CHECK(arrived.user_cookie.as_64 == 5 && arrived.ep_handle == ud.handle);
        CHECK_EQ(arrived.transfered_length, header_size + size);
        CHECK(sink.slice(header_size, size).holds(size));
        CHECK(sink.slice(header_size + size, 8).blank());
    }
    CHECK_EQ(counter(ud, DCNT_EP_POST_SEND_UD), 4);
    CHECK_EQ(counter(ud, DCNT_EP_RECV_UD), 4);
}

SOLO_TEST(Datagram, a_send_gathers_and_a_receive_scatters) {
    const Endpoint other = make_ep(datagram_attributes());
    DAT_IB_ADDR_HANDLE peer = address_of(other);
    const Buffer first = make_buffer(30);
    const Buffer second = make_buffer(30);
    const Buffer third = make_buffer(80);
    DAT_LMR_TRIPLET sinks[]{first.local(), second.local(), third.local()};
    OK(dat_ib_post_recv_ud(other, 3, sinks, cookie_of(0), no_flags));
    DAT_LMR_TRIPLET sources[]{make_buffer(7).fill().local(), make_buffer(93).fill(7).local()};
    OK(dat_ib_post_send_ud(ud, 2, sources, &peer, cookie_of(0), no_flags));
    CHECK_EQ(expect_arrival(other).transfered_length, 140);
    CHECK(second.slice(10, 20).holds() && third.holds(20));
}

SOLO_TEST(Datagram, a_burst_completes_in_order_and_fills_an_srq) {
    constexpr Cookie burst = 48;
    DAT_SRQ_HANDLE srq = make_srq(burst);
    const DAT_EP_ATTR attributes = datagram_attributes();
    Endpoint other = with_evds({});
    OK(dat_ep_create_with_srq(ia, pz, other.receives, other.requests, other.connections, srq,
                              &attributes, &other.handle));
    const DAT_IB_ADDR_HANDLE peer = address_of(other);
    const Buffer sinks = make_buffer(burst * 64);
    const Buffer sources = make_buffer(burst + 24).fill();
    for (Cookie i = 0; i < burst; ++i) {
        DAT_LMR_TRIPLET sink = sinks.slice(i * 64, 64).local();
        OK(dat_srq_post_recv(srq, 1, &sink, cookie_of(i)));
    }
    for (Cookie i = 0; i < burst; ++i) OK(post(ud, peer, sources.slice(i, 24), i));
    for (Cookie i = 0; i < burst; ++i) {
        CHECK_EQ(expect_sent(ud).user_cookie.as_64, i);
        CHECK_EQ(expect_arrival(other).user_cookie.as_64, i);
    }
    // Datagrams may overtake each other.
    for (Cookie sent = 0; sent < burst; ++sent) {
        Cookie i = 0;
        while (i < burst && !sinks.slice(i * 64 + header_size, 24).holds(sent)) ++i;
        CHECK(i < burst);
    }
}

SOLO_TEST(Datagram, one_that_does_not_fit_is_refused_or_dropped_and_counted) {
    const Log log;
    const Endpoint other = make_ep(datagram_attributes());
    const DAT_IB_ADDR_HANDLE peer = address_of(other);
    RETURNS(post(ud, peer, make_buffer(mtu() + 1)), DAT_LENGTH_ERROR);
    CHECK_EQ(counter(ia, DCNT_IA_LNK_ERR_XMT_DISCARDS), 1);

    OK(post(ud, peer, make_buffer(1)));
    await([&] { return counter(ia, DCNT_IA_DIAG_ERR_RQ_UDSDPRD) == 1; });
    log.expect_warnings(*this, 1, "no receive was posted");

    const Buffer sink = make_buffer(header_size + 10);
    OK(other.post_recv(sink, 1));
    for (int twice = 0; twice < 2; ++twice) OK(post(ud, peer, make_buffer(11).fill()));
    await([&] { return counter(ia, DCNT_IA_LNK_ERR_RCV) == 2; });
    log.expect_warnings(*this, 1, "longer than");
    CHECK(is_empty(other.receives) && sink.blank());
    OK(post(ud, peer, make_buffer(10).fill()));
    CHECK_EQ(expect_arrival(other).user_cookie.as_64, 1);
}

SOLO_TEST(Datagram, a_foreign_one_is_dropped_and_counted) {
    const Log log;
    const Buffer sink = make_buffer(9000);
    OK(ud.post_recv(sink));
    for (const std::size_t length : {0, 15, 100, 8000}) send_as_stranger(pattern(length));
    await([&] { return counter(ia, DCNT_IA_LNK_ERR_RCV_CONSTRAINT) == 4; });
    log.expect_warnings(*this, 1, "not for any endpoint");
    CHECK(is_empty(ud.receives) && sink.blank());
}

struct AllowingOnlyOthers : Setting {
    AllowingOnlyOthers() : Setting("DAPPLE_ALLOW", "192.0.2.0/24") {}
};
struct DatagramAllow : AllowingOnlyOthers, Datagram {};

SOLO_TEST(DatagramAllow, one_from_outside_the_subnets_is_refused_unread) {
    const Log log;
    send_as_stranger(pattern(100));
    await([&] { return counter(ia, DCNT_IA_LNK_ERR_RCV_CONSTRAINT) == 1; });
    log.expect_warnings(*this, 1, "outside the subnets");
}

SOLO_TEST(Datagram, one_for_a_freed_endpoint_reaches_no_other) {
    const Log log;
    const Endpoint gone = make_ep(datagram_attributes());
    const Endpoint sibling = make_ep(datagram_attributes(), {.receives = gone.receives});
    const DAT_IB_ADDR_HANDLE stale = address_of(gone);
    OK(gone.post_recv(make_buffer(200), 9));
    OK(dat_ep_free(gone));
    gone.expect_receive(9, DAT_DTO_ERR_FLUSHED);
    const Buffer sink = make_buffer(200);
    OK(sibling.post_recv(sink));
    OK(post(ud, stale, make_buffer(50).fill()));
    expect_sent(ud);
    if (carrier_of(ud) == "udp") {
        await([&] { return counter(ia, DCNT_IA_LNK_ERR_RCV_CONSTRAINT) == 1; });
    }
    CHECK(stays_empty(sibling.receives) && sink.blank());
}

SOLO_TEST(Datagram, a_receive_whose_lmr_was_freed_fails_and_the_next_is_used) {
    const Endpoint other = make_ep(datagram_attributes());
    const DAT_IB_ADDR_HANDLE peer = address_of(other);
    const Buffer freed = make_buffer(200);
    OK(other.post_recv(freed, 1));
    OK(other.post_recv(make_buffer(200), 2));
    OK(dat_lmr_free(freed.lmr));
    OK(post(ud, peer, make_buffer(50).fill()));
    other.expect_receive(1, DAT_DTO_ERR_LOCAL_PROTECTION);
    CHECK_EQ(expect_arrival(other).user_cookie.as_64, 2);
    CHECK(freed.blank());
}

SOLO_TEST(Datagram, each_unanswered_question_ends_in_one_event_and_harms_nothing) {
    const Log log;
    const Target target = listen();
    OK(ud.connect(target));
    char reason[] = "not now";
    OK(dat_cr_reject(next_question(), 7, reason));
    const Resolved rejected =
        expect_outcome(ud, DAT_IB_UD_CONNECTION_REJECT_EVENT, DAT_IB_UD_CONNECT_REJECT);
    CHECK_TEXT(rejected.text(), reason);
    OK(dat_ib_ud_cm_free(ud, rejected.extension.context));

    OK(ud.connect(vacant_target()));
    expect_error(ud);
    log.expect_warnings(*this, 1, "no datagram address for");

    OK(ud.connect(listen(DAT_PSP_PROVIDER_FLAG)));
    expect_error(ud);
    log.expect_warnings(*this, 1, "has its own endpoints");
    CHECK(is_empty(arrivals));

    const Endpoint other = make_ep(datagram_attributes());
    expect_delivery(other, address_of(other));

    OK(ud.connect(target, "", moment));
    expect_error(ud);
    log.expect_warnings(*this, 1, "within the time-out");
    CHECK(stays_empty(ud.connections));
    OK(ud.connect(target)); // and the endpoint is freed while it asks
    OK(dat_ep_free(ud));
}

SOLO_TEST(Datagram, the_calls_of_a_connection_are_refused) {
    const Endpoint other = make_ep(datagram_attributes());
    DAT_IB_ADDR_HANDLE peer = address_of(other);
    const Buffer buffer = make_buffer(8);
    RETURNS(ud.post_send(buffer), DAT_INVALID_STATE);
    RETURNS(ud.post_write(buffer, buffer.remote()), DAT_INVALID_STATE);
    RETURNS(ud.post_read(buffer, buffer.remote()), DAT_INVALID_STATE);
    DAT_RSP_HANDLE rsp = nullptr;
    RETURNS(dat_rsp_create(ia, vacant_target().qualifier, ud, arrivals, &rsp),
            DAT_MODEL_NOT_SUPPORTED);
    const DAT_EP_PARAM reliable{.ep_attr = usual_attributes()};
    RETURNS(dat_ep_modify(ud, DAT_EP_FIELD_EP_ATTR_SERVICE_TYPE, &reliable),
            DAT_MODEL_NOT_SUPPORTED);
    RETURNS(ud.connect(vacant_target(), pattern(129)), DAT_INVALID_PARAMETER);
    RETURNS(dat_ib_post_send_ud(ud, 0, nullptr, nullptr, cookie_of(0), no_flags),
            DAT_INVALID_PARAMETER);
    RETURNS(dat_ib_ud_ah_free(ep, &peer), DAT_INVALID_HANDLE);
    OK(dat_ep_disconnect(ud, DAT_CLOSE_ABRUPT_FLAG));
    expect_delivery(other, peer);
}

SOLO_TEST(Datagram, operation_3_is_told_apart_by_the_endpoint) {
    static_assert(int{DAT_IB_UD_SEND_OP} == int{DAT_IW_SOCKET_CONNECT_OP});
    const Endpoint other = make_ep(datagram_attributes());
    DAT_IB_ADDR_HANDLE peer = address_of(other);
    // No segments, or descriptor 0 with a time-out of 0.
    const auto operation_3 = [&](const Endpoint& endpoint) {
        return dat_extension_op(endpoint, 3, 0, static_cast<void*>(nullptr), &peer, cookie_of(0),
                                no_flags);
    };
    OK(other.post_recv(make_buffer(header_size)));
    OK(operation_3(ud));
    expect_arrival(other);
    CHECK_EQ(operation_3(ep), DAT_CLASS_ERROR | DAT_INVALID_PARAMETER | DAT_INVALID_ARG3);
    RETURNS(dat_iw_socket_connect(ud, 1, patience(), 1, "x"), DAT_MODEL_NOT_SUPPORTED);
}

PAIR_TEST(Datagram, one_endpoint_serves_1000_peers_with_no_descriptor_for_each) {
    const std::size_t peers = in_software() || options().exhaustive ? 1000 : 100;
    constexpr std::size_t at_once = 50;
    constexpr std::size_t slot = header_size + sizeof(std::size_t);
    const Target target = from_passive(passive ? listen() : Target{});
    const std::size_t sockets_before = count_sockets();
    std::vector<Endpoint> endpoints(peers, ud);
    std::vector<DAT_IB_ADDR_HANDLE> addresses(peers);
    for (std::size_t first = 0; first < peers; first += at_once) {
        for (std::size_t i = first; active && i < first + at_once; ++i) {
            endpoints[i] = make_ep(datagram_attributes(1), ud);
            OK(endpoints[i].connect(target, std::to_string(i)));
        }
        for (std::size_t i = 0; passive && i < at_once; ++i) {
            DAT_CR_HANDLE cr = next_question();
            OK(dat_cr_accept(cr, ud, query(cr).private_data_size, query(cr).private_data));
        }
        for (std::size_t i = 0; i < at_once; ++i) {
            Resolved resolved =
                expect_address(ud, active ? DAT_IB_UD_REMOTE_AH : DAT_IB_UD_PASSIVE_REMOTE_AH);
            addresses.at(std::stoul(resolved.text())) = resolved.peer();
        }
    }
    await([&] { return count_sockets() <= sockets_before; });

    const Buffer inbox = make_buffer(slot);
    const Buffer outbox = make_buffer(slot - header_size);
    if (passive) OK(ud.post_recv(inbox));
    meet();
    for (std::size_t i = 0; i < peers; ++i) {
        if (active) OK(endpoints[i].post_recv(inbox));
        if (active) OK(post(endpoints[i], addresses[i], outbox.fill(i)));
        CHECK(expect_arrival(ud).ep_handle == endpoints[i].handle);
        CHECK(inbox.slice(header_size, outbox.size).holds(i));
        if (passive) OK(ud.post_recv(inbox));
        if (passive) OK(post(ud, addresses[i], outbox.fill(i)));
        expect_sent(ud);
    }
}

SOLO_TEST(Datagram, one_endpoint_asks_more_peers_at_once_than_it_opens_sockets) {
    constexpr int questions = 300;
    arrivals = make_evd(DAT_EVD_CR_FLAG, questions);
    const Target target = listen();
    const Endpoint asker = make_ep(datagram_attributes(),
                                   {.connections = make_evd(DAT_EVD_CONNECTION_FLAG, questions)});
    for (int i = 0; i < questions; ++i) OK(asker.connect(target));
    await([&] { return counter(ia, DCNT_IA_SP_CR) >= 256; });
    sleep_for(moment);
    CHECK_EQ(counter(ia, DCNT_IA_SP_CR), 256);
    for (int i = 0; i < questions; ++i) {
        OK(ud.accept(next_question()));
        expect_address(ud, DAT_IB_UD_PASSIVE_REMOTE_AH);
    }
    for (int i = 0; i < questions; ++i) expect_address(asker, DAT_IB_UD_REMOTE_AH);
}

} // namespace
} // namespace dapple::test
