// Completion queues. The endpoints of an EVD share them, so that one poll serves many connections,
// and each reserves room for all the work that it can post, so that none ever overflows.
#pragma once

#include "providers/verbs/device.hpp"
#include "udapl/os/cancellation.hpp"
#include "udapl/progress/sources.hpp"

#include <boost/container/flat_map.hpp>
#include <unordered_map>

namespace dapple::verbs {

class CompletionChannel;

/// Whom the device reports to about a queue pair.
class CompletionHandler {
public:
    /// Of a failed completion only `wr_id`, `status` and `qp_num` mean anything.
    virtual void completed(const ibv_wc& completion) noexcept = 0;
    /// On a queue that wakes only for such: a message just reported was solicited.
    virtual void solicited() noexcept {}
    /// An asynchronous event says that the queue pair has gone to the error state.
    virtual void faulted(ibv_event_type /*event*/) noexcept {}

protected:
    ~CompletionHandler() = default;
};

class CompletionQueue final : public Poller, public Padded {
public:
    /// A completion does not say whether its message was solicited, but a notification can.
    enum class Wakes { always, if_solicited };

    /// `orphan_handler`, if any, gets the completions of queue pairs that have been detached.
    CompletionQueue(CompletionChannel& channel, Strand& strand, int capacity,
                    Wakes wakes = Wakes::always, CompletionHandler* orphan_handler = nullptr);

    ibv_cq* get() const { return queue_.get(); }
    int room() const { return capacity_ - reserved_; }
    void reserve(int change) noexcept { reserved_ += change; }
    void attach(std::uint32_t pair, CompletionHandler& handler) { handlers_[pair] = &handler; }
    void detach(std::uint32_t pair) noexcept;

    bool poll() noexcept override;
    /// A driver may make a system call, or print, when it meets an error.
    bool poll(const os::Uncancellable&) noexcept;
    bool arm() noexcept override;
    /// The channel says that this queue has something.
    void notified() noexcept;

    // These two are for a connection that is ending. They may be called from anywhere, because they
    // put the completions of all others aside for the next pass.

    /// Sleeps until the work request `id` has completed, and says whether it has.
    bool await(std::uint32_t pair, std::uint64_t id, Duration limit) noexcept;
    void report_only(std::uint32_t pair) noexcept;

private:
    void report(const ibv_wc& completion) noexcept;
    void fetch_all() noexcept;

    int capacity_;
    int reserved_ = 0;
    Owned<ibv_cq> queue_;
    Wakes wakes_;
    bool armed_ = false;

    // Taken from the device and not yet reported. They still count against the reservations.
    std::unique_ptr<ibv_wc[]> fetched_;
    ibv_wc* first_;
    ibv_wc* last_;

    std::unordered_map<std::uint32_t, CompletionHandler*> handlers_;
    CompletionHandler* orphan_handler_;
    std::uint32_t recent_pair_ = 0;
    CompletionHandler* recent_ = nullptr;
};

/// Through which all the completion queues of an adapter wake it.
class CompletionChannel : Pinned {
public:
    CompletionChannel(Strand& strand, const Device& its_device);

    ibv_comp_channel* get() const { return channel_.get(); }

    const Device& device;

private:
    void take_notification() noexcept;

    Owned<ibv_comp_channel> channel_;
    Watch watch_;
};

/// The completion queues of one EVD.
class Completions final : public DeviceCompletions {
public:
    /// Those of `evd`; without one, new ones on `strand`.
    static std::shared_ptr<Completions> of(CompletionSink* evd, CompletionChannel& channel,
                                           Strand& strand);

    Completions(CompletionChannel& channel, Strand& strand) : channel_(channel), strand_(strand) {}

    CompletionQueue& queue_with_room(int reservation);
    /// Counts the queue pairs through which `queue`, one of these or not, feeds the EVD.
    void add_feed(CompletionQueue& queue) { ++feeds_[&queue]; }
    void remove_feed(CompletionQueue& queue) noexcept;

    void collect() noexcept override;

private:
    CompletionChannel& channel_;
    Strand& strand_;
    std::vector<std::unique_ptr<CompletionQueue>> pool_;
    boost::container::flat_map<CompletionQueue*, int> feeds_;
};

} // namespace dapple::verbs
