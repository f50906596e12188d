// What operators tune, as the kernel has it for the queue pair, and what an endpoint costs.
#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <sys/resource.h>

#include <fstream>

#include "test/lab/verbs/fixtures.hpp"

namespace {

std::vector<ibv_qp*> pairs_made;
int service_level_asked = -1;   // rxe does not keep it
bool queues_are_locked = false; // as on mlx5, and beyond the limit

} // namespace

// The provider finds these first.
extern "C" [[gnu::visibility("default")]] int ibv_modify_qp(ibv_qp* qp, ibv_qp_attr* attr,
                                                            int attr_mask) {
    const auto real = reinterpret_cast<decltype(&ibv_modify_qp)>(dlsym(RTLD_NEXT, "ibv_modify_qp"));
    if (attr_mask & IBV_QP_AV) service_level_asked = attr->ah_attr.sl;
    return real(qp, attr, attr_mask);
}

extern "C" [[gnu::visibility("default")]] ibv_qp* ibv_create_qp(ibv_pd* pd,
                                                                ibv_qp_init_attr* qp_init_attr) {
    const auto real = reinterpret_cast<decltype(&ibv_create_qp)>(dlsym(RTLD_NEXT, "ibv_create_qp"));
    errno = ENOMEM;
    if (queues_are_locked) return nullptr;
    return pairs_made.emplace_back(real(pd, qp_init_attr));
}

namespace dapple::test {
namespace {

// An adapter that is connected to itself.
struct Loop : Side {
    Loop() {
        pairs_made.clear();
        service_level_asked = -1;
        OK(ep.connect(listen()));
        OK(server.accept(next_arrival().cr_handle));
        ep.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
        server.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
        ibv_qp_init_attr initial{};
        CHECK_EQ(ibv_query_qp(pairs_made.at(0), &pair, IBV_QP_AV | IBV_QP_CAP, &initial), 0);
    }

    Endpoint server = make_ep();
    ibv_qp_attr pair{};
};

void expect_ofa_variables_to_hold(const std::string& cm) {
    const Setting variables[] = {{"DAPL_IB_SL", "5"},      {"DAPL_CM_TOS", "0x68"},
                                 {"DAPL_ACK_TIMER", "18"}, {"DAPL_ACK_RETRY", "3"},
                                 {"DAPL_RNR_TIMER", "20"}, {"DAPL_RNR_RETRY", "2"},
                                 {"DAPL_IB_MTU", "512"},   {"DAPL_IB_PKEY", "0xffff"}};
    const Setting manager("DAPPLE_CM", cm.c_str());
    const Log log;
    Loop loop;
    CHECK_EQ(service_level_asked, 5);
    CHECK_EQ(loop.pair.ah_attr.grh.traffic_class, 0x68);
    CHECK_EQ(loop.pair.timeout, 18);
    CHECK_EQ(loop.pair.retry_cnt, 3);
    CHECK_EQ(loop.pair.min_rnr_timer, 20);
    CHECK_EQ(loop.pair.rnr_retry, 2);
    CHECK_EQ(loop.pair.path_mtu, cm == "socket" ? IBV_MTU_512 : IBV_MTU_1024);
    const std::string honoured = loop.provider_attribute("DAPPLE_OFA_VARIABLES");
    CHECK_EQ(honoured.find("DAPL_IB_MTU") != honoured.npos, cm == "socket");
    CHECK_EQ(honoured.find("DAPL_CM_ARP_RETRY_COUNT") != honoured.npos, cm == "rdmacm");
    CHECK_TEXT(log.text(), "");
    OK(loop.ep.post_send(loop.make_buffer(8)));
    loop.ep.expect_request(0, DAT_DTO_ERR_RECEIVER_NOT_READY);
}

BARE_TEST(Tuning, the_variables_of_ofa_reach_the_queue_pair) {
    expect_ofa_variables_to_hold("rdmacm");
}

BARE_TEST(Tuning, they_do_so_with_cm_socket_too) {
    expect_ofa_variables_to_hold("socket");
}

BARE_TEST(Tuning, a_partition_that_the_port_is_not_in_is_named) {
    const Setting key("DAPL_IB_PKEY", "0x8001");
    const Log log;
    const Loop loop;
    CHECK(log.says("ignoring pkey=0x8001: port 1 of rxe0 is not in that partition"));
}

BARE_TEST(Tuning, more_inline_bytes_than_the_device_has_become_its_most) {
    const Setting size("DAPL_MAX_INLINE", "4096");
    Loop loop;
    CHECK_EQ(loop.pair.cap.max_inline_data, 512U);
    for (const std::size_t length : {512, 513}) {
        const Buffer sink = loop.make_buffer(length);
        OK(loop.server.post_recv(sink));
        loop.ep.send(loop.make_buffer(length).fill());
        loop.server.expect_receive();
        CHECK(sink.holds());
    }
}

BARE_TEST(Tuning, a_queue_beyond_the_locked_memory_limit_names_it_with_its_value) {
    const rlimit limit{mib, mib};
    CHECK_EQ(setrlimit(RLIMIT_MEMLOCK, &limit), 0);
    queues_are_locked = true;
    const Log log;
    Side side;
    RETURNS(side.ep.connect(side.listen()), DAT_INSUFFICIENT_RESOURCES);
    CHECK(log.says("ibv_create_qp cannot lock memory") && log.says(" 1048576 bytes"));
}

// The lab's devices map their queues into the process, where hardware would lock them.
std::size_t bytes_of_queues() {
    std::size_t total = 0;
    std::ifstream maps("/proc/self/maps");
    for (std::string line; std::getline(maps, line);) {
        if (line.find("/dev/infiniband/") == line.npos) continue;
        total += std::stoul(line.substr(line.find('-') + 1), nullptr, 16) -
                 std::stoul(line, nullptr, 16);
    }
    return total;
}

// For each of two connected endpoints, their EVD included.
std::size_t cost_of_endpoint(const char* entry, bool default_attributes) {
    options().ia_name = entry;
    Side side;
    const Target target = side.listen();
    const std::size_t before = bytes_of_queues();
    Endpoint ends[2];
    for (Endpoint& end : ends) {
        DAT_EVD_HANDLE evd = side.make_evd(DAT_EVD_DTO_FLAG, 32);
        end = {nullptr, evd, evd, side.ep.connections};
        OK(dat_ep_create(side.ia, side.pz, evd, evd, end.connections, nullptr, &end.handle));
        const DAT_EP_PARAM same = end.query();
        if (!default_attributes) OK(dat_ep_modify(end, DAT_EP_FIELD_EP_ATTR_MAX_RECV_DTOS, &same));
    }
    OK(ends[0].connect(target));
    OK(ends[1].accept(side.next_arrival().cr_handle));
    for (const Endpoint& end : ends)
        expect_event(end.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
    return (bytes_of_queues() - before) / 2;
}

BARE_TEST(Tuning, a_default_endpoint_has_shallow_queues_on_the_device) {
    const std::size_t shallow = cost_of_endpoint("rxe", true);
    const std::size_t deep = cost_of_endpoint("rxe", false);
    CHECK(shallow > 0 && shallow < deep / 4);
    if (!dlopen("libdaplofa.so.2", RTLD_LAZY)) return;
    std::printf("KiB of queues: %zu by default, %zu with the same attributes named, %zu with OFA\n",
                shallow / kib, deep / kib, cost_of_endpoint("ofa-rxe", true) / kib);
}

} // namespace
} // namespace dapple::test
