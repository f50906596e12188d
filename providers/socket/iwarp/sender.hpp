#pragma once

#include "providers/socket/iwarp/link.hpp"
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
    struct Question {
        ddp::Header header;
        std::variant<rdmap::ReadRequest, rdmap::AtomicRequest> body;
    };

    Sender(Link& link, WorkQueues& queues, unsigned ord)
        : link_(link), queues_(queues), ord_(ord) {}

    void add(Work& request) noexcept {
        request.note = not_done;
        if (!next_request_) next_request_ = &request;
    }
    void add(const Question& question);

    /// Gives the link all that it will take.
    void pump();
    /// Completes the requests that are done, in order. That may end the connection.
    void retire() noexcept;

    /// Nothing is sent while the sender is held: before the first FPDU, and after the end.
    void hold(bool held) noexcept { held_ = held; }
    bool is_held() const { return held_; }
    bool has_work() const { return !questions_.empty() || !queues_.requests.empty(); }
    bool between_messages() const { return job_ == Job::none; }

    /// The Read or atomic that the next answer must be for, or null. Its `note` is its MSN, which
    /// also serves as a sink STag that opens nothing else.
    Work* awaited() const;
    void answered(Work& request);

    /// The empty Read that says "ready to receive", and its answer.
    void send_read_rtr(std::uint32_t source_stag, std::uint64_t source_offset);
    void read_rtr_answered() noexcept { --outstanding_; }

private:
    enum class Job { none, request, immediate, read_response, atomic_response };

    // Values of `Work::note` that are no MSN.
    static constexpr std::uint64_t not_done = std::uint64_t{1} << 32;
    static constexpr std::uint64_t done = not_done + 1;

    bool start_next();
    bool may_start(const Work& request) const;
    void start_request(Work& request);
    [[gnu::noinline]] void start_answer(const Question& question);
    [[gnu::noinline]] void start_body(Job job, ddp::Opcode opcode, ddp::Queue queue,
                                      const rdmap::Body& body);
    ddp::Header next_header(ddp::Opcode opcode, ddp::Queue queue, std::uint32_t stag = 0);
    void check_source();
    void finish_message();
    void finish_request(std::uint64_t note);
    std::uint64_t perform_atomic(const Question& question);

    Link& link_;
    WorkQueues& queues_;
    unsigned ord_;
    unsigned outstanding_ = 0;
    bool held_ = false;
    std::array<std::uint32_t, ddp::queue_count> msn_{}; // of the last message on each queue

    Work* next_request_ = nullptr; // the first that is not wholly sent
    std::vector<Question> questions_;

    Job job_ = Job::none;
    bool answered_last_ = false;
    Outbound message_{};
    Segment single_{}; // the payload, where that is not a request's
    rdmap::Body body_{};
};

} // namespace dapple
