// One post and its completion, between two endpoints of one process. It runs on any provider.
//
// usage: bench-instructions ADAPTER
#include <dat2/udat.h>
#include <fmt/core.h>
#include <unistd.h>
#include <array>
#include <cstdlib>

#include "test/bench/instructions/stepper.hpp"

namespace dapple::bench {
namespace {

constexpr DAT_CONN_QUAL qualifier = 18517;
constexpr DAT_TIMEOUT patience = 30'000'000;
constexpr DAT_COMPLETION_FLAGS plain = DAT_COMPLETION_DEFAULT_FLAG;
constexpr int length = 16;
/// Long enough for a completion to be there, and for the provider's threads to fall asleep.
constexpr useconds_t pause = 300'000;

void require(bool holds, const char* what) {
    if (holds) return;
    fmt::print(stderr, "bench-instructions: {} failed\n", what);
    std::_Exit(EXIT_FAILURE);
}

void call(DAT_RETURN result, const char* name) {
    require(result == DAT_SUCCESS, name);
}

class Loop {
public:
    explicit Loop(const char* adapter) {
        DAT_EVD_HANDLE async = DAT_HANDLE_NULL;
        call(dat_ia_open(adapter, length, &async, &ia_), "dat_ia_open");
        call(dat_pz_create(ia_, &pz_), "dat_pz_create");
        DAT_LMR_HANDLE lmr = DAT_HANDLE_NULL;
        call(dat_lmr_create(ia_, DAT_MEM_TYPE_VIRTUAL, {.for_va = words_.data()}, sizeof words_,
                            pz_, DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, &lmr, &local_.lmr_context,
                            &remote_.rmr_context, nullptr, nullptr),
             "dat_lmr_create");
        completions_ = make_evd(DAT_EVD_DTO_FLAG);
        connect();
    }

    void send() {
        call(dat_ep_post_recv(server_, 1, &local_, {}, plain), "dat_ep_post_recv");
        call(dat_ep_post_send(client_, 1, &local_, {}, plain), "dat_ep_post_send");
        complete(2);
    }
    void write() {
        call(dat_ep_post_rdma_write(client_, 1, &local_, {}, &remote_, plain), "Write");
        complete(1);
    }
    void read() {
        call(dat_ep_post_rdma_read(client_, 1, &local_, {}, &remote_, plain), "Read");
        complete(1);
    }

private:
    DAT_EVD_HANDLE make_evd(DAT_EVD_FLAGS flags) {
        DAT_EVD_HANDLE evd = DAT_HANDLE_NULL;
        call(dat_evd_create(ia_, 4 * length, DAT_HANDLE_NULL, flags, &evd), "dat_evd_create");
        return evd;
    }

    static DAT_EVENT_DATA await(DAT_EVD_HANDLE evd, DAT_EVENT_NUMBER number) {
        DAT_EVENT event{};
        DAT_COUNT more = 0;
        call(dat_evd_wait(evd, patience, 1, &event, &more), "dat_evd_wait");
        require(event.event_number == number, "connecting");
        return event.event_data;
    }

    void connect() {
        DAT_EVD_HANDLE requests = make_evd(DAT_EVD_CR_FLAG);
        DAT_EVD_HANDLE events = make_evd(DAT_EVD_CONNECTION_FLAG);
        for (DAT_EP_HANDLE* ep : {&client_, &server_}) {
            call(dat_ep_create(ia_, pz_, completions_, completions_, events, nullptr, ep), "EP");
        }
        DAT_IA_ATTR attributes{};
        call(dat_ia_query(ia_, nullptr, DAT_IA_FIELD_ALL, &attributes, 0, nullptr), "dat_ia_query");
        DAT_PSP_HANDLE psp = DAT_HANDLE_NULL;
        call(dat_psp_create(ia_, qualifier, requests, DAT_PSP_CONSUMER_FLAG, &psp), "listening");
        call(dat_ep_connect(client_, attributes.ia_address_ptr, qualifier, patience, 0, nullptr,
                            DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG),
             "dat_ep_connect");
        const auto arrival = await(requests, DAT_CONNECTION_REQUEST_EVENT).cr_arrival_event_data;
        call(dat_cr_accept(arrival.cr_handle, server_, 0, nullptr), "dat_cr_accept");
        for (int side = 0; side < 2; ++side) await(events, DAT_CONNECTION_EVENT_ESTABLISHED);
    }

    /// No poll is empty, so none is counted.
    void complete(int count) {
        usleep(pause);
        while (count-- > 0) {
            DAT_EVENT event;
            call(dat_evd_dequeue(completions_, &event), "dat_evd_dequeue");
            require(event.event_data.dto_completion_event_data.status == DAT_DTO_SUCCESS, "a DTO");
        }
    }

    std::array<DAT_UINT64, 2> words_{};
    DAT_LMR_TRIPLET local_{reinterpret_cast<DAT_VADDR>(&words_[0]), sizeof words_[0]};
    DAT_RMR_TRIPLET remote_{reinterpret_cast<DAT_VADDR>(&words_[1]), sizeof words_[1]};
    DAT_HANDLE ia_{}, pz_{}, completions_{}, client_{}, server_{};
};

void run(const char* adapter) {
    Loop loop(adapter);
    sleep(4); // a thread must not be stopped in a timer that goes with a new connection
    for (const auto& [name, operation] :
         {std::pair{"Write", &Loop::write}, {"Read", &Loop::read}, {"Send+Receive", &Loop::send}}) {
        const auto step = [&loop, operation = operation] { (loop.*operation)(); };
        step(); // fills pools and caches
        usleep(pause);
        measure(name, step);
    }
}

} // namespace
} // namespace dapple::bench

int main(int argc, char** argv) { // NOLINT(bugprone-exception-escape): one would fail the run
    dapple::bench::require(argc == 2, "reading the one argument, an adapter's name,");
    return dapple::bench::trace([adapter = argv[1]] { dapple::bench::run(adapter); });
}
