#pragma once

#include "providers/socket/shm/joint_copy.hpp"
#include "providers/socket/shm/pusher.hpp"
#include "providers/socket/shm/ring.hpp"
#include "udapl/os/shared_memory.hpp"
#include "udapl/os/socket.hpp"
#include "udapl/progress/sources.hpp"
#include "udapl/transport/regions.hpp"

namespace dapple::shm {

/// DDP segments through two rings. The link's one descriptor is a Unix socket: a byte on it is the
/// doorbell, which is rung only for a sleeper, and its end is the news of the peer's.
class ShmLink final : public Link, Poller, Lender {
public:
    /// Which ring this side writes.
    enum Side { initiator = 0, responder = 1 };

    ShmLink(Strand& strand, Lenders& lenders, const os::Landmark& landmark, os::Socket socket,
            os::SharedMemory memory, Side side);
    ~ShmLink() override { end_loans(); }

    void start(LinkUser& user) noexcept override;
    bool send(Outbound& message) override;
    AtOnce send_at_once(const ddp::Header& header, Bytes payload) noexcept override;
    void flush() noexcept override;
    void pause(bool paused) noexcept override;
    bool finish(Outbound* last) noexcept override;
    void close() noexcept override;
    void abort() noexcept override { close(); } // without a goodbye, a close is a failure

private:
    Layout& layout() const { return *reinterpret_cast<Layout*>(memory_.data()); }

    void on_ready(os::Readiness events) noexcept;
    bool poll() noexcept override;
    bool arm() noexcept override;
    [[gnu::noinline]] bool work() noexcept;
    bool may_go_on() const;
    void count_record() noexcept;
    [[gnu::noinline]] bool offer(Outbound& message);
    [[gnu::noinline]] bool take_offer(const RingReader::Record& record) noexcept;
    [[gnu::noinline]] bool attend_to_offer() noexcept;
    void open_window() noexcept;
    void begin_lending() noexcept;
    void recall(Bytes memory) noexcept override;
    void end_loans() noexcept;
    bool read_records(std::size_t most) noexcept;
    [[gnu::noinline]] void ring_for_reader() noexcept;
    [[gnu::noinline]] void ring_doorbell() noexcept;
    void expect_rings(int count) noexcept;

    os::Socket socket_;
    os::SharedMemory memory_;
    RingWriter writer_;
    RingReader reader_;
    Lenders& lenders_;
    Loans& own_loans_;
    Neighbour peer_;
    Giver giver_;
    Taker taker_;
    ddp::Header offer_header_{}; // as it was checked
    Pusher pusher_;
    Loan window_;
    std::uint32_t window_key_ = 0;
    bool lends_ = false; // it is one of `lenders_`
    Watch watch_;
    LinkUser* user_ = nullptr;   // null before the start and after the close
    bool written_ = false;       // since the last flush
    std::size_t unprompted_ = 0; // records written since this side last read
    int max_unread_rings_;
    int unread_rings_ = 0; // asked for since the socket was last emptied
    bool reader_preempts_ = false;
    bool blocked_ = false;
    bool paused_ = false;
    bool end_requeued_ = false;
    bool peer_gone_ = false;
};

} // namespace dapple::shm
