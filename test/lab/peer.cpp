// A DAT program for what Debian's programs never do. It runs on Dapple's libraries and on OFA's.
//
// usage: lab-peer server|client ADAPTER SERVER_ADDRESS SCENE
//   reject    the server rejects the client with private data
//   transfer  a Write, a Read and a Send, each compared with its source
//   messages  all of that, then every other RDMAP message, ending in a Terminate

#include <arpa/inet.h>
#include <dat2/dat_ib_extensions.h>
#include <dat2/udat.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>

namespace {

constexpr DAT_CONN_QUAL qualifier = 18516;
constexpr DAT_TIMEOUT patience = 30'000'000;
constexpr int queue_length = 16;
constexpr DAT_COMPLETION_FLAGS plain = DAT_COMPLETION_DEFAULT_FLAG;
constexpr DAT_COMPLETION_FLAGS solicited = DAT_COMPLETION_SOLICITED_WAIT_FLAG;
constexpr auto all_rights = static_cast<DAT_MEM_PRIV_FLAGS>(unsigned{DAT_MEM_PRIV_ALL_FLAG} |
                                                            DAT_IB_MEM_PRIV_REMOTE_ATOMIC);
constexpr std::string_view excuse = "not today, thank you";

void require(bool holds, const char* what) {
    if (holds) return;
    std::printf("error: %s\n", what);
    std::exit(EXIT_FAILURE);
}

void call(DAT_RETURN result, const char* name) {
    if (result != DAT_SUCCESS) std::printf("result 0x%x\n", result);
    require(result == DAT_SUCCESS, name);
}

DAT_EVENT_DATA await(DAT_EVD_HANDLE evd, unsigned number) {
    DAT_EVENT event{};
    DAT_COUNT remaining = 0;
    call(dat_evd_wait(evd, patience, 1, &event, &remaining), "dat_evd_wait");
    if (event.event_number != number) std::printf("0x%x, not 0x%x\n", event.event_number, number);
    require(event.event_number == number, "another event came");
    return event.event_data;
}

void complete(DAT_EVD_HANDLE evd, unsigned number = DAT_DTO_COMPLETION_EVENT) {
    require(await(evd, number).dto_completion_event_data.status == DAT_DTO_SUCCESS,
            "an operation did not succeed");
}

using Block = std::array<unsigned char, 100'003>; // several FPDUs, the last of them padded

// Both sides have this layout, so one triplet tells the client where everything is.
struct Memory {
    DAT_UINT64 counter;
    std::array<DAT_RMR_CONTEXT, 2> contexts;
    Block pattern, window, inbox;
};

class Peer {
public:
    explicit Peer(const char* adapter) {
        DAT_EVD_HANDLE async = DAT_HANDLE_NULL;
        call(dat_ia_open(adapter, queue_length, &async, &ia_), "dat_ia_open");
        call(dat_pz_create(ia_, &pz_), "dat_pz_create");
        events_ = make_evd(DAT_EVD_CONNECTION_FLAG);
        receives_ = make_evd(DAT_EVD_DTO_FLAG);
        requests_ = make_evd(static_cast<DAT_EVD_FLAGS>(DAT_EVD_DTO_FLAG | DAT_EVD_RMR_BIND_FLAG));
        call(dat_lmr_create(ia_, DAT_MEM_TYPE_VIRTUAL, {.for_va = &memory_}, sizeof memory_, pz_,
                            all_rights, DAT_VA_TYPE_VA, &lmr_, &lmr_context_, &region_.rmr_context,
                            nullptr, &region_.virtual_address),
             "dat_lmr_create");
        call(dat_ep_create(ia_, pz_, receives_, requests_, events_, nullptr, &ep_),
             "dat_ep_create");
        for (std::size_t i = 0; i < memory_.pattern.size(); ++i) memory_.pattern[i] = i % 251;
    }
    Peer(const Peer&) = delete;
    ~Peer() { call(dat_ia_close(ia_, DAT_CLOSE_ABRUPT_FLAG), "dat_ia_close"); }

