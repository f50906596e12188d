#pragma once

#include "udapl/list.hpp"
#include "udapl/os/bytes.hpp"

#include <algorithm>
#include <atomic>

namespace dapple {

/// The memory that an adapter spends on input that waits for receives. A connection may hold a
/// fraction of what is left, so those that fill up together get equal shares, and a late one still
/// gets some. It may pass its share by one segment. All workers use it.
class Backlog : Pinned {
public:
    /// A connection inside TLS also holds records, which are not counted here.
    explicit Backlog(bool keyed = false) : room_((keyed ? 32 : 48) * mebibyte) {}

    /// What one connection may hold now.
    std::size_t share() const {
        const std::size_t left = room_ - std::min(room_, used_.load(std::memory_order_relaxed));
        return std::min(largest_share, left / 4);
    }
    void take(std::size_t bytes) noexcept;
    void give_back(std::size_t bytes) noexcept;

private:
    static constexpr std::size_t largest_share = 4 * mebibyte;

    std::size_t room_;
    std::atomic<std::size_t> used_ = 0;
    std::atomic<bool> swollen_ = false;
};

} // namespace dapple
