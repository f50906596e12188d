#include "providers/socket/shm/shm_link.hpp"

#include "udapl/flatten.hpp"

namespace dapple::shm {
namespace {

/// One link reads or writes no more records than this before others have their turn.
constexpr std::size_t max_records_per_turn = 64;
/// So many records with none in return are a burst to their writer, and a stream to their reader.
constexpr std::size_t burst_records = 4;
constexpr std::size_t stream_records = 32;
constexpr Duration head_start = 3us;

/// The doorbell is heard by its edge, so its bytes can be read in bunches. They must never fill the
/// peer's socket, whose buffer has the size of ours and is charged far less than a page for each.
int max_unread_rings(const os::Socket& socket) {
    return std::clamp(socket.option(SOL_SOCKET, SO_SNDBUF) / 4096, 1, 8);
}

} // namespace

ShmLink::ShmLink(Strand& strand, os::Socket socket, os::SharedMemory memory, Side side)
    : Poller(strand),
      socket_(std::move(socket)),
      memory_(std::move(memory)),
      writer_(layout().rings[side], layout().bulk[side]),
      reader_(layout().rings[1 - side], layout().bulk[1 - side]),
      watch_(strand, [this](os::Readiness events) { on_ready(events); }),
      max_unread_rings_(max_unread_rings(socket_)) {
    watch_.start(socket_.get(), os::readable | os::peer_closed | os::on_edge);
}

void ShmLink::start(LinkUser& user) noexcept {
    user_ = &user;
    activate();
}

DAPPLE_FLATTEN bool ShmLink::send(Outbound& message) {
    if (blocked_) return false;
    try {
        for (std::size_t turn = 0; turn < max_records_per_turn && writer_.write(message); ++turn) {
            written_ = true;
            count_record();
            if (message.finished()) return true;
            flush(); // the reader can start on this part
        }
    } catch (const Corrupt&) {
        throw Violation{{rdmap::Fault::ddp_catastrophe}};
    }
    blocked_ = true;
    // Only `poll` and `arm` look for room.
    activate();
    return false;
}

DAPPLE_FLATTEN bool ShmLink::send_at_once(const ddp::Header& header, Bytes payload) noexcept {
    if (blocked_ || !writer_.write_short(header, payload)) return false;
    count_record();
    if (writer_.wake_reader()) [[unlikely]]
        ring_for_reader();
    return true;
}

void ShmLink::count_record() noexcept {
    unanswered_ = 0;
    next_look_.reset();
    if (++unprompted_ > burst_records) writer_.claim_ahead();
}

void ShmLink::flush() noexcept {
    if (std::exchange(written_, false) && user_ && writer_.wake_reader()) ring_for_reader();
}

/// A reader that is asleep again when the call returns has run on this processor, in our place. The
/// scheduler denies it that near the end of our time slice, and if the program then spins, the
/// reader waits for the next tick. So the first ring that goes unanswered is followed by a yield.
void ShmLink::ring_for_reader() noexcept {
    ring_doorbell();
    if (std::exchange(reader_preempts_, writer_.reader_sleeps()) && !reader_preempts_) {
        yield_before_return();
    }
}

/// If the socket has ended, `on_ready` will find out.
void ShmLink::ring_doorbell() noexcept {
    socket_.send(bytes_of(std::byte{}));
}

void ShmLink::expect_rings(int count) noexcept {
    if ((unread_rings_ += count) <= max_unread_rings_) return;
    std::array<std::byte, 64> rings;
    socket_.receive(rings);
    unread_rings_ = count;
}

void ShmLink::pause(bool paused) noexcept {
    if (std::exchange(paused_, paused) && !paused) activate();
}

void ShmLink::on_ready(os::Readiness events) noexcept {
    if (events == os::readable) return activate();
    peer_gone_ = true;
    read_records(ring_lines);
    if (user_) user_->link_ended(0);
}

bool ShmLink::poll() noexcept {
    return (blocked_ || next_look_ || reader_.has_record()) && work();
}

DAPPLE_FLATTEN bool ShmLink::work() noexcept {
    bool worked = read_when_due();
    if (blocked_ && user_ && writer_.may_have_room()) {
        blocked_ = false;
        worked = true;
        user_->link_writable();
    }
    flush();
    return worked;
}

bool ShmLink::arm() noexcept {
    expect_rings(!paused_ + blocked_); // first, or it might swallow one that is asked for here
    if (!paused_) reader_.sleep();
    if (blocked_) writer_.sleep();
    return (paused_ || !reader_.has_record()) && !(blocked_ && writer_.may_have_room());
}

/// A reader on the heels of a stream takes each line away just before it is written. Once it has
/// caught up with one, it therefore lets the writer get ahead.
bool ShmLink::read_when_due() noexcept {
    if (next_look_ && Clock::now() < *next_look_) return false;
    next_look_.reset();
    const std::size_t count = read_records(max_records_per_turn);
    if (count == 0) return false;
    unanswered_ += count;
    unprompted_ = 0;
    if (user_) user_->input_delivered();
    if (count < max_records_per_turn && unanswered_ > stream_records) {
        next_look_ = Clock::now() + head_start;
    }
    return true;
}

std::size_t ShmLink::read_records(std::size_t most) noexcept {
    std::size_t count = 0;
    try {
        for (; count < most && user_ && (!paused_ || peer_gone_); ++count) {
            const auto record = reader_.front();
            if (!record) break;
            user_->segment_arrived(record->header, record->payload);
            if (reader_.pop() && user_) ring_doorbell();
        }
    } catch (const Corrupt&) {
        user_->link_faulted(rdmap::Fault::ddp_catastrophe);
    }
    return count;
}

/// The peer keeps the segment mapped, so there is nothing to wait for.
bool ShmLink::finish(Outbound* last) noexcept {
    if (last) writer_.write_last(*last);
    return true;
}

void ShmLink::close() noexcept {
    user_ = nullptr;
    deactivate();
    watch_.stop();
    // A forked child may not have closed its copy yet.
    if (socket_) socket_.shut_down(SHUT_RDWR);
    socket_ = {};
}

} // namespace dapple::shm