    void serve(std::string_view scene) {
        DAT_EVD_HANDLE callers = make_evd(DAT_EVD_CR_FLAG);
        DAT_PSP_HANDLE psp = DAT_HANDLE_NULL;
        call(dat_psp_create(ia_, qualifier, callers, DAT_PSP_CONSUMER_FLAG, &psp), "listen");
        std::puts("listening");
        const auto next_caller = [&] {
            return await(callers, DAT_CONNECTION_REQUEST_EVENT).cr_arrival_event_data.cr_handle;
        };
        if (scene != "transfer") {
            call(dat_cr_reject(next_caller(), excuse.size(), const_cast<char*>(excuse.data())),
                 "dat_cr_reject");
        }
        // Even a rejected client comes again, which keeps this side alive until it has its answer.
        post_receive(memory_.inbox);
        call(dat_cr_accept(next_caller(), ep_, sizeof region_, &region_), "dat_cr_accept");
        await(events_, DAT_CONNECTION_EVENT_ESTABLISHED);

        complete(receives_);
        require(memory_.inbox == memory_.pattern, "the Send differs");
        require(memory_.window == memory_.pattern, "the Write differs");
        if (scene == "messages") return take_other_messages();
        send(memory_.contexts);
        await(events_, DAT_CONNECTION_EVENT_DISCONNECTED);
    }

    void visit(const char* address, std::string_view scene) {
        if (scene != "transfer") {
            const auto refusal = connect(address, DAT_CONNECTION_EVENT_PEER_REJECTED);
            require(refusal.starts_with(excuse), "the reject data differs");
            call(dat_ep_free(ep_), "dat_ep_free");
            call(dat_ep_create(ia_, pz_, receives_, requests_, events_, nullptr, &ep_), "new EP");
        }
        post_receive(memory_.contexts);
        const auto welcome = connect(address, DAT_CONNECTION_EVENT_ESTABLISHED);
        require(welcome.size() >= sizeof region_, "the private data is short");
        std::memcpy(&region_, welcome.data(), sizeof region_);

        DAT_LMR_TRIPLET source = local(memory_.pattern), sink = local(memory_.inbox);
        const DAT_RMR_TRIPLET window = remote(memory_.window);
        finish(dat_ep_post_rdma_write(ep_, 1, &source, {}, &window, plain), "Write");
        finish(dat_ep_post_rdma_read(ep_, 1, &sink, {}, &window, plain), "Read");
        require(memory_.inbox == memory_.pattern, "the Read differs");
        send(memory_.pattern);
        complete(receives_);
        if (scene == "messages") return send_other_messages();
        call(dat_ep_disconnect(ep_, DAT_CLOSE_GRACEFUL_FLAG), "dat_ep_disconnect");
        await(events_, DAT_CONNECTION_EVENT_DISCONNECTED);
    }

private:
    void take_other_messages() {
        const DAT_LMR_TRIPLET window = local(memory_.window);
        for (DAT_RMR_CONTEXT& context : memory_.contexts) {
            DAT_RMR_HANDLE rmr = DAT_HANDLE_NULL;
            call(dat_rmr_create_for_ep(pz_, &rmr), "dat_rmr_create_for_ep");
            call(dat_rmr_bind(rmr, lmr_, &window, DAT_MEM_PRIV_REMOTE_READ_FLAG, DAT_VA_TYPE_VA,
                              ep_, {}, plain, &context),
                 "dat_rmr_bind");
            await(requests_, DAT_RMR_BIND_COMPLETION_EVENT);
        }
        for (int i = 0; i < 4; ++i) post_receive(memory_.inbox);
        send(memory_.contexts);
        for (int i = 0; i < 3; ++i) complete(receives_);
        complete(receives_, DAT_IB_DTO_EVENT);
        await(events_, DAT_CONNECTION_EVENT_BROKEN);
        require(memory_.counter == 9, "the atomics left another value");
    }

