#pragma once

#include "providers/socket/iwarp/backlog.hpp"
#include "providers/socket/iwarp/sender.hpp"

#include <list>

namespace dapple {

/// The receiving half of an RDMAP stream: it checks each segment, places it, and completes
/// receives. Its functions throw `Violation`.
///
/// A Send that finds no receive waits here, and so does all that follows it, except the answers
/// to this side's own requests.
class Receiver : Pinned {
public:
    /// A peer that has closed is not held back, but may leave no more than this.
    static constexpr std::size_t max_parting_bytes = 48 * mebibyte;

    Receiver(Sender& sender, WorkQueues& queues, Backlog& backlog)
        : sender_(sender), queues_(queues), backlog_(backlog) {}
    ~Receiver();

    /// Takes any segment but a Terminate.
    void accept(const ddp::Header& header, Bytes payload);
    /// The short way, in place of `accept`: a faultless plain Send or Write in one segment, with
    /// nothing ahead of it. False if it has done nothing.
    bool accept_at_once(const ddp::Header& header, Bytes payload) noexcept;
    /// Delivers the oldest waiting segment, and says whether it could.
    bool deliver_waiting();
    /// Places the waiting Writes ahead of the Sends.
    void place_waiting_writes();
    /// See `LinkUser::destination`.
    MutableBytes destination(const ddp::Header& header, std::size_t size) noexcept;
    /// See `LinkUser::next_to_be_written`.
    std::optional<Writable> next_to_be_written() const noexcept;
    /// Passes over the empty Send that says "ready to receive".
    void skip_send_rtr() noexcept { ++delivered_[static_cast<int>(ddp::Queue::send)]; }

    bool has_waiting() const { return !waiting_.empty(); }
    /// Whether so much waits that the peer must be held back.
    bool is_full() const { return full_; }
    std::size_t room() const;
    bool between_messages() const { return !inside_tagged_ && !inside_untagged_; }
    std::uint32_t sends_delivered() const { return delivered_[static_cast<int>(ddp::Queue::send)]; }

    ReceivedWrites writes;

private:
    struct Waiting {
        ddp::Header header;
        std::vector<std::byte> payload;
        std::uint32_t write_size;
    };

    /// The segment in hand, for the Terminate that may have to quote it.
    struct Subject {
        [[noreturn, gnu::cold, gnu::noinline]] void refuse(
            rdmap::Fault fault, Violation::Blame blame = {},
            DAT_DTO_COMPLETION_STATUS status = {}) const;

        const ddp::Header& header;
        std::size_t size;
        std::uint32_t write_size = 0; ///< so far, of this Write or of the last before it
    };

    /// A message that is arriving into a posted operation's memory.
    struct Inflow {
        Cursor cursor;
        std::uint32_t size = 0;
    };

    void check_header(const Subject& segment) const;
    std::uint32_t count_arrival(const ddp::Header& header, std::size_t size);
    bool deliver(const Subject& segment, Bytes payload);
    bool deliver(Waiting& waiting);
    bool deliver_untagged(const Subject& segment, Bytes payload);
    template <class Body>
    Body whole(const Subject& segment, Bytes payload) const;

    std::byte* write_target(const Subject& segment) const;
    Work* send_target(const Subject& segment);
    Work& response_target(const Subject& segment);

    bool deliver_send(const Subject& segment, Bytes payload);
    bool deliver_immediate(const Subject& segment, Bytes payload);
    void deliver_read_response(const Subject& segment, Bytes payload);
    void deliver_atomic_response(const Subject& segment, Bytes payload);

    Sender& sender_;
    WorkQueues& queues_;
    Backlog& backlog_;
    std::array<std::uint32_t, ddp::queue_count> delivered_{}; // the last MSN of each queue
    Inflow send_;
    Inflow response_;
    std::uint32_t write_size_ = 0; // of the latest Write, for the immediate data that may follow
    std::uint32_t write_key_ = 0;  // and its STag
    bool inside_write_ = false;
    bool inside_tagged_ = false; // the two kinds of message may interleave
    bool inside_untagged_ = false;

    std::list<Waiting> waiting_;
    std::size_t waiting_bytes_ = 0;
    bool full_ = false;
};

} // namespace dapple
