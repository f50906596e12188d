#include "test/conformance/harness/side.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>

// A helper's own calls are reported at the line of the test that used it.
#define MUST(call) (reach(where), check_return(call, {DAT_SUCCESS}, #call, where))

namespace dapple::conformance {

Adapter::Adapter() {
    OK(dat_ia_open(options().ia_name.data(), evd_length, &async_evd, &ia));
    OK(dat_ia_query(ia, &async_evd, DAT_IA_FIELD_ALL, &limits, DAT_PROVIDER_FIELD_ALL, &provider));
    pz = make_pz();
}

DAT_PZ_HANDLE Adapter::make_pz(Where where) const {
    DAT_PZ_HANDLE zone = nullptr;
    MUST(dat_pz_create(ia, &zone));
    return zone;
}

DAT_CNO_HANDLE Adapter::make_cno(DAT_OS_WAIT_PROXY_AGENT agent, Where where) const {
    DAT_CNO_HANDLE cno = nullptr;
    MUST(dat_cno_create(ia, agent, &cno));
    return cno;
}

DAT_EVD_HANDLE Adapter::make_evd(DAT_EVD_FLAGS flags, DAT_COUNT length, DAT_CNO_HANDLE cno,
                                 Where where) const {
    DAT_EVD_HANDLE evd = nullptr;
    MUST(dat_evd_create(ia, length, cno, flags, &evd));
    return evd;
}

DAT_SRQ_HANDLE Adapter::make_srq(DAT_COUNT length, Where where) const {
    need(has_srqs(), "shared receive queues");
    DAT_SRQ_ATTR attributes{length, 2, DAT_SRQ_LW_DEFAULT};
    DAT_SRQ_HANDLE srq = nullptr;
    MUST(dat_srq_create(ia, pz, &attributes, &srq));
    return srq;
}

DAT_RMR_HANDLE Adapter::make_rmr(Where where) const {
    need(has_rmrs(), "RMRs (memory windows)");
    DAT_RMR_HANDLE rmr = nullptr;
    MUST(dat_rmr_create(pz, &rmr));
    return rmr;
}

DAT_EP_ATTR Adapter::usual_attributes() const {
    return {.service_type = DAT_SERVICE_TYPE_RC,
            .max_message_size = limits.max_message_size,
            .max_rdma_size = limits.max_rdma_size,
            .max_recv_dtos = queue_depth,
            .max_request_dtos = queue_depth,
            .max_recv_iov = 4,
            .max_request_iov = 4,
            .max_rdma_read_in = 4,
            .max_rdma_read_out = 4,
            .srq_soft_hw = DAT_HW_DEFAULT,
            .max_rdma_read_iov = std::min(4, limits.max_iov_segments_per_rdma_read),
            .max_rdma_write_iov = 4};
}

Endpoint Adapter::with_evds(Endpoint evds) const {
    if (!evds.receives) evds.receives = make_evd(DAT_EVD_DTO_FLAG);
    if (!evds.requests) evds.requests = make_evd(DAT_EVD_DTO_FLAG | DAT_EVD_RMR_BIND_FLAG);
    if (!evds.connections) evds.connections = make_evd(DAT_EVD_CONNECTION_FLAG);
    return evds;
}

Endpoint Adapter::make_ep(Endpoint evds, Where where) const {
    return make_ep(usual_attributes(), evds, where);
}

Endpoint Adapter::make_ep(const DAT_EP_ATTR& attributes, Endpoint evds, Where where) const {
    Endpoint made = with_evds(evds);
    MUST(dat_ep_create(ia, pz, made.receives, made.requests, made.connections, &attributes,
                       &made.handle));
    return made;
}

Buffer Adapter::make_buffer(std::size_t size, DAT_MEM_PRIV_FLAGS rights, DAT_PZ_HANDLE zone,
                            Where where) const {
    Buffer buffer = allocate(size);
    MUST(create_lmr(buffer, DAT_MEM_TYPE_VIRTUAL, {.for_va = buffer.data}, rights, DAT_VA_TYPE_VA,
                    zone));
    return buffer;
}

DAT_RETURN Adapter::create_lmr(Buffer& buffer, DAT_MEM_TYPE type, DAT_REGION_DESCRIPTION region,
                               DAT_MEM_PRIV_FLAGS rights, DAT_VA_TYPE addressing,
                               DAT_PZ_HANDLE zone) const {
    DAT_VLEN size = 0;
    DAT_VADDR address = 0;
    return dat_lmr_create(ia, type, region, buffer.size, zone ? zone : pz, rights, addressing,
                          &buffer.lmr, &buffer.lmr_context, &buffer.rmr_context, &size, &address);
}

Target Adapter::vacant_target() const {
    // Below the ports that Linux hands out, and apart from those of another run on this host.
    static DAT_CONN_QUAL taken = 0;
    DAT_EVD_HANDLE evd = make_evd(DAT_EVD_CR_FLAG, 1);
    for (int attempt = 0; attempt < 100; ++attempt) {
        const DAT_CONN_QUAL qualifier = 10'000 + (getpid() * 20ULL + taken++) % 20'000;
        DAT_PSP_HANDLE probe = nullptr;
        if (dat_psp_create(ia, qualifier, evd, DAT_PSP_CONSUMER_FLAG, &probe) != DAT_SUCCESS) {
            continue;
        }
        OK(dat_psp_free(probe));
        OK(dat_evd_free(evd));
        return target_at(limits.ia_address_ptr, qualifier);
    }
    fail("dat_psp_create refused 100 qualifiers in a row");
}

std::string Adapter::provider_attribute(std::string_view name) const {
    return value_of(name, provider.provider_specific_attr, provider.num_provider_specific_attr);
}

bool Adapter::in_software() const {
    return provider_attribute("DAPPLE_TRANSPORT") == "software";
}

bool Adapter::over_tcp() const {
    return in_software() || limits.extension_supported != DAT_EXTENSION_IB;
}

void Adapter::need_held_sends() const {
    need(in_software() || !over_tcp(), "receiver-not-ready retries (an iWARP device)");
}

void Adapter::need_freezable_peer() const {
    need(in_software(), "a way to pause the peer (a device answers for a stopped process)");
}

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
    const int socket = this_process().peer_socket;
    synchronise();
    check_equal(::send(socket, data, size, 0), size, "the size told to the peer", where);
    check_equal(recv(socket, data, size, MSG_TRUNC), size, "the size that the peer told", where);
    synchronise();
}

