// The library lives in someone else's process, and must put up with what that process does.
#include <fcntl.h>
#include <pthread.h>
#include <sys/time.h>

#include <atomic>
#include <csignal>

#include "test/reliability/support/network.hpp"
#include "test/reliability/support/traffic.hpp"

namespace dapple::reliability {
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
int see_off(DAT_EVENT_NUMBER ending, void (*last_deed)(Adapter&, const Peer&)) {
    Child leaver([&](const Peer& peer) {
        Adapter adapter;
        adapter.establish(peer);
        last_deed(adapter, peer);
    });
    Adapter adapter;
    adapter.establish(leaver.peer()).expect(ending);
    // Whatever is left of the child waits for this.
    send(leaver.peer().socket, "\n", 1, MSG_NOSIGNAL);
    return leaver.wait();
}

CASE(guest, a_forked_child_has_nothing_of_the_adapter_and_disturbs_nothing) {
    const int descriptors = count_descriptors();
    Adapter adapter;
    Loop loop(adapter);
    const Background traffic([&] { loop.expect_working(); });
    for (int round = 0; round < by_form(10, 1000); ++round) {
        Child child([&](const Peer&) {
            CHECK_EQ(count_descriptors(), descriptors + 1); // the side channel
            CHECK_EQ(count_shared_segments(), 0);
            CHECK(is(dat_ep_free(loop.near.ep), DAT_INVALID_HANDLE));
            _exit(0);
        });
        CHECK_EQ(child.wait(), 0);
    }
}

// Sanitizers cannot follow a child of several threads that starts threads of its own.
CASE(fork, a_child_opens_its_own_adapter_whatever_the_other_threads_were_doing) {
    const Background opener([] {
        Adapter adapter;
        Loop(adapter).expect_working();
    });
    Random random(0);
    for (int round = 0; round < by_form(30, 1000); ++round) {
        std::this_thread::sleep_for(random.magnitude(12) * 1us);
        Child child([](const Peer&) {
            Adapter adapter;
            Loop(adapter).expect_working();
        });
        CHECK_EQ(child.wait(), 0);
    }
}

CASE(guest, a_forked_child_does_not_hide_its_parents_death) {
    see_off(DAT_CONNECTION_EVENT_BROKEN, [](Adapter&, const Peer& peer) {
        char farewell = 0;
        if (fork() == 0) _exit(read(peer.socket, &farewell, 1) != 1);
        raise(SIGKILL);
    });
}

CASE(guest, a_command_inherits_no_descriptor) {
    // Its exit status is how many it has.
    const auto run_command = [] { return std::system("set -- /proc/self/fd/*; exit $#"); };
    const int without_adapter = run_command();
    Adapter adapter;
    Loop loop(adapter);
    DAT_FD descriptor = -1;
    DAT_CNO_HANDLE cno = nullptr;
    ok(dat_cno_fd_create(adapter.ia, &descriptor, &cno));
    const Background traffic([&] { loop.expect_working(); });
    for (int round = 0; round < by_form(5, 200); ++round) CHECK_EQ(run_command(), without_adapter);
}

CASE(guest, exec_counts_as_death) {
    const int status = see_off(DAT_CONNECTION_EVENT_BROKEN, [](Adapter&, const Peer& peer) {
        dup2(peer.socket, STDIN_FILENO);
        execlp("sh", "sh", "-c", "read farewell", nullptr);
        fail("cannot run sh");
    });
    CHECK_EQ(status, 0);
}

CASE(guest, exit_with_everything_open_and_threads_inside_is_a_disconnect) {
    const int status =
        see_off(DAT_CONNECTION_EVENT_DISCONNECTED, [](Adapter& adapter, const Peer&) {
            static const Loop loop(adapter);
            std::thread([evd = adapter.arrivals] { next_event(evd); }).detach();
            std::thread([] {
                const Buffer half = loop.buffer.part(0, loop.buffer.size() / 2);
                for (;; is_empty(loop.near.requests)) {
                    std::ignore =
                        loop.near.read(half, loop.buffer.part(half.size(), half.size()).remote());
                }
            }).detach();
            std::this_thread::sleep_for(5ms);
            std::exit(0);
        });
    CHECK_EQ(status, 0);
}

CASE(guest, signals_during_waits_lose_nothing) {
    static std::atomic<int> signals;
    run_pair([](const Peer& peer) {
        Adapter adapter;
        const Endpoint endpoint = adapter.establish(peer);
        struct sigaction count {};
        count.sa_handler = [](int) { ++signals; };
        count.sa_flags = SA_RESTART;
        const itimerval storm{{0, 200}, {0, 200}};
        CHECK(sigaction(SIGALRM, &count, nullptr) == 0 &&
              setitimer(ITIMER_REAL, &storm, nullptr) == 0);

        DAT_EVENT event;
        DAT_COUNT more = 0;
        CHECK(is(dat_evd_wait(endpoint.receives, DAT_TIMEOUT_INFINITE, 1, &event, &more),
                 DAT_INTERRUPTED_CALL));
        peer.meet();
        signals = 0;
        stream(peer, adapter, endpoint, by_form(1000, 100'000));
        CHECK(signals > 0);
    });
}

CASE(guest, the_programs_signals_stay_its_own) {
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
    Adapter adapter;
    Loop loop(adapter);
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
CASE(guest, the_number_of_a_closed_standard_stream_is_not_taken) {
    const Descriptor errors(dup(STDERR_FILENO));
    close(STDIN_FILENO);
    close(STDERR_FILENO);
    Adapter adapter;
    Loop(adapter).expect_working();
    CHECK(fcntl(STDIN_FILENO, F_GETFD) < 0 && fcntl(STDERR_FILENO, F_GETFD) < 0);
    dup2(errors, STDERR_FILENO);
}

// The close would have to wait for the thread that the agent runs on.
CASE(guest, a_proxy_agent_inside_a_wait_is_refused_the_last_close) {
    const auto agent = [](DAT_PVOID context, DAT_EVD_HANDLE) {
        const auto& [ia, evd] = *static_cast<std::array<DAT_HANDLE, 2>*>(context);
        CHECK(is(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG), DAT_INVALID_STATE));
        const DAT_EVENT done{.event_number = DAT_SOFTWARE_EVENT};
        ok(dat_evd_post_se(evd, &done));
    };
    const Listener mute;
    for (int round = 0; round < 10; ++round) {
        const Adapter adapter;
        std::array context{adapter.ia, adapter.make_evd(DAT_EVD_SOFTWARE_FLAG)};
        DAT_CNO_HANDLE cno = nullptr;
        ok(dat_cno_create(adapter.ia, {&context, agent}, &cno));
        ok(adapter.make_endpoint(adapter.make_evd(every_event, cno)).connect(mute.target, 2000));
        next_event(context[1]);
    }
}

struct Sleeper {
    DAT_EVD_HANDLE evd;
    DAT_CNO_HANDLE cno; // null to wait on the EVD
    DAT_TIMEOUT timeout;
    int cancel_type;
    pthread_t thread;
};

void* wait_until_cancelled(void* argument) {
    const Sleeper& sleeper = *static_cast<Sleeper*>(argument);
    pthread_setcanceltype(sleeper.cancel_type, nullptr);
    DAT_EVENT event;
    DAT_COUNT more = 0;
    for (;; pthread_testcancel()) {
        if (sleeper.cno) {
            dat_cno_wait(sleeper.cno, sleeper.timeout, &event.evd_handle);
        } else {
            dat_evd_wait(sleeper.evd, sleeper.timeout, 1, &event, &more);
        }
    }
}

// Sanitizers do not unwind from an asynchronous cancellation.
CASE(cancel, threads_are_cancelled_at_any_point_of_a_wait_and_traffic_carries_on) {
    Adapter adapter;
    Loop loop(adapter);
    Random random(0);
    for (int round = 0; round < by_form(200, 20'000); ++round) {
        DAT_CNO_HANDLE cno = nullptr;
        ok(dat_cno_create(adapter.ia, {}, &cno));
        std::array<Sleeper, 3> sleepers{};
        for (Sleeper& sleeper : sleepers) {
            sleeper = {adapter.make_evd(DAT_EVD_SOFTWARE_FLAG), random.one_in(3) ? cno : nullptr,
                       random.one_in(2) ? DAT_TIMEOUT_INFINITE : DAT_TIMEOUT(random.below(3)),
                       random.one_in(2) ? PTHREAD_CANCEL_DEFERRED : PTHREAD_CANCEL_ASYNCHRONOUS};
            CHECK(pthread_create(&sleeper.thread, nullptr, wait_until_cancelled, &sleeper) == 0);
        }
        for (const Sleeper& sleeper : sleepers) {
            std::this_thread::sleep_for(random.magnitude(9) * 1us);
            void* result = nullptr;
            CHECK(pthread_cancel(sleeper.thread) == 0);
            loop.expect_working();
            CHECK(pthread_join(sleeper.thread, &result) == 0 && result == PTHREAD_CANCELED);
            DAT_EVENT event;
            CHECK(is(dat_evd_dequeue(sleeper.evd, &event), DAT_QUEUE_EMPTY)); // it has no waiter
            ok(dat_evd_free(sleeper.evd));
        }
        ok(dat_cno_free(cno));
    }
}

CASE(guest, an_unprivileged_user_needs_no_locked_memory) {
    Adapter().close(); // loads the provider, which that user may be unable to read
    if (geteuid() == 0) become_nobody();
    set_limit(RLIMIT_MEMLOCK, 0);
    run_pair([](const Peer& peer) {
        Adapter adapter;
        adapter.make_buffer(16 * mebibyte);
        stream(peer, adapter, adapter.establish(peer), 100);
    });
}

} // namespace
} // namespace dapple::reliability
