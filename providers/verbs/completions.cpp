#include "providers/verbs/completions.hpp"

#include "udapl/flatten.hpp"
#include "udapl/os/cancellation.hpp"

#include <algorithm>
#include <thread>

namespace dapple::verbs {
namespace {

constexpr int batch_size = 32;
/// Each queue of the pool is four times the size of the one before, so that there are few to poll.
/// Devices add an entry and round up to a power of two, and each entry is locked memory.
constexpr int first_size = 256;
constexpr int first_size_for_shallow_queues = 64;
constexpr std::size_t most_doublings = 10;

} // namespace

CompletionQueue::CompletionQueue(CompletionChannel& channel, Strand& strand, int capacity,
                                 Wakes wakes, CompletionHandler* orphan_handler)
    : Poller(strand),
      capacity_(capacity),
      queue_(own(ibv_create_cq(channel.device.context(), capacity, this, channel.get(), 0),
                 "ibv_create_cq")),
      wakes_(wakes),
      fetched_(std::make_unique_for_overwrite<ibv_wc[]>(std::max(capacity, batch_size))),
      first_(fetched_.get()),
      last_(first_),
      orphan_handler_(orphan_handler) {
    arm();
}

void CompletionQueue::detach(std::uint32_t pair) noexcept {
    handlers_.erase(pair);
    recent_pair_ = 0;
    recent_ = nullptr;
}

bool CompletionQueue::poll() noexcept {
    return poll(os::Uncancellable());
}

DAPPLE_FLATTEN void Completions::collect() noexcept {
    const os::Uncancellable uncancellable;
    for (const auto& [queue, pairs] : feeds_) queue->poll(uncancellable);
}

bool CompletionQueue::poll(const os::Uncancellable&) noexcept {
    if (first_ == last_) {
        const int count = ibv_poll_cq(queue_.get(), batch_size, fetched_.get());
        if (count <= 0) return false;
        first_ = fetched_.get();
        last_ = first_ + count;
    }
    do {
        const ibv_wc completion = *first_++; // a report may rearrange the rest
        report(completion);
    } while (first_ != last_);
    return true;
}

void CompletionQueue::report(const ibv_wc& completion) noexcept {
    if (completion.qp_num != recent_pair_) {
        const auto found = handlers_.find(completion.qp_num);
        if (found == handlers_.end()) {
            if (orphan_handler_) orphan_handler_->completed(completion);
            return;
        }
        recent_pair_ = completion.qp_num;
        recent_ = found->second;
    }
    recent_->completed(completion);
}

bool CompletionQueue::arm() noexcept {
    const os::Uncancellable uncancellable;
    if (!std::exchange(armed_, true))
        ibv_req_notify_cq(queue_.get(), wakes_ == Wakes::if_solicited);
    if (first_ == last_) {
        first_ = fetched_.get();
        last_ = first_ + std::max(ibv_poll_cq(queue_.get(), batch_size, first_), 0);
    }
    return first_ == last_;
}

void CompletionQueue::notified() noexcept {
    ibv_ack_cq_events(queue_.get(), 1);
    armed_ = false;
    if (wakes_ == Wakes::always) return activate();
    // Such a queue is always armed, so that no solicited message goes unnoticed.
    while (!arm()) poll();
    for (const auto& [pair, handler] : handlers_) handler->solicited();
}

void CompletionQueue::fetch_all() noexcept {
    ibv_wc* const start = fetched_.get();
    if (first_ != start) last_ = std::copy(first_, last_, start);
    first_ = start;
    const int space = capacity_ - static_cast<int>(last_ - start);
    if (space > 0) last_ += std::max(ibv_poll_cq(queue_.get(), space, last_), 0);
    if (first_ != last_) activate();
}

bool CompletionQueue::await(std::uint32_t pair, std::uint64_t id, Duration limit) noexcept {
    const auto awaited = [&](const ibv_wc& one) { return one.qp_num == pair && one.wr_id == id; };
    const Time deadline = Clock::now() + limit;
    for (Duration pause = 10us;; pause = std::min<Duration>(2 * pause, 1ms)) {
        fetch_all();
        if (std::any_of(first_, last_, awaited)) return true;
        if (Clock::now() >= deadline) return false;
        std::this_thread::sleep_for(pause);
    }
}

void CompletionQueue::report_only(std::uint32_t pair) noexcept {
    fetch_all();
    const auto own = [pair](const ibv_wc& completion) { return completion.qp_num == pair; };
    std::stable_partition(first_, last_, own);
    while (first_ != last_ && own(*first_)) {
        const ibv_wc completion = *first_++;
        report(completion);
    }
}

std::shared_ptr<Completions> Completions::of(CompletionSink* evd, CompletionChannel& channel,
                                             Strand& strand) {
    if (!evd) return std::make_shared<Completions>(channel, strand);
    if (!evd->device) evd->device = std::make_shared<Completions>(channel, evd->strand);
    return std::static_pointer_cast<Completions>(evd->device);
}

CompletionQueue& Completions::queue_with_room(int reservation) {
    for (const auto& queue : pool_) {
        if (queue->room() >= reservation) return *queue;
    }
    const bool shallow = 2 * reservation < first_size_for_shallow_queues;
    const int first = shallow ? first_size_for_shallow_queues : first_size;
    const int usual = (first << std::min(2 * pool_.size(), most_doublings)) - 1;
    const int capacity = std::max(std::min(usual, channel_.device.limits().max_cqe), reservation);
    return *pool_.emplace_back(std::make_unique<CompletionQueue>(channel_, strand_, capacity));
}

void Completions::remove_feed(CompletionQueue& queue) noexcept {
    const auto feed = feeds_.find(&queue);
    if (--feed->second == 0) feeds_.erase(feed);
}

CompletionChannel::CompletionChannel(Strand& strand, const Device& its_device)
    : device(its_device),
      channel_(own(ibv_create_comp_channel(device.context()), "ibv_create_comp_channel")),
      watch_(strand, [this](os::Readiness) { take_notification(); }) {
    watch_.start(event_source(channel_->fd), os::readable);
}

/// Takes one, since a second is rare and the watch would report it.
void CompletionChannel::take_notification() noexcept {
    ibv_cq* queue = nullptr;
    void* context = nullptr;
    if (ibv_get_cq_event(channel_.get(), &queue, &context) == 0) {
        static_cast<CompletionQueue*>(context)->notified();
    } else if (errno != EAGAIN) {
        watch_.stop(); // the device is gone
    }
}

} // namespace dapple::verbs
