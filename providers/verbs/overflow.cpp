#include "providers/verbs/overflow.hpp"

#include "providers/verbs/queue_pair.hpp"

namespace dapple::verbs {

int Overflow::hold(const ibv_send_wr& request, Grant* grant) noexcept try {
    if (stopped_) return 0; // the connection's end will flush it
    // Only the device would notice that the memory has been freed meanwhile.
    requests_.emplace_back(Request{request, grant}).wr.send_flags &= ~IBV_SEND_INLINE;
    holding_ = true;
    return 0;
} catch (const std::bad_alloc&) {
    return ENOMEM;
}

int Overflow::hold(const ibv_recv_wr& receive) noexcept try {
    if (stopped_) return 0;
    receives_.push_back(receive);
    holding_ = true;
    return 0;
} catch (const std::bad_alloc&) {
    return ENOMEM;
}

void Overflow::stop() noexcept {
    stopped_ = true;
    holding_ = false;
    request_places_ = receive_places_ = 0;
    requests_.clear();
    receives_.clear();
}

void Overflow::completed(const ibv_wc& completion) noexcept {
    if (completion.status != IBV_WC_SUCCESS || stopped_) [[unlikely]] {
        stop();
    } else if (completion.opcode & IBV_WC_RECV) {
        ++receive_places_;
    } else {
        ++request_places_;
        if (!runs_.empty() && runs_.front().id == completion.wr_id) {
            request_places_ += runs_.front().length;
            runs_.pop_front();
        }
    }
    if (holding_) [[unlikely]]
        refill();
    handler_.completed(completion);
}

void Overflow::refill() noexcept {
    for (; !requests_.empty() && admits(requests_.front().wr); requests_.pop_front()) {
        auto& [wr, grant] = requests_.front();
        if (pair_.give(wr, grant) != 0) return refused(wr.wr_id);
    }
    for (; !receives_.empty() && admits(receives_.front()); receives_.pop_front()) {
        if (pair_.give(receives_.front()) != 0) return refused(receives_.front().wr_id);
    }
    holding_ = !requests_.empty() || !receives_.empty();
}

/// On iWARP that is how some devices flush work while the connection closes.
void Overflow::refused(std::uint64_t id) noexcept {
    stop();
    iwarp_ ? handler_.completed({.wr_id = id, .status = IBV_WC_WR_FLUSH_ERR})
           : handler_.faulted(IBV_EVENT_QP_FATAL);
}

} // namespace dapple::verbs
