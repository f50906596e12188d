#include "test/reliability/stress/ledger.hpp"

#include <dat2/dat_ib_extensions.h>

#include <cstring>

namespace dapple::test {
namespace {

using Word = std::uint64_t;

// The memory holds the source, the counter and then the pieces.
constexpr int size_bits = 17;
constexpr std::size_t source_size = std::size_t{2} << size_bits;
constexpr std::size_t first_words = source_size / 2 / sizeof(Word);
constexpr std::size_t first_piece = source_size + sizeof(Word);
constexpr std::size_t longest_message = 4 * kib;
constexpr std::size_t max_entries = 1 << 15;

Word first_word_of(const Buffer& buffer) {
    Word word = 0;
    std::memcpy(&word, buffer.data, sizeof word);
    return word;
}

bool starts_with(const Buffer& buffer, const Buffer& start) {
    return std::memcmp(buffer.data, start.data, start.size) == 0;
}

void wipe(const Buffer& buffer) {
    if (buffer.size > 0) std::memset(buffer.data, 0, buffer.size);
}

} // namespace

Ledger::Ledger(const Buffer& memory)
    : memory_(memory), entries_(max_entries), allotted_(first_piece) {
    // Each word names its place, so a message says what it should be.
    for (Word index = 0; index < source_size / sizeof(Word); ++index) {
        const Word word = Random::mix(index + 1) * first_words + index % first_words;
        std::memcpy(&memory_.data[index * sizeof word], &word, sizeof word);
    }
}

bool Ledger::nearly_full() const {
    return allotted_ > memory_size - 4 * mib || opened_ > max_entries - 1024;
}

Buffer Ledger::counter() const {
    return memory_.slice(source_size, sizeof(Word));
}

Buffer Ledger::message(std::size_t first_word) const {
    const std::size_t longest = first_word % 2 == 0 ? 64 : longest_message;
    return memory_.slice(first_word * sizeof(Word),
                         sizeof(Word) + Random::mix(first_word) % (longest - sizeof(Word)));
}

/// The gap behind a piece guards it, and varies the alignment of the next.
Buffer Ledger::allot(std::size_t size) {
    return memory_.slice(allotted_.fetch_add(size + 9), size);
}

Ledger::Entry& Ledger::open(Kind kind, Random& random) {
    const std::uint32_t number = opened_++;
    Entry& entry = entries_.at(number);
    entry.kind = kind;
    entry.number = number;
    if (random.one_in(8)) entry.flags = DAT_COMPLETION_BARRIER_FENCE_FLAG;
    switch (kind) {
    case Kind::send:
        entry.source = message(random.below(first_words));
        if (random.one_in(8)) entry.flags = DAT_COMPLETION_SUPPRESS_FLAG;
        break;
    case Kind::receive:
    case Kind::shared_receive:
        entry.sink = allot(random.one_in(500) ? sizeof(Word) : longest_message);
        break;
    case Kind::write:
    case Kind::read:
        entry.sink = allot(random.magnitude(size_bits));
        entry.source = memory_.slice(random.below(source_size / 2), entry.sink.size);
        break;
    case Kind::atomic: entry.sink = allot(sizeof(Word)); break;
    case Kind::bind: break;
    }
    return entry;
}

void Ledger::account_for(const DAT_EVENT& event) {
    const auto& transfer = event.event_data.dto_completion_event_data;
    const auto& bind = event.event_data.rmr_completion_event_data;
    const bool is_bind = event.event_number == DAT_RMR_BIND_COMPLETION_EVENT;
    if (!is_bind && event.event_number != DAT_DTO_COMPLETION_EVENT &&
        event.event_number != DAT_EVENT_NUMBER(DAT_IB_DTO_EVENT)) {
        return;
    }
    const std::uint64_t number = (is_bind ? bind.user_cookie : transfer.user_cookie).as_64;
    CHECK(number < opened_);
    Entry& entry = entries_[number];
    CHECK_EQ(++entry.completions, 1);
    CHECK(is_bind == (entry.kind == Kind::bind));
    if ((is_bind ? bind.status : transfer.status) == DAT_DTO_SUCCESS) {
        CHECK(entry.flags != DAT_COMPLETION_SUPPRESS_FLAG);
        compare(entry, event);
        ++successes_;
    }
    // A Write completes before it lands.
    if (entry.kind != Kind::write) wipe(entry.sink);
}

void Ledger::compare(const Entry& entry, const DAT_EVENT& event) const {
    if (entry.kind == Kind::read) CHECK(starts_with(entry.sink, entry.source));
    if (entry.kind == Kind::atomic) CHECK(first_word_of(entry.sink) < opened_);
    if (entry.kind != Kind::receive && entry.kind != Kind::shared_receive) return;

    Buffer sent;
    Buffer landed = entry.sink;
    if (event.event_number == DAT_DTO_COMPLETION_EVENT) {
        sent = message(first_word_of(entry.sink) % first_words);
    } else {
        DAT_IB_EXTENSION_EVENT_DATA extension;
        std::memcpy(&extension, event.event_extension_data, sizeof extension);
        const Entry& write = entries_.at(extension.val.immed.data);
        sent = write.source;
        landed = write.sink;
    }
    CHECK_EQ(event.event_data.dto_completion_event_data.transfered_length, sent.size);
    CHECK(starts_with(landed, sent));
}

std::size_t Ledger::audit() const {
    Word additions = 0;
    for (const Entry& entry : std::span(entries_).first(opened_)) {
        // Freeing an SRQ takes its unused buffers back with no event.
        const bool may_be_silent =
            entry.flags == DAT_COMPLETION_SUPPRESS_FLAG || entry.kind == Kind::shared_receive;
        if (!entry.accepted || !may_be_silent) CHECK_EQ(entry.completions.load(), entry.accepted);
        if (entry.accepted && entry.kind == Kind::atomic) ++additions;
        if (entry.accepted && entry.kind == Kind::write && starts_with(entry.sink, entry.source)) {
            wipe(entry.sink);
        } else if (entry.accepted && entry.kind == Kind::write) {
            // The end of its connection may have cut it short.
            const auto sink = entry.sink.bytes();
            const auto cut = std::mismatch(sink.begin(), sink.end(), entry.source.bytes().begin());
            wipe(entry.sink.slice(0, cut.first - sink.begin()));
        }
    }
    CHECK(first_word_of(counter()) <= additions);
    CHECK(memory_.slice(first_piece, allotted_ - first_piece).blank());
    return successes_;
}

} // namespace dapple::test
