#pragma once

#include "providers/socket/iwarp/link.hpp"
#include "providers/socket/iwarp/placement.hpp"
#include "udapl/transport/work_queues.hpp"

#include <variant>
#include <vector>

namespace dapple {

/// The Reads and atomics that a peer may have outstanding. siw needs a power of two.
constexpr std::uint16_t software_ird = 128;

/// The sending half of an RDMAP stream: the endpoint's requests and the answers to the peer's,
/// one whole message after another. Its functions throw `Violation`.
class Sender : Pinned {
public:
    /// A Read Request or an Atomic Request of the peer's.
    struct InboundRequest {
        ddp::Header header;
        std::variant<rdmap::ReadRequest, rdmap::AtomicRequest> body;
    };

    Sender(Link& link, WorkQueues& queues, unsigned ord)
        : link_(link), queues_(queues), ord_(ord) {}

    void add(Work& request) noexcept {
        set_progress(request, {Stage::queued});
        if (!next_request_) next_request_ = &request;
    }
    void add(const InboundRequest& inbound);
    /// The short way, in place of `add` and `pump`: a plain Send or Write of one segment, with
    /// nothing ahead of it. False if it has done nothing.
    bool send_at_once(Work& request) noexcept;

    /// Gives the link all that it will take.
    void pump();
    /// Completes the requests that are done, in order.
    void retire() noexcept;

    /// Nothing is sent while the sender is muted: before the first FPDU, and after the end.
    void mute(bool muted) noexcept { muted_ = muted; }
    bool is_muted() const { return muted_; }
    bool has_work() const { return !inbound_.empty() || !queues_.requests().empty(); }
    bool has_sent_sends() const { return msn_[static_cast<int>(ddp::Queue::send)] != 0; }
    bool between_messages() const { return job_ == Job::none; }
    /// Of the message that it is in the middle of.
    std::size_t unsent() const { return message_.remaining; }

    /// The MSN of the request that the next answer is for. It also serves as a Read's sink STag,
    /// which so opens nothing else.
    std::uint32_t awaited_msn() const { return answers_ + 1; }
    /// That request if it is the endpoint's, or null. All before it is completed first.
    Work* awaited() noexcept;
    void answered(Work& request);

    /// A Read of our own, for no bytes: the RTR, or one that asks about earlier Writes.
    void send_empty_read(std::uint32_t source_stag, std::uint64_t source_offset);
    bool awaits_empty_read() const { return empty_read_ && empty_read_->msn == awaited_msn(); }
    void empty_read_answered() noexcept;

    /// Fails the request that the peer's Terminate is about, if that has not completed yet.
    void blame(const rdmap::Terminate& terminate) noexcept;

    SentWrites writes;

private:
    enum class Job { none, request, immediate, read_response, atomic_response, probe };
    enum class Stage { queued, unanswered, finished };

    /// What a request keeps in `Work::transport_data`.
    struct Progress {
        Stage stage;
        std::uint64_t writes; ///< how many had been sent by its end
    };
    struct EmptyRead {
        std::uint32_t msn;
        std::uint64_t writes;
    };

    static Progress progress(const Work& request) {
        return {Stage(request.transport_data & 3), request.transport_data >> 2};
    }
    static void set_progress(Work& request, Progress progress) {
        request.transport_data = progress.writes << 2 | static_cast<unsigned>(progress.stage);
    }

    bool start_next();
    bool may_start(const Work& request) const;
    bool may_read() const { return outstanding_ + empty_read_.has_value() < ord_; }
    void start_request(Work& request);
    bool asks_for_acknowledgement(const Work& request, const ddp::Header& header) const;
    [[gnu::noinline]] void start_probe();
    void start_empty_read(std::uint32_t source_stag, std::uint64_t source_offset);
    [[gnu::noinline]] void start_answer(const InboundRequest& inbound);
    [[gnu::noinline]] void start_body(Job job, ddp::Opcode opcode, ddp::Queue queue,
                                      const rdmap::Body& body);
    ddp::Header next_header(ddp::Opcode opcode, ddp::Queue queue, std::uint32_t stag = 0);
    void check_source();
    void finish_message();
    void finish_request(Stage stage);
    void flush_before(Work& request) noexcept;
    std::uint64_t perform_atomic(const InboundRequest& inbound);

    Link& link_;
    WorkQueues& queues_;
    unsigned ord_;
    unsigned outstanding_ = 0; // the endpoint's Reads and atomics
    std::uint32_t answers_ = 0;
    std::optional<EmptyRead> empty_read_;
    bool muted_ = false;
    std::array<std::uint32_t, ddp::queue_count> msn_{}; // of the last message on each queue

    Work* next_request_ = nullptr; // the first that is not wholly sent
    std::vector<InboundRequest> inbound_;

    Job job_ = Job::none;
    bool answered_last_ = false;
    Outbound message_{};
    Segment single_{}; // the payload, where that is not a request's
    rdmap::Body body_{};
};

} // namespace dapple
