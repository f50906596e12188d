#include "providers/socket/tcp/tcp_link.hpp"

namespace dapple {
namespace {

/// Staged output leaves when it reaches this, so that the peer works while we stage more. It just
/// fills two of the kernel's packets of nearly 64 KiB, each of which costs much, however short.
constexpr std::size_t full_batch = 125 * kibibyte;
/// A segment is cut to end the batch, but to no less than this.
constexpr std::size_t least_cut = kibibyte;
/// From this size a gathered write from the source is cheaper than a copy.
constexpr std::size_t long_payload = 16 * kibibyte;
constexpr std::size_t max_fpdus_per_write = 32;
constexpr std::size_t max_pieces_per_write = 256;
/// One message gets no more than this before other connections have their turn.
constexpr std::size_t max_bytes_per_turn = 4 * mebibyte;
/// The kernel copies a lone message to the start of a page. Where that `slows_string_copy`, an FPDU
/// or two of this size move the rest further in.
constexpr std::size_t spacer_payload = 8;

static_assert(full_batch + 2 * fpdu::Framer::room_for(fpdu::max_ulpdu) <= BufferPool::block_size,
              "a block holds a batch, the FPDU that fills it, and a last message");

} // namespace

bool TcpLink::send(Outbound& message) {
    const bool from_source = framer_.plain() && mulpdu_ >= long_payload;
    const std::size_t stop_at = message.remaining - std::min(message.remaining, max_bytes_per_turn);
    // One that fills batches by itself gains less from company than the timer costs.
    if (message.remaining < full_batch) {
        burst_.note_message(static_cast<Duration::rep>(message.remaining));
    }
    while (!blocked_ && output_error_ == 0) {
        if (from_source && message.remaining >= long_payload) {
            flush();
            if (output_.empty()) send_from_source(message);
        } else {
            const std::size_t room = full_batch - std::min(full_batch, output_.size());
            stage(message, std::min(payload_limit(message), std::max(room / 8 * 8, least_cut)));
            if (output_.size() >= full_batch) flush();
        }
        if (message.finished()) return true;
        if (message.remaining < stop_at) {
            blocked_ = true;
            update_watch();
        }
    }
    return false;
}

/// A multiple of 8, so that no aligned word is split between segments.
std::size_t TcpLink::payload_limit(const Outbound& message) const {
    return std::min(message.remaining, (mulpdu_ - message.header.size()) / 8 * 8);
}

void TcpLink::stage(Outbound& message, std::size_t size) {
    const std::size_t ulpdu = message.header.size() + size;
    std::byte* fpdu = output_.space(fpdu::Framer::room_for(ulpdu)).data();
    message.payload.copy_out(ddp::encode(message.cut(size), fpdu + fpdu::length_size), size);
    output_.append(framer_.seal(fpdu, ulpdu));
}

/// Writes many FPDUs with one call. If the socket stops inside one, the rest of that is staged.
void TcpLink::send_from_source(Outbound& message) {
    struct Fpdu {
        std::array<std::byte, fpdu::length_size + ddp::untagged_header_size> head;
        std::size_t payload;
    };
    static std::array<std::byte, 8> zeros{};
    std::array<Fpdu, max_fpdus_per_write> fpdus;
    boost::container::static_vector<iovec, max_pieces_per_write> pieces;

    std::size_t offered = 0;
    Outbound plan = message;
    for (auto& [head, payload] : fpdus) {
        if (plan.finished() || pieces.size() + max_software_segments + 2 > pieces.capacity()) break;
        const std::size_t start = offered + fpdu::length_size + plan.header.size();
        const bool slow = slows_string_copy(start, plan.payload.peek(1).data());
        payload = std::min(payload_limit(plan), slow ? spacer_payload : plan.remaining);
        std::size_t size = payload;
        const std::size_t ulpdu = plan.header.size() + size;
        std::byte* header = wire::Writer(head.data()).put(static_cast<std::uint16_t>(ulpdu)).end();
        const std::byte* end = ddp::encode(plan.cut(size), header);
        pieces.push_back({head.data(), static_cast<std::size_t>(end - head.data())});
        for (; size > 0; size -= pieces.back().iov_len) {
            const MutableBytes piece = plan.payload.take(size);
            pieces.push_back({piece.data(), piece.size()});
        }
        pieces.push_back({zeros.data(), fpdu::trailer_size(ulpdu)});
        offered += fpdu::size_for(ulpdu);
    }

    const os::Transfer transfer = socket_.send(std::span(pieces.data(), pieces.size()));
    for (std::size_t sent = transfer.size, next = 0; sent > 0; ++next) {
        const std::size_t size = fpdus[next].payload;
        const std::size_t whole = fpdu::size_for(message.header.size() + size);
        if (sent < whole) {
            stage(message, size);
            output_.consume(sent);
            break;
        }
        message.cut(size);
        message.payload.skip(size);
        sent -= whole;
    }
    account_output(transfer, offered);
}

void TcpLink::flush() noexcept {
    if (!user_ || blocked_) return;
    if (!output_.empty() || socket_.holds_output()) {
        burst_.note_flush();
        const std::size_t offered = output_.size();
        const os::Transfer transfer = socket_.send(output_.bytes());
        output_.consume(transfer.ended ? offered : transfer.size);
        output_.return_if_empty();
        account_output(transfer, offered);
    }
    if (finishing_ && !blocked_ && !std::exchange(shut_down_, true)) socket_.end_output();
}

/// A failure is left for the input to report, which may yet find the peer's goodbye.
void TcpLink::account_output(const os::Transfer& transfer, std::size_t offered) noexcept {
    if (transfer.ended) {
        output_error_ = transfer.error;
    } else if (transfer.size < offered || socket_.holds_output()) {
        blocked_ = true;
        update_watch();
    }
    check_liveness_later();
}

void TcpLink::push() noexcept {
    if (output_.empty() || blocked_) return;
    if (burst_.holds(passes(), [this] { flush(); })) postpone();
}

} // namespace dapple
