// Each allocation, and each call that makes a descriptor, fails in turn.
#include <dat2/dat_iw_extensions.h>

#include "test/harness/network.hpp"
#include "test/reliability/shortage/supply.hpp"

namespace dapple::test {
namespace {

/// The life of an adapter, from open to close, during which `supply` may run out. A call may then
/// fail only with DAT_INSUFFICIENT_RESOURCES, and must succeed once the shortage is over. A
/// connection may fail, but must say so. Nothing in here allocates on its own account.
class Life {
public:
    explicit Life(Supply& supply) : supply_(supply) {}

    void run(long granted, bool lasting) {
        const Listener listener;
        const Descriptor caller = dial(listener.target);
        const Descriptor callee = listener.accept();
        supply_.run_out_after(granted, lasting);
        open();
        const std::array<Endpoint, 4> ends{make_ep(), make_ep(), make_ep(), make_ep()};
        DAT_CONN_QUAL qualifier = 0;
        DAT_HANDLE point = nullptr;
        call([&] {
            return dat_psp_create_any(ia_, &qualifier, evd_, DAT_PSP_CONSUMER_FLAG, &point);
        });
        call([&] { return ends[0].connect(loopback(qualifier)); });
        converse(ends[0], ends[1]);
        call([&] {
            return dat_iw_ssp_create(ia_, callee, ends[3].handle, evd_, nullptr, 0, &point);
        });
        call([&] {
            return dat_iw_socket_connect(ends[2].handle, caller, DAT_TIMEOUT_INFINITE, 0, nullptr);
        });
        converse(ends[2], ends[3]);
        OK(dat_ia_close(ia_, DAT_CLOSE_ABRUPT_FLAG));
        supply_.restore();
    }

    void open_ia() {
        DAT_EVD_HANDLE async = nullptr;
        call([&] { return dat_ia_open(options().ia_name.c_str(), 8, &async, &ia_); });
    }

private:
    static constexpr std::size_t size = 40 * kib;

    void call(const auto& function, Where where = here()) {
        DAT_RETURN result = function();
        if (result == DAT_SUCCESS) return;
        supply_.restore();
        if (supply_.refusals() > 0 && is(result, DAT_INSUFFICIENT_RESOURCES)) result = function();
        OK_AT(result, where);
    }

    void open() {
        open_ia();
        DAT_HANDLE other = nullptr;
        DAT_FD descriptor = -1;
        DAT_SRQ_ATTR attributes{.max_recv_dtos = 1, .max_recv_iov = 1};
        call([&] { return dat_pz_create(ia_, &pz_); });
        call([&] { return buffer_.create_lmr(ia_, pz_); });
        call([&] {
            return dat_cno_create(ia_, {nullptr, [](DAT_PVOID, DAT_EVD_HANDLE) {}}, &other);
        });
        call([&] { return dat_evd_create(ia_, 64, other, every_event, &evd_); });
        call([&] { return dat_cno_fd_create(ia_, &descriptor, &other); });
        call([&] { return dat_rmr_create(pz_, &rmr_); });
        call([&] { return dat_srq_create(ia_, pz_, &attributes, &other); });
        DAT_LMR_TRIPLET segment = buffer_.local();
        call([&] { return dat_srq_post_recv(other, 1, &segment, {}); });
        const DAT_EVENT event{.event_number = DAT_SOFTWARE_EVENT};
        call([&] { return dat_evd_post_se(evd_, &event); });
        CHECK_EQ(take_event().event_number, DAT_SOFTWARE_EVENT);
    }

    Endpoint make_ep() {
        Endpoint made;
        call([&] { return dat_ep_create(ia_, pz_, evd_, evd_, evd_, nullptr, &made.handle); });
        return made;
    }

    /// A listener waits for a shortage to end, so one that holds everything up is ended.
    DAT_EVENT take_event() {
        DAT_EVENT event;
        DAT_COUNT more = 0;
        while (dat_evd_wait(evd_, 5000, 1, &event, &more) != DAT_SUCCESS) {
            if (supply_.refusals() > 0) supply_.restore();
        }
        return event;
    }

    /// Sees a connection through. Each end that begins must end, and each operation complete.
    void converse(const Endpoint& near, const Endpoint& far) {
        int open_ends = 1;
        int established = 0;
        bool requested = false;
        for (in_flight_ = 0; open_ends > 0 || in_flight_ > 0;) {
            const DAT_EVENT event = take_event();
            const DAT_EVENT_DATA& data = event.event_data;
            switch (event.event_number) {
            case DAT_CONNECTION_REQUEST_EVENT:
                if (std::exchange(requested, true)) break;
                call([&] {
                    return dat_cr_accept(data.cr_arrival_event_data.cr_handle, far.handle, 0,
                                         nullptr);
                });
                ++open_ends;
                break;
            case DAT_CONNECTION_EVENT_ESTABLISHED:
                if (supply_.refusals() == 0)
                    Endpoint{data.connect_event_data.ep_handle}.expect_path();
                if (++established == 2) post(near, far);
                break;
            case DAT_DTO_COMPLETION_EVENT: compare(data.dto_completion_event_data); [[fallthrough]];
            case DAT_RMR_BIND_COMPLETION_EVENT:
                CHECK(in_flight_ > 0);
                if (--in_flight_ == 0) OK(dat_ep_disconnect(near.handle, DAT_CLOSE_GRACEFUL_FLAG));
                break;
            default:
                CHECK(supply_.refusals() > 0 ||
                      event.event_number == DAT_CONNECTION_EVENT_DISCONNECTED);
                if (requested || data.connect_event_data.ep_handle == near.handle) --open_ends;
            }
        }
        heartbeat();
    }

