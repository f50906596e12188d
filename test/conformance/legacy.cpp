// Nineteen rules that no specification states and that existing programs rely on.
#include <sys/mman.h>

#include <cstdlib>
#include <thread>

#include "test/harness/side.hpp"

namespace dapple::test {
namespace {

struct Legacy : Side {};

// dtest -W, NetPIPE, Open MPI and MVAPICH2 watch plain memory.
PAIR_TEST(Legacy, rule_01_data_moves_both_ways_while_the_program_calls_nothing) {
    const Buffer written = make_buffer(4 * mib);
    const Buffer received = make_buffer(100);
    const Buffer fetched = make_buffer(100);
    const Buffer source = make_buffer(written.size).fill();
    const DAT_RMR_TRIPLET sink = exchange(written.remote());
    const DAT_RMR_TRIPLET readable = exchange(source.slice(0, 100).remote());
    OK(ep.post_recv(received));
    establish(ep);
    for (int i = 0; i < 200; ++i) CHECK(is_empty(ep.receives)); // Polling that then stops.
    meet();
    OK(ep.post_write(source, sink));
    OK(ep.post_read(fetched, readable));
    OK(ep.post_send(source.slice(0, 100)));
    CHECK(received.watch() && fetched.watch() && written.watch());
}

// dtest -D compares the whole buffer as soon as its last byte changes.
PAIR_TEST(Legacy, rule_02_the_last_byte_becomes_visible_last) {
    establish(ep);
    for (const std::size_t size : {200UL, 30'001UL, 60'000UL, 125'000UL}) {
        for (int round = 0; round < 40; ++round) {
            const bool sending = round % 2 != 0;
            const Buffer buffer = make_buffer(size);
            if (passive && sending) OK(ep.post_recv(buffer));
            const DAT_RMR_TRIPLET remote = from_passive(buffer.remote());
            if (active) sleep_for(1000); // Nothing can tell us that the peer is watching by now.
            if (active) sending ? ep.send(buffer.fill()) : ep.write(buffer.fill(), remote);
            if (passive) CHECK(buffer.watch());
        }
    }
}

// NetPIPE dequeues just once after it has seen the last byte.
PAIR_TEST(Legacy, rule_02_a_sends_completion_is_there_once_its_last_byte_is) {
    need(in_software(), "completions that are visible together with the data");
    establish(ep);
    for (int round = 0; round < 30; ++round) {
        const Buffer buffer = make_buffer(64);
        if (passive) OK(ep.post_recv(buffer));
        meet();
        if (active) ep.send(buffer.fill());
        if (passive) CHECK(buffer.watch() && !is_empty(ep.receives));
    }
}

// Open MPI posts its first receive after ESTABLISHED, and dapltest outruns its reposts.
PAIR_TEST(Legacy, rule_03_a_send_with_no_receive_posted_is_held) {
    need_held_sends();
    constexpr Cookie count = 32;
    const Buffer buffer = make_buffer(256 * kib);
    const Buffer source = make_buffer(buffer.size + count).fill();
    const auto size_of = [&](Cookie i) { return i % 4 == 0 ? 10 : buffer.size; };
    establish(ep);
    for (Cookie i = 0; active && i < count; ++i) OK(ep.post_send(source.slice(i, size_of(i)), i));
    meet();
    if (active) CHECK_EQ(ep.drain_requests(count), count);
    if (active) return;
    CHECK(stays_empty(ep.connections));
    for (Cookie i = 0; i < count; ++i) {
        OK(ep.post_recv(buffer, i));
        CHECK_EQ(ep.expect_receive(i).transfered_length, size_of(i));
        CHECK(buffer.slice(0, size_of(i)).holds(i));
    }
}

PAIR_TEST(Legacy, rule_03_a_read_response_gets_past_a_held_send) {
    need(in_software(), "buffering of a Send that has no receive yet");
    const Buffer buffer = make_buffer(100);
    const DAT_RMR_TRIPLET remote = exchange(make_buffer(100).fill().remote());
    establish(ep);
    if (passive) ep.send({});
    meet();
    if (passive) return;
    ep.read(buffer, remote);
    CHECK(buffer.holds());
    OK(ep.post_recv({}));
    ep.expect_receive();
}

// dapltest -T P always does.
PAIR_TEST(Legacy, rule_04_the_accepting_side_may_send_first) {
    const Buffer buffer = make_buffer(100);
    if (active) OK(ep.post_recv(buffer));
    const Arrival arrival = request(ep);
    if (passive) OK(ep.accept(arrival.cr_handle));
    ep.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
    passive ? ep.send(buffer.fill()) : ep.expect_receive();
    CHECK(buffer.holds());
}

// dtest edits memory that it is writing from, and memory that its peer is reading.
PAIR_TEST(Legacy, rule_05_a_source_may_change_in_flight) {
    const Buffer changing = make_buffer(256 * kib);
    const Buffer sink = make_buffer(changing.size);
    const DAT_RMR_TRIPLET their_sink = exchange(make_buffer(changing.size).remote());
    const DAT_RMR_TRIPLET their_changing = exchange(changing.remote());
    establish(ep);
    std::jthread editor([&](const std::stop_token& stop) {
        for (; !stop.stop_requested(); sched_yield()) changing.scribble();
    });
    for (Cookie i = 0; i < 32; ++i) {
        OK(i % 2 == 0 ? ep.post_write(changing, their_sink, i)
                      : ep.post_read(sink, their_changing, i));
    }
    CHECK_EQ(ep.drain_requests(32), 32);
    expect_working(ep);
}

// dapltest disconnects abruptly as soon as its last Send completes.
PAIR_TEST(Legacy, rule_06_completed_sends_arrive_before_an_abrupt_disconnect) {
    for (int round = 0; round < 5; ++round) {
        const Buffer buffer = make_buffer(100'000);
        ep = make_ep();
        if (passive) OK(ep.post_recv(buffer));
        establish(ep);
        if (active) ep.send(buffer.fill());
        if (active) OK(dat_ep_disconnect(ep, DAT_CLOSE_ABRUPT_FLAG));
        ep.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
        if (passive) ep.expect_receive();
        CHECK(buffer.holds());
    }
}

// Both ends often disconnect together, and dapltest treats BROKEN as a failure.
PAIR_TEST(Legacy, rule_07_a_deliberate_disconnect_is_one_disconnected_per_side) {
    for (int round = 0; round < 8; ++round) {
        ep = make_ep(ep);
        establish(ep);
        const bool graceful = (round & (active ? 1 : 2)) != 0;
        OK(dat_ep_disconnect(ep, graceful ? DAT_CLOSE_GRACEFUL_FLAG : DAT_CLOSE_ABRUPT_FLAG));
        ep.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
    }
    CHECK(stays_empty(ep.connections));
}

// dtest declares a message size of 0 and no RDMA segments, then moves 4 MiB.
PAIR_TEST(Legacy, rule_08_the_size_fields_of_ep_attributes_are_not_limits) {
    DAT_EP_ATTR attributes = usual_attributes();
    attributes.max_message_size = 0;
    attributes.max_rdma_size = 64 * kib;
    attributes.max_rdma_read_iov = attributes.max_rdma_write_iov = 0;
    ep = make_ep(attributes);
    const Buffer sink = make_buffer(4 * mib);
    const DAT_RMR_TRIPLET remote = from_passive(sink.remote());
    establish(ep);
    if (active) ep.write(make_buffer(sink.size).fill(), remote);
    if (active) ep.read(sink, remote);
    expect_working(ep);
    CHECK(sink.holds());
}

// dtest sends from a region that is registered for local write only.
PAIR_TEST(Legacy, rule_09_local_read_access_is_implicit) {
    const Buffer source = make_buffer(64, DAT_MEM_PRIV_LOCAL_WRITE_FLAG).fill();
    const Buffer written = make_buffer(64);
    const Buffer received = make_buffer(64);
    OK(ep.post_recv(received));
    establish(ep);
    ep.write(source, exchange(written.remote()));
    ep.send(source);
    ep.expect_receive();
    CHECK(written.holds() && received.holds());
}

// dtest -p compares the whole return value.
SOLO_TEST(Legacy, rule_10_queue_empty_from_a_dto_evd_has_no_error_class_bit) {
    DAT_EVENT event;
    CHECK_EQ(dat_evd_dequeue(ep.receives, &event), DAT_QUEUE_EMPTY);
    CHECK_EQ(dat_evd_dequeue(ep.requests, &event), DAT_QUEUE_EMPTY);
}

// dapltest starts at 0xAFFAB1E, and Photon puts the peer's identity in the high bits.
PAIR_TEST(Legacy, rule_11_any_64_bit_qualifier_works_and_is_echoed) {
    for (DAT_CONN_QUAL qualifier : {0xAFFAB1EULL, 0x9'0000'0400ULL, 0xFFFF'FFFF'FFFF'0000ULL}) {
        if (passive) {
            CHECK(eventually([&] {
                return dat_psp_create(ia, ++qualifier, arrivals, DAT_PSP_CONSUMER_FLAG, &psp) ==
                       DAT_SUCCESS;
            }));
        }
        const Target target = from_passive(target_at(limits.ia_address_ptr, qualifier));
        ep = make_ep();
        if (active) OK(ep.connect(target));
        const Arrival arrival = passive ? next_arrival() : Arrival{};
        if (passive) CHECK_EQ(arrival.conn_qual, qualifier);
        complete(ep, arrival.cr_handle);
    }
}

// Programs copy 16 bytes of an address. Open MPI writes a port even into the provider's own copy.
PAIR_TEST(Legacy, rule_12_addresses_are_plain_ipv4_and_their_port_is_ignored) {
    const std::string host = host_of(limits.ia_address_ptr);
    CHECK(!host.starts_with("::ffff:")); // IPv6 is for an entry that names it; see --address.
    if (!options().address.empty()) CHECK_TEXT(host, options().address);
    const DAT_CONN_QUAL decoy = vacant_target().qualifier;
    reinterpret_cast<sockaddr_in*>(limits.ia_address_ptr)->sin_port = htons(decoy);
    establish(ep); // The target is a copy of that address, port and all.
    const std::string peer = peer_host();
    CHECK_TEXT(host_of(ep.query().remote_ia_address_ptr), peer);
    expect_working(ep);
}

// dtestx, dtestsrq and dapltest free their buffers with receives still posted.
PAIR_TEST(Legacy, rule_13_receives_may_precede_the_connect_and_outlive_their_lmr) {
    const Buffer used = make_buffer(64);
    const Buffer unused = make_buffer(64);
    OK(ep.post_recv(used, 1));
    OK(ep.post_recv(unused, 2));
    establish(ep);
    ep.send(make_buffer(64).fill());
    ep.expect_receive(1);
    CHECK(used.holds());
    OK(dat_lmr_free(unused.lmr));
    meet();
    OK(dat_ep_disconnect(ep, DAT_CLOSE_ABRUPT_FLAG));
    ep.expect_receive(2, DAT_DTO_ERR_FLUSHED);
}

// Four of Debian's test programs compare it with the size that they posted.
PAIR_TEST(Legacy, rule_14_requests_report_their_transferred_length) {
    const Buffer buffer = make_buffer(300);
    DAT_RMR_TRIPLET remote = exchange(make_buffer(300).remote());
    OK(ep.post_recv(make_buffer(300)));
    establish(ep);
    CHECK_EQ(ep.send(buffer.slice(0, 100)).transfered_length, 100);
    CHECK_EQ(ep.write(buffer.slice(0, 200), remote).transfered_length, 200);
    CHECK_EQ(ep.read(buffer, remote).transfered_length, 300);
}

// What dtestx and dapltest -T F do. The area Handles tries the same on every function.
SOLO_TEST(Legacy, rule_15_stale_null_and_wrong_handles_are_invalid) {
    DAT_PZ_HANDLE freed = make_pz();
    DAT_EP_HANDLE made = nullptr;
    DAT_EVD_PARAM of_evd{};
    DAT_CNO_PARAM of_cno{};
    OK(dat_pz_free(freed));
    RETURNS(dat_ep_create(ia, freed, nullptr, nullptr, nullptr, nullptr, &made),
            DAT_INVALID_HANDLE);
    RETURNS(dat_pz_free(nullptr), DAT_INVALID_HANDLE);
    RETURNS(dat_evd_query(ia, DAT_EVD_FIELD_ALL, &of_evd), DAT_INVALID_HANDLE);
    RETURNS(dat_cno_query(ia, DAT_CNO_FIELD_ALL, &of_cno), DAT_INVALID_HANDLE);
    OK(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG));
    RETURNS(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG), DAT_INVALID_HANDLE);
    ia = nullptr;
}

// MVAPICH2 does so, asynchronously, above 64 ranks.
PAIR_TEST(Legacy, rule_16_a_thread_can_be_cancelled_in_a_wait_and_the_evd_freed) {
    establish(ep);
    for (const int type : {PTHREAD_CANCEL_DEFERRED, PTHREAD_CANCEL_ASYNCHRONOUS}) {
        DAT_EVD_HANDLE evd = make_evd(DAT_EVD_CONNECTION_FLAG);
        DAT_EVENT event;
        DAT_COUNT more = 0;
        Sleeper waiter([&] {
            pthread_setcanceltype(type, nullptr);
            return dat_evd_wait(evd, DAT_TIMEOUT_INFINITE, 1, &event, &more);
        });
        CHECK(waiter.cancel());
        CHECK(is_empty(evd));
        OK(dat_evd_free(evd));
        expect_working(ep);
    }
}

// MVAPICH2 replaces malloc and free but not aligned_alloc, so that what C++ takes from one
// allocator for an over-aligned type goes back to another. This program's aligned_alloc can do the
// same.
bool aligned_alloc_is_foreign = false;

namespace split_allocator {

struct Switch {
    Switch() { aligned_alloc_is_foreign = true; }
};
struct Legacy : Switch, Side {}; // In this order, so that the adapter opens under it.

PAIR_TEST(Legacy, rule_17_aligned_alloc_and_free_may_belong_to_different_allocators) {
    const Buffer buffer = make_buffer(mib);
    const DAT_RMR_TRIPLET remote = exchange(make_buffer(mib).remote());
    OK(dat_cno_free(make_cno()));
    establish(ep);
    ep.write(buffer, remote);
    ep.read(buffer, remote);
    expect_working(ep);
    OK(dat_ep_free(ep));
}

} // namespace split_allocator

// Open MPI and NetPIPE tear down in the wrong order and ignore the errors.
PAIR_TEST(Legacy, rule_18_refused_frees_change_nothing_and_exit_needs_no_close) {
    establish(ep);
    RETURNS(dat_ia_close(ia, DAT_CLOSE_GRACEFUL_FLAG), DAT_INVALID_STATE);
    RETURNS(dat_pz_free(pz), DAT_INVALID_STATE);
    for (DAT_EVD_HANDLE evd : {ep.receives, ep.requests, ep.connections}) {
        RETURNS(dat_evd_free(evd), DAT_INVALID_STATE);
    }
    expect_working(ep);
    exit_with_everything_open();
}

// dtest, dtestx and NetPIPE release the client before they create the PSP.
PAIR_TEST(Legacy, rule_19_a_connect_may_slightly_precede_the_listen) {
    constexpr DAT_TIMEOUT slightly = 100'000;
    // On a busy machine the listen can come too late for the rule to apply. That round is void.
    for (const Deadline deadline; !from_passive(deadline.passed());) {
        ep = make_ep();
        arrivals = make_evd(DAT_EVD_CR_FLAG);
        const Target vacant = vacant_target();
        meet();
        const std::uint64_t start = microseconds_now(); // Two hosts have two clocks.
        const Target target = from_passive(vacant);
        if (active) OK(ep.connect(target));
        meet();
        if (passive) sleep_for(moment);
        if (passive)
            OK(dat_psp_create(ia, target.qualifier, arrivals, DAT_PSP_CONSUMER_FLAG, &psp));
        if (from_passive(microseconds_now() - start < slightly)) {
            return complete(ep, passive ? next_arrival().cr_handle : nullptr);
        }
    }
    fail("this machine is too slow to listen within 0.1 s of a connect");
}

} // namespace
} // namespace dapple::test

// Not instrumented, as a sanitizer's start-up may call it.
extern "C" __attribute__((no_sanitize("address", "thread"))) void* aligned_alloc(
    std::size_t alignment, std::size_t size) noexcept {
    if (!dapple::test::aligned_alloc_is_foreign) {
        void* block = nullptr;
        const std::size_t at_least = alignment < sizeof block ? sizeof block : alignment;
        return posix_memalign(&block, at_least, size) == 0 ? block : nullptr;
    }
    // free() finds zeros where it expects its own header, and aborts.
    void* mapping = mmap(nullptr, size + 2 * alignment + 16, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED) return nullptr;
    const auto past_header = reinterpret_cast<std::uintptr_t>(mapping) + 16;
    return reinterpret_cast<void*>((past_header + alignment - 1) / alignment * alignment);
}
