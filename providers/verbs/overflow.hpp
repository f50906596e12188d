#pragma once

#include "providers/verbs/completions.hpp"

#include <boost/circular_buffer.hpp>
#include <deque>

namespace dapple::verbs {

class Grant;
class QueuePair;

/// Makes a queue pair deeper than it is on the device. Work that finds no place there waits here,
/// in order, until a completion frees one. It stands between the completion queues and the pair's
/// handler, and all of it is on the data path.
class Overflow final : public CompletionHandler, Pinned {
public:
    /// Any run of as many requests as `places` has room for must include a signalled one.
    Overflow(QueuePair& pair, CompletionHandler& handler, const ibv_qp_cap& places, bool iwarp)
        : pair_(pair),
          handler_(handler),
          iwarp_(iwarp),
          request_places_(places.max_send_wr),
          receive_places_(places.max_recv_wr),
          runs_(places.max_send_wr / 2 + 1) {}

    // These take a place on the device, if there is one.
    bool admits(const ibv_send_wr& request) noexcept {
        if (request_places_ == 0) return false;
        --request_places_;
        if (!(request.send_flags & IBV_SEND_SIGNALED)) {
            ++unsignalled_;
        } else if (unsignalled_ != 0) {
            runs_.push_back({request.wr_id, std::exchange(unsignalled_, 0)});
        }
        return true;
    }
    bool admits(const ibv_recv_wr&) noexcept {
        if (receive_places_ == 0) return false;
        --receive_places_;
        return true;
    }

    // These return an error number. The list of segments and `grant` must last until `stop`, or
    // until the work has completed.
    int hold(const ibv_send_wr& request, Grant* grant = nullptr) noexcept;
    int hold(const ibv_recv_wr& receive) noexcept;

    /// Nothing more goes to the device.
    void stop() noexcept;

private:
    struct Request {
        ibv_send_wr wr;
        Grant* grant;
    };
    /// Unsignalled requests, whose places the completion of `id` frees.
    struct Run {
        std::uint64_t id;
        std::uint32_t length;
    };

    void completed(const ibv_wc& completion) noexcept override;
    void solicited() noexcept override { handler_.solicited(); }
    [[gnu::noinline]] void refill() noexcept;
    void refused(std::uint64_t id) noexcept;

    QueuePair& pair_;
    CompletionHandler& handler_;
    const bool iwarp_;
    bool stopped_ = false;
    bool holding_ = false;
    // A queue has work waiting only while it has no place.
    std::uint32_t request_places_;
    std::uint32_t receive_places_;
    std::uint32_t unsignalled_ = 0;
    boost::circular_buffer<Run> runs_;
    std::deque<Request> requests_;
    std::deque<ibv_recv_wr> receives_;
};

} // namespace dapple::verbs
