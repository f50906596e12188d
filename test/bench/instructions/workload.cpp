// Posts and their completions, between two endpoints of one process.
//
// usage: bench-instructions ADAPTER          one of each operation; it runs on any provider
//        bench-instructions CLIENT SERVER    a run of messages between two adapters that both poll
#include <dat2/udat.h>
#include <fmt/core.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>
#include <array>
#include <atomic>
#include <cstdlib>
#include <ctime>

#include "test/bench/instructions/stepper.hpp"

namespace dapple::bench {
namespace {

constexpr DAT_CONN_QUAL qualifier = 18517;
constexpr DAT_TIMEOUT patience = 30'000'000;
constexpr DAT_COMPLETION_FLAGS plain = DAT_COMPLETION_DEFAULT_FLAG;
constexpr int length = 16;
/// Long enough for a completion to be there, and for the provider's threads to fall asleep.
constexpr useconds_t pause = 300'000;
/// Enough to include what a provider does only now and then.
constexpr int messages_in_a_run = 32;

/// Stepping is slow, and a provider that saw the time pass would not act as it does at full speed.
std::atomic<const timespec*> frozen_time = nullptr;
/// Nor may its timers run: what it does ten times a second is no part of a message's cost.
std::atomic<bool> timers_stopped = false;

void require(bool holds, const char* what) {
    if (holds) return;
    fmt::print(stderr, "bench-instructions: {} failed\n", what);
    std::_Exit(EXIT_FAILURE);
}

void call(DAT_RETURN result, const char* name) {
    require(result == DAT_SUCCESS, name);
}

DAT_EVENT_DATA await(DAT_EVD_HANDLE evd, DAT_EVENT_NUMBER number) {
    DAT_EVENT event{};
    DAT_COUNT more = 0;
    call(dat_evd_wait(evd, patience, 1, &event, &more), "dat_evd_wait");
    require(event.event_number == number, "connecting");
    return event.event_data;
}

struct Host {
    explicit Host(const char* adapter) {
        DAT_EVD_HANDLE async = DAT_HANDLE_NULL;
        call(dat_ia_open(adapter, length, &async, &ia), "dat_ia_open");
        call(dat_pz_create(ia, &pz), "dat_pz_create");
        DAT_LMR_HANDLE lmr = DAT_HANDLE_NULL;
        call(dat_lmr_create(ia, DAT_MEM_TYPE_VIRTUAL, {.for_va = words.data()}, sizeof words, pz,
                            DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, &lmr, &local.lmr_context,
                            &remote.rmr_context, nullptr, nullptr),
             "dat_lmr_create");
        completions = make_evd(DAT_EVD_DTO_FLAG);
        events = make_evd(DAT_EVD_CONNECTION_FLAG);
    }

    DAT_EVD_HANDLE make_evd(DAT_EVD_FLAGS flags) const {
        DAT_EVD_HANDLE evd = DAT_HANDLE_NULL;
        call(dat_evd_create(ia, 4 * length, DAT_HANDLE_NULL, flags, &evd), "dat_evd_create");
        return evd;
    }

    DAT_EP_HANDLE make_endpoint() const {
        DAT_EP_HANDLE ep = DAT_HANDLE_NULL;
        call(dat_ep_create(ia, pz, completions, completions, events, nullptr, &ep), "an EP");
        return ep;
    }

    bool dequeue() const {
        DAT_EVENT event;
        if (dat_evd_dequeue(completions, &event) != DAT_SUCCESS) return false;
        require(event.event_data.dto_completion_event_data.status == DAT_DTO_SUCCESS, "a DTO");
        return true;
    }

    std::array<DAT_UINT64, 2> words{};
    DAT_LMR_TRIPLET local{reinterpret_cast<DAT_VADDR>(&words[0]), sizeof words[0]};
    DAT_RMR_TRIPLET remote{reinterpret_cast<DAT_VADDR>(&words[1]), sizeof words[1]};
    DAT_HANDLE ia{}, pz{}, completions{}, events{};
};

struct Loop {
    Loop(Host& its_near, Host& its_far) : near(&its_near), far(&its_far) {
        DAT_EVD_HANDLE requests = far->make_evd(DAT_EVD_CR_FLAG);
        DAT_IA_ATTR attributes{};
        call(dat_ia_query(far->ia, nullptr, DAT_IA_FIELD_ALL, &attributes, 0, nullptr), "a query");
        DAT_PSP_HANDLE psp = DAT_HANDLE_NULL;
        call(dat_psp_create(far->ia, qualifier, requests, DAT_PSP_CONSUMER_FLAG, &psp),
             "listening");
        call(dat_ep_connect(near_end, attributes.ia_address_ptr, qualifier, patience, 0, nullptr,
                            DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG),
             "dat_ep_connect");
        const auto arrival = await(requests, DAT_CONNECTION_REQUEST_EVENT).cr_arrival_event_data;
        call(dat_cr_accept(arrival.cr_handle, far_end, 0, nullptr), "dat_cr_accept");
        for (const Host* host : {near, far}) await(host->events, DAT_CONNECTION_EVENT_ESTABLISHED);
    }

