// The library lives in someone else's process, and must put up with what that process does.
#include <fcntl.h>
#include <pthread.h>
#include <sys/time.h>

#include <atomic>
#include <csignal>

#include "test/harness/network.hpp"
#include "test/harness/traffic.hpp"

namespace dapple::test {
namespace {

/// Calls a function again and again on a thread of its own, for a scope.
class Background {
public:
    explicit Background(const std::function<void()>& work)
        : thread_([this, work] {
              while (!stopping_) work();
          }) {}
    ~Background() {
        stopping_ = true;
        thread_.join();
    }

private:
    std::atomic<bool> stopping_ = false;
    std::thread thread_;
};

/// Lets a child that holds a connection do `last_deed`, and expects `ending` at this end.
int see_off(DAT_EVENT_NUMBER ending, void (*last_deed)(Host&, const Channel&)) {
    Child leaver([&](const Channel& peer) {
        Host host;
        host.establish(peer);
        last_deed(host, peer);
    });
    Host host;
    host.establish(leaver.peer()).expect(ending);
    // Whatever is left of the child waits for this.
    send(leaver.peer().socket, "\n", 1, MSG_NOSIGNAL);
    return leaver.wait();
}

BARE_TEST(guest, a_forked_child_has_nothing_of_the_adapter_and_disturbs_nothing) {
    const int descriptors = count_descriptors();
    Host host;
    Loop loop(host);
    const Background traffic([&] { loop.expect_working(); });
    for (int round = 0; round < by_form(10, 1000); ++round) {
        Child child([&](const Channel&) {
            CHECK_EQ(count_descriptors(), descriptors + 1); // the side channel
            CHECK_EQ(count_shared_segments(), 0);
            RETURNS(dat_ep_free(loop.near.handle), DAT_INVALID_HANDLE);
            _exit(0);
        });
        CHECK_EQ(child.wait(), 0);
    }
}

// Sanitizers cannot follow a child of several threads that starts threads of its own.
BARE_TEST(fork, a_child_opens_its_own_adapter_whatever_the_other_threads_were_doing) {
    const Background opener([] {
        Host host;
        Loop(host).expect_working();
    });
    Random random(0);
    for (int round = 0; round < by_form(30, 1000); ++round) {
        std::this_thread::sleep_for(random.magnitude(12) * 1us);
        Child child([](const Channel&) {
            Host host;
            Loop(host).expect_working();
        });
        CHECK_EQ(child.wait(), 0);
    }
}

BARE_TEST(guest, a_forked_child_does_not_hide_its_parents_death) {
    see_off(DAT_CONNECTION_EVENT_BROKEN, [](Host&, const Channel& peer) {
        char line = 0;
        if (fork() == 0) _exit(read(peer.socket, &line, 1) != 1);
        raise(SIGKILL);
    });
}

BARE_TEST(guest, a_command_inherits_no_descriptor) {
    // Its exit status is how many it has.
    const auto run_command = [] { return std::system("set -- /proc/self/fd/*; exit $#"); };
    const int without_adapter = run_command();
    Host host;
    Loop loop(host);
    DAT_FD descriptor = -1;
    DAT_CNO_HANDLE cno = nullptr;
    OK(dat_cno_fd_create(host.ia, &descriptor, &cno));
    const Background traffic([&] { loop.expect_working(); });
    for (int round = 0; round < by_form(5, 200); ++round) CHECK_EQ(run_command(), without_adapter);
}

BARE_TEST(guest, exec_counts_as_death) {
    const int status = see_off(DAT_CONNECTION_EVENT_BROKEN, [](Host&, const Channel& peer) {
        dup2(peer.socket, STDIN_FILENO);
        execlp("sh", "sh", "-c", "read line", nullptr);
        fail("cannot run sh");
    });
    CHECK_EQ(status, 0);
}

BARE_TEST(guest, exit_with_everything_open_and_threads_inside_is_a_disconnect) {
    const int status = see_off(DAT_CONNECTION_EVENT_DISCONNECTED, [](Host& host, const Channel&) {
        static const Loop loop(host);
        std::thread([evd = host.arrivals] { next_event(evd); }).detach();
        std::thread([] {
            const Buffer half = loop.buffer.slice(0, loop.buffer.size / 2);
            for (;; is_empty(loop.near.requests)) {
                std::ignore =
                    loop.near.post_read(half, loop.buffer.slice(half.size, half.size).remote());
            }
        }).detach();
        std::this_thread::sleep_for(5ms);
        std::exit(0);
    });
    CHECK_EQ(status, 0);
}

BARE_TEST(guest, signals_during_waits_lose_nothing) {
    static std::atomic<int> signals;
    run_pair([](const Channel& peer) {
        Host host;
        const Endpoint endpoint = host.establish(peer);
        struct sigaction count {};
        count.sa_handler = [](int) { ++signals; };
        count.sa_flags = SA_RESTART;
        const itimerval storm{{0, 200}, {0, 200}};
        CHECK(sigaction(SIGALRM, &count, nullptr) == 0 &&
              setitimer(ITIMER_REAL, &storm, nullptr) == 0);

        DAT_EVENT event;
        DAT_COUNT more = 0;
        RETURNS(dat_evd_wait(endpoint.receives, DAT_TIMEOUT_INFINITE, 1, &event, &more),
                DAT_INTERRUPTED_CALL);
        peer.meet();
        signals = 0;
        stream(peer, host, endpoint, by_form(1000, 100'000));
        CHECK(signals > 0);
    });
}

BARE_TEST(guest, the_programs_signals_stay_its_own) {
    const auto dispositions = [] {
        std::vector<sighandler_t> handlers;
        for (int number = 1; number < SIGSYS; ++number) {
            struct sigaction action {};
            sigaction(number, nullptr, &action);
            handlers.push_back(action.sa_handler);
        }
        return handlers;
    };
    const auto before = dispositions();
    Host host;
    Loop loop(host);
    // Only the library's thread could take this signal now, and the process would die of it.
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    CHECK(pthread_sigmask(SIG_BLOCK, &set, nullptr) == 0 && kill(getpid(), SIGUSR1) == 0);
    loop.expect_working();
    CHECK(sigpending(&set) == 0 && sigismember(&set, SIGUSR1) == 1);
    CHECK(dispositions() == before);
}

// What the program then prints would otherwise go into a connection.
BARE_TEST(guest, the_number_of_a_closed_standard_stream_is_not_taken) {
    const Descriptor errors(dup(STDERR_FILENO));
    close(STDIN_FILENO);
    close(STDERR_FILENO);
    Host host;
    Loop(host).expect_working();
    CHECK(fcntl(STDIN_FILENO, F_GETFD) < 0 && fcntl(STDERR_FILENO, F_GETFD) < 0);
    dup2(errors, STDERR_FILENO);
}

// The close would have to wait for the thread that the agent runs on.
BARE_TEST(guest, a_proxy_agent_inside_a_wait_is_refused_the_last_close) {
    const auto agent = [](DAT_PVOID context, DAT_EVD_HANDLE) {
        const auto& [ia, evd] = *static_cast<std::array<DAT_HANDLE, 2>*>(context);
        RETURNS(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG), DAT_INVALID_STATE);
        const DAT_EVENT done{.event_number = DAT_SOFTWARE_EVENT};
        OK(dat_evd_post_se(evd, &done));
    };
    const Listener mute;
    for (int round = 0; round < 10; ++round) {
        const Host host;
        std::array context{host.ia, host.make_evd(DAT_EVD_SOFTWARE_FLAG)};
        DAT_CNO_HANDLE cno = nullptr;
        OK(dat_cno_create(host.ia, {&context, agent}, &cno));
        OK(host.make_ep(host.make_evd(every_event, {}, cno)).connect(mute.target, "", 2000));
        next_event(context[1]);
    }
}

struct Waiter {
    DAT_EVD_HANDLE evd;
    DAT_CNO_HANDLE cno; // null to wait on the EVD
    DAT_TIMEOUT timeout;
    int cancel_type;
    pthread_t thread;
};

void* wait_until_cancelled(void* argument) {
    const Waiter& waiter = *static_cast<Waiter*>(argument);
    pthread_setcanceltype(waiter.cancel_type, nullptr);
    DAT_EVENT event;
    DAT_COUNT more = 0;
    for (;; pthread_testcancel()) {
        if (waiter.cno) {
            dat_cno_wait(waiter.cno, waiter.timeout, &event.evd_handle);
        } else {
            dat_evd_wait(waiter.evd, waiter.timeout, 1, &event, &more);
        }
    }
}

// Sanitizers do not unwind from an asynchronous cancellation.
BARE_TEST(cancel, threads_are_cancelled_at_any_point_of_a_wait_and_traffic_carries_on) {
    Host host;
    Loop loop(host);
    Random random(0);
    for (int round = 0; round < by_form(200, 20'000); ++round) {
        DAT_CNO_HANDLE cno = nullptr;
        OK(dat_cno_create(host.ia, {}, &cno));
        std::array<Waiter, 3> waiters{};
        for (Waiter& waiter : waiters) {
            waiter = {host.make_evd(DAT_EVD_SOFTWARE_FLAG), random.one_in(3) ? cno : nullptr,
                      random.one_in(2) ? DAT_TIMEOUT_INFINITE : DAT_TIMEOUT(random.below(3)),
                      random.one_in(2) ? PTHREAD_CANCEL_DEFERRED : PTHREAD_CANCEL_ASYNCHRONOUS};
            CHECK(pthread_create(&waiter.thread, nullptr, wait_until_cancelled, &waiter) == 0);
        }
        for (const Waiter& waiter : waiters) {
            std::this_thread::sleep_for(random.magnitude(9) * 1us);
            void* result = nullptr;
            CHECK(pthread_cancel(waiter.thread) == 0);
            loop.expect_working();
            CHECK(pthread_join(waiter.thread, &result) == 0 && result == PTHREAD_CANCELED);
            DAT_EVENT event;
            RETURNS(dat_evd_dequeue(waiter.evd, &event), DAT_QUEUE_EMPTY); // it has no waiter
            OK(dat_evd_free(waiter.evd));
        }
        OK(dat_cno_free(cno));
    }
}

// A thread that was ended in a post or a poll would take a lock with it.
BARE_TEST(cancel, a_pending_cancellation_is_not_acted_on_in_posts_and_polls) {
    struct Scene {
        Host host;
        Loop loop{host};
        Buffer buffer = host.make_buffer(2 * mib);
        int rounds = 0;
    } scene;
    constexpr int rounds = 200;
    const auto work = [](void* argument) -> void* {
        auto& [host, loop, buffer, done] = *static_cast<Scene*>(argument);
        pthread_cancel(pthread_self());
        for (int round = 0; round < rounds; done = ++round) {
            const std::size_t size = std::size_t{1} << round % 21;
            DAT_LMR_TRIPLET source = buffer.slice(0, size).local();
            DAT_LMR_TRIPLET sink = buffer.slice(mib, size).local();
            dat_ep_post_recv(loop.far.handle, 1, &sink, {}, DAT_COMPLETION_DEFAULT_FLAG);
            dat_ep_post_send(loop.near.handle, 1, &source, {}, DAT_COMPLETION_SUPPRESS_FLAG);
            DAT_EVENT event;
            while (dat_evd_dequeue(loop.far.receives, &event) != DAT_SUCCESS) sched_yield();
        }
        pthread_testcancel();
        return nullptr;
    };
    pthread_t thread{};
    void* result = nullptr;
    CHECK(pthread_create(&thread, nullptr, work, &scene) == 0);
    CHECK(pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED);
    CHECK_EQ(scene.rounds, rounds);
    scene.loop.expect_working();
}

BARE_TEST(guest, an_unprivileged_user_needs_no_locked_memory) {
    Host().close(); // loads the provider, which that user may be unable to read
    if (geteuid() == 0) become_nobody();
    set_limit(RLIMIT_MEMLOCK, 0);
    run_pair([](const Channel& peer) {
        Host host;
        host.make_buffer(16 * mib);
        stream(peer, host, host.establish(peer), 100);
    });
}

} // namespace
} // namespace dapple::test
