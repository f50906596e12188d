// Choosing a device, living in a process with it, and losing it.
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>

#include "test/lab/verbs/fixtures.hpp"

namespace dapple::test {
namespace {

struct Choice : Side {
    static void expect_device(const char* entry, const char* device, const char* address) {
        in_case(entry);
        const NamedAdapter adapter(entry);
        CHECK_TEXT(adapter.provider_attribute("DAPPLE_TRANSPORT"), "verbs");
        CHECK_TEXT(adapter.provider_attribute("DAT_IB_DEVICE_NAME"), device);
        CHECK_TEXT(host_of(adapter.limits.ia_address_ptr), address);
    }

    static void expect_fallback(const char* entry, const char* reason) {
        const NamedAdapter adapter(entry);
        CHECK(adapter.in_software());
        CHECK_TEXT(adapter.provider_attribute("DAPPLE_FALLBACK"), reason);
    }

    Log log;
};

SOLO_TEST(Choice, by_interface_address_or_name_and_port) {
    expect_device("siw", "siw0", "10.77.2.2");
    expect_device("rxe", "rxe0", "10.77.3.2");
    expect_device("by-address", "rxe0", "10.77.3.2");
    expect_device("by-name", "spare0", "10.77.4.2");
    expect_device("any-port", "rxe0", "10.77.3.2");
    expect_device("first", "siw0", "10.77.2.2");
    expect_device("by-subnet", "rxe0", "10.77.3.2");
    expect_device("candidates", "rxe0", "10.77.3.2");
    CHECK_TEXT(log.text(), "");
}

SOLO_TEST(Choice, the_attributes_are_as_ofa_writes_them) {
    const auto from_sysfs = [&](const char* file) {
        std::string word;
        std::ifstream("/sys/class/infiniband/" + provider_attribute("DAT_IB_DEVICE_NAME") + file) >>
            word;
        return word;
    };
    CHECK_TEXT(provider_attribute("DAT_IB_NODE_GUID"), from_sysfs("/node_guid"));
    CHECK_TEXT(provider_attribute("DAT_IB_GID"), from_sysfs("/ports/1/gids/0"));
    CHECK_TEXT(provider_attribute("DAT_IB_PORT_STATUS"), "ACTIVE");
    CHECK_TEXT(provider_attribute("DAT_IB_CONNECTIVITY_MODE"), "DIRECT");
}

SOLO_TEST(Choice, a_free_qualifier_is_one_of_the_setting_ports) {
    const NamedAdapter adapter(over_tcp() ? "siw-ports" : "rxe-ports");
    DAT_EVD_HANDLE evd = nullptr;
    OK(dat_evd_create(adapter.ia, 8, nullptr, DAT_EVD_CR_FLAG, &evd));
    std::array<DAT_CONN_QUAL, 3> taken{};
    DAT_PSP_HANDLE point = nullptr;
    OK(dat_psp_create_any(adapter.ia, &taken[0], evd, DAT_PSP_CONSUMER_FLAG, &point));
    OK(dat_psp_create_any(adapter.ia, &taken[1], evd, DAT_PSP_CONSUMER_FLAG, &point));
    RETURNS(dat_psp_create_any(adapter.ia, &taken[2], evd, DAT_PSP_CONSUMER_FLAG, &point),
            DAT_CONN_QUAL_UNAVAILABLE);
    CHECK_EQ(std::min(taken[0], taken[1]), 7100U);
    CHECK_EQ(std::max(taken[0], taken[1]), 7101U);
}

SOLO_TEST(Choice, a_missing_device_falls_back_with_one_warning) {
    expect_fallback("absent", "no RDMA device serves ib9");
    CHECK(log.says("dapple: warn") && log.says("ib9"));
    CHECK_EQ(std::ranges::count(log.text(), '\n'), 1);
}

SOLO_TEST(Choice, a_missing_port_falls_back) {
    expect_fallback("wrong-port", "rxe0 has no such port that is active");
}

SOLO_TEST(Choice, an_ordinary_interface_falls_back_quietly) {
    expect_fallback("loopback", "no RDMA device serves lo");
    CHECK_TEXT(log.text(), "");
}

SOLO_TEST(Choice, without_fallback_the_open_fails_quietly) {
    DAT_EVD_HANDLE evd = nullptr;
    DAT_IA_HANDLE other = nullptr;
    RETURNS(dat_ia_open("no-fallback", 8, &evd, &other), DAT_INVALID_ADDRESS);
    CHECK_TEXT(log.text(), "");
}

struct Guest : Side {
    static void expect_clean_exit(pid_t child) {
        int status = -1;
        CHECK_EQ(waitpid(child, &status, 0), child);
        CHECK_EQ(status, 0);
    }
};

SOLO_TEST(Guest, the_locked_memory_limit_is_named_with_its_value) {
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    std::array<__user_cap_data_struct, 2> none{}; // CAP_IPC_LOCK would lift the limit
    CHECK_EQ(syscall(SYS_capset, &header, none.data()), 0);
    const rlimit limit{mib, mib};
    CHECK_EQ(setrlimit(RLIMIT_MEMLOCK, &limit), 0);

    const Log log;
    Buffer large = allocate(2 * mib);
    RETURNS(create_lmr(large, DAT_MEM_TYPE_VIRTUAL, {.for_va = large.data}),
            DAT_INSUFFICIENT_RESOURCES);
    CHECK(log.says("locked-memory limit") && log.says(" 1048576 bytes"));
    make_buffer(4 * kib);
}

PAIR_TEST(Guest, a_child_that_exits_leaves_the_connection_and_its_memory_alone) {
    const Buffer inbox = make_buffer(64 * kib);
    OK(ep.post_recv(inbox));
    establish(ep);
    const pid_t child = fork();
    if (child == 0) {
        sleep_for(moment);
        std::exit(0);
    }
    // Copy-on-write must not part the program's pages from those that the device has.
    std::memset(inbox.data, 0, inbox.size);
    expect_clean_exit(child);
    meet();
    ep.send(make_buffer(inbox.size).fill());
    ep.expect_receive();
    CHECK(inbox.holds());
    CHECK(is_empty(ep.connections));
}

PAIR_TEST(Guest, a_child_does_not_hide_the_death_of_its_parent) {
    establish(ep);
    if (active) {
        if (fork() == 0) {
            char byte = 0;
            _exit(static_cast<int>(read(this_process().peer_socket, &byte, 1))); // until the end
        }
        die();
    }
    expect_broken(ep);
}

SOLO_TEST(Guest, a_child_can_open_the_device_for_itself) {
    const pid_t child = fork();
    if (child == 0) {
        Side own;
        const Endpoint server = own.make_ep();
        OK(own.ep.connect(own.listen()));
        OK(server.accept(own.next_arrival().cr_handle));
        own.ep.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
        CHECK_TEXT(own.ep.path(), "verbs");
        std::exit(0);
    }
    expect_clean_exit(child);
    make_buffer(100);
}

struct Removal : Choosing, Side {
    Removal() : Choosing("spare") {}
};

PAIR_TEST(Removal, every_connection_breaks_and_the_adapter_can_be_closed) {
    const Log log;
    const Buffer buffer = make_buffer(100);
    OK(ep.post_recv(buffer, 7));
    establish(ep);
    // The command ends only when every process has let go of the device.
    if (active) CHECK_EQ(std::system("rdma link delete spare0 >/dev/null 2>&1 &"), 0);

    expect_event(async_evd, DAT_ASYNC_ERROR_IA_CATASTROPHIC);
    ep.expect_receive(7, DAT_DTO_ERR_FLUSHED);
    // The peer may hear of the removal first, and close.
    expect_broken(ep);
    CHECK(log.says("spare0 has failed or has been removed"));
    DAT_PZ_HANDLE zone = nullptr;
    CHECK(dat_pz_create(ia, &zone) != DAT_SUCCESS);
    OK(dat_lmr_free(buffer.lmr));
}

} // namespace
} // namespace dapple::test
