// The fixture of every conformance test, and the macros that define one.
//
// A PAIR_TEST runs its one body in two processes, each with an adapter of its own. The body reads
// in the order in which things happen: both sides run each line unless `active` or `passive`
// guards it.
//
//     PAIR_TEST(Transfer, a_send_fills_a_receive) {
//         const Buffer buffer = make_buffer(100);
//         if (passive) OK(ep.post_recv(buffer));
//         establish(ep);
//         if (active) ep.send(buffer.fill());
//         if (passive) ep.expect_receive();
//         CHECK(buffer.holds());
//     }
#pragma once

#include <dat2/udat.h>

#include <dat2/dat_registry.h>

#include "test/harness/adapter.hpp"
#include "test/harness/environment.hpp"
#include "test/harness/timing.hpp"

// OFA's libdat2 declares these and does not define them. Weak, they let the suite load with it.
#pragma weak dat_cno_fd_create
#pragma weak dat_cno_trigger
#pragma weak dat_csp_create
#pragma weak dat_csp_free
#pragma weak dat_csp_query
#pragma weak dat_ep_common_connect
#pragma weak dat_ep_post_rdma_read_to_rmr
#pragma weak dat_ep_post_send_with_invalidate
#pragma weak dat_registry_providers_related
#pragma weak dat_rmr_create_for_ep
#define NEED_FUNCTION(name) need((name) != nullptr, #name " in libdat2")

namespace dapple::test {

using Arrival = DAT_CR_ARRIVAL_EVENT_DATA;

constexpr DAT_MEM_PRIV_FLAGS local_rights =
    DAT_MEM_PRIV_LOCAL_READ_FLAG | DAT_MEM_PRIV_LOCAL_WRITE_FLAG;
constexpr DAT_EP_PARAM_MASK pz_and_evd_fields =
    DAT_EP_FIELD_PZ_HANDLE | DAT_EP_FIELD_RECV_EVD_HANDLE | DAT_EP_FIELD_REQUEST_EVD_HANDLE |
    DAT_EP_FIELD_CONNECT_EVD_HANDLE;

// One process of a test. Every function that speaks of the peer must be called by both sides.
struct Side : Adapter {
    // Waits for the peer, closes the IA and checks the guard bytes of every buffer.
    void finish();

    // The side channel: each returns once the peer has made the same call.
    void meet(Where where = here());
    template <class T>
    T exchange(T value, Where where = here()) {
        swap_with_peer(&value, sizeof value, where);
        return value;
    }
    template <class T>
    T from_passive(T value, Where where = here()) {
        const T theirs = exchange(value, where);
        return passive ? value : theirs;
    }

    // The address of the peer's adapter, as text.
    std::string peer_host(Where where = here());

    // One side's calls. The first two end its process; neither side may use the channel after.
    [[noreturn]] void die();
    [[noreturn]] void exit_with_everything_open();
    void freeze_peer();
    void thaw_peer();

    // One side's calls. listen() sets `psp`, whose requests go to `arrivals`.
    Target listen(DAT_PSP_FLAGS flags = DAT_PSP_CONSUMER_FLAG, Where where = here());
    Arrival next_arrival(Where where = here()) const;
    DAT_CR_PARAM query(DAT_CR_HANDLE cr, Where where = here()) const;
    // Gives the EP that the provider made for a request the PZ and EVDs that it lacks.
    Endpoint adopt_endpoint(DAT_CR_HANDLE cr, Where where = here()) const;
    void expect_private_data(const void* data, DAT_COUNT size, std::string_view sent,
                             Where where = here()) const;
    // BROKEN. A device may be unable to tell a failure from a close, and report DISCONNECTED.
    void expect_broken(const Endpoint& endpoint, Where where = here()) const;

    // The active side connects `endpoint`. The passive side gets the request.
    Arrival request(const Endpoint& endpoint, const std::string& private_data = "",
                    Where where = here());
    // The passive side accepts, and both wait until both are connected.
    void complete(const Endpoint& endpoint, DAT_CR_HANDLE cr, Where where = here());
    void establish(const Endpoint& endpoint, Where where = here());
    // Returns on the passive side once all that the active side has posted is in place.
    void settle(const Endpoint& endpoint, Where where = here());
    // Sends a message each way and compares it.
    void expect_working(const Endpoint& endpoint, Where where = here());

    const bool active = this_process().active;
    const bool passive = !active;
    Endpoint ep = make_ep();
    DAT_EVD_HANDLE arrivals = make_evd(DAT_EVD_CR_FLAG);
    DAT_PSP_HANDLE psp = nullptr;

private:
    void swap_with_peer(void* data, std::size_t size, Where where);
    void take_leave(Verdict verdict);
};

} // namespace dapple::test
