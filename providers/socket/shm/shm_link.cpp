#include "providers/socket/shm/shm_link.hpp"

#include "providers/socket/codec/control.hpp"
#include "udapl/flatten.hpp"

namespace dapple::shm {
namespace {

/// One link reads or writes no more records than this before others have their turn.
constexpr std::size_t max_records_per_turn = 64;
/// After so many, one that asks for an acknowledgement ends the turn: its writer may be waiting.
constexpr std::size_t records_per_acknowledgement = 8;
/// So many records with only acknowledgements in return are a burst.
constexpr std::size_t burst_records = 4;

/// The doorbell is heard by its edge, so its bytes can be read in bunches. They must never fill the
/// peer's socket, whose buffer has the size of ours and is charged far less than a page for each.
int max_unread_rings(const os::Socket& socket) {
    return std::clamp(socket.option(SOL_SOCKET, SO_SNDBUF) / 4096, 1, 8);
}

bool is_goodbye(const ddp::Header& header) {
    const std::optional<Control> control = Control::from(header);
    return control && control->kind == Control::Kind::goodbye;
}

} // namespace

ShmLink::ShmLink(Strand& strand, Lenders& lenders, const os::Landmark& landmark, os::Socket socket,
                 os::SharedMemory memory, Side side)
    : Poller(strand),
      socket_(std::move(socket)),
      memory_(std::move(memory)),
      writer_(layout().rings[side], layout().bulk[side]),
      reader_(layout().rings[1 - side], layout().bulk[1 - side]),
      lenders_(lenders),
      own_loans_(layout().loans[side]),
      peer_(socket_, layout().loans[1 - side], own_loans_),
      giver_(peer_, own_loans_, layout().loans[1 - side]),
      taker_(peer_, own_loans_, layout().loans[1 - side]),
      pusher_(peer_, layout().loans[1 - side]),
      window_(own_loans_.window, peer_),
      watch_(strand, [this](os::Readiness events) { on_ready(events); }),
      max_unread_rings_(max_unread_rings(socket_)) {
    watch_.start(socket_.get(), os::readable | os::peer_closed | os::on_edge);
    own_loans_.landmark = landmark.address();
}

void ShmLink::start(LinkUser& user) noexcept {
    user_ = &user;
    activate();
}

DAPPLE_FLATTEN bool ShmLink::send(Outbound& message) {
    if (blocked_) return false;
    giver_.advance(message);
    const bool carries_data = message.remaining > 0;
    try {
        const bool offered = message.remaining > max_inline_payload && offer(message);
        for (std::size_t turn = 0;
             !offered && turn < max_records_per_turn && writer_.write(message); ++turn) {
            written_ = true;
            if (carries_data) count_record();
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

DAPPLE_FLATTEN AtOnce ShmLink::send_at_once(const ddp::Header& header, Bytes payload) noexcept {
    if (blocked_) return AtOnce::no;
    if (header.tagged() && writer_.reader_sleeps() &&
        pusher_.push(header, payload, writer_.position())) {
        return AtOnce::placed;
    }
    if (!writer_.write_short(header, payload)) return AtOnce::no;
    count_record();
    if (writer_.wake_reader()) [[unlikely]]
        ring_for_reader();
    return AtOnce::sent;
}

/// False if the ring should carry the message. Otherwise the link has no room until the answer.
bool ShmLink::offer(Outbound& message) {
    const Bytes piece = giver_.next_piece(message);
    if (piece.empty() || !writer_.has_room_for_offer()) return false;
    begin_lending();
    giver_.lend(message, piece);
    writer_.write_offer(message.header, piece.size());
    written_ = true;
    flush();
    return true;
}

void ShmLink::count_record() noexcept {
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
    // An earlier ring may have given the end too early a place, so it queues once more.
    if (!std::exchange(end_requeued_, true)) return watch_.change(os::peer_closed | os::on_edge);
    peer_gone_ = true;
    read_records(ring_lines);
    if (user_) user_->link_ended(0);
}

bool ShmLink::poll() noexcept {
    return (blocked_ || reader_.has_record()) && work();
}

DAPPLE_FLATTEN bool ShmLink::work() noexcept {
    bool worked = read_records(max_records_per_turn);
    if (worked && user_) user_->input_delivered();
    if (blocked_ && user_ && giver_.awaits_answer()) worked |= attend_to_offer();
    if (blocked_ && user_ && !giver_.awaits_answer() && writer_.may_have_room()) {
        blocked_ = false;
        worked = true;
        user_->link_writable();
    }
    flush();
    return worked;
}

bool ShmLink::attend_to_offer() noexcept {
    if (!giver_.has_work()) return false;
    written_ |= giver_.work();
    return true;
}

/// Whether a link that had no room has something to do.
bool ShmLink::may_go_on() const {
    return giver_.awaits_answer() ? giver_.has_work() : writer_.may_have_room();
}

bool ShmLink::arm() noexcept {
    expect_rings(!paused_ + blocked_); // first, or it might swallow one that is asked for here
    if (!paused_) reader_.sleep();
    if (blocked_) writer_.sleep();
    const bool nothing_to_read = paused_ || !reader_.has_record() || taker_.awaits_writer();
    if (!nothing_to_read || (blocked_ && may_go_on())) return false;
    open_window();
    return true;
}

void ShmLink::open_window() noexcept {
    if (!user_ || !peer_.borrows() || own_loans_.settled == reader_.position()) return;
    const auto region = user_->next_to_be_written();
    if (!region) return;
    if (!window_.is_open() || region->key != window_key_) {
        begin_lending();
        window_key_ = region->key;
        window_.open(region->memory, region->key, region->start);
    }
    own_loans_.settled = reader_.position();
}

void ShmLink::begin_lending() noexcept {
    if (!std::exchange(lends_, true)) lenders_.join(*this);
}

void ShmLink::recall(Bytes memory) noexcept {
    for (Loan* loan : {&giver_.source, &taker_.sink, &window_}) {
        if (loan->overlaps(memory)) loan->close();
    }
    if (taker_.is_busy()) activate(); // it may have to answer now
}

void ShmLink::end_loans() noexcept {
    if (!std::exchange(lends_, false)) return;
    for (Loan* loan : {&giver_.source, &taker_.sink, &window_}) loan->close();
    lenders_.leave(*this);
}

/// Says whether there were any.
bool ShmLink::read_records(std::size_t most) noexcept {
    std::size_t count = 0;
    try {
        for (; count < most && user_ && (!paused_ || peer_gone_); ++count) {
            const auto record = reader_.front();
            if (!record) break;
            if (!record->payload.empty()) {
                unprompted_ = 0;
            } else if (!peer_gone_ && is_goodbye(record->header)) [[unlikely]] {
                // The socket's end is about to follow. Descriptors report in order, so a close
                // does not overtake what the peer did before on another connection.
                paused_ = true;
                break;
            }
            if (record->offered == 0) [[likely]] {
                user_->segment_arrived(record->header, record->payload);
            } else if (!take_offer(*record)) {
                break;
            }
            if (reader_.pop() && user_) ring_doorbell();
            const bool long_turn = count >= records_per_acknowledgement && !peer_gone_;
            if (long_turn && record->header.requests_ack()) break;
        }
    } catch (const Corrupt&) {
        user_->link_faulted(rdmap::Fault::ddp_catastrophe);
    }
    return count > 0;
}

/// False while the writer is still copying. The record stays at the front until then.
bool ShmLink::take_offer(const RingReader::Record& record) noexcept {
    if (!taker_.is_busy()) {
        begin_lending();
        offer_header_ = record.header;
        taker_.begin(user_->destination(record.header, record.offered));
        if (taker_.sink.is_open() && reader_.wake_writer()) ring_doorbell();
    }
    const auto placed = taker_.work(peer_gone_);
    if (!placed) return false;
    if (reader_.wake_writer()) ring_doorbell();
    if (!placed->empty()) user_->segment_arrived(offer_header_, *placed);
    return true;
}

/// The peer keeps the segment mapped, so there is nothing to wait for.
bool ShmLink::finish(Outbound* last) noexcept {
    if (last) writer_.write_last(*last);
    return true;
}

void ShmLink::close() noexcept {
    user_ = nullptr;
    end_loans();
    deactivate();
    watch_.stop();
    // A forked child may not have closed its copy yet.
    if (socket_) socket_.shut_down(SHUT_RDWR);
    socket_ = {};
}

} // namespace dapple::shm
