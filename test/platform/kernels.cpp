// What is off, and what still works, where the kernel lacks a facility or a filter refuses it.
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>

#include <map>

#include "test/harness/host.hpp"
#include "test/platform/forbid.hpp"

namespace dapple::test {
namespace {

/// The explanations of what is off, by name.
std::map<std::string, std::string> lacks_of(const Host& host) {
    constexpr std::string_view prefix = "DAPPLE_LACKS_";
    const DAT_PROVIDER_ATTR& provider = host.provider;
    std::map<std::string, std::string> lacks;
    for (const auto& [name, value] :
         std::span(provider.provider_specific_attr, provider.num_provider_specific_attr)) {
        if (std::string_view(name).starts_with(prefix)) lacks[name + prefix.size()] = value;
    }
    return lacks;
}

/// How many of the host's System V segments `creator` made.
int segments_made_by(pid_t creator) {
    shmid_ds status{};
    shm_info totals{};
    const int highest = shmctl(0, SHM_INFO, reinterpret_cast<shmid_ds*>(&totals));
    int count = 0;
    for (int index = 0; index <= highest; ++index) {
        count += shmctl(index, SHM_STAT, &status) >= 0 && status.shm_cpid == creator;
    }
    return count;
}

void expect_traffic(const Channel& peer, std::string_view path) {
    Host host;
    stream(peer, host, host.establish(peer, path), 100);
}

BARE_TEST(linux_3_10, what_is_off_is_named_with_its_cause) {
    const auto lacks = lacks_of(Host());
    for (const char* name : {"GETRANDOM", "SEALED_FILES", "POPULATE_ADVICE", "MAPPING_QUERY",
                             "SHORT_SLICES", "RETRANSMISSION_CAP", "LATE_PORT"}) {
        if (!lacks.contains(name)) fail(fmt::format("{} is not named", name));
    }
    CHECK(lacks.at("GETRANDOM").find("Function not implemented") != std::string::npos);
    CHECK(!lacks.contains("SYSTEM_V_MEMORY"));
}

BARE_TEST(linux_3_10, a_segment_goes_with_its_last_user_even_if_that_is_killed) {
    Child victim([](const Channel& peer) {
        Host host;
        stream(peer, host, host.establish(peer), 100);
        pause();
    });
    Host host;
    const Endpoint endpoint = host.establish(victim.peer());
    stream(victim.peer(), host, endpoint, 100);
    CHECK_EQ(segments_made_by(getpid()), 1);
    OK(dat_ep_free(endpoint.handle));
    victim.kill();
    await([] { return segments_made_by(getpid()) == 0; });
}

BARE_TEST(linux_4_18, what_is_off_is_named_and_nothing_else) {
    const auto lacks = lacks_of(Host());
    for (const char* name : {"POPULATE_ADVICE", "MAPPING_QUERY", "RETRANSMISSION_CAP"}) {
        if (!lacks.contains(name)) fail(fmt::format("{} is not named", name));
    }
    CHECK(!lacks.contains("GETRANDOM") && !lacks.contains("SEALED_FILES"));
}

BARE_TEST(filtered, one_side_without_the_newer_calls_still_shares_memory) {
    for (const bool active_is_filtered : {true, false}) {
        Child pair([&](const Channel&) {
            run_pair([&](const Channel& peer) {
                if (peer.active == active_is_filtered) {
                    for (const int call : {SYS_memfd_create, SYS_getrandom, SYS_sched_getattr}) {
                        forbid(call);
                    }
                }
                expect_traffic(peer, "shm");
            });
        });
        CHECK_EQ(pair.wait(), 0);
    }
}

BARE_TEST(filtered, with_no_kind_of_segment_the_connection_stays_on_tcp_and_says_why) {
    const Log log("info");
    forbid(SYS_memfd_create);
    forbid(SYS_shmget);
    run_pair([](const Channel& peer) { expect_traffic(peer, "tcp"); });
    log.expect_reason_for_tcp("refuses both memfd_create and shmget");
    CHECK(lacks_of(Host())["SYSTEM_V_MEMORY"].find("not permitted") != std::string::npos);
}

BARE_TEST(filtered, a_number_from_another_ipc_namespace_is_not_taken_for_a_segment) {
    const Log log("info");
    forbid(SYS_memfd_create);
    run_pair([](const Channel& peer) {
        if (unshare(CLONE_NEWIPC) != 0) skip("the right to make an IPC namespace");
        // It gets the number and the size that the initiator's will have.
        if (!peer.active) {
            const int decoy = shmget(IPC_PRIVATE, 1088 * kib, 0600);
            CHECK(shmat(decoy, nullptr, 0) != MAP_FAILED && shmctl(decoy, IPC_RMID, nullptr) == 0);
        }
        expect_traffic(peer, "tcp");
    });
    log.expect_reason_for_tcp("IPC namespace");
}

} // namespace
} // namespace dapple::test