    Buffer area(std::size_t index) const { return buffer_.slice(index * size, size); }

    /// The Send has to wait for its receive, and the Read has more segments than a record holds.
    void post(const Endpoint& near, const Endpoint& far) {
        std::fill(memory_.begin(), memory_.end(), 0);
        area(0).fill(0);
        std::array<DAT_LMR_TRIPLET, 16> pieces{};
        for (std::size_t n = 0; n < pieces.size(); ++n) {
            pieces[n] = area(3).slice(n * size / pieces.size(), size / pieces.size()).local();
        }
        const DAT_LMR_TRIPLET window = area(2).local();
        const DAT_RMR_TRIPLET written = area(2).remote();
        DAT_RMR_CONTEXT key = 0;
        call([&] { return near.post_send(area(0)); });
        call([&] { return near.post_write(area(0), written); });
        call([&] {
            return dat_ep_post_rdma_read(near.handle, pieces.size(), pieces.data(), cookie_of(3),
                                         &written, no_flags);
        });
        call([&] {
            return dat_rmr_bind(rmr_, buffer_.lmr, &window, DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA,
                                near.handle, {}, no_flags, &key);
        });
        DAT_EVD_HANDLE unused = nullptr;
        DAT_CNO_HANDLE cno = nullptr;
        call([&] { return dat_cno_create(ia_, {}, &cno); });
        dat_cno_wait(cno, 500, &unused); // lets the Send arrive
        call([&] { return far.post_recv(area(1), 1); });
        in_flight_ = 5;
    }

    /// The cookie is the area that the data must now be in.
    void compare(const DAT_DTO_COMPLETION_EVENT_DATA& completion) const {
        if (completion.status != DAT_DTO_SUCCESS) return CHECK(supply_.refusals() > 0);
        CHECK(area(completion.user_cookie.as_64).holds(0));
    }

    Supply& supply_;
    std::array<std::uint8_t, 4 * size> memory_{};
    Buffer buffer_{memory_.data(), memory_.size()};
    DAT_IA_HANDLE ia_ = nullptr;
    DAT_PZ_HANDLE pz_ = nullptr;
    DAT_EVD_HANDLE evd_ = nullptr;
    DAT_RMR_HANDLE rmr_ = nullptr;
    int in_flight_ = 0;
};

/// Makes what lasts for the life of the process, the pool of handles above all.
void warm_up() {
    const Host host;
    for (int count = 0; count < 5000; ++count) host.make_evd(DAT_EVD_SOFTWARE_FLAG);
    Life(heap).run(1L << 40, false);
}

void sweep(Supply& supply) {
    setenv("DAPPLE_LOG", "off", 0);
    warm_up();
    const int open_descriptors = count_descriptors();
    for (int pass = 0; pass < by_form(2, 40); ++pass) {
        const bool lasting = pass % 2 == 1;
        const long blocks = live_blocks;
        long granted = 0;
        do {
            Life(supply).run(granted++, lasting);
            CHECK_EQ(live_blocks.load(), blocks);
            CHECK_EQ(count_descriptors(), open_descriptors);
            CHECK_EQ(count_shared_segments(), 0);
        } while (supply.refusals() > 0);
        CHECK(granted > 1);
        if (pass < 2)
            print_figure("{} points, {}", granted - 1,
                         lasting ? "and all after each" : "each alone");
    }
}

BARE_TEST(shortage, each_allocation_fails_in_turn) {
    sweep(heap);
}

BARE_TEST(shortage, each_descriptor_fails_in_turn) {
    sweep(descriptors);
}

// It reads dat.conf and loads the provider, which happens once in a process.
BARE_TEST(shortage, each_allocation_of_the_first_open_fails_in_turn) {
    setenv("DAPPLE_LOG", "off", 0);
    long granted = 0;
    for (bool refused = true; refused; ++granted) {
        Child child([&](const Channel& parent) {
            heap.run_out_after(granted, false);
            Life(heap).open_ia();
            heap.restore();
            parent.tell(heap.refusals() > 0);
            _exit(0);
        });
        refused = child.peer().hear<bool>();
    }
    print_figure("{} points", granted - 1);
}

#ifndef DAPPLE_SANITIZED // a sanitizer needs descriptors of its own

// Only a real limit reaches the files that the C library and the loader open.
BARE_TEST(shortage, each_descriptor_of_the_first_open_fails_in_turn) {
    setenv("DAPPLE_LOG", "off", 0);
    rlimit usual{};
    CHECK(getrlimit(RLIMIT_NOFILE, &usual) == 0);
    int refusals = 0;
    for (bool refused = true; refused; refusals += refused) {
        Child child([&](const Channel& parent) {
            const auto open_ia = [] {
                DAT_EVD_HANDLE async = nullptr;
                DAT_IA_HANDLE ia = nullptr;
                return dat_ia_open(options().ia_name.c_str(), 8, &async, &ia);
            };
            const int before = count_descriptors();
            set_limit(RLIMIT_NOFILE, refusals);
            const DAT_RETURN result = open_ia();
            set_limit(RLIMIT_NOFILE, usual.rlim_cur);
            if (result != DAT_SUCCESS) {
                if (!is(result, DAT_INSUFFICIENT_RESOURCES)) OK(result);
                CHECK_EQ(count_descriptors(), before);
                OK(open_ia());
            }
            parent.tell(result != DAT_SUCCESS);
            _exit(0);
        });
        refused = child.peer().hear<bool>();
    }
    CHECK(refusals > 0);
    print_figure("it needs a limit of {}", refusals);
}

#endif

} // namespace
} // namespace dapple::test
