// A Write for a process that sleeps, or only watches its memory, is put in place by the writer, and
// wakes no thread. Before it sleeps, a reader says how far it has read and lends the region that
// was last written: its window.
#pragma once

#include "providers/socket/iwarp/link.hpp"
#include "providers/socket/shm/loan.hpp"
#include "udapl/os/clock.hpp"

namespace dapple::shm {

class Pusher {
public:
    Pusher(Neighbour& reader, Loans& its) : reader_(reader), its_(its) {}

    /// Places a whole Write, if nothing is ahead of it in a ring that stands at `position`, and if
    /// that is likely to be the quicker way.
    [[gnu::noinline]] bool push(const ddp::Header& header, Bytes payload,
                                std::uint64_t position) noexcept;

private:
    Neighbour& reader_;
    Loans& its_;
    std::uint64_t position_ = 0; // at the last try
    int spent_ = 0;
    Time burst_until_;
};

} // namespace dapple::shm
