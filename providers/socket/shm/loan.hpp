// Letting the peer copy straight to or from the program's memory, and taking that back.
//
// The borrower's call reads its list of pieces from the segment. So the lender can spoil a call
// that has yet to begin, and has to wait only for one that is running: never for a stopped peer.
#pragma once

#include "providers/socket/shm/layout.hpp"
#include "udapl/os/cross_memory.hpp"
#include "udapl/os/socket.hpp"

namespace dapple::shm {

/// The other process of a link.
class Neighbour {
public:
    /// `socket` lasts as long as this is used.
    Neighbour(const os::Socket& socket, const Loans& its_loans, Loans& own_loans)
        : socket_(socket), id_(socket.peer_credentials().pid), its_(its_loans), own_(own_loans) {}

    /// Whether it can copy to and from this process, as far as it has found out.
    bool borrows() const { return own_.landmark != 0 && its_.landmark != 0 && its_.refused == 0; }
    /// The same for this process.
    bool lends() const { return its_.landmark != 0 && !refused_; }

    /// Copies between `own` and the memory of its `loan` from `offset` on. False if the loan has
    /// ended, or is not for `key`.
    bool copy(os::Direction direction, SharedLoan& loan, std::uint32_t key, std::uint64_t offset,
              Bytes own) noexcept;
    /// Returns once it can no longer reach the memory of `loan`, which has been closed.
    void wait_out(SharedLoan& loan) const noexcept;

private:
    [[gnu::cold]] void give_up(int error) noexcept;

    const os::Socket& socket_;
    pid_t id_;
    const Loans& its_;
    Loans& own_;
    bool refused_ = false;
};

/// The lender's hold on one `SharedLoan`.
class Loan {
public:
    Loan(SharedLoan& shared, const Neighbour& borrower) : shared_(shared), borrower_(borrower) {}

    /// Empty while it is closed.
    Bytes memory() const { return memory_; }
    bool is_open() const { return !memory_.empty(); }
    bool overlaps(Bytes other) const;

    /// The borrower names the first byte by `key` and `start`.
    void open(Bytes memory, std::uint32_t key = 0, std::uint64_t start = 0) noexcept;
    /// All access has ended when it returns.
    void close() noexcept;

private:
    SharedLoan& shared_;
    const Neighbour& borrower_;
    Bytes memory_;
};

} // namespace dapple::shm
