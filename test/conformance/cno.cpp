// Consumer notification objects: waits, agents and descriptors.
#include <poll.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "test/harness/side.hpp"

namespace dapple::test {
namespace {

struct Cno : Side {
    // The EVD that dat_cno_wait gives, or null when it times out.
    DAT_EVD_HANDLE woken_by(DAT_TIMEOUT timeout) const {
        DAT_EVD_HANDLE which = pz;
        const DAT_RETURN result = dat_cno_wait(cno, timeout, &which);
        RETURNS(result, which != nullptr ? DAT_SUCCESS : DAT_QUEUE_EMPTY);
        return which;
    }

    Sleeper start_waiter(DAT_EVD_HANDLE& which) const {
        return Sleeper([&] { return dat_cno_wait(cno, DAT_TIMEOUT_INFINITE, &which); });
    }

    DAT_CNO_PARAM param() const {
        DAT_CNO_PARAM result{};
        OK(dat_cno_query(cno, DAT_CNO_FIELD_ALL, &result));
        return result;
    }

    DAT_OS_WAIT_PROXY_AGENT counting_agent() {
        return {this, [](void* data, DAT_EVD_HANDLE which) {
                    Cno& self = *static_cast<Cno*>(data);
                    if (which == self.evd) ++self.agent_calls;
                }};
    }

    // Replaces `cno` by one with a descriptor.
    int use_descriptor() {
        NEED_FUNCTION(dat_cno_fd_create);
        NEED_FUNCTION(dat_cno_trigger);
        DAT_FD fd = -1;
        OK(dat_cno_fd_create(ia, &fd, &cno));
        OK(dat_evd_modify_cno(evd, cno));
        return fd;
    }

    // Three EVDs trigger the CNO, the first of them twice.
    std::array<DAT_EVD_HANDLE, 3> trigger_three() const {
        const std::array evds{evd, make_evd(DAT_EVD_SOFTWARE_FLAG, 8, cno),
                              make_evd(DAT_EVD_SOFTWARE_FLAG, 8, cno)};
        for (DAT_EVD_HANDLE each : evds) OK(post_software_event(each));
        OK(post_software_event(evd));
        return evds;
    }

    static short poll_now(int fd) {
        pollfd entry{fd, POLLIN, 0};
        CHECK(poll(&entry, 1, 0) >= 0);
        return entry.revents;
    }