void Side::meet(Where where) {
    exchange('m', where);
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
    MUST(dat_psp_create(ia, target.qualifier, arrivals, flags, &psp));
    return target;
}

Arrival Side::next_arrival(Where where) const {
    return expect_event(arrivals, DAT_CONNECTION_REQUEST_EVENT, where)
        .event_data.cr_arrival_event_data;
}

DAT_CR_PARAM Side::query(DAT_CR_HANDLE cr, Where where) const {
    DAT_CR_PARAM param{};
    MUST(dat_cr_query(cr, DAT_CR_FIELD_ALL, &param));
    return param;
}

Endpoint Side::adopt_endpoint(DAT_CR_HANDLE cr, Where where) const {
    const Endpoint made = with_evds({.handle = query(cr, where).local_ep_handle});
    const DAT_EP_PARAM param{.pz_handle = pz,
                             .recv_evd_handle = made.receives,
                             .request_evd_handle = made.requests,
                             .connect_evd_handle = made.connections};
    MUST(dat_ep_modify(made, pz_and_evd_fields, &param));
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
    const DAT_EVENT_NUMBER number = next_event(endpoint.connections, where).event_number;
    check(number == DAT_CONNECTION_EVENT_BROKEN || number == DAT_CONNECTION_EVENT_DISCONNECTED,
          "'the event is BROKEN or DISCONNECTED'", where);
}

Arrival Side::request(const Endpoint& endpoint, const std::string& private_data, Where where) {
    const Target target = from_passive(passive ? listen(DAT_PSP_CONSUMER_FLAG, where) : Target{});
    if (active) MUST(endpoint.connect(target, private_data));
    return passive ? next_arrival(where) : Arrival{};
}

void Side::complete(const Endpoint& endpoint, DAT_CR_HANDLE cr, Where where) {
    if (cr != nullptr) MUST(endpoint.accept(cr));
    endpoint.expect(DAT_CONNECTION_EVENT_ESTABLISHED, where);
    meet(where);
}

void Side::establish(const Endpoint& endpoint, Where where) {
    complete(endpoint, request(endpoint, "", where).cr_handle, where);
}

void Side::settle(const Endpoint& endpoint, Where where) {
    if (passive) MUST(endpoint.post_recv({}));
    meet(where);
    if (active) endpoint.send({}, where);
    if (passive) endpoint.expect_receive(0, DAT_DTO_SUCCESS, where);
}

void Side::expect_working(const Endpoint& endpoint, Where where) {
    const Buffer inbox = make_buffer(200);
    MUST(endpoint.post_recv(inbox));
    meet(where);
    endpoint.send(make_buffer(200).fill(active ? 1 : 2), where);
    endpoint.expect_receive(0, DAT_DTO_SUCCESS, where);
    check(inbox.holds(active ? 2 : 1), "'the peer's message is intact'", where);
    meet(where);
}

} // namespace dapple::conformance
