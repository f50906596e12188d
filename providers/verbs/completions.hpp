// Completion queues. Endpoints share them, so that one poll serves many connections, and each
// reserves room for all the work that it can post, so that none ever overflows.
#pragma once

#include "providers/verbs/device.hpp"
#include "udapl/progress/reactor.hpp"

#include <unordered_map>

namespace dapple::verbs {

class Completions;

/// Whom the device reports to about a queue pair.
class Completer {
public:
    /// Of a failed completion only `wr_id`, `status` and `qp_num` mean anything.
    virtual void completed(const ibv_wc& completion) noexcept = 0;
    /// On a queue that wakes only for such: a message just reported was solicited.
    virtual void solicited() noexcept {}
    /// An asynchronous event says that the queue pair has gone to the error state.
    virtual void faulted(ibv_event_type /*event*/) noexcept {}

protected:
    ~Completer() = default;
};

class CompletionQueue final : public Poller, public Listed<CompletionQueue> {
public:
    /// A completion does not say whether its message was solicited, but a notification can.
    enum class Wakes { always, if_solicited };

    /// `heir`, if any, gets the completions of queue pairs that have been detached.
    CompletionQueue(Completions& owner, int capacity, Wakes wakes = Wakes::always,
                    Completer* heir = nullptr);

    ibv_cq* get() const { return queue_.get(); }
    int room() const { return capacity_ - reserved_; }
    bool in_use() const { return !completers_.empty(); }
    void attach(std::uint32_t pair, Completer& completer, int reservation);
    void detach(std::uint32_t pair) noexcept;
    /// Once the device is done with a detached pair: sees to it that nothing of it is left for a
    /// later one with the same number.
    void forget(std::uint32_t pair, int reservation) noexcept;

    bool poll() noexcept override;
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

    Reactor& reactor_;
    int capacity_;
    int reserved_ = 0;
    Owned<ibv_cq> queue_;
    Wakes wakes_;
    bool armed_ = false;

    // Taken from the device and not yet reported. They still count against the reservations.
    std::unique_ptr<ibv_wc[]> fetched_;
    ibv_wc* first_;
    ibv_wc* last_;
    Timer reminder_;

    std::unordered_map<std::uint32_t, Completer*> completers_;
    Completer* heir_;
    std::uint32_t recent_pair_ = 0;
    Completer* recent_ = nullptr;
};

/// All the completion queues of an adapter, and the channel through which they wake it.
class Completions : Pinned {
public:
    Completions(Reactor& reactor, const Device& device);

    CompletionQueue& queue_with_room(int reservation);
    /// Polls every queue, armed or not.
    void collect() noexcept {
        for (CompletionQueue& queue : all_) {
            if (queue.in_use()) queue.poll();
        }
    }

private:
    friend CompletionQueue;

    void take_notifications() noexcept;

    Reactor& reactor_;
    const Device& device_;
    Owned<ibv_comp_channel> channel_;
    Watch watch_;
    List<CompletionQueue, CompletionQueue> all_;
    std::vector<std::unique_ptr<CompletionQueue>> pool_;
};

} // namespace dapple::verbs