    DAT_CNO_HANDLE cno = make_cno();
    DAT_EVD_HANDLE evd = make_evd(DAT_EVD_SOFTWARE_FLAG, 8, cno);
    DAT_EVD_HANDLE hint = pz;
    std::atomic<int> agent_calls = 0;
};

SOLO_TEST(Cno, a_time_out_gives_queue_empty_and_no_evd) {
    CHECK_EQ(woken_by(0), nullptr);
    CHECK_EQ(woken_by(1000), nullptr);
    RETURNS(dat_cno_wait(cno, 0, nullptr), DAT_INVALID_PARAMETER);
}

SOLO_TEST(Cno, the_trigger_is_sticky_and_does_not_count) {
    OK(post_software_event(evd));
    OK(post_software_event(evd));
    CHECK_EQ(woken_by(0), evd);
    CHECK_EQ(woken_by(0), nullptr);
}

SOLO_TEST(Cno, waits_reach_every_evd_that_has_triggered) {
    for (DAT_EVD_HANDLE each : trigger_three()) CHECK_EQ(woken_by(0), each);
    CHECK_EQ(woken_by(0), nullptr);
}

SOLO_TEST(Cno, polling_every_evd_after_a_wait_leaves_no_trigger) {
    const auto evds = trigger_three();
    CHECK_EQ(woken_by(0), evd);
    for (DAT_EVD_HANDLE each : evds) CHECK(!is_empty(each));
    CHECK_EQ(woken_by(0), nullptr);
}

SOLO_TEST(Cno, a_trigger_outlasts_its_event) {
    OK(post_software_event(evd));
    CHECK(!is_empty(evd));
    CHECK_EQ(woken_by(0), evd);
}

SOLO_TEST(Cno, a_trigger_wakes_one_of_many_waiters) {
    DAT_EVD_HANDLE other_hint = nullptr;
    Sleeper first = start_waiter(hint);
    Sleeper second = start_waiter(other_hint);
    OK(post_software_event(evd));
    CHECK(eventually([&] { return first.returned() || second.returned(); }));
    CHECK((first.returned() ? second : first).sleeps_on());
    OK(post_software_event(evd));
    OK(first.result());
    OK(second.result());
    CHECK(hint == evd && other_hint == evd);
}

SOLO_TEST(Cno, a_disabled_evd_does_not_trigger) {
    for (int twice = 0; twice < 2; ++twice) OK(dat_evd_disable(evd));
    OK(post_software_event(evd));
    CHECK_EQ(woken_by(0), nullptr);
    for (int twice = 0; twice < 2; ++twice) OK(dat_evd_enable(evd));
    OK(post_software_event(evd));
    CHECK_EQ(woken_by(0), evd);
}

SOLO_TEST(Cno, an_unwaitable_evd_still_triggers) {
    OK(dat_evd_set_unwaitable(evd));
    OK(post_software_event(evd));
    CHECK_EQ(woken_by(0), evd);
}

SOLO_TEST(Cno, an_evd_with_a_direct_waiter_does_not_trigger) {
    Sleeper direct([&] {
        next_event(evd);
        return DAT_SUCCESS;
    });
    OK(post_software_event(evd));
    OK(direct.result());
    CHECK_EQ(woken_by(0), nullptr);
}

SOLO_TEST(Cno, modify_cno_moves_and_detaches_an_evd) {
    DAT_CNO_HANDLE old = cno;
    cno = make_cno();
    RETURNS(dat_cno_free(old), DAT_INVALID_STATE);
    OK(dat_evd_modify_cno(evd, cno));
    OK(dat_cno_free(old));
    DAT_EVD_PARAM of_evd{};
    OK(dat_evd_query(evd, DAT_EVD_FIELD_CNO, &of_evd));
    CHECK_EQ(of_evd.cno_handle, cno);
    OK(post_software_event(evd));
    CHECK_EQ(woken_by(0), evd);
    OK(dat_evd_modify_cno(evd, nullptr));
    OK(dat_cno_free(cno));
}

SOLO_TEST(Cno, free_is_refused_while_a_thread_waits) {
    cno = make_cno();
    Sleeper waiter = start_waiter(hint);
    RETURNS(dat_cno_free(cno), DAT_INVALID_STATE);
    OK(dat_evd_modify_cno(evd, cno));
    OK(post_software_event(evd));
    OK(waiter.result());
}

SOLO_TEST(Cno, freeing_the_last_evd_wakes_waiters_with_no_evd) {
    Sleeper waiter = start_waiter(hint);
    OK(dat_evd_free(evd));
    waiter.result();
    CHECK_EQ(hint, nullptr);
    OK(dat_cno_free(cno));
}

SOLO_TEST(Cno, a_signal_interrupts_a_wait) {
    Sleeper waiter = start_waiter(hint);
    RETURNS(waiter.interrupt(), DAT_INTERRUPTED_CALL);
}

SOLO_TEST(Cno, query_reports_the_proxy) {
    CHECK_EQ(param().ia_handle, ia);
    CHECK_EQ(param().proxy_type, DAT_PROXY_TYPE_NONE);
    OK(dat_cno_modify_agent(cno, counting_agent()));
    CHECK_EQ(param().proxy_type, DAT_PROXY_TYPE_AGENT);
    CHECK_EQ(param().proxy.agent.instance_data, this);
}

SOLO_TEST(Cno, an_agent_is_called_once_per_setting) {
    cno = make_cno(counting_agent());
    OK(dat_evd_modify_cno(evd, cno));
    for (const int expected_calls : {1, 1, 2}) {
        if (expected_calls == 2) OK(dat_cno_modify_agent(cno, counting_agent()));
        OK(post_software_event(evd));
        CHECK_EQ(woken_by(patience()), evd);
        sleep_for(moment);
        CHECK(eventually([&] { return agent_calls == expected_calls; }));
    }
}

PAIR_TEST(Cno, an_agent_may_call_dat_while_the_program_calls_nothing) {
    const auto agent = [](void* data, DAT_EVD_HANDLE which) {
        DAT_EVENT event;
        if (which == nullptr) return;
        OK(dat_evd_dequeue(which, &event));
        ++static_cast<Cno*>(data)->agent_calls;
    };
    OK(dat_evd_modify_cno(ep.receives, make_cno({this, agent})));
    if (passive) OK(ep.post_recv({}));
    establish(ep);
    if (active) ep.send({});
    if (passive) CHECK(eventually([&] { return agent_calls == 1; }));
}

PAIR_TEST(Cno, no_wake_up_is_lost_between_two_evds) {
    constexpr int rounds = 50;
    OK(dat_evd_modify_cno(ep.receives, cno));
    OK(dat_evd_modify_cno(ep.requests, cno));
    const auto await = [&](DAT_EVD_HANDLE wanted) {
        while (is_empty(wanted)) CHECK(woken_by(patience()) != nullptr);
    };
    for (int i = 0; i < rounds; ++i) OK(ep.post_recv({}));
    establish(ep);
    for (int i = 0; i < rounds; ++i) {
        if (passive) await(ep.receives);
        OK(ep.post_send({}));
        await(ep.requests);
        if (active) await(ep.receives);
    }
}

SOLO_TEST(Cno, the_descriptor_is_readable_while_triggered) {
    const int fd = use_descriptor();
    CHECK_EQ(param().proxy_type, DAT_PROXY_TYPE_FD);
    CHECK_EQ(param().proxy.fd, fd);
    CHECK_EQ(poll_now(fd), 0);
    OK(post_software_event(evd));
    CHECK_EQ(poll_now(fd), POLLIN);
    CHECK_EQ(woken_by(0), evd);
    CHECK_EQ(poll_now(fd), 0);
}

SOLO_TEST(Cno, cno_trigger_gives_the_triggering_evd_and_clears_the_descriptor) {
    const int fd = use_descriptor();
    OK(post_software_event(evd));
    OK(dat_cno_trigger(cno, &hint));
    CHECK_EQ(hint, evd);
    CHECK_EQ(poll_now(fd), 0);
    OK(dat_cno_trigger(cno, &hint));
    CHECK_EQ(hint, nullptr);
    RETURNS(dat_cno_trigger(cno, nullptr), DAT_INVALID_PARAMETER);
}

SOLO_TEST(Cno, a_loop_on_the_descriptor_reaches_every_evd_by_level_or_by_edge) {
    for (const std::uint32_t mode : {0U, unsigned{EPOLLET}}) {
        const int loop = epoll_create1(0);
        epoll_event interest{.events = EPOLLIN | mode};
        CHECK_EQ(epoll_ctl(loop, EPOLL_CTL_ADD, use_descriptor(), &interest), 0);
        for (DAT_EVD_HANDLE each : trigger_three()) {
            CHECK_EQ(epoll_wait(loop, &interest, 1, 0), 1);
            OK(dat_cno_trigger(cno, &hint));
            CHECK_EQ(hint, each);
        }
        CHECK_EQ(epoll_wait(loop, &interest, 1, 0), 0);
        close(loop);
    }
}

SOLO_TEST(Cno, a_read_silences_the_descriptor_only_until_the_next_event) {
    const int fd = use_descriptor();
    for (int round = 0; round < 3; ++round) {
        OK(post_software_event(evd));
        CHECK_EQ(poll_now(fd), POLLIN);
        std::uint64_t count = 0;
        CHECK(read(fd, &count, sizeof count) > 0);
    }
    OK(dat_cno_trigger(cno, &hint));
    CHECK_EQ(hint, evd);
}

SOLO_TEST(Cno, an_evd_that_leaves_takes_its_trigger_with_it) {
    const int fd = use_descriptor();
    const auto evds = trigger_three();
    OK(dat_evd_free(evds[0]));
    OK(dat_cno_trigger(cno, &hint));
    CHECK_EQ(hint, evds[1]);
    OK(dat_evd_modify_cno(evds[2], nullptr));
    CHECK_EQ(poll_now(fd), 0);
}

SOLO_TEST(Cno, free_closes_the_descriptor) {
    const int fd = use_descriptor();
    OK(dat_evd_free(evd));
    OK(dat_cno_free(cno));
    CHECK_EQ(poll_now(fd), POLLNVAL);
}

PAIR_TEST(Cno, the_descriptor_drives_the_programs_own_epoll_loop) {
    const int loop = epoll_create1(0);
    epoll_event interest{.events = EPOLLIN};
    CHECK_EQ(epoll_ctl(loop, EPOLL_CTL_ADD, use_descriptor(), &interest), 0);
    OK(dat_evd_modify_cno(ep.receives, cno));
    establish(ep);
    for (int round = 0; round < 10; ++round) {
        if (passive) OK(ep.post_recv({}));
        meet();
        if (active) {
            ep.send({});
            continue;
        }
        CHECK_EQ(epoll_wait(loop, &interest, 1, static_cast<int>(patience() / 1000)), 1);
        OK(dat_cno_trigger(cno, &hint));
        CHECK_EQ(hint, ep.receives);
        CHECK(!is_empty(hint) && is_empty(hint));
    }
    close(loop);
}

} // namespace
} // namespace dapple::test