    void receive() const {
        call(dat_ep_post_recv(far_end, 1, &far->local, {}, plain), "dat_ep_post_recv");
    }
    void send(DAT_COMPLETION_FLAGS flags = plain) const {
        call(dat_ep_post_send(near_end, 1, &near->local, {}, flags), "dat_ep_post_send");
    }
    void write(DAT_COMPLETION_FLAGS flags = plain) const {
        call(dat_ep_post_rdma_write(near_end, 1, &near->local, {}, &far->remote, flags), "a Write");
    }
    void read() const {
        call(dat_ep_post_rdma_read(near_end, 1, &near->local, {}, &far->remote, plain), "a Read");
    }
    void turn_round() {
        std::swap(near, far);
        std::swap(near_end, far_end);
    }

    Host* near;
    Host* far;
    DAT_EP_HANDLE near_end = near->make_endpoint();
    DAT_EP_HANDLE far_end = far->make_endpoint();
};

void one_of_each(const char* adapter) {
    Host host(adapter);
    Loop loop(host, host);
    sleep(4); // a thread must not be stopped in a timer that goes with a new connection
    timers_stopped = true;
    const auto count = [&](const char* name, int completions, const auto& post) {
        const auto step = [&] {
            post();
            usleep(pause); // so that no poll is empty
            for (int done = 0; done < completions; ++done) require(host.dequeue(), "a dequeue");
        };
        step(); // fills pools and caches
        usleep(pause);
        measure(name, step);
    };
    count("Write", 1, [&] { loop.write(); });
    count("Read", 1, [&] { loop.read(); });
    count("Send+Receive", 2, [&] {
        loop.receive();
        loop.send();
    });
}

void polled_runs(const char* client, const char* server) {
    Host near(client);
    Host far(server);
    Loop loop(near, far);
    static timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    frozen_time = &now;
    timers_stopped = true;
    // Both sides take the lead from their helpers, and hear what has woken those.
    for (int round = 0; round < 2000; ++round, usleep(10)) {
        if (round % 500 == 0) {
            loop.turn_round();
            loop.receive();
            loop.send(DAT_COMPLETION_SUPPRESS_FLAG);
        }
        near.dequeue();
        far.dequeue();
    }
    const auto run = [&](const auto& step) {
        for (int done = 0; done < messages_in_a_run; ++done, loop.turn_round()) step();
    };
    const auto count = [&](const char* name, const auto& step) {
        run(step);
        measure(name, [&] { run(step); });
    };
    const auto count_messages = [&](const char* name, const auto& message) {
        for (int runs = 0; runs < 2; ++runs) run([&] { loop.receive(); });
        count(name, message);
    };
    count_messages("Message", [&] {
        loop.send(DAT_COMPLETION_SUPPRESS_FLAG);
        require(loop.far->dequeue(), "a dequeue");
    });
    count_messages("Signalled", [&] {
        loop.send();
        require(loop.far->dequeue() && loop.near->dequeue(), "a dequeue");
    });
    count("Write", [&] {
        loop.write(DAT_COMPLETION_SUPPRESS_FLAG);
        require(!loop.far->dequeue(), "a poll");
    });
    count("Poll", [&] { require(!loop.far->dequeue(), "a poll"); });
    count("Receive", [&] { loop.receive(); });
}

} // namespace
} // namespace dapple::bench

extern "C" int timerfd_settime(int timer, int flags, const itimerspec* setting,
                               itimerspec* before) noexcept {
    const itimerspec off{};
    if (dapple::bench::timers_stopped) setting = &off;
    return static_cast<int>(syscall(SYS_timerfd_settime, timer, flags, setting, before));
}

extern "C" int clock_gettime(clockid_t clock, timespec* time) noexcept {
    const timespec* frozen = dapple::bench::frozen_time;
    if (!frozen) return static_cast<int>(syscall(SYS_clock_gettime, clock, time));
    *time = *frozen;
    return 0;
}

int main(int argc, char** argv) { // NOLINT(bugprone-exception-escape): one would fail the run
    using namespace dapple::bench;
    require(argc == 2 || argc == 3, "reading the arguments, one or two adapters' names,");
    return trace([=] { argc == 2 ? one_of_each(argv[1]) : polled_runs(argv[1], argv[2]); });
}
