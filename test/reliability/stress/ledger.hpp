// The stress test's record of every posted operation, and of the memory that it may touch.
#pragma once

#include <atomic>

#include "test/harness/host.hpp"

namespace dapple::test {

/// All data comes from one constant source. Each operation that stores some has a piece of memory
/// to itself, which is compared and wiped at its completion, and must then stay wiped.
/// Any thread may call any function but `audit`.
class Ledger {
public:
    enum class Kind { send, receive, shared_receive, write, read, atomic, bind };

    struct Entry {
        Kind kind;
        std::uint32_t number; // its cookie
        Buffer source;
        Buffer sink;
        DAT_COMPLETION_FLAGS flags;
        bool accepted;
        std::atomic<int> completions;
    };

    static constexpr std::size_t memory_size = 24 * mib;

    explicit Ledger(const Buffer& memory);

    /// Once this is true, each thread may open only a few more entries.
    bool nearly_full() const;
    Entry& open(Kind kind, Random& random);
    /// The word that atomic operations add 1 to.
    Buffer counter() const;

    /// Takes any event, and ignores those that are no completions.
    void account_for(const DAT_EVENT& event);
    /// For when all endpoints are freed and all events taken. Returns how many operations
    /// succeeded.
    std::size_t audit() const;

private:
    Buffer message(std::size_t first_word) const;
    Buffer allot(std::size_t size);
    void compare(const Entry& entry, const DAT_EVENT& event) const;

    Buffer memory_;
    std::vector<Entry> entries_;
    std::atomic<std::uint32_t> opened_ = 0;
    std::atomic<std::size_t> allotted_;
    std::atomic<std::size_t> successes_ = 0;
};

} // namespace dapple::test