    void send_other_messages() {
        DAT_LMR_TRIPLET word = local(memory_.counter);
        DAT_RMR_TRIPLET counter = remote(memory_.counter);
        const DAT_RMR_TRIPLET window = remote(memory_.window);
        const auto [first, second] = memory_.contexts;
        finish(dat_ep_post_send(ep_, 1, &word, {}, solicited), "Send with SE");
        finish(dat_ep_post_send_with_invalidate(ep_, 1, &word, {}, plain, DAT_TRUE, first),
               "Send with Invalidate");
        finish(dat_ep_post_send_with_invalidate(ep_, 1, &word, {}, solicited, DAT_TRUE, second),
               "Send with SE and Invalidate");
        finish(dat_ib_post_rdma_write_immed(ep_, 1, &word, {}, &window, 7, plain), "Immediate",
               DAT_IB_DTO_EVENT);
        finish(dat_ib_post_fetch_and_add(ep_, 5, &word, {}, &counter, plain), "FetchAdd",
               DAT_IB_DTO_EVENT);
        finish(dat_ib_post_cmp_and_swap(ep_, 5, 9, &word, {}, &counter, plain), "CmpSwap",
               DAT_IB_DTO_EVENT);
        counter.rmr_context = first; // invalidated above
        call(dat_ep_post_rdma_read(ep_, 1, &word, {}, &counter, plain), "Read with a dead key");
        await(events_, DAT_CONNECTION_EVENT_BROKEN);
    }

    // Returns the private data of the answer.
    std::string_view connect(const char* address, DAT_EVENT_NUMBER answer) {
        sockaddr_in server{.sin_family = AF_INET};
        require(inet_pton(AF_INET, address, &server.sin_addr) == 1, "not an IPv4 address");
        call(dat_ep_connect(ep_, reinterpret_cast<sockaddr*>(&server), qualifier, patience, 0,
                            nullptr, DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG),
             "dat_ep_connect");
        const auto event = await(events_, answer).connect_event_data;
        return {static_cast<const char*>(event.private_data),
                static_cast<std::size_t>(event.private_data_size)};
    }

    DAT_EVD_HANDLE make_evd(DAT_EVD_FLAGS flags) {
        DAT_EVD_HANDLE evd = DAT_HANDLE_NULL;
        call(dat_evd_create(ia_, queue_length, DAT_HANDLE_NULL, flags, &evd), "dat_evd_create");
        return evd;
    }

    void finish(DAT_RETURN posted, const char* name, unsigned event = DAT_DTO_COMPLETION_EVENT) {
        call(posted, name);
        complete(requests_, event);
    }

    void send(const auto& member) {
        DAT_LMR_TRIPLET segment = local(member);
        finish(dat_ep_post_send(ep_, 1, &segment, {}, plain), "Send");
    }

    void post_receive(auto& member) {
        DAT_LMR_TRIPLET segment = local(member);
        call(dat_ep_post_recv(ep_, 1, &segment, {}, plain), "dat_ep_post_recv");
    }

    DAT_LMR_TRIPLET local(const auto& member) const {
        return {reinterpret_cast<DAT_VADDR>(&member), sizeof member, lmr_context_};
    }

    DAT_RMR_TRIPLET remote(const auto& member) const {
        const DAT_VADDR offset = local(member).virtual_address - local(memory_).virtual_address;
        return {region_.virtual_address + offset, sizeof member, region_.rmr_context};
    }

    Memory memory_{};
    DAT_RMR_TRIPLET region_{}; // the server's memory
    DAT_LMR_CONTEXT lmr_context_{};
    DAT_HANDLE ia_{}, pz_{}, lmr_{}, ep_{}, events_{}, receives_{}, requests_{};
};

} // namespace

int main(int argc, char** argv) {
    require(argc == 5, "usage: lab-peer server|client ADAPTER SERVER_ADDRESS SCENE");
    Peer peer(argv[2]);
    if (std::string_view(argv[1]) == "server") {
        peer.serve(argv[4]);
    } else {
        peer.visit(argv[3], argv[4]);
    }
    std::puts("data verified");
}
