#include "providers/socket/tcp/tcp_link.hpp"

namespace dapple {
namespace {

/// One link makes no more reads than this before others have their turn.
constexpr int max_reads_per_turn = 16;
constexpr std::size_t max_fpdu = fpdu::size_for(0xFFFF);
/// Where the user is short of room: enough for some small FPDUs, or to learn the size of a long
/// one.
constexpr std::size_t sparing_read = kibibyte;

// Without CRCs.

/// A payload is read into place if at least this much of it is still to come.
constexpr std::size_t long_remainder = 8 * kibibyte;
/// Between FPDUs: enough for many small ones, yet little of a long one.
constexpr std::size_t read_ahead = 16 * kibibyte;
/// The end of a long payload comes through the buffer, to be published in order.
constexpr std::size_t kept_tail = ordered_tail + 8;
/// Behind a long payload: its tail and trailer, and the next header.
constexpr std::size_t read_behind = 256;

} // namespace

/// Says whether anything came.
bool TcpLink::read_input() noexcept {
    bool came = false;
    bool filled = true;
    for (int turn = 0; turn < max_reads_per_turn && filled && user_ && reading(); ++turn) {
        os::Transfer transfer;
        try {
            transfer = read_once(filled);
        } catch (const std::bad_alloc&) {
            transfer = {.ended = true, .error = ENOMEM};
        }
        if (transfer.ended) {
            input_ended(transfer.error);
            return true;
        }
        if (transfer.size == 0) break;
        came = true;
        burst_.note_input();
        deliver_input();
        if (delivering()) user_->input_delivered();
        flush();
    }
    input_.return_if_empty();
    if ((paused_ || socket_.holds_input()) && user_) update_watch();
    return came;
}

/// `filled` tells whether more may be waiting.
os::Transfer TcpLink::read_once(bool& filled) {
    MutableBytes space = input_.space(max_fpdu);
    MutableBytes place;
    if (remainder_ && input_.empty() && remainder_->payload > kept_tail && delivering()) {
        place = user_->destination(remainder_->header, remainder_->payload);
        place = place.first(std::min(place.size(), remainder_->payload - kept_tail));
    }
    if (place.empty()) {
        if (!crc_ && !finishing_ && input_.size() < read_ahead) space = space.first(read_ahead);
        if (delivering() && !remainder_) space = space.first(std::min(space.size(), read_limit()));
        const os::Transfer transfer = socket_.receive(space);
        input_.append(transfer.size);
        filled = transfer.size == space.size();
        return transfer;
    }

    const bool reaches_tail = place.size() == remainder_->payload - kept_tail;
    const std::array<iovec, 2> pieces{
        {{place.data(), place.size()}, {space.data(), reaches_tail ? read_behind : 0}}};
    const os::Transfer transfer = socket_.receive(pieces);
    const std::size_t placed = std::min(transfer.size, place.size());
    input_.append(transfer.size - placed);
    filled = transfer.size == pieces[0].iov_len + pieces[1].iov_len;
    if (placed > 0) deliver_part(place.first(placed));
    return transfer;
}

std::size_t TcpLink::read_limit() const {
    if (const std::size_t appetite = user_->appetite(); appetite >= max_fpdu) return appetite;
    if (input_.empty()) return sparing_read;
    const std::size_t length = fpdu::parse(input_.bytes(), false).ulpdu_size;
    return fpdu::size_for(length) - input_.size();
}

void TcpLink::deliver_input() {
    while (delivering() && !input_.empty()) {
        if (remainder_) {
            if (!deliver_remainder()) return;
            continue;
        }
        const fpdu::Front front = fpdu::parse(input_.bytes(), crc_);
        const auto header = ddp::decode(front.ulpdu);
        if (front.state == fpdu::Front::State::incomplete) {
            if (crc_ || !header || !begin_remainder(front, *header)) break;
        } else if (front.state == fpdu::Front::State::corrupt) {
            user_->link_faulted(rdmap::Fault::crc);
        } else if (!header) {
            user_->link_faulted(rdmap::Fault::ddp_catastrophe);
        } else {
            user_->segment_arrived(*header, front.ulpdu.subspan(header->size()));
            input_.consume(fpdu::size_for(front.ulpdu_size));
        }
    }
    if (!delivering()) input_.consume(input_.size());
}

/// Takes the header of a long FPDU out of the buffer, if all its payload has a place to go.
bool TcpLink::begin_remainder(const fpdu::Front& front, const ddp::Header& header) {
    const std::size_t payload = front.ulpdu_size - header.size();
    if (front.ulpdu_size - front.ulpdu.size() < long_remainder) return false;
    if (user_->destination(header, payload).empty()) return false;
    remainder_ = {header, payload, fpdu::trailer_size(front.ulpdu_size)};
    input_.consume(fpdu::length_size + header.size());
    return true;
}

/// Delivers what the buffer has of the remainder, and says whether that was the end of it.
bool TcpLink::deliver_remainder() {
    const Bytes bytes = input_.bytes();
    const auto [header, payload, trailer] = *remainder_;
    if (bytes.size() >= payload + trailer) {
        remainder_.reset();
        user_->segment_arrived(header, bytes.first(payload));
        input_.consume(payload + trailer);
        return true;
    }
    if (const std::size_t size = std::min(bytes.size(), payload - kept_tail); size > 0) {
        deliver_part(bytes.first(size));
        input_.consume(size);
    }
    return false;
}

/// Presents the start of the remainder as a segment of its own.
void TcpLink::deliver_part(Bytes part) {
    ddp::Header header = remainder_->header;
    header.set_last(false);
    remainder_->header.offset += part.size();
    remainder_->payload -= part.size();
    user_->segment_arrived(header, part);
}

void TcpLink::input_ended(int error) noexcept {
    if (!user_) return;
    // A failed send takes the error away from the socket. EPIPE comes after an orderly close.
    if (error == 0 && output_error_ != EPIPE) error = output_error_;
    if (error == 0 && !finishing_ && (remainder_ || !input_.empty())) error = ECONNABORTED;
    if (error != 0 || !finishing_ || !blocked_) return end(error);
    // The peer is closing too, and still reads what we have left to send.
    input_ended_ = true;
    update_watch();
}

} // namespace dapple
