#include "providers/socket/iwarp/sender.hpp"

namespace dapple {
namespace {

using ddp::Header;
using ddp::Opcode;
using ddp::Queue;
using rdmap::Fault;

[[noreturn, gnu::cold, gnu::noinline]] void refuse(const Sender::InboundRequest& inbound,
                                                   Fault fault) {
    const auto* read = std::get_if<rdmap::ReadRequest>(&inbound.body);
    throw Violation{{fault, inbound.header,
                     read ? rdmap::ReadRequest::wire_size : rdmap::AtomicRequest::wire_size,
                     read ? std::optional(*read) : std::nullopt}};
}

std::byte* granted(const Access& access, const Sender::InboundRequest& inbound) {
    switch (access.fault) {
    case AccessFault::none: return access.data;
    case AccessFault::unknown_key: refuse(inbound, Fault::source_invalid_stag);
    case AccessFault::other_zone: refuse(inbound, Fault::source_other_stream);
    case AccessFault::no_right: refuse(inbound, Fault::source_rights);
    case AccessFault::wraps: refuse(inbound, Fault::source_wrap);
    default: refuse(inbound, Fault::source_bounds);
    }
}

Opcode send_opcode(const Work& request) {
    const bool solicited = request.has(DAT_COMPLETION_SOLICITED_WAIT_FLAG);
    if (request.operation == Operation::send)
        return solicited ? Opcode::send_solicited : Opcode::send;
    return solicited ? Opcode::send_solicited_invalidate : Opcode::send_invalidate;
}

rdmap::AtomicRequest atomic_request(const Work& request, std::uint32_t id) {
    constexpr std::uint64_t all_bits = ~std::uint64_t{0};
    const bool add = request.operation == Operation::fetch_and_add;
    return {.code = add ? rdmap::AtomicRequest::fetch_add : rdmap::AtomicRequest::compare_swap,
            .id = id,
            .stag = request.remote_key,
            .offset = request.remote_address,
            .operand = request.operand,
            .operand_mask = add ? 0 : all_bits,
            .comparand = request.comparand,
            .comparand_mask = all_bits};
}

bool is_write(const Work& request) {
    return request.operation == Operation::write ||
           request.operation == Operation::write_with_immediate;
}

bool is_signalled(const Work& request) {
    return !request.has(DAT_COMPLETION_SUPPRESS_FLAG);
}

/// The status that a Terminate gives `request`, if it can be about that.
std::optional<DAT_DTO_COMPLETION_STATUS> verdict(const rdmap::Terminate& terminate,
                                                 const Work& request) {
    const std::optional<Header>& refused = terminate.header;
    const bool about_write = refused
                                 ? refused->opcode() == Opcode::write
                                 : class_of(terminate.fault) == rdmap::FaultClass::tagged_buffer;
    if (about_write ? !is_write(request) : !fetches(request.operation)) return std::nullopt;
    if (about_write && refused &&
        (refused->stag != request.remote_key ||
         refused->offset - request.remote_address >= request.size)) {
        return std::nullopt;
    }
    switch (class_of(terminate.fault)) {
    case rdmap::FaultClass::remote_protection:
        if (terminate.fault == Fault::cannot_invalidate) break;
        return DAT_DTO_ERR_REMOTE_ACCESS;
    case rdmap::FaultClass::remote_operation: return DAT_DTO_ERR_REMOTE_RESPONDER;
    case rdmap::FaultClass::tagged_buffer:
        if (!about_write) break;
        return DAT_DTO_ERR_REMOTE_ACCESS;
    default: break;
    }
    return std::nullopt;
}

} // namespace

void Sender::add(const InboundRequest& inbound) {
    if (inbound_.size() >= software_ird) refuse(inbound, Fault::no_buffer);
    inbound_.push_back(inbound);
}

bool Sender::send_at_once(Work& request) noexcept {
    if (muted_ || job_ != Job::none || next_request_ || request.segments.size() != 1 ||
        (request.flags & ~DAT_COMPLETION_SUPPRESS_FLAG) != 0) {
        return false;
    }
    const auto sent = [&](Header header) {
        header.set_last(true);
        const bool asks = asks_for_acknowledgement(request, header);
        if (asks) header.request_ack();
        const AtOnce outcome = link_.send_at_once(header, {request.segments[0].data, request.size});
        if (outcome == AtOnce::sent) [[likely]] {
            if (header.tagged()) writes.count();
            if (asks) writes.ask();
        } else if (outcome == AtOnce::placed) {
            writes.confirm(writes.sent());
        }
        return outcome != AtOnce::no;
    };
    if (std::uint32_t& msn = msn_[static_cast<int>(Queue::send)];
        request.operation == Operation::send) {
        if (!sent(Header::make_untagged(Opcode::send, Queue::send, msn + 1))) return false;
        ++msn;
    } else if (request.operation != Operation::write ||
               !sent(Header::make_tagged(Opcode::write, request.remote_key,
                                         request.remote_address))) {
        return false;
    }
    set_progress(request, {Stage::finished, writes.sent()});
    if (is_signalled(request)) writes.await();
    return true;
}

void Sender::pump() {
    while (!muted_ && (job_ != Job::none || start_next())) {
        check_source();
        if (!link_.send(message_)) return;
        finish_message();
    }
}

/// A suppressed request does not wait for the peer: a program that never signals would run out of
/// room. The next completion waits for it instead.
void Sender::retire() noexcept {
    while (!muted_ && !queues_.requests().empty()) {
        const Work& oldest = queues_.requests().front();
        const Progress its = progress(oldest);
        if (its.stage != Stage::finished) return;
        if (its.writes > writes.placed() && is_signalled(oldest)) return;
        queues_.complete_request();
    }
}

/// Requests and answers take turns, so that neither starves the other.
bool Sender::start_next() {
    // A bind has taken effect already, and only waits to complete in its turn.
    while (next_request_ && next_request_->operation == Operation::bind) {
        finish_request(Stage::finished);
    }

    const bool request_ready = next_request_ && may_start(*next_request_);
    if (!inbound_.empty() && !(request_ready && answered_last_)) {
        answered_last_ = true;
        start_answer(inbound_.front());
    } else if (request_ready) {
        answered_last_ = false;
        start_request(*next_request_);
    } else if (writes.must_ask()) {
        start_probe();
    }
    return job_ != Job::none;
}

bool Sender::may_start(const Work& request) const {
    if (outstanding_ > 0 && request.has(DAT_COMPLETION_BARRIER_FENCE_FLAG)) return false;
    return !fetches(request.operation) || may_read();
}

void Sender::start_request(Work& request) {
    if (fetches(request.operation)) {
        const std::uint32_t msn = msn_[static_cast<int>(Queue::request)] + 1;
        if (request.operation != Operation::read) {
            return start_body(Job::request, Opcode::atomic_request, Queue::request,
                              atomic_request(request, msn).encode());
        }
        const rdmap::ReadRequest read{msn, 0, request.size, request.remote_key,
                                      request.remote_address};
        return start_body(Job::request, Opcode::read_request, Queue::request, read.encode());
    }
    Header header{};
    switch (request.operation) {
    case Operation::send: header = next_header(send_opcode(request), Queue::send); break;
    case Operation::send_with_invalidate:
        header = next_header(send_opcode(request), Queue::send, request.remote_key);
        break;
    default:
        header = Header::make_tagged(Opcode::write, request.remote_key, request.remote_address);
    }
    if (asks_for_acknowledgement(request, header)) header.request_ack();
    job_ = Job::request;
    message_ = {header, Cursor(request.segments.data()), request.size};
}

bool Sender::asks_for_acknowledgement(const Work& request, const Header& header) const {
    return is_signalled(request) && writes.proof() == Proof::acknowledgement &&
           (header.tagged() || !writes.all_asked_for());
}

/// A message whose only purpose is to ask about earlier Writes.
void Sender::start_probe() {
    if (writes.proof() == Proof::acknowledgement) {
        job_ = Job::probe;
        message_ = {Header::make_tagged(Opcode::write, 0, 0), Cursor(), 0};
        message_.header.request_ack();
    } else if (writes.proof() == Proof::empty_read && !empty_read_ && may_read()) {
        start_empty_read(Control::stag, 0);
    }
}

void Sender::start_empty_read(std::uint32_t source_stag, std::uint64_t source_offset) {
    empty_read_ = {msn_[static_cast<int>(Queue::request)] + 1, writes.sent()};
    const rdmap::ReadRequest read{empty_read_->msn, 0, 0, source_stag, source_offset};
    start_body(Job::probe, Opcode::read_request, Queue::request, read.encode());
}

void Sender::start_answer(const InboundRequest& inbound) {
    if (const auto* read = std::get_if<rdmap::ReadRequest>(&inbound.body)) {
        job_ = Job::read_response;
        message_ = {Header::make_tagged(Opcode::read_response, read->sink_stag, read->sink_offset),
                    Cursor(), read->size};
        return;
    }
    const rdmap::AtomicResponse response{std::get<rdmap::AtomicRequest>(inbound.body).id,
                                         perform_atomic(inbound)};
    start_body(Job::atomic_response, Opcode::atomic_response, Queue::atomic_response,
               response.encode());
}

std::uint64_t Sender::perform_atomic(const InboundRequest& inbound) {
    const auto& request = std::get<rdmap::AtomicRequest>(inbound.body);
    if (request.code != request.fetch_add && request.code != request.compare_swap) {
        refuse(inbound, Fault::unexpected_opcode);
    }
    std::byte* place = granted(
        queues_.reach(request.stag, request.offset, sizeof(std::uint64_t), remote_atomic_right),
        inbound);
    if (reinterpret_cast<std::uintptr_t>(place) % sizeof(std::uint64_t) != 0) {
        refuse(inbound, Fault::stream_catastrophe);
    }
    // The processor's own atomics make this hold against other adapters and the program too.
    const std::atomic_ref target(*reinterpret_cast<std::uint64_t*>(place));
    std::uint64_t value = target.load();
    while (!target.compare_exchange_weak(value, request.apply(value))) {
    }
    return value;
}

void Sender::start_body(Job job, Opcode opcode, Queue queue, const rdmap::Body& body) {
    job_ = job;
    body_ = body;
    single_ = {body_.data.data(), static_cast<std::uint32_t>(body_.size), 0};
    message_ = {next_header(opcode, queue), Cursor(&single_), body_.size};
}

Header Sender::next_header(Opcode opcode, Queue queue, std::uint32_t stag) {
    return Header::make_untagged(opcode, queue, ++msn_[static_cast<int>(queue)], stag);
}

/// The memory may have been freed since the lock was last held, even in mid-message.
void Sender::check_source() {
    if (job_ == Job::request && !queues_.still_valid(*next_request_)) {
        flush_before(*next_request_);
        throw Violation{
            {Fault::local_catastrophe}, Violation::Blame::request, DAT_DTO_ERR_LOCAL_PROTECTION};
    }
    if (job_ == Job::read_response && message_.remaining > 0) {
        const InboundRequest& inbound = inbound_.front();
        const auto& read = std::get<rdmap::ReadRequest>(inbound.body);
        const std::uint64_t next = read.source_offset + (read.size - message_.remaining);
        const Access access = queues_.reach(read.source_stag, next, message_.remaining,
                                            DAT_MEM_PRIV_REMOTE_READ_FLAG);
        single_ = {granted(access, inbound), static_cast<std::uint32_t>(message_.remaining), 0};
        message_.payload = Cursor(&single_);
    }
}

void Sender::finish_message() {
    const Job job = std::exchange(job_, Job::none);
    if (job == Job::read_response || job == Job::atomic_response) {
        inbound_.erase(inbound_.begin());
        return;
    }
    if (job == Job::probe) return writes.ask();

    const Work& request = *next_request_;
    if (message_.header.tagged() && request.size > 0) writes.count();
    if (message_.header.requests_ack()) writes.ask();
    if (job == Job::request && request.operation == Operation::write_with_immediate) {
        const bool solicited = request.has(DAT_COMPLETION_SOLICITED_WAIT_FLAG);
        start_body(Job::immediate, solicited ? Opcode::immediate_solicited : Opcode::immediate,
                   Queue::send,
                   rdmap::Immediate{static_cast<std::uint32_t>(request.operand)}.encode());
    } else if (fetches(request.operation)) {
        ++outstanding_;
        writes.ask();
        finish_request(Stage::unanswered);
    } else {
        finish_request(Stage::finished);
    }
}

void Sender::finish_request(Stage stage) {
    set_progress(*next_request_, {stage, writes.sent()});
    if (stage == Stage::finished && is_signalled(*next_request_)) writes.await();
    next_request_ = queues_.request_after(*next_request_);
}

/// Makes `request` the oldest.
void Sender::flush_before(Work& request) noexcept {
    set_progress(request, {Stage::queued});
    retire();
    while (&queues_.requests().front() != &request) queues_.complete_request(DAT_DTO_ERR_FLUSHED);
}

Work* Sender::awaited() noexcept {
    if (outstanding_ == 0 || awaits_empty_read()) return nullptr;
    const WorkView requests = queues_.requests();
    Work& request = *std::ranges::find(requests, Stage::unanswered,
                                       [](const Work& work) { return progress(work).stage; });
    writes.confirm(progress(request).writes);
    retire();
    return &request;
}

void Sender::answered(Work& request) {
    set_progress(request, {Stage::finished});
    --outstanding_;
    ++answers_;
}

void Sender::send_empty_read(std::uint32_t source_stag, std::uint64_t source_offset) {
    start_empty_read(source_stag, source_offset);
    pump();
}

void Sender::empty_read_answered() noexcept {
    writes.confirm(std::exchange(empty_read_, std::nullopt)->writes);
    ++answers_;
}

void Sender::blame(const rdmap::Terminate& terminate) noexcept {
    for (Work& request : queues_.requests()) {
        const Progress its = progress(request);
        if (its.stage == Stage::finished && its.writes <= writes.placed()) continue;
        if (const auto status = verdict(terminate, request)) {
            flush_before(request);
            return queues_.complete_request(*status);
        }
        if (its.stage == Stage::queued) return;
    }
}

} // namespace dapple
