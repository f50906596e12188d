// One adapter with connections on verbs, TCP and shared memory at once, and with several threads.
#include <dat2/dat_iw_extensions.h>

#include <array>
#include <thread>

#include "test/lab/verbs/fixtures.hpp"

namespace dapple::test {
namespace {

// Each client is an adapter of this process. Those in software come by converted sockets.
struct Paths : Choosing, Side {
    static constexpr std::size_t size = 64;
    static constexpr Cookie depth = 6;

    struct Link {
        Endpoint server;
        Endpoint client;
        Buffer memory; // the client's
    };

    Paths() : Choosing(options().ia_name + "-shm") {
        for (Cookie i = 0; i < depth; ++i) post(i);
        links = {connect(device, "verbs"), connect("tcp", "tcp"), connect("shm", "shm")};
    }

    void post(Cookie slot) const {
        DAT_LMR_TRIPLET triplet = slots.slice(slot * size, size).local();
        OK(dat_srq_post_recv(srq, 1, &triplet, cookie_of(slot)));
    }

    Link connect(const std::string& entry, const char* path) {
        const NamedAdapter far(entry);
        Link link{with_evds({.receives = inbox}), far.make_ep(), far.make_buffer(size)};
        const DAT_EP_ATTR attributes = usual_attributes();
        OK(dat_ep_create_with_srq(ia, pz, inbox, link.server.requests, link.server.connections, srq,
                                  &attributes, &link.server.handle));
        const Listening listening;
        DAT_IW_SSP_HANDLE ssp = nullptr;
        OK(dat_iw_socket_connect(link.client, dial(listening.at), DAT_TIMEOUT_INFINITE, 0,
                                 nullptr));
        OK(dat_iw_ssp_create(ia, listening.take(), link.server, arrivals, nullptr, 0, &ssp));
        OK(link.server.accept(next_arrival().cr_handle));
        link.server.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
        link.client.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
        CHECK_TEXT(link.server.path(), path);
        return link;
    }

    // Returns the slot that it came in.
    Cookie receive(const Link& link, std::size_t start) const {
        const Completion done =
            expect_event(inbox, DAT_DTO_COMPLETION_EVENT).event_data.dto_completion_event_data;
        CHECK(done.status == DAT_DTO_SUCCESS && done.ep_handle == link.server);
        CHECK(done.transfered_length == size &&
              slots.slice(done.user_cookie.as_64 * size, size).holds(start));
        return done.user_cookie.as_64;
    }

    Cookie pass(const Link& link, std::size_t start) const {
        link.client.send(link.memory.fill(start));
        return receive(link, start);
    }

    DAT_COUNT available() const {
        DAT_SRQ_PARAM param{};
        OK(dat_srq_query(srq, DAT_SRQ_FIELD_ALL, &param));
        return param.available_dto_count;
    }

    void expect_reachable(const Buffer& range, const DAT_RMR_TRIPLET& remote) const {
        for (std::size_t i = 0; i < links.size(); ++i) {
            const Link& link = links.at(i);
            link.client.write(link.memory.fill(i), remote);
            link.client.read(link.memory.fill(99), remote);
            CHECK(link.memory.holds(i) && range.holds(i));
        }
    }

    // The entry without shared memory, which would be preferred.
    std::string device = options().ia_name.substr(0, options().ia_name.rfind("-shm"));
    DAT_SRQ_HANDLE srq = make_srq(depth);
    DAT_EVD_HANDLE inbox = make_evd(DAT_EVD_DTO_FLAG);
    Buffer slots = make_buffer(depth * size);
    std::array<Link, 3> links;
};

SOLO_TEST(Paths, one_srq_serves_all_three_in_turn) {
    for (std::size_t i = 0; i < 120; ++i) post(pass(links.at(i % 3), i));
    CHECK_EQ(available(), 6);
}

SOLO_TEST(Paths, each_can_use_every_buffer_of_the_srq) {
    for (const Link& link : {links[1], links[0], links[2], links[0]}) {
        for (Cookie i = 0; i < depth; ++i) pass(link, i);
        CHECK_EQ(available(), 0);
        for (Cookie i = 0; i < depth; ++i) post(i);
    }
}

SOLO_TEST(Paths, a_message_that_waits_in_software_gets_the_next_buffer) {
    for (Cookie i = 0; i < depth; ++i) pass(links[0], i);
    for (const Link& link : {links[1], links[2]}) {
        OK(link.client.post_send(link.memory.fill(7)));
        CHECK(stays_empty(inbox));
        post(0);
        receive(link, 7);
    }
}

SOLO_TEST(Paths, a_burst_in_software_takes_no_more_than_its_share) {
    links[1].memory.fill();
    for (Cookie i = 1; i < depth; ++i) OK(links[1].client.post_send(links[1].memory));
    for (Cookie i = 1; i < depth; ++i) receive(links[1], 0);
    pass(links[0], 3);
    CHECK_EQ(available(), 0);
}

SOLO_TEST(Paths, the_context_of_an_lmr_is_good_on_all_three) {
    const Buffer range = make_buffer(size);
    expect_reachable(range, range.remote());
}

SOLO_TEST(Paths, an_rmr_that_is_bound_on_any_is_good_on_all_three) {
    for (const Link& link : links) {
        const Buffer range = make_buffer(size);
        const DAT_LMR_TRIPLET local = range.local();
        DAT_RMR_TRIPLET remote = range.remote();
        OK(dat_rmr_bind(make_rmr(), range.lmr, &local, DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA,
                        link.server, cookie_of(0), no_flags, &remote.rmr_context));
        const DAT_EVENT bound = expect_event(link.server.requests, DAT_RMR_BIND_COMPLETION_EVENT);
        CHECK(bound.event_data.rmr_completion_event_data.status == DAT_RMR_BIND_SUCCESS);
        expect_reachable(range, remote);
    }
}

struct Threads : Side {};

PAIR_TEST(Threads, two_with_their_own_evds_share_a_device) {
    const auto converse = [this](const Endpoint& mine, const Buffer& in, const Buffer& out,
                                 std::size_t salt) {
        for (std::size_t i = salt; i < salt + 1000; ++i) {
            if (active) mine.send(out.fill(i));
            mine.expect_receive();
            CHECK(in.holds(i));
            OK(mine.post_recv(in));
            if (passive) mine.send(out.fill(i));
        }
    };
    const Endpoint other = make_ep();
    const std::array buffers{make_buffer(200), make_buffer(200), make_buffer(200),
                             make_buffer(200)};
    OK(ep.post_recv(buffers[0]));
    OK(other.post_recv(buffers[2]));
    establish(ep);
    establish(other);
    std::thread second([&] { converse(other, buffers[2], buffers[3], 5000); });
    converse(ep, buffers[0], buffers[1], 0);
    second.join();
}

} // namespace
} // namespace dapple::test
