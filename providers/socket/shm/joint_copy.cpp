#include "providers/socket/shm/joint_copy.hpp"

namespace dapple::shm {
namespace {

/// Below this, the system calls and the offer cost more than a second copy.
constexpr std::size_t least_piece = 48 * kibibyte;
constexpr std::size_t most_part = 256 * kibibyte;

std::uint32_t count_parts(std::size_t size) {
    return 2 * ((size + 2 * most_part - 1) / (2 * most_part));
}

/// The offset and size of a part.
std::pair<std::size_t, std::size_t> part_of(std::size_t size, std::uint32_t index) {
    const std::uint32_t count = count_parts(size);
    const std::size_t usual = size / count / line_size * line_size;
    return {index * usual, index + 1 == count ? size - index * usual : usual};
}

enum class End { front, back };

/// It tries once, so a peer cannot keep it here.
std::optional<std::uint32_t> claim(std::atomic<Parts>& parts, End end, std::size_t size) {
    Parts left = parts;
    if (left.first >= left.end || left.end > count_parts(size)) return std::nullopt;
    Parts rest = left;
    const std::uint32_t index = end == End::front ? rest.first++ : --rest.end;
    return parts.compare_exchange_strong(left, rest) ? std::optional(index) : std::nullopt;
}

bool any_left(Parts parts) {
    return parts.first < parts.end;
}

} // namespace

/// The tail goes through the ring, whose reader places it in order.
Bytes Giver::next_piece(const Outbound& message) const {
    if (message.remaining < least_piece + ordered_tail || message.declined || !reader_.borrows())
        return {};
    const Bytes piece =
        message.payload.peek(std::min(message.remaining - ordered_tail, most_offered));
    return piece.size() >= least_piece ? piece : Bytes();
}

void Giver::lend(const Outbound& message, Bytes piece) noexcept {
    message_ = &message;
    source.open(piece);
    ++offers_;
    awaits_ = true;
    lent_ = piece.size();
}

void Giver::advance(Outbound& message) noexcept {
    if (&message != message_) return; // an acknowledgement may come between two segments
    message_ = nullptr;
    message.cut(taken_);
    message.payload.skip(taken_);
    message.declined = taken_ == 0;
}

bool Giver::may_help() const {
    return source.is_open() && reader_.lends() && any_left(its_.parts);
}

bool Giver::has_work() const {
    return its_.answer.load().offer == offers_ || may_help();
}

bool Giver::work() noexcept {
    bool pushed = false;
    for (std::uint32_t turns = count_parts(lent_); turns > 0 && may_help(); --turns) {
        const std::size_t size = std::min<std::size_t>(its_.sink.size, lent_);
        const auto index = claim(its_.parts, End::back, size);
        if (!index) continue;
        const auto [offset, length] = part_of(size, *index);
        const Bytes part = source.memory().subspan(offset, length);
        const bool copied = reader_.copy(os::Direction::to_process, its_.sink, 0, offset, part);
        its_.pushed += copied ? 1 : Loans::push_failed;
        pushed = true;
    }
    if (const Answer answer = its_.answer; answer.offer == offers_) {
        source.close();
        awaits_ = false;
        taken_ = std::min<std::size_t>(answer.taken, lent_);
    }
    return pushed;
}

void Taker::begin(MutableBytes place) noexcept {
    busy_ = true;
    pulled_ = 0;
    if (place.size() < least_piece || !writer_.lends()) return;
    own_.pushed = 0;
    sink.open(place);
    own_.parts = {0, static_cast<std::uint16_t>(count_parts(place.size()))};
}

bool Taker::awaits_writer() const {
    return sink.is_open() && !any_left(own_.parts) &&
           pulled_ + own_.pushed < count_parts(sink.memory().size());
}

std::optional<Bytes> Taker::work(bool writer_gone) noexcept {
    const std::size_t size = sink.memory().size();
    const std::uint32_t parts = count_parts(size);
    for (std::uint32_t turns = parts; turns > 0 && sink.is_open() && any_left(own_.parts);
         --turns) {
        const auto index = claim(own_.parts, End::front, size);
        if (!index) continue;
        const auto [offset, length] = part_of(size, *index);
        const Bytes part = sink.memory().subspan(offset, length);
        if (!writer_.copy(os::Direction::from_process, its_.source, 0, offset, part)) sink.close();
        ++pulled_;
    }
    if (awaits_writer() && !writer_gone) return std::nullopt;

    const Bytes placed = pulled_ + own_.pushed == parts ? sink.memory() : Bytes();
    own_.parts = Parts{};
    sink.close();
    busy_ = false;
    own_.answer = {++answers_, static_cast<std::uint32_t>(placed.size())};
    return placed;
}

} // namespace dapple::shm
