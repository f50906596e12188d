// The data path: an endpoint's work on its way to the device and back.
#pragma once

#include "providers/verbs/memory.hpp"
#include "providers/verbs/queue_pair.hpp"
#include "udapl/transport/work_queues.hpp"

#include <array>
#include <list>

namespace dapple::verbs {

/// These are called on the data path.
class DataPathOwner {
public:
    /// Something has come from the peer while the pair is not open.
    virtual void peer_spoke() noexcept = 0;
    /// The pair carries no more traffic, perhaps only because the peer has disconnected.
    virtual void pair_stopped() noexcept = 0;
    /// The same, where it is known to be no disconnect. The user is told "`what`: `why`".
    virtual void pair_failed(const char* what, const char* why) noexcept = 0;

protected:
    ~DataPathOwner() = default;
};

class DataPath final : CompletionHandler, Pinned {
public:
    DataPath(Nic& nic, ChannelUser& user, DataPathOwner& owner);

    QueuePair& pair() { return *pair_; }
    /// Whether `DataPathOwner::peer_spoke` has been called.
    bool heard_peer() const { return heard_peer_; }

    /// Hands the endpoint's receives to the device, behind one for the peer's `say_hello`.
    void start_receiving(bool expect_hello);
    /// Hands over those that the endpoint has posted since, before `open`.
    void catch_up() noexcept;
    /// Reports completions from now on, first those that have been held back.
    void open() noexcept;

    void post_request(Work& request) noexcept;
    void post_receive(Work& receive) noexcept;
    DAT_RMR_CONTEXT prepare_bind(MemoryWindow& window, const Binding& binding);

    /// An empty Send, for a peer that expects it.
    void say_hello() noexcept { post_own(IBV_WR_SEND); }
    /// Before `open`: an empty Write, whose success is reported as `DataPathOwner::peer_spoke`.
    void probe() noexcept {
        ibv_send_wr wr{
            .wr_id = hello, .opcode = IBV_WR_RDMA_WRITE, .send_flags = IBV_SEND_SIGNALED};
        if (const int error = pair_->post(wr)) refused(hello, error);
    }
    /// An empty Write, which any peer ignores.
    void nudge() noexcept { post_own(IBV_WR_RDMA_WRITE); }

    /// At the end: waits for the answer to an empty Read, which shows that the peer has all that
    /// came before, or until the descriptor `hang_up` is readable.
    void await_delivery(int hang_up) noexcept;
    /// At the end: completes all that the device has finished, and the request that failed.
    void settle() noexcept;
    /// Stops touching the queues and their memory.
    void close() noexcept;
    /// Gives the device's resources back, after `close`.
    void destroy() noexcept;

private:
    /// The low bits of a work request's id. Those above number the send queue's work, and a
    /// request keeps its id in `Work::transport_data`. The two kinds of request each complete in
    /// order.
    enum Kind : std::uint64_t { shared_buffer, receive_buffer, in_order, late_read, hello };
    static constexpr std::uint64_t kinds = 8;
    static_assert(alignof(Work) >= kinds, "the id of a shared buffer is its address");

    std::uint64_t& reached(std::uint64_t id) { return reached_[id % 2]; }
    std::uint64_t next_id(Kind kind) { return (posted_ += kinds) + kind; }
    void post_other(Work& request, ibv_send_wr& wr) noexcept;
    int post_split_read(Work& request, ibv_send_wr& wr) noexcept;
    int post_bind(ibv_send_wr& wr) noexcept;
    [[gnu::noinline]] std::optional<std::uint64_t> post_own(ibv_wr_opcode opcode) noexcept;
    void refused(std::uint64_t id, int error) noexcept;

    void completed(const ibv_wc& completion) noexcept override;
    void solicited() noexcept override;
    void faulted(ibv_event_type event) noexcept override;
    [[gnu::noinline]] void hold(const ibv_wc& completion) noexcept;
    void request_done(std::uint64_t id) noexcept;
    void retire_requests() noexcept;
    [[gnu::noinline]] void request_failed(std::uint64_t id, ibv_wc_status status) noexcept;
    void receive_done(const ibv_wc& completion) noexcept;

    const Device& device_;
    const Traits traits_;
    DataPathOwner& owner_;
    WorkQueues* queues_; // null once closed
    std::shared_ptr<ibv_pd> domain_;
    std::shared_ptr<SharedReceives> shared_;
    std::unique_ptr<CompletionQueue> solicited_arrivals_;
    std::optional<QueuePair> pair_;
    std::uint32_t inline_limit_ = 0;

    bool open_ = false;
    bool heard_peer_ = false;
    std::optional<std::size_t> receives_given_; // counted from `start_receiving` until `open`
    std::vector<ibv_wc> held_;
    bool held_solicited_ = false;

    // Ids without their kind. While unsignalled work is out, so is a signalled request.
    std::uint64_t posted_ = 0;
    std::uint64_t signalled_ = 0;
    /// For each kind of request, the id up to which it has succeeded.
    std::array<std::uint64_t, 2> reached_{};

    /// The first request that did not succeed.
    struct Failure {
        std::uint64_t id;
        DAT_DTO_COMPLETION_STATUS status;
    };
    std::optional<Failure> failure_;

    std::list<std::shared_ptr<Grant>> binds_; // not yet completed; null for an unbind
    List<Grant, DataPath> tied_grants_;       // a device keeps a pair that has a window tied to it
};

} // namespace dapple::verbs
