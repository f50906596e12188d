#include "test/harness/side.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

namespace dapple::test {

void Side::finish() {
    in_case("");
    if (this_process().peer != nullptr) meet();
    if (ia != nullptr) OK(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG));
    CHECK(guards_intact());
}

void Side::swap_with_peer(void* data, std::size_t size, Where where) {
    reach(where);
    // A race detector cannot follow an order that runs through the peer to the provider's thread.
    // This call makes no progress, and orders our memory with that thread's inside this process.
    const auto synchronise = [this] {
        if (ia != nullptr) dat_lmr_sync_rdma_read(ia, nullptr, 0);
    };
    const Channel peer{this_process().peer_socket, active};
    synchronise();
    peer.send(data, size, where);
    peer.receive(data, size, where);
    synchronise();
}

void Side::meet(Where where) {
    exchange('m', where);
}

std::string Side::peer_host(Where where) {
    return host_of(exchange(target_at(limits.ia_address_ptr, 0), where).address());
}

// Does this side's half of the meeting in finish().
void Side::take_leave(Verdict verdict) {
    if (this_process().peer != nullptr) CHECK_EQ(::send(this_process().peer_socket, "m", 1, 0), 1);
    this_process().report->verdict = verdict;
}

void Side::die() {
    take_leave(Verdict::dies_on_purpose);
    raise(SIGKILL);
    std::abort();
}

void Side::exit_with_everything_open() {
    take_leave(Verdict::passed);
    std::exit(0);
}

void Side::freeze_peer() {
    need_freezable_peer();
    Report& peer = *this_process().peer;
    CHECK(eventually([&] { return peer.pid > 0; }));
    peer.stopped = false;
    CHECK_EQ(kill(peer.pid, SIGSTOP), 0);
    CHECK(eventually([&] { return peer.stopped.load(); }));
}

void Side::thaw_peer() {
    const pid_t peer = this_process().peer->pid;
    CHECK(peer > 0 && kill(peer, SIGCONT) == 0);
}

Target Side::listen(DAT_PSP_FLAGS flags, Where where) {
    if (flags == DAT_PSP_PROVIDER_FLAG) need(makes_endpoints(), "provider-made endpoints");
    const Target target = vacant_target();
    OK_AT(dat_psp_create(ia, target.qualifier, arrivals, flags, &psp), where);
    return target;
}

Arrival Side::next_arrival(Where where) const {
    return expect_event(arrivals, DAT_CONNECTION_REQUEST_EVENT, where)
        .event_data.cr_arrival_event_data;
}

DAT_CR_PARAM Side::query(DAT_CR_HANDLE cr, Where where) const {
    DAT_CR_PARAM param{};
    OK_AT(dat_cr_query(cr, DAT_CR_FIELD_ALL, &param), where);
    return param;
}

Endpoint Side::adopt_endpoint(DAT_CR_HANDLE cr, Where where) const {
    const Endpoint made = with_evds({.handle = query(cr, where).local_ep_handle});
    const DAT_EP_PARAM param{.pz_handle = pz,
                             .recv_evd_handle = made.receives,
                             .request_evd_handle = made.requests,
                             .connect_evd_handle = made.connections};
    OK_AT(dat_ep_modify(made, pz_and_evd_fields, &param), where);
    return made;
}

void Side::expect_private_data(const void* data, DAT_COUNT size, std::string_view sent,
                               Where where) const {
    std::string_view received(static_cast<const char*>(data), size);
    if (!over_tcp()) received = received.substr(0, sent.size()); // InfiniBand pads it.
    check_equal(received.size(), sent.size(), "the private data's size", where);
    check(received == sent, "'the private data is what was sent'", where);
}

void Side::expect_broken(const Endpoint& endpoint, Where where) const {
    if (in_software()) {
        endpoint.expect(DAT_CONNECTION_EVENT_BROKEN, where);
        return;
    }
    const DAT_EVENT_NUMBER number = endpoint.next_connection_event(where);
    check(number == DAT_CONNECTION_EVENT_BROKEN || number == DAT_CONNECTION_EVENT_DISCONNECTED,
          "'the event is BROKEN or DISCONNECTED'", where);
}

Arrival Side::request(const Endpoint& endpoint, const std::string& private_data, Where where) {
    const Target target = from_passive(passive ? listen(DAT_PSP_CONSUMER_FLAG, where) : Target{});
    if (active) OK_AT(endpoint.connect(target, private_data), where);
    return passive ? next_arrival(where) : Arrival{};
}

void Side::complete(const Endpoint& endpoint, DAT_CR_HANDLE cr, Where where) {
    if (cr != nullptr) OK_AT(endpoint.accept(cr), where);
    endpoint.expect(DAT_CONNECTION_EVENT_ESTABLISHED, where);
    meet(where);
}

void Side::establish(const Endpoint& endpoint, Where where) {
    complete(endpoint, request(endpoint, "", where).cr_handle, where);
}

void Side::settle(const Endpoint& endpoint, Where where) {
    if (passive) OK_AT(endpoint.post_recv({}), where);
    meet(where);
    if (active) endpoint.send({}, where);
    if (passive) endpoint.expect_receive(0, DAT_DTO_SUCCESS, where);
}

void Side::expect_working(const Endpoint& endpoint, Where where) {
    const Buffer inbox = make_buffer(200);
    OK_AT(endpoint.post_recv(inbox), where);
    meet(where);
    endpoint.send(make_buffer(200).fill(active ? 1 : 2), where);
    endpoint.expect_receive(0, DAT_DTO_SUCCESS, where);
    check(inbox.holds(active ? 2 : 1), "'the peer's message is intact'", where);
    meet(where);
}

} // namespace dapple::test
