#include "providers/socket/shm/pusher.hpp"

namespace dapple::shm {
namespace {

/// The ring is quicker for a stream, and for a reader that has begun to poll, which only a record
/// can find out. So a Write takes the ring once pushes have spent this much.
constexpr int allowance = 256;
constexpr int cost_of_push = 1;
constexpr int cost_in_burst = 64;
/// So many lines since the reader last slept are a stream.
constexpr std::uint64_t stream_lines = 8;
/// A longer Write is copied sooner by both sides.
constexpr std::size_t longest_push = 96 * kibibyte;

} // namespace

bool Pusher::push(const ddp::Header& header, Bytes payload, std::uint64_t position) noexcept {
    if (!os::copies_in_order || payload.size() > longest_push || !reader_.lends()) return false;
    if (position - std::exchange(position_, position) > stream_lines || its_.settled != position) {
        return false;
    }
    if (spent_ >= allowance) {
        spent_ = 0;
        return false;
    }
    const Time start = Clock::now();
    if (header.stag == 0 || !reader_.copy(os::Direction::to_process, its_.window, header.stag,
                                          header.offset, payload)) {
        return false;
    }
    spent_ += start < burst_until_ ? cost_in_burst : cost_of_push;
    const Time end = Clock::now();
    burst_until_ = end + (end - start) / 4;
    return true;
}

} // namespace dapple::shm
